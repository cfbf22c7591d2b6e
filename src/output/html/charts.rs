//! The geometry of the page's charts. Lengths are in hundredths of the chart, so that it scales with the page.

use super::problems::Fold;
use crate::model::{Elapsed, Side};
use crate::output::bandwidth::wording::{date_time, rate, tick};
use crate::output::units::size;
use crate::report::{Basis, Plot, Share};

/// The most columns in the chart of traffic.
pub const COLUMNS: usize = 160;
/// The most labels on its axis of time.
const TICKS: usize = 8;
/// A label further right would run off the chart.
const LAST_TICK: f64 = 94.0;

/// Traffic over time, as stacked bars.
pub struct Timeline {
    pub step: Elapsed,
    pub zone: String,
    pub bars: Vec<Bar>,
    /// The width of a column.
    pub width: f64,
    /// The rates at the top and half way up.
    pub scale: [String; 2],
    pub ticks: Vec<(f64, String)>,
    pub jumps: Vec<f64>,
}

pub struct Bar {
    pub left: f64,
    pub up: f64,
    pub down: f64,
    pub title: String,
}

impl Timeline {
    pub fn of(plot: &Plot, basis: Basis) -> Self {
        let Plot { step, columns } = plot;
        let width = 100.0 / columns.len().max(1) as f64;
        let per_second = |bytes: u64| bytes as f64 / step.as_seconds();
        let top = round_up(per_second(
            columns.iter().map(|it| it.volume.both().bytes(basis)).max().unwrap_or(0),
        ));
        let placed =
            || columns.iter().enumerate().map(|(index, column)| (index as f64 * width, column));
        let bars =
            placed().filter(|(_, column)| !column.volume.is_empty()).map(|(left, column)| {
                let [up, down] = Side::BOTH.map(|side| column.volume[side].bytes(basis));
                let title = format!(
                    "{} {}: {} up, {} down",
                    date_time(column.start, *step),
                    column.start.zone(),
                    size(up),
                    size(down)
                );
                Bar {
                    left,
                    up: 100.0 * per_second(up) / top,
                    down: 100.0 * per_second(down) / top,
                    title,
                }
            });
        let label = |time| tick(time, *step, columns[0].start, columns[columns.len() - 1].start);
        Self {
            step: *step,
            zone: columns.first().map(|first| first.start.zone()).unwrap_or_default(),
            bars: bars.collect(),
            width,
            scale: [rate(top), rate(top / 2.0)],
            ticks: plot
                .ticks(TICKS)
                .map(|(index, start)| (index as f64 * width, label(start)))
                .filter(|&(left, _)| left < LAST_TICK)
                .collect(),
            jumps: placed().filter(|(_, column)| column.after_jump).map(|(left, _)| left).collect(),
        }
    }
}

/// The middle of the column in which each problem was first seen.
pub fn pins<'a>(plot: &Plot, folds: &'a [Fold]) -> Vec<(f64, &'a Fold)> {
    let pin = |fold: &'a Fold| {
        let index =
            plot.columns.partition_point(|column| column.start <= fold.time).checked_sub(1)?;
        Some((100.0 * (index as f64 + 0.5) / plot.columns.len() as f64, fold))
    };
    // The gravest are drawn last, and so on top.
    folds.iter().rev().filter_map(pin).collect()
}

/// The left edge and the width of each part that is not negative, in one bar.
pub fn segments(shares: &[Share]) -> Vec<(f64, f64, &Share)> {
    let spent = || shares.iter().filter(|share| share.both() > 0);
    let whole = spent().map(Share::both).sum::<i64>() as f64;
    let mut edge = 0.0;
    let segment = |share| {
        let width = 100.0 * Share::both(share) as f64 / whole;
        edge += width;
        (edge - width, width, share)
    };
    spent().map(segment).collect()
}

/// The next number whose half is round too.
fn round_up(value: f64) -> f64 {
    let value = value.max(f64::MIN_POSITIVE);
    let power = 10_f64.powf(value.log10().floor());
    [1.0, 2.0, 3.0, 4.0, 6.0, 8.0]
        .into_iter()
        .map(|digit| digit * power)
        .find(|&top| top >= value)
        .unwrap_or(10.0 * power)
}
