//! Charts made of block characters.

use anstyle::Style;

use super::wording::{fraction, rate, tick};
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

/// Appends the rate over time: `height` lines of bars, an axis and its labels, in `width` columns.
pub fn push_plot(
    out: &mut Vec<u8>,
    screen: Screen,
    plot: &Plot,
    basis: Basis,
    width: usize,
    height: usize,
) {
    let (Some(first), Some(last)) = (plot.columns.first(), plot.columns.last()) else { return };
    let bytes: Vec<_> =
        plot.columns.iter().map(|column| column.volume.both().bytes(basis)).collect();
    let most = bytes.iter().copied().max().unwrap_or(0);
    let stretch = (width.saturating_sub(MARGIN) / bytes.len()).max(1);
    let faint = |text: String| screen.paint(style::FAINT, &text);
    let scale = |label: &str, axis: char| format!("{label:>0$} {axis}", MARGIN - 2);

    let mut text = String::new();
    for line in (0..height).rev() {
        let cell = |&bytes: &u64| {
            let filled = eighths(fraction(bytes, most), height).saturating_sub(8 * line).min(8);
            [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"][filled].repeat(stretch)
        };
        let axis = if line + 1 == height {
            scale(&rate(most as f64 / plot.step.as_seconds()), '┤')
        } else {
            scale("", '│')
        };
        let bars: String = bytes.iter().map(cell).collect();
        text += &format!("{}{}\n", faint(axis), screen.paint(INK, bars.trim_end()));
    }
    let axis: String = plot
        .columns
        .iter()
        .map(|it| if it.after_jump { "╳" } else { "─" }.to_owned() + &"─".repeat(stretch - 1))
        .collect();
    let end = last.start + plot.step;
    let [left, right] = [first.start, end].map(|time| tick(time, plot.step, first.start, end));
    let between = (stretch * bytes.len()).saturating_sub(left.len() + right.len());
    let step = Some(format!("{} a bar", plot.step))
        .filter(|step| step.len() + 4 <= between)
        .unwrap_or(" ".to_owned());
    text += &format!(
        "{}\n{}\n",
        faint(scale("", '└') + &axis),
        faint(format!("{:MARGIN$}{left}{step:^between$}{right}", ""))
    );
    out.extend_from_slice(text.as_bytes());
}
