//! Spots a datagram that the capture holds twice, as from a mirror port or both sides of a bridge.

use crate::limits::net::{DOUBLE_WITHIN, MIRRORS, RECENT_DATAGRAMS};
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
    /// Whether the one copy that a mirror makes has come.
    is_echoed: bool,
}

impl Slot {
    fn holds(&self, fingerprint: u64, time: Time) -> bool {
        self.fingerprint == fingerprint
            && self.time.0.abs_diff(time.0) <= DOUBLE_WITHIN.0.unsigned_abs()
    }
}

/// Two slots to a fingerprint, newer first, so that one unlucky datagram between two copies hides nothing.
type Pair = [Slot; 2];
const PAIRS: usize = RECENT_DATAGRAMS / 2;

/// The latest datagrams, each in the pair of slots that its fingerprint picks.
pub struct Doubles {
    pairs: Box<[Pair; PAIRS]>,
    /// Datagrams with data, and how many of them came again at the same place.
    originals: u64,
    echoes: u64,
    /// Places that have shown one datagram twice beyond doubt, each in the slot that it picks.
    mirrors: [Option<u32>; MIRRORS],
}

impl Default for Doubles {
    fn default() -> Self {
        Self {
            pairs: Box::new([Pair::default(); PAIRS]),
            originals: 0,
            echoes: 0,
            mirrors: [None; MIRRORS],
        }
    }
}

impl Doubles {
    /// Whether this datagram passed a moment ago.
    pub fn has_seen(&self, fingerprint: u64, time: Time) -> bool {
        self.pairs[fingerprint as usize % PAIRS].iter().any(|slot| slot.holds(fingerprint, time))
    }

    /// Whether this is the capture's copy of an earlier datagram, not one that its sender sent again.
    #[inline]
    pub fn is_copy(&mut self, sighting: Sighting) -> bool {
        let Sighting { fingerprint, time, vantage, is_unique, has_data } = sighting;
        let pair = &mut self.pairs[fingerprint as usize % PAIRS];
        let Some(slot) = pair.iter_mut().find(|slot| slot.holds(fingerprint, time)) else {
            *pair = [Slot { fingerprint, time, vantage, is_echoed: false }, pair[0]];
            self.originals += u64::from(has_data);
            return false;
        };
        if slot.vantage != vantage {
            return true;
        }
        self.echoes += u64::from(has_data);
        let mirror = &mut self.mirrors[vantage as usize % MIRRORS];
        if is_unique {
            *mirror = Some(vantage);
            return true;
        }
        // A mirror repeats everything in one direction at least. No sender repeats that much so soon.
        let is_mirrored = *mirror == Some(vantage) || self.echoes * 5 > self.originals * 2;
        (slot.time, slot.is_echoed) = (time, is_mirrored && !slot.is_echoed);
        slot.is_echoed
    }
}
