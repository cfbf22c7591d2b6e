//! Wakes connections as capture time passes. Timers stand still while the clock jumps.

use super::queue::Queue;
use crate::model::{Elapsed, Time};

/// Time on a clock that runs with the capture's, and never jumps or goes back.
pub type Running = Elapsed;

/// Ticks fall on multiples of this, about a quarter of a second. Many then run in a row, with their code in the cache.
const TICK_GRID: i64 = 1 << 28;

#[derive(Default)]
pub struct Timers {
    /// The latest capture time, since the last jump.
    now: Time,
    running: Running,
    /// Where the latest step began. No timer is set earlier, or its connection would be woken for each period since.
    stepped_from: Running,
    /// Moving a timer forward leaves its old entry here.
    queue: Queue,
    /// By slot. Kept apart, so that skipping an old entry loads no connection.
    timers: Vec<Timer>,
}

#[derive(Clone, Copy)]
struct Timer {
    /// The one entry of the queue that counts.
    queued: Running,
    /// Later than that, if the timer has been put off.
    due: Running,
}

/// Later than any capture runs.
const UNSET: Timer = Timer { queued: Elapsed(i64::MAX), due: Elapsed(i64::MAX) };

impl Timers {
    /// Moves on to `time`, unless that has passed.
    #[inline(always)]
    pub fn advance(&mut self, time: Time) {
        if time > self.now {
            (self.stepped_from, self.running) = (self.running, self.running + (time - self.now));
            self.now = time;
        }
    }

    /// Sets the clock, and lets no time pass.
    pub fn jump(&mut self, time: Time) {
        (self.now, self.stepped_from) = (time, self.running);
    }

    pub const fn now(&self) -> Time {
        self.now
    }

    pub const fn running(&self) -> Running {
        self.running
    }

    /// Cancels the timer of `slot`. It must be called before a slot is first set.
    pub fn unset(&mut self, slot: usize) {
        if slot >= self.timers.len() {
            self.timers.resize(slot + 1, UNSET);
        }
        self.timers[slot] = UNSET;
    }

    /// Sets the connection in `slot` to be woken at `time`, unless it is set earlier already.
    pub fn set(&mut self, slot: usize, time: Time) {
        if time != Time::NEVER {
            self.set_due(slot, self.stepped_from.max(self.running + (time - self.now)));
        }
    }

    /// The same for a tick that is at most `interval` from now. `puts_off` lets that be later than it was set.
    #[inline(always)]
    pub fn set_tick(&mut self, slot: usize, interval: Elapsed, puts_off: bool) {
        let due = Elapsed((self.running + interval).0 & !(TICK_GRID - 1));
        if puts_off {
            self.timers[slot].due = due;
        }
        self.set_due(slot, due);
    }

    #[inline(always)]
    fn set_due(&mut self, slot: usize, due: Running) {
        let timer = &mut self.timers[slot];
        timer.due = timer.due.min(due);
        if due < timer.queued {
            timer.queued = due;
            self.queue.push((due, slot as u32));
        }
    }

    /// Whether the connection in `slot` is set no later than `due`.
    pub fn is_due_by(&self, slot: usize, due: Running) -> bool {
        self.timers[slot].due <= due
    }

    /// Unsets the next connection that is due. Returns its slot, what it was set to, and that as capture time.
    pub fn pop_due(&mut self) -> Option<(usize, Running, Time)> {
        loop {
            let (due, slot) = self.queue.pop_until(self.running)?;
            let timer = &mut self.timers[slot as usize];
            if timer.queued == due && timer.due > due {
                timer.queued = timer.due;
                self.queue.push((timer.due, slot));
            } else if timer.queued == due {
                *timer = UNSET;
                let at = self.now + Elapsed(due.0.saturating_sub(self.running.0));
                return Some((slot as usize, due, at));
            }
        }
    }

    /// The slot of a connection that is probably woken in a few turns.
    pub fn upcoming(&self) -> Option<usize> {
        let (due, slot) = self.queue.upcoming()?;
        (self.timers[slot as usize].due == due).then_some(slot as usize)
    }

    /// Drops the entries that are left behind, once they outnumber the `connections` by far.
    pub fn tidy(&mut self, connections: usize) {
        if self.queue.len() > 3 * connections + 4096 {
            self.queue.retain(|&(due, slot)| self.timers[slot as usize].queued == due);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tick_that_is_put_off_comes_once_and_later() {
        let (mut timers, at) = (Timers::default(), |second| Time(0) + Elapsed::seconds(second));
        (0..2).for_each(|slot| timers.unset(slot));
        let mut woken = Vec::new();
        for second in 0..100 {
            timers.advance(at(second));
            woken.extend(std::iter::from_fn(|| timers.pop_due()).map(|(slot, ..)| (slot, second)));
            if second == 0 || second == 20 {
                timers.set_tick(0, Elapsed::seconds(30), false);
                timers.set_tick(1, Elapsed::seconds(30), true);
            }
        }
        assert_eq!(woken, [(0, 30), (1, 50)]);
    }
}
