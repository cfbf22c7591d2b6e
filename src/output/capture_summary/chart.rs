//! Open connections, connects and drops, one above the other on one axis of time.

use crate::output::Spool;
use crate::output::bandwidth::chart::{INK, axis, cell};
use crate::output::bandwidth::wording::fraction;
use crate::output::style::{self, Screen};
use crate::output::units::grouped;
use crate::report::{Activity, Interval};
use crate::rules::Severity;

/// The columns left of the bars: a name or a count, a space and the axis.
const MARGIN: usize = 11;
/// The lines of each measure: one for its greatest value, and one for its name.
const HEIGHT: usize = 2;

pub fn lines(activity: &Activity<Spool>, screen: Screen) -> Vec<String> {
    let room = screen.page_width() - MARGIN;
    let (step, intervals) = activity.intervals(room);
    let Some(first) = intervals.first() else { return Vec::new() };
    let stretch = (room / intervals.len()).max(1);
    let values = |measure: fn(&Interval) -> u64| Vec::from_iter(intervals.iter().map(measure));
    let measures = [
        ("open", INK, values(|it| it.open)),
        ("connects", style::CLIENT, values(|it| it.connects)),
        ("drops", style::of_severity(Severity::Warning), values(|it| it.drops)),
    ];
    let faint = |text: &str| screen.paint(style::FAINT, text);
    let margin = |label: &str, axis: char| format!("{label:>0$} {axis}", MARGIN - 2);

    let mut lines = Vec::new();
    for (name, ink, values) in measures {
        let most = values.iter().copied().max().unwrap_or(0);
        let bars = |line| {
            let cells = values.iter().map(|&it| cell(fraction(it, most), line, HEIGHT));
            let bars: String = cells.map(|cell| cell.repeat(stretch)).collect();
            screen.paint(ink, bars.trim_end())
        };
        if most == 0 {
            lines.push(margin(name, '│') + &faint("none"));
        } else {
            lines.push(faint(&margin(&grouped(most), '┤')) + &bars(1));
            lines.push(margin(name, '│') + &bars(0));
        }
    }
    let columns: Vec<_> = intervals.iter().map(|it| (it.start, it.after_jump)).collect();
    let [line, labels] = axis(&columns, step, stretch);
    lines.push(faint(&(margin("", '└') + &line)));
    lines.push(faint(&(margin(&first.start.zone(), ' ') + &labels)));
    lines
}
