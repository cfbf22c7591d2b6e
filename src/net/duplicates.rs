//! Spots a datagram that the capture holds more than once, as from a mirror port or both sides of a bridge.

use crate::limits::net::{COPY_WITHIN, MIRRORS, RECENT_DATAGRAMS};
use crate::model::Time;

/// One appearance of a datagram.
#[derive(Clone, Copy)]
pub struct Sighting {
    pub fingerprint: u64,
    pub time: Time,
    /// Where it was seen.
    pub vantage: u32,
    /// Whether its sender cannot have sent the same headers twice in a moment. Without an IP id it can:
    /// duplicate acknowledgements are alike to the last bit.
    pub is_unique: bool,
    /// Whether it uses up sequence numbers, so that a healthy sender does not repeat it.
    pub has_data: bool,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    fingerprint: u64,
    time: Time,
    vantage: u32,
    /// How often it has been seen at that place.
    count: u32,
}

impl Slot {
    fn holds(&self, fingerprint: u64, time: Time) -> bool {
        self.fingerprint == fingerprint
            && self.time.0.abs_diff(time.0) <= COPY_WITHIN.0.unsigned_abs()
    }
}

/// Two slots to a fingerprint, newer first, so that a collision between two copies does not hide the first.
type Pair = [Slot; 2];
const PAIRS: usize = RECENT_DATAGRAMS / 2;

/// The latest datagrams, each in the pair of slots that its fingerprint picks.
pub struct Duplicates {
    pairs: Box<[Pair; PAIRS]>,
    /// Distinct datagrams so far.
    datagrams: u64,
    /// Those with data, and how often one of them came again at the same place.
    with_data: u64,
    repeats: u64,
    /// Places that record each datagram several times, each in the slot that it picks.
    mirrors: [Mirror; MIRRORS],
    /// Places that have shown a datagram after another place did, likewise.
    downstream: [Option<u32>; MIRRORS],
}

#[derive(Clone, Copy, Default)]
struct Mirror {
    vantage: u32,
    /// How many times it records a datagram. Zero if the slot is empty.
    copies: u32,
}

impl Default for Duplicates {
    fn default() -> Self {
        Self {
            pairs: Box::new([Pair::default(); PAIRS]),
            datagrams: 0,
            with_data: 0,
            repeats: 0,
            mirrors: [Mirror::default(); MIRRORS],
            downstream: [None; MIRRORS],
        }
    }
}

impl Duplicates {
    /// Whether a place has shown a datagram after another place did.
    pub fn is_downstream(&self, vantage: u32) -> bool {
        self.downstream[vantage as usize % MIRRORS] == Some(vantage)
    }

    /// Whether this datagram passed a moment ago.
    pub fn has_seen(&self, fingerprint: u64, time: Time) -> bool {
        self.pairs[fingerprint as usize % PAIRS].iter().any(|slot| slot.holds(fingerprint, time))
    }

    /// Whether this is the capture's copy of an earlier datagram, not one that its sender sent again.
    #[inline(always)]
    pub fn is_copy(&mut self, sighting: Sighting) -> bool {
        let Sighting { fingerprint, time, vantage, is_unique, has_data } = sighting;
        let pair = &mut self.pairs[fingerprint as usize % PAIRS];
        let Some(slot) = pair.iter_mut().find(|slot| slot.holds(fingerprint, time)) else {
            *pair = [Slot { fingerprint, time, vantage, count: 1 }, pair[0]];
            self.datagrams += 1;
            self.with_data += u64::from(has_data);
            return false;
        };
        if slot.vantage != vantage {
            self.downstream[vantage as usize % MIRRORS] = Some(vantage);
            return true;
        }
        slot.count = slot.count.saturating_add(1);
        self.repeats += u64::from(has_data);
        let mirror = &mut self.mirrors[vantage as usize % MIRRORS];
        let copies = if mirror.vantage == vantage { mirror.copies } else { 0 };
        // A mirror repeats everything in one direction at least. No sender repeats that much so soon.
        let is_mirrored = copies > 0 || self.repeats * 5 > self.with_data * 2;
        if is_unique || has_data && is_mirrored {
            *mirror = Mirror { vantage, copies: copies.max(slot.count) };
            return true;
        }
        match copies {
            // Nothing is known yet of a capture that begins with a repeat, and a mirror is the likelier cause.
            0 => is_mirrored || self.with_data == 0 && self.datagrams <= 2,
            // Each duplicate acknowledgement comes with a full set of copies.
            _ => !(slot.count - 1).is_multiple_of(copies),
        }
    }
}
