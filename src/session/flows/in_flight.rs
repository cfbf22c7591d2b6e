//! Requests by their identifiers. Most clients have one at a time, and that one needs no heap.

use hashbrown::HashTable;

use super::Pending;

#[derive(Default)]
pub struct InFlight {
    one: Option<Pending>,
    more: Option<Box<HashTable<Pending>>>,
}

/// Spreads consecutive identifiers over the table. There are too few of them for collisions to matter.
const fn hash(id: u16) -> u64 {
    (id as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl InFlight {
    pub fn len(&self) -> usize {
        usize::from(self.one.is_some()) + self.more.as_ref().map_or(0, |more| more.len())
    }

    /// How many places [`iter`](Self::iter) visits.
    pub fn capacity(&self) -> usize {
        1 + self.more.as_ref().map_or(0, |more| more.capacity())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pending> {
        self.one.iter().chain(self.more.iter().flat_map(|more| more.iter()))
    }

    #[inline]
    pub fn get(&self, id: u16) -> Option<&Pending> {
        match &self.one {
            Some(one) if one.id == id => Some(one),
            _ => self.more.as_ref()?.find(hash(id), |it| it.id == id),
        }
    }

    #[inline]
    pub fn get_mut(&mut self, id: u16) -> Option<&mut Pending> {
        match &mut self.one {
            Some(one) if one.id == id => Some(one),
            _ => self.more.as_mut()?.find_mut(hash(id), |it| it.id == id),
        }
    }

    /// Its identifier must be free.
    #[inline]
    pub fn insert(&mut self, pending: Pending) {
        if self.one.is_none() {
            self.one = Some(pending);
        } else {
            let more = self.more.get_or_insert_default();
            more.insert_unique(hash(pending.id), pending, |it| hash(it.id));
        }
    }

    #[inline]
    pub fn remove(&mut self, id: u16) -> Option<Pending> {
        self.one.take_if(|one| one.id == id).or_else(|| {
            Some(self.more.as_mut()?.find_entry(hash(id), |it| it.id == id).ok()?.remove().0)
        })
    }

    /// Returns whether any was dropped.
    pub fn retain(&mut self, keep: impl Fn(&Pending) -> bool) -> bool {
        let before = self.len();
        self.one.take_if(|one| !keep(one));
        self.more.iter_mut().for_each(|more| more.retain(|it| keep(it)));
        let dropped = self.len() < before;
        if let Some(more) = self.more.as_mut().filter(|_| dropped) {
            more.shrink_to_fit(|it| hash(it.id));
        }
        dropped
    }
}
