//! Traffic over time. Only intervals with traffic take room, so a clock that jumps costs nothing.

use std::io;

use super::table::{Overflow, Tally};
use super::{Counts, Volume};
use crate::limits::report::{INTERVAL_GRACE, INTERVALS, LONGEST_SILENCE, SILENT_ROWS};
use crate::model::{Elapsed, Side, Time};

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// Round steps, in milliseconds. The last spans any clock in a few columns.
#[rustfmt::skip]
const ROUND_STEPS: [i64; 34] = [
    1, 2, 5, 10, 20, 50, 100, 200, 500,
    SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 15 * SECOND, 20 * SECOND, 30 * SECOND,
    MINUTE, 2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 20 * MINUTE, 30 * MINUTE,
    HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR,
    DAY, 2 * DAY, 10 * DAY, 100 * DAY, 1000 * DAY, 20_000 * DAY,
];

/// The step of rates, and of a live table unless another is chosen.
const RATE_STEP: Elapsed = Elapsed::seconds(1);

/// Totals by interval. Intervals are multiples of the step from 1970, so they begin at round times.
pub struct Series<O, T = Volume> {
    step: Elapsed,
    /// The step was chosen, and must not grow.
    fixed: bool,
    /// In order.
    intervals: Vec<Interval<T>>,
    /// The one that took the latest traffic.
    current: usize,
    /// Intervals before this one were handed out. Traffic that comes late for them counts here.
    first_open: i64,
    overflow: Option<O>,
}

#[derive(Clone, Copy, Debug)]
struct Interval<T> {
    number: i64,
    start: Time,
    first: Time,
    last: Time,
    volume: T,
}

impl<T> Interval<T> {
    fn has_times(&self) -> bool {
        self.last != Time::UNKNOWN
    }
}

/// When there was traffic.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub first: Time,
    pub last: Time,
    /// From the first datagram to the last, less the jumps.
    pub duration: Elapsed,
    /// How often the clock jumped.
    pub jumps: u64,
}

impl Span {
    pub fn has_times(&self) -> bool {
        self.last != Time::UNKNOWN
    }
}

/// Traffic at even steps, silent ones included.
#[derive(Clone, Debug)]
pub struct Plot<T = Volume> {
    pub step: Elapsed,
    pub columns: Vec<Column<T>>,
}

/// One step of a [`Plot`].
#[derive(Clone, Copy, Debug)]
pub struct Column<T = Volume> {
    pub start: Time,
    pub volume: T,
    /// The clock jumped between the column before and this one.
    pub after_jump: bool,
}

impl<T> Plot<T> {
    /// The columns that begin at round times: about `most` of them or fewer, with their places.
    pub fn ticks(&self, most: usize) -> impl Iterator<Item = (usize, Time)> {
        let fits = |every: &Elapsed| (every.0 / self.step.0) as usize * most >= self.columns.len();
        let every = multiples(self.step).find(fits).unwrap_or(self.step);
        let starts = self.columns.iter().map(|column| column.start).enumerate();
        starts.filter(move |(_, start)| start.0 % every.0 == 0)
    }
}

impl<O: Overflow> Series<O> {
    #[inline]
    pub fn add(&mut self, time: Time, sender: Side, counts: Counts) {
        self.at(time)[sender] += counts;
    }
}

impl<O: Overflow, T: Tally> Series<O, T> {
    /// Without a step, it takes the finest that fits in memory.
    pub fn new(step: Option<Elapsed>) -> Self {
        Self {
            step: step.unwrap_or(Elapsed::millis(ROUND_STEPS[0])),
            fixed: step.is_some(),
            intervals: Vec::new(),
            current: 0,
            first_open: i64::MIN,
            overflow: None,
        }
    }

    pub fn step(&self) -> Elapsed {
        self.step
    }

    /// The totals of the interval that holds `time`.
    #[inline]
    pub fn at(&mut self, time: Time) -> &mut T {
        let holds = |it: &Interval<T>| (0..self.step.0).contains(&(time - it.start).0);
        if !self.intervals.get(self.current).is_some_and(holds) {
            self.move_to(time);
        }
        let interval = &mut self.intervals[self.current];
        (interval.first, interval.last) = (interval.first.min(time), interval.last.max(time));
        &mut interval.volume
    }

    fn move_to(&mut self, time: Time) {
        while self.intervals.len() >= INTERVALS {
            match multiples(self.step).find(|&step| step > self.step).filter(|_| !self.fixed) {
                Some(step) => self.widen(step),
                None => self.spill(),
            }
        }
        let number = time.0.div_euclid(self.step.0).max(self.first_open);
        let found = match self.intervals.last() {
            Some(last) if last.number < number => Err(self.intervals.len()),
            _ => self.intervals.binary_search_by_key(&number, |interval| interval.number),
        };
        self.current = found.unwrap_or_else(|at| {
            let (start, volume) = (start_of(number, self.step), T::default());
            self.intervals.insert(at, Interval { number, start, first: time, last: time, volume });
            at
        });
    }

    fn rate_step(&self) -> Elapsed {
        multiples(self.step).find(|&step| step >= RATE_STEP).unwrap_or(self.step)
    }

    fn widen(&mut self, step: Elapsed) {
        (self.intervals, self.step) = (self.at_step(step), step);
    }

    fn at_step(&self, step: Elapsed) -> Vec<Interval<T>> {
        let mut wider: Vec<Interval<T>> = Vec::new();
        for interval in &self.intervals {
            let number = interval.first.0.div_euclid(step.0);
            match wider.last_mut().filter(|last| last.number == number) {
                Some(last) => {
                    last.last = interval.last;
                    last.volume.merge(&interval.volume);
                }
                None => wider.push(Interval { number, start: start_of(number, step), ..*interval }),
            }
        }
        wider
    }

    fn spill(&mut self) {
        let overflow = self.overflow.get_or_insert_default();
        for interval in self.intervals.drain(..) {
            overflow.add(interval.number.abs_diff(i64::MIN), |out| interval.volume.save(out));
        }
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.overflow.as_mut().map_or(Ok(()), O::check)
    }

    /// Of a series with an automatic step, as are [`Series::busiest`] and [`Series::plot`].
    pub fn span(&self) -> Span {
        let Some([first, ..]) = stretches(&self.intervals).next() else {
            return Span { first: Time::UNKNOWN, last: Time::UNKNOWN, ..Span::default() };
        };
        let mut span = Span { first: first.first, ..Span::default() };
        for stretch in stretches(&self.intervals) {
            span.duration = span.duration + (stretch[stretch.len() - 1].last - stretch[0].first);
            span.last = stretch[stretch.len() - 1].last;
            span.jumps += u64::from(stretch[0].number != first.number);
        }
        span
    }

    /// The finest step of a second or more, and the most that `measure` finds in one such step.
    pub fn busiest(&self, measure: impl Fn(&T) -> u64) -> (Elapsed, u64) {
        let step = self.rate_step();
        (
            step,
            self.at_step(step).iter().map(|interval| measure(&interval.volume)).max().unwrap_or(0),
        )
    }

    /// The finest round step that needs no more than `most` columns.
    fn step_for(&self, most: usize) -> Elapsed {
        let columns = |step| -> i64 {
            stretches(&self.at_step(step))
                .map(|all| all[all.len() - 1].number - all[0].number + 1)
                .sum()
        };
        let fitting = multiples(self.step).find(|&step| columns(step) <= most as i64);
        fitting.or(multiples(self.step).last()).unwrap_or(self.step)
    }

    /// All of it, in at most `most` columns.
    pub fn plot(&self, most: usize) -> Plot<T> {
        let step = self.step_for(most);
        let mut columns = Vec::new();
        for stretch in stretches(&self.at_step(step)) {
            let (offset, first) = (columns.len(), stretch[0].number);
            columns.extend((first..=stretch[stretch.len() - 1].number).map(|number| Column {
                start: start_of(number, step),
                volume: T::default(),
                after_jump: offset > 0 && number == first,
            }));
            for interval in stretch {
                columns[offset + (interval.number - first) as usize].volume = interval.volume;
            }
        }
        Plot { step, columns }
    }

    /// Fixes an automatic step at one that gives at most `rows` intervals.
    pub fn settle(&mut self, rows: usize) {
        if !std::mem::replace(&mut self.fixed, true) {
            self.widen(self.step_for(rows));
        }
    }

    /// Fixes an automatic step at a second, and gives the step.
    pub fn settle_for_rates(&mut self) -> Elapsed {
        if !std::mem::replace(&mut self.fixed, true) {
            self.widen(self.rate_step());
        }
        self.step
    }

    /// Visits the intervals of a live source that are over by `now`, in order, and forgets them.
    ///
    /// The last one to close is visited even if it was silent, so that an idle link shows as idle.
    pub fn close(
        &mut self,
        now: Time,
        mut visit: impl FnMut(Time, &T) -> io::Result<()>,
    ) -> io::Result<()> {
        let first_open = (now + Elapsed(-INTERVAL_GRACE.0)).0.div_euclid(self.step.0);
        let was_open = std::mem::replace(&mut self.first_open, first_open);
        if was_open != i64::MIN && was_open < first_open {
            self.first_open = was_open;
            self.move_to(start_of(first_open - 1, self.step));
            self.first_open = first_open;
        }
        let closed = self.intervals.partition_point(|interval| interval.number < first_open);
        let mut over = Self::new(Some(self.step));
        (over.intervals, over.overflow) =
            (self.intervals.drain(..closed).collect(), self.overflow.take());
        over.drain(&mut visit)
    }

    /// Visits every interval with traffic, in order, and forgets them.
    pub fn drain(&mut self, mut visit: impl FnMut(Time, &T) -> io::Result<()>) -> io::Result<()> {
        if self.overflow.is_none() {
            let start = |it: &Interval<T>| if it.has_times() { it.start } else { Time::UNKNOWN };
            return self.intervals.drain(..).try_for_each(|it| visit(start(&it), &it.volume));
        }
        self.spill();
        let step = self.step;
        let mut visit =
            |(key, volume)| visit(start_of(i64::MIN.wrapping_add_unsigned(key), step), &volume);
        let mut held: Option<(u64, T)> = None;
        self.overflow.take().unwrap_or_default().drain(|&key, mut record| {
            held.take_if(|(held_key, _)| *held_key != key).map_or(Ok(()), &mut visit)?;
            held.get_or_insert((key, T::default())).1.merge(&T::load(&mut record)?);
            Ok(())
        })?;
        held.map_or(Ok(()), visit)
    }
}

/// The starts of the intervals between two that had traffic, unless they are too many to list.
pub fn silent_steps(earlier: Time, later: Time, step: Elapsed) -> impl Iterator<Item = Time> {
    let steps = (later - earlier).0 / step.0;
    let listed = steps <= SILENT_ROWS + 1 && later - earlier <= LONGEST_SILENCE + step;
    (1..if listed { steps } else { 1 }).map(move |count| earlier + Elapsed(count * step.0))
}

/// The round steps that whole intervals of `step` add up to.
fn multiples(step: Elapsed) -> impl Iterator<Item = Elapsed> {
    ROUND_STEPS.into_iter().map(Elapsed::millis).filter(move |round| round.0 % step.0 == 0)
}

fn start_of(number: i64, step: Elapsed) -> Time {
    Time(number.saturating_mul(step.0))
}

/// The runs of intervals between jumps of the clock. Traffic without a time is in none.
fn stretches<T>(intervals: &[Interval<T>]) -> impl Iterator<Item = &[Interval<T>]> {
    let untimed = intervals.first().is_some_and(|first| !first.has_times());
    intervals[untimed.into()..]
        .chunk_by(|earlier, later| later.first - earlier.last <= LONGEST_SILENCE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::table::tests::InMemory;

    const BYTE: Counts = Counts { packets: 0, payload: 0, mqtt: 0, ip: 1, metered: 0 };

    fn at(millis: i64) -> Time {
        Time(0) + Elapsed::millis(millis)
    }

    fn note(rows: &mut Vec<(Time, u64)>) -> impl FnMut(Time, &Volume) -> io::Result<()> {
        |start, volume| {
            rows.push((start, volume.both().ip));
            Ok(())
        }
    }

    #[test]
    fn a_chosen_step_stays_exact_past_memory() {
        let mut series = Series::<InMemory>::new(Some(Elapsed::seconds(1)));
        let seconds = -10..2 * INTERVALS as i64;
        for second in seconds.clone().chain(seconds.clone()) {
            series.add(at(second * SECOND + 7), Side::Client, BYTE);
        }
        let mut rows = Vec::new();
        series.drain(note(&mut rows)).unwrap();
        assert_eq!(rows, Vec::from_iter(seconds.map(|second| (at(second * SECOND), 2))));
    }

    #[test]
    fn a_clock_that_holds_anything_still_fits_a_chart() {
        let mut series = Series::<InMemory>::new(None);
        let mut random = fastrand::Rng::with_seed(1);
        for nanos in (0..3 * INTERVALS).map(|_| random.i64(..)).chain([i64::MIN, i64::MAX]) {
            series.add(Time(nanos), Side::Server, BYTE);
        }
        let columns = series.plot(30).columns;
        assert!(columns.len() <= 30);
        assert_eq!(
            columns.iter().map(|it| it.volume.both().ip).sum::<u64>(),
            3 * INTERVALS as u64 + 2
        );
    }

    #[test]
    fn live_traffic_that_comes_late_counts_in_the_first_open_interval() {
        let (mut series, mut rows) = (Series::<InMemory>::new(None), Vec::new());
        series.add(at(100), Side::Client, BYTE);
        series.settle_for_rates();
        series.close(at(1600), note(&mut rows)).unwrap();
        series.add(at(900), Side::Client, BYTE);
        for now in [2600, 2700, 3600] {
            series.close(at(now), note(&mut rows)).unwrap();
        }
        assert_eq!(rows, [(at(0), 1), (at(1000), 1), (at(2000), 0)]);
    }
}
