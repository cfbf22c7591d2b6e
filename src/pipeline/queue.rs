//! A priority queue of wake-ups. Most are set a fixed time ahead, so they come in order and need no heap.
//!
//! With a heap alone, the benchmark's fleet and churn take 2 to 5% more processor time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::model::Elapsed;

/// When, and the slot of which connection.
type Alarm = (Elapsed, u32);

/// Sorted runs: about as many as there are delays in common use.
const RUNS: usize = 4;

#[derive(Default)]
pub struct Queue {
    /// Each in order of time.
    runs: [VecDeque<Alarm>; RUNS],
    /// What fits no run.
    others: BinaryHeap<Reverse<Alarm>>,
    /// Nothing is due before this.
    soonest: Elapsed,
    latest_run: usize,
}

impl Queue {
    #[inline(never)]
    pub fn push(&mut self, alarm: Alarm) {
        self.soonest = self.soonest.min(alarm.0);
        match self.runs.iter_mut().find(|run| run.back().is_none_or(|last| last.0 <= alarm.0)) {
            Some(run) => run.push_back(alarm),
            None => self.others.push(Reverse(alarm)),
        }
    }

    /// Takes the earliest alarm, unless it is later than `time`.
    pub fn pop_until(&mut self, time: Elapsed) -> Option<Alarm> {
        if time < self.soonest { None } else { self.search(time) }
    }

    #[inline(never)]
    fn search(&mut self, time: Elapsed) -> Option<Alarm> {
        let mut run = None;
        self.soonest = self.others.peek().map_or(Elapsed(i64::MAX), |alarm| alarm.0.0);
        for (index, other) in self.runs.iter().enumerate() {
            if let Some(&(due, _)) = other.front().filter(|first| first.0 < self.soonest) {
                (self.soonest, run) = (due, Some(index));
            }
        }
        match run {
            _ if time < self.soonest => None,
            Some(run) => {
                self.latest_run = run;
                self.runs[run].pop_front()
            }
            None => self.others.pop().map(|Reverse(alarm)| alarm),
        }
    }

    /// An alarm a few places on, in the run that the latest came from.
    pub fn upcoming(&self) -> Option<Alarm> {
        self.runs[self.latest_run].get(3).copied()
    }

    pub fn len(&self) -> usize {
        self.others.len() + self.runs.iter().map(VecDeque::len).sum::<usize>()
    }

    pub fn retain(&mut self, keep: impl Fn(&Alarm) -> bool) {
        self.runs.iter_mut().for_each(|run| run.retain(&keep));
        self.others.retain(|Reverse(alarm)| keep(alarm));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alarms_come_in_order_and_not_early() {
        let (mut random, mut queue, mut waiting) =
            (fastrand::Rng::with_seed(1), Queue::default(), Vec::new());
        for now in 0..2000 {
            let due = Elapsed(now + random.choice([1, 2, 30, 31, 100, 500, 900]).unwrap());
            queue.push((due, 0));
            waiting.push(due);
            waiting.sort_unstable();
            let expected: Vec<_> = waiting.extract_if(.., |due| due.0 <= now).collect();
            let popped = std::iter::from_fn(|| queue.pop_until(Elapsed(now))).map(|alarm| alarm.0);
            assert_eq!(popped.collect::<Vec<_>>(), expected);
        }
    }
}
