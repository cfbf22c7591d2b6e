//! What a session or a client spent, with the counters that savings are worked out from.

use std::ops::{Index, IndexMut};

use super::Volume;
use super::table::Tally;
use crate::model::{Elapsed, Time};

/// Something that adds up over the sessions of a client. Bytes are IP bytes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Counter {
    Sessions,
    /// Connections that the broker accepted.
    Accepted,
    /// Milliseconds from first to last datagram.
    Online,
    /// What a new connection costs each time: handshakes, CONNECT, SUBSCRIBE, DISCONNECT and their answers.
    SetupBytes,
    /// Exchanges of PINGREQ and PINGRESP, and what they cost.
    Pings,
    PingBytes,
    /// What one such exchange would cost in each session.
    BytesOfOnePing,
    /// What the acknowledgements of each QoS cost, and what the next lower one would spare.
    Qos1Bytes,
    Qos1Saving,
    Qos2Bytes,
    Qos2Saving,
    /// Bytes that may hold packets that were not counted: missed, cut off, or in a direction that is absent.
    UnseenBytes,
    /// Bytes that topic aliases would have spared.
    RepeatedTopicBytes,
}

const COUNTERS: usize = Counter::RepeatedTopicBytes as usize + 1;

/// The first traffic's distance from the latest possible time, and the last's from the earliest.
/// In this form both start at zero and merge by maximum.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent([u64; 2]);

impl Extent {
    #[inline]
    pub fn reach(&mut self, time: Time) {
        self.merge(Self([time.0.abs_diff(i64::MAX), time.0.abs_diff(i64::MIN)]));
    }

    #[inline]
    fn merge(&mut self, other: Self) {
        self.0 = [self.0[0].max(other.0[0]), self.0[1].max(other.0[1])];
    }

    /// From the first traffic to the last.
    pub fn duration(self) -> Elapsed {
        Time(i64::MIN.wrapping_add_unsigned(self.0[1]))
            - Time(i64::MAX.wrapping_sub_unsigned(self.0[0]))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub volume: Volume,
    counters: [u64; COUNTERS],
    pub active: Extent,
    /// The longest keep-alive in seconds, or zero.
    pub keep_alive: u64,
}

impl Usage {
    pub fn of_session(volume: Volume, active: Extent, keep_alive: u64) -> Self {
        let mut usage = Self { volume, active, keep_alive, ..Self::default() };
        usage[Counter::Sessions] = 1;
        usage[Counter::Online] = active.duration().0.unsigned_abs() / 1_000_000;
        usage
    }
}

impl Index<Counter> for Usage {
    type Output = u64;
    fn index(&self, counter: Counter) -> &u64 {
        &self.counters[counter as usize]
    }
}

impl IndexMut<Counter> for Usage {
    fn index_mut(&mut self, counter: Counter) -> &mut u64 {
        &mut self.counters[counter as usize]
    }
}

impl Tally for Usage {
    fn merge(&mut self, other: &Self) {
        self.volume.merge(&other.volume);
        for (ours, theirs) in self.counters.iter_mut().zip(other.counters) {
            *ours = ours.saturating_add(theirs);
        }
        self.active.merge(other.active);
        self.keep_alive = self.keep_alive.max(other.keep_alive);
    }

    fn words(&mut self) -> impl Iterator<Item = &mut u64> {
        self.volume
            .words()
            .chain(&mut self.counters)
            .chain(&mut self.active.0)
            .chain([&mut self.keep_alive])
    }
}
