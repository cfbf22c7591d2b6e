//! Finds a connection by its addresses, and gives each a small slot number.

use hashbrown::HashTable;

use crate::model::{prefetch, widened};
use crate::net::ConnectionKey;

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

    /// The slot that holds `key`. A right `guess` at it spares the search.
    #[inline(always)]
    pub fn find(&self, key: &ConnectionKey, hash: u32, guess: usize) -> Option<usize> {
        if self.holds(guess, key) { Some(guess) } else { self.search(key, hash) }
    }

    #[inline(always)]
    fn holds(&self, slot: usize, key: &ConnectionKey) -> bool {
        matches!(self.slots.get(slot), Some(Some(it)) if it.key == *key)
    }

    fn search(&self, key: &ConnectionKey, hash: u32) -> Option<usize> {
        let holds_key =
            |&(other, slot): &(u32, u32)| other == hash && self.holds(slot as usize, key);
        self.index.find(widened(hash), holds_key).map(|&(_, slot)| slot as usize)
    }

    /// The slot that a key with this hash probably has.
    pub fn guess(&self, hash: u32) -> Option<usize> {
        self.index.find(widened(hash), |&(other, _)| other == hash).map(|&(_, slot)| slot as usize)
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
