//! Finds a connection by its addresses, and gives each a small slot number.

use hashbrown::HashTable;

use crate::model::{prefetch, widened};
use crate::net::ConnectionKey;

/// A slot that no value has.
pub const NO_SLOT: u32 = u32::MAX;

/// Values under connection keys. A slot is reused once its value is removed.
pub struct Table<T> {
    /// Hashes and slots. Equal hashes are rare, so a slot can be guessed without reading it.
    index: HashTable<(u32, u32)>,
    slots: Vec<Option<Slot<T>>>,
    free: Vec<u32>,
}

struct Slot<T> {
    key: ConnectionKey,
    hash: u32,
    value: T,
}

impl<T> Table<T> {
    pub fn new() -> Self {
        Self { index: HashTable::new(), slots: Vec::new(), free: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// One more than the highest slot that was ever in use.
    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    /// The slot that holds `key`.
    pub fn find(&self, key: &ConnectionKey, hash: u32) -> Option<usize> {
        let holds_key = |&(other, slot): &(u32, u32)| {
            other == hash && self.get_under(slot as usize, key).is_some()
        };
        self.index.find(widened(hash), holds_key).map(|&(_, slot)| slot as usize)
    }

    /// The value in a slot, if that holds `key`.
    #[inline(always)]
    pub fn get_under(&self, slot: usize, key: &ConnectionKey) -> Option<&T> {
        self.slots.get(slot)?.as_ref().filter(|it| it.key == *key).map(|it| &it.value)
    }

    /// The slot that a key with this hash probably has.
    #[inline]
    pub fn guess(&self, hash: u32) -> u32 {
        self.index.find(widened(hash), |&(other, _)| other == hash).map_or(NO_SLOT, |it| it.1)
    }

    /// Starts to load a slot, if there is such a one.
    pub fn prefetch(&self, slot: usize) {
        self.slots.get(slot).into_iter().for_each(prefetch);
    }

    pub fn get(&self, slot: usize) -> Option<&T> {
        self.slots.get(slot)?.as_ref().map(|it| &it.value)
    }

    pub fn get_mut(&mut self, slot: usize) -> Option<&mut T> {
        self.slots.get_mut(slot)?.as_mut().map(|it| &mut it.value)
    }

    /// Adds the value that `make` builds for its slot.
    pub fn insert(
        &mut self,
        key: ConnectionKey,
        hash: u32,
        make: impl FnOnce(usize) -> T,
    ) -> usize {
        let slot = self.free.pop().map_or(self.slots.len(), |slot| slot as usize);
        if slot == self.slots.len() {
            self.slots.push(None);
        }
        self.slots[slot] = Some(Slot { key, hash, value: make(slot) });
        self.index.insert_unique(widened(hash), (hash, slot as u32), |&(hash, _)| widened(hash));
        slot
    }

    pub fn remove(&mut self, slot: usize) {
        if let Some(Slot { hash, .. }) = self.slots[slot]
            && let Ok(entry) =
                self.index.find_entry(widened(hash), |&(_, other)| other as usize == slot)
        {
            entry.remove();
            self.slots[slot] = None;
            self.free.push(slot as u32);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &T)> {
        self.slots
            .iter()
            .enumerate()
            .filter_map(|(slot, entry)| Some((slot, &entry.as_ref()?.value)))
    }
}
