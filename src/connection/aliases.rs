//! One direction's topic aliases.

use std::rc::Rc;

use hashbrown::HashMap;

use crate::limits::connection::ALIAS_BYTES;

/// What each entry costs beside its topic.
const ENTRY: usize = 64;

#[derive(Default)]
pub struct Aliases {
    topics: HashMap<u16, Rc<[u8]>>,
    bytes: usize,
    /// A definition was not kept, so an unknown alias proves nothing.
    pub incomplete: bool,
}

impl Aliases {
    /// Takes a PUBLISH that has both a topic and an alias. Returns whether there was room for it.
    pub fn define(&mut self, alias: u16, topic: &[u8]) -> bool {
        if self.topics.get(&alias).is_some_and(|known| **known == *topic) {
            return true;
        }
        self.bytes -= self.topics.remove(&alias).map_or(0, |old| old.len() + ENTRY);
        if self.bytes + topic.len() + ENTRY > ALIAS_BYTES {
            self.incomplete = true;
            return false;
        }
        self.bytes += topic.len() + ENTRY;
        self.topics.insert(alias, topic.into());
        true
    }

    pub fn topic(&self, alias: u16) -> Option<&Rc<[u8]>> {
        self.topics.get(&alias)
    }

    /// Whether every alias that was defined is one from 1 to `highest`.
    pub fn all_within(&self, highest: u16) -> bool {
        !self.incomplete && self.topics.keys().all(|alias| (1..=highest).contains(alias))
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes
    }
}
