//! Remembers recent things by their hashes, in a fixed space.

use std::hash::Hash;

use crate::limits::topics::SEEN_MESSAGES;
use crate::model::digest;

/// A newer thing takes the place of an older one.
pub struct Seen(Box<[u32]>);

impl Default for Seen {
    fn default() -> Self {
        Self(vec![0; SEEN_MESSAGES].into())
    }
}

impl Seen {
    #[inline]
    pub fn insert(&mut self, thing: impl Hash) {
        let (place, tag) = split(digest(thing));
        self.0[place] = tag;
    }

    #[inline]
    pub fn contains(&self, thing: impl Hash) -> bool {
        let (place, tag) = split(digest(thing));
        self.0[place] == tag
    }
}

const fn split(hash: u64) -> (usize, u32) {
    (hash as usize % SEEN_MESSAGES, (hash >> 32) as u32 | 1)
}
