//! One direction's topic aliases.

use ahash::AHashMap;

use crate::limits::session::ALIAS_BYTES;
use crate::mqtt::Packet;

/// What each entry costs beside its topic.
const ENTRY: usize = 48;

#[derive(Default)]
pub struct Aliases {
    topics: AHashMap<u16, Box<[u8]>>,
    bytes: usize,
    /// A definition was not kept, so an unknown alias proves nothing.
    pub incomplete: bool,
}

impl Aliases {
    /// Takes note of a PUBLISH that has both a topic and an alias. Returns whether it is the first that is not kept.
    pub fn define(&mut self, alias: u16, topic: &[u8]) -> bool {
        if self.topics.get(&alias).is_some_and(|known| **known == *topic) {
            return false;
        }
        self.bytes -= self.topics.remove(&alias).map_or(0, |old| old.len() + ENTRY);
        if self.bytes + topic.len() + ENTRY > ALIAS_BYTES {
            return !std::mem::replace(&mut self.incomplete, true);
        }
        self.bytes += topic.len() + ENTRY;
        self.topics.insert(alias, topic.into());
        false
    }

    /// Whether every alias that was defined is one from 1 to `highest`.
    pub fn all_within(&self, highest: u16) -> bool {
        !self.incomplete && self.topics.keys().all(|alias| (1..=highest).contains(alias))
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes
    }
}

/// The topic that a PUBLISH goes to, if the capture tells.
#[inline]
pub fn topic_of<'a>(publish: &Packet<'a>, aliases: Option<&'a Aliases>) -> Option<&'a [u8]> {
    match (publish.topic, publish.alias) {
        (Some([]), Some(alias)) => aliases?.topics.get(&alias).map(|topic| &**topic),
        // Its alias may lie in bytes that the capture cut off.
        (Some([]), None) if publish.payload_size.is_none() => None,
        (topic, _) => topic,
    }
}
