//! Charts made of block characters.

use anstyle::Style;

use super::wording::{fraction, rate, tick};
use crate::model::{Elapsed, Time};
use crate::output::style::{self, Screen};
use crate::report::{Basis, Plot};

pub const INK: Style = style::TOPIC;
/// The columns left of the bars: a rate, a space and the axis.
pub const MARGIN: usize = 11;

/// How many eighths of a cell a fraction of `cells` fills. Anything at all fills one.
fn eighths(fraction: f64, cells: usize) -> usize {
    ((fraction * 8.0 * cells as f64).round() as usize).max(usize::from(fraction > 0.0))
}

/// A bar that runs to the right.
pub fn bar(fraction: f64, cells: usize) -> String {
    let eighths = eighths(fraction, cells);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// The part of an upright bar, `height` lines high when full, that is in `line`, counted from the bottom.
pub fn cell(fraction: f64, line: usize, height: usize) -> &'static str {
    let filled = eighths(fraction, height).saturating_sub(8 * line).min(8);
    [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"][filled]
}

/// An axis of time and its labels. Each column has its start, and whether the clock jumped before it.
pub fn axis(columns: &[(Time, bool)], step: Elapsed, stretch: usize) -> [String; 2] {
    let (Some(&(start, _)), Some(&(last, _))) = (columns.first(), columns.last()) else {
        return Default::default();
    };
    let piece = |&(_, after_jump): &_| {
        if after_jump { "╳" } else { "─" }.to_owned() + &"─".repeat(stretch - 1)
    };
    let end = last + step;
    let [left, right] = [start, end].map(|time| tick(time, step, start, end));
    let between = (stretch * columns.len()).saturating_sub(left.len() + right.len());
    let step = Some(format!("{step} a bar"))
        .filter(|step| step.len() + 4 <= between)
        .unwrap_or(" ".to_owned());
    [columns.iter().map(piece).collect(), format!("{left}{step:^between$}{right}")]
}

/// Appends the rate over time: `height` lines of bars, an axis and its labels, in `width` columns.
pub fn push_plot(
    out: &mut Vec<u8>,
    screen: Screen,
    plot: &Plot,
    basis: Basis,
    width: usize,
    height: usize,
) {
    if plot.columns.is_empty() {
        return;
    }
    let bytes: Vec<_> =
        plot.columns.iter().map(|column| column.volume.both().bytes(basis)).collect();
    let most = bytes.iter().copied().max().unwrap_or(0);
    let stretch = (width.saturating_sub(MARGIN) / bytes.len()).max(1);
    let faint = |text: String| screen.paint(style::FAINT, &text);
    let scale = |label: &str, axis: char| format!("{label:>0$} {axis}", MARGIN - 2);

    let mut text = String::new();
    for line in (0..height).rev() {
        let cell = |&bytes: &u64| cell(fraction(bytes, most), line, height).repeat(stretch);
        let axis = if line + 1 == height {
            scale(&rate(most as f64 / plot.step.as_seconds()), '┤')
        } else {
            scale("", '│')
        };
        let bars: String = bytes.iter().map(cell).collect();
        text += &format!("{}{}\n", faint(axis), screen.paint(INK, bars.trim_end()));
    }
    let columns: Vec<_> = plot.columns.iter().map(|it| (it.start, it.after_jump)).collect();
    let [line, labels] = axis(&columns, plot.step, stretch);
    text +=
        &format!("{}\n{}\n", faint(scale("", '└') + &line), faint(" ".repeat(MARGIN) + &labels));
    out.extend_from_slice(text.as_bytes());
}
