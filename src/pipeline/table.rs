//! Finds a connection by its addresses, and gives each a small slot number.

use std::hash::{BuildHasher, Hash, Hasher};
use std::net::{IpAddr, SocketAddr};

use ahash::RandomState;
use hashbrown::HashTable;

use crate::model::Segment;

/// What both directions of a connection have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlowKey {
    /// The two addresses as halves, then the ports and the tunnel. Small alignment keeps the key at 40 bytes.
    words: [u64; 5],
}

impl FlowKey {
    /// The key, and whether the segment travels in the direction that the key lists first.
    #[inline]
    pub fn of(segment: &Segment<'_>) -> (Self, bool) {
        let end = |address: SocketAddr| {
            let bits = match address.ip() {
                IpAddr::V4(ip) => ip.to_ipv6_mapped().to_bits(),
                IpAddr::V6(ip) => ip.to_bits(),
            };
            (bits, address.port())
        };
        let (source, destination) = (end(segment.source), end(segment.destination));
        let forward = source <= destination;
        let ((low, low_port), (high, high_port)) =
            if forward { (source, destination) } else { (destination, source) };
        let rest =
            u64::from(low_port) << 48 | u64::from(high_port) << 32 | u64::from(segment.tunnel);
        (
            Self {
                words: [low as u64, high as u64, rest, (low >> 64) as u64, (high >> 64) as u64],
            },
            forward,
        )
    }
}

impl Hash for FlowKey {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.words.iter().for_each(|&word| hasher.write_u64(word));
    }
}

/// Values under flow keys. A slot is reused once its value is removed.
pub struct Table<T> {
    index: HashTable<u32>,
    slots: Vec<Option<(FlowKey, T)>>,
    free: Vec<u32>,
    hasher: RandomState,
}

impl<T> Table<T> {
    pub fn new() -> Self {
        Self {
            index: HashTable::new(),
            slots: Vec::new(),
            free: Vec::new(),
            hasher: RandomState::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// One more than the highest slot that was ever in use.
    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn find(&self, key: &FlowKey) -> Option<usize> {
        let holds_key =
            |&slot: &u32| self.slots[slot as usize].as_ref().is_some_and(|(other, _)| other == key);
        self.index
            .find(BuildHasher::hash_one(&self.hasher, key), holds_key)
            .map(|&slot| slot as usize)
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<&T> {
        self.slots.get(slot)?.as_ref().map(|(_, value)| value)
    }

    #[inline]
    pub fn get_mut(&mut self, slot: usize) -> Option<&mut T> {
        self.slots.get_mut(slot)?.as_mut().map(|(_, value)| value)
    }

    /// Adds the value that `make` builds for its slot.
    #[inline]
    pub fn insert(&mut self, key: FlowKey, make: impl FnOnce(usize) -> T) -> usize {
        let slot = self.free.pop().map_or(self.slots.len(), |slot| slot as usize);
        if slot == self.slots.len() {
            self.slots.push(None);
        }
        self.slots[slot] = Some((key, make(slot)));
        let hash_of = |&slot: &u32| {
            self.slots[slot as usize].as_ref().map_or(0, |(key, _)| self.hasher.hash_one(key))
        };
        self.index.insert_unique(self.hasher.hash_one(key), slot as u32, hash_of);
        slot
    }

    pub fn remove(&mut self, slot: usize) {
        if let Some((key, _)) = &self.slots[slot]
            && let Ok(entry) =
                self.index.find_entry(self.hasher.hash_one(key), |&other| other as usize == slot)
        {
            entry.remove();
            self.slots[slot] = None;
            self.free.push(slot as u32);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.slots.iter().enumerate().filter_map(|(slot, entry)| Some((slot, &entry.as_ref()?.1)))
    }
}
