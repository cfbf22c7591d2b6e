//! The geometry of the page's charts. Lengths are in hundredths of the chart, so that it scales with the page.

use askama::Template;

use super::problems::Fold;
use crate::model::{Elapsed, Side};
use crate::output::Spool;
use crate::output::bandwidth::wording::{date_time, tick};
use crate::output::units::{grouped, size};
use crate::report::{Activity, Basis, Column, Interval, Plot, Share};

/// The most columns in a chart.
pub const COLUMNS: usize = 160;
/// The most labels on its axis of time.
const TICKS: usize = 8;
/// The width of a marker on the narrowest screen.
const PIN_WIDTH: f64 = 5.0;
/// The most markers above one another.
const PIN_LANES: usize = 5;

/// Panels of bars on one axis of time, under a marker for each problem.
#[derive(Template)]
#[template(path = "chart.html", config = "src/output/html/askama.toml")]
pub struct Chart<'a> {
    step: Elapsed,
    zone: String,
    /// The width of a column.
    width: f64,
    panels: Vec<Panel>,
    pins: Vec<Pin<'a>>,
    /// Problems whose markers would cover others.
    unpinned: usize,
    ticks: Vec<(f64, String)>,
    jumps: Vec<f64>,
}

struct Panel {
    name: &'static str,
    class: &'static str,
    /// The value at the top.
    scale: String,
    bars: Vec<Bar>,
}

/// Two parts, one on the other.
struct Bar {
    left: f64,
    heights: [f64; 2],
    title: String,
}

struct Pin<'a> {
    left: f64,
    lane: usize,
    fold: &'a Fold,
}

impl<'a> Chart<'a> {
    pub fn of_traffic(plot: &Plot, basis: Basis, folds: &'a [Fold]) -> Self {
        let most = plot.columns.iter().map(|it| it.volume.both().bytes(basis)).max().unwrap_or(0);
        let (seconds, unit) = unit_of_time(most as f64 / plot.step.as_seconds());
        let steps = seconds / plot.step.as_seconds();
        let top = round_up(most as f64 * steps);
        let bars = bars(plot, top / steps, |volume| {
            let [up, down] = Side::BOTH.map(|side| volume[side].bytes(basis));
            ([up, down], format!("{} up, {} down", size(up), size(down)))
        });
        let scale = format!("{}/{unit}", size(top as u64));
        Self::new(plot, vec![Panel { name: "Traffic", class: "traffic", scale, bars }], folds)
    }

    pub fn of_activity(activity: &Activity<Spool>, folds: &'a [Fold]) -> Self {
        let (step, intervals) = activity.intervals(COLUMNS);
        let column =
            |it: &Interval| Column { start: it.start, volume: *it, after_jump: it.after_jump };
        let plot = Plot { step, columns: intervals.iter().map(column).collect() };
        let panel = |name, class, measure: fn(&Interval) -> u64| {
            let most = intervals.iter().map(measure).max().unwrap_or(0);
            let bar =
                |it: &Interval| ([measure(it), 0], format!("{name}: {}", grouped(measure(it))));
            Panel { name, class, scale: grouped(most), bars: bars(&plot, most as f64, bar) }
        };
        let panels = vec![
            panel("Open", "open", |it| it.open),
            panel("Connects", "connects", |it| it.connects),
            panel("Drops", "drops", |it| it.drops),
        ];
        Self::new(&plot, panels, folds)
    }

    fn new<T>(plot: &Plot<T>, panels: Vec<Panel>, folds: &'a [Fold]) -> Self {
        let Plot { step, columns } = plot;
        let width = 100.0 / columns.len().max(1) as f64;
        let label = |time| tick(time, *step, columns[0].start, columns[columns.len() - 1].start);
        let jumps = columns.iter().enumerate().filter(|(_, column)| column.after_jump);
        let (mut pins, mut unpinned) = (Vec::<Pin<'_>>::new(), 0);
        for fold in folds.iter().filter(|_| !columns.is_empty()) {
            let index = columns.partition_point(|it| it.start <= fold.time).saturating_sub(1);
            let left = (index as f64 + 0.5) * width;
            let is_taken =
                |lane| pins.iter().any(|it| it.lane == lane && (it.left - left).abs() < PIN_WIDTH);
            match (0..PIN_LANES).find(|&lane| !is_taken(lane)) {
                Some(lane) => pins.push(Pin { left, lane, fold }),
                None => unpinned += 1,
            }
        }
        Self {
            step: *step,
            zone: columns.first().map(|first| first.start.zone()).unwrap_or_default(),
            width,
            panels,
            pins,
            unpinned,
            ticks: plot.ticks(TICKS).map(|(at, start)| (at as f64 * width, label(start))).collect(),
            jumps: jumps.map(|(index, _)| index as f64 * width).collect(),
        }
    }

    fn lanes(&self) -> usize {
        self.pins.iter().map(|pin| pin.lane + 1).max().unwrap_or(0)
    }
}

/// The columns that are not empty, on a scale up to `top`. `measure` gives a column's parts and its words.
fn bars<T>(plot: &Plot<T>, top: f64, measure: impl Fn(&T) -> ([u64; 2], String)) -> Vec<Bar> {
    let bar = |(index, column): (usize, &Column<T>)| {
        let (parts, words) = measure(&column.volume);
        (parts != [0, 0]).then(|| Bar {
            left: 100.0 * index as f64 / plot.columns.len() as f64,
            heights: parts.map(|part| 100.0 * part as f64 / top),
            title: format!(
                "{} {}: {words}",
                date_time(column.start, plot.step),
                column.start.zone()
            ),
        })
    };
    plot.columns.iter().enumerate().filter_map(bar).collect()
}

/// `1.2 kB/s`, or `90 B/h` where a second would show nothing.
pub fn rate(bytes_a_second: f64) -> String {
    let (seconds, unit) = unit_of_time(bytes_a_second);
    format!("{}/{unit}", size((bytes_a_second * seconds).round() as u64))
}

/// The shortest unit in which a rate has two digits: its seconds and its name.
fn unit_of_time(bytes_a_second: f64) -> (f64, &'static str) {
    let mut units = [(1.0, "s"), (60.0, "min"), (3600.0, "h")].into_iter();
    units.find(|(seconds, _)| bytes_a_second * seconds >= 10.0).unwrap_or((86_400.0, "day"))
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

/// The next whole number whose half is round too.
fn round_up(value: f64) -> f64 {
    let power = 10_f64.powf(value.max(1.0).log10().floor());
    [1.0, 2.0, 3.0, 4.0, 6.0, 8.0]
        .into_iter()
        .map(|digit| digit * power)
        .find(|&top| top >= value)
        .unwrap_or(10.0 * power)
}
