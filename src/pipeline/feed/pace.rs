//! Decides whether a source is live, and what time it is while the source is silent.

use std::time::Duration;

use crate::limits::capture::{LIVE_AFTER, LIVE_LEAD};
use crate::model::{Elapsed, Time};

/// A frame's time, and the wall clock when it was read. Wall times count from opening the source.
#[derive(Clone, Copy)]
struct Arrival {
    time: Time,
    wall: Elapsed,
}

/// Compares capture time with the wall clock. It reads no clock itself.
#[derive(Default)]
pub struct Pace {
    first: Option<Arrival>,
    latest: Option<Arrival>,
    /// The total wait on the pipe when it last gave bytes.
    waited_before: Duration,
    is_live: bool,
}

impl Pace {
    /// The pace of an interface that was opened at `time`.
    pub fn live_since(time: Time) -> Self {
        Self {
            latest: Some(Arrival { time, wall: Elapsed::ZERO }),
            is_live: true,
            ..Self::default()
        }
    }

    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Whether frames come as they happen, so that the source cannot wait for us.
    pub fn is_real_time(&self) -> bool {
        self.is_live && !self.is_ahead_of_clock()
    }

    /// Notes a pipe's first frame, to see whether the rest come faster than they happened.
    pub fn piped(&mut self, first: Time, wall: Elapsed) {
        self.first.get_or_insert(Arrival { time: first, wall });
    }

    /// Notes that a frame of this time has just been read.
    pub fn arrived(&mut self, time: Time, wall: Elapsed) {
        self.latest = Some(Arrival { time, wall });
    }

    /// Notes how long a pipe has kept us waiting in all, and whether it has just given bytes.
    /// Time that went on analysis or output says nothing about the source.
    pub fn waited(&mut self, total: Duration, gave_bytes: bool) {
        if gave_bytes {
            self.waited_before = total;
        }
        self.is_live |= total - self.waited_before >= LIVE_AFTER
            || total >= LIVE_AFTER && !self.is_ahead_of_clock();
    }

    /// The time of the last frame.
    pub fn latest(&self) -> Time {
        self.latest.map_or(Time::default(), |latest| latest.time)
    }

    /// The capture time while nothing comes. It stands still for an old file, whose pauses are those of the copying.
    pub fn idle_time(&self, wall: Elapsed) -> Time {
        match self.latest {
            Some(latest) if self.is_real_time() => latest.time + Elapsed(wall.0 - latest.wall.0),
            _ => self.latest(),
        }
    }

    /// Whether frames came faster than they happened.
    /// The extra hundredth allows for weeks of drift between two machines' clocks.
    fn is_ahead_of_clock(&self) -> bool {
        self.first.zip(self.latest).is_some_and(|(first, latest)| {
            latest.time - first.time
                > Elapsed(latest.wall.0 - first.wall.0).percent(101) + LIVE_LEAD
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Time = Time(1_700_000_000_000_000_000);

    /// A pipe that gives a frame every 100 ms, with their times `step` apart.
    fn pipe(frames: i64, step: Elapsed) -> Pace {
        let mut pace = Pace::default();
        for index in 0..frames {
            let (time, wall) = (START + Elapsed(step.0 * index), Elapsed::millis(100 * index));
            pace.piped(time, wall);
            pace.arrived(time, wall);
            pace.waited(Duration::from_millis(100 * index as u64), true);
        }
        pace
    }

    #[test]
    fn a_pipe_in_step_with_the_clock_becomes_live_and_its_time_runs_on() {
        assert!(!pipe(4, Elapsed::millis(100)).is_live());
        let pace = pipe(5, Elapsed::millis(100));
        assert!(pace.is_live());
        assert_eq!(pace.idle_time(Elapsed::seconds(9)), START + Elapsed::seconds(9));
    }

    #[test]
    fn an_old_file_becomes_live_only_by_a_pause_and_its_time_stands_still() {
        let mut pace = pipe(10, Elapsed::seconds(60));
        assert!(!pace.is_live());
        pace.waited(Duration::from_millis(1300), false);
        assert!(pace.is_live());
        assert_eq!(pace.idle_time(Elapsed::seconds(99)), START + Elapsed::seconds(540));
    }

    #[test]
    fn an_interface_tells_the_time_before_its_first_frame() {
        assert_eq!(
            Pace::live_since(START).idle_time(Elapsed::seconds(3)),
            START + Elapsed::seconds(3)
        );
    }
}
