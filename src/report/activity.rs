//! Connections over time: how many are open, how many begin and how many drop.

use super::series::{Series, Span};
use super::table::{Overflow, Tally};
use crate::model::{Elapsed, Time};
use crate::sink::{End, Ending, Session};

pub struct Activity<O> {
    series: Series<O, Changes>,
    /// Connections that were open before the first interval.
    already_open: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Changes {
    connects: u64,
    drops: u64,
    opened: u64,
    closed: u64,
}

/// What became of connections in one step of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub start: Time,
    /// The clock jumped between the interval before and this one.
    pub after_jump: bool,
    /// At its end.
    pub open: u64,
    /// Attempts, with those that failed.
    pub connects: u64,
    /// Endings without the client's DISCONNECT.
    pub drops: u64,
}

impl Tally for Changes {
    fn merge(&mut self, other: &Self) {
        self.connects += other.connects;
        self.drops += other.drops;
        self.opened += other.opened;
        self.closed += other.closed;
    }

    fn words(&mut self) -> impl Iterator<Item = &mut u64> {
        [&mut self.connects, &mut self.drops, &mut self.opened, &mut self.closed].into_iter()
    }
}

impl<O: Overflow> Default for Activity<O> {
    fn default() -> Self {
        Self { series: Series::new(None), already_open: 0 }
    }
}

impl<O: Overflow> Activity<O> {
    /// Makes the intervals reach `time`.
    #[inline]
    pub fn reach(&mut self, time: Time) {
        self.series.at(time);
    }

    /// Takes a whole connection. One that began before `since` was open all along.
    pub fn add(&mut self, session: &Session, end: End, ending: &Ending, since: Time) {
        let came_up = u64::from(ending.end != End::ConnectionFailed);
        if session.started >= since && (session.from_start || came_up == 0) {
            let changes = self.series.at(session.started);
            (changes.connects, changes.opened) = (changes.connects + 1, changes.opened + came_up);
        } else {
            self.already_open += came_up;
        }
        if end != End::Open {
            let changes = self.series.at(ending.time.max(session.started));
            changes.drops += u64::from(end.is_drop());
            changes.closed += came_up;
        }
    }

    pub fn span(&self) -> Span {
        self.series.span()
    }

    /// The length of an interval, and at most `most` of them.
    pub fn intervals(&self, most: usize) -> (Elapsed, Vec<Interval>) {
        let plot = self.series.plot(most);
        let mut open = self.already_open;
        let intervals = plot.columns.iter().map(|column| {
            let Changes { connects, drops, opened, closed } = column.volume;
            open = (open + opened).saturating_sub(closed);
            Interval { start: column.start, after_jump: column.after_jump, open, connects, drops }
        });
        (plot.step, intervals.collect())
    }
}
