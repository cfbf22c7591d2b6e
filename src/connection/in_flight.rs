//! Requests by their identifiers. Most clients have one at a time, and that one needs no heap.

use hashbrown::HashTable;

use super::evidence::Span;
use super::packet::{Fingerprint, PacketContext};
use crate::model::{Origin, Time};
use crate::mqtt::PacketType::{self, *};

/// One exchange that is not complete, and its latest packet.
#[derive(Clone, Copy, Debug)]
pub struct Pending {
    pub id: u16,
    pub last: PacketType,
    pub qos: u8,
    /// Its PUBLISH has been sent again.
    pub retried: bool,
    /// It may be a late copy from an exchange that its sender regards as over.
    pub doubtful: bool,
    /// Its place among the packets that wait for an answer.
    pub serial: u32,
    pub fingerprint: Fingerprint,
    pub span: Span,
    pub frame: u64,
    pub time: Time,
    /// Absent where the capture lacks the first packet.
    pub started: Option<Time>,
}

impl Pending {
    /// The packet that should come next.
    pub const fn awaits(&self) -> PacketType {
        match (self.last, self.qos) {
            (Publish, 1) => Puback,
            (Publish, _) => Pubrec,
            (Pubrec, _) => Pubrel,
            (Pubrel, _) => Pubcomp,
            (Subscribe, _) => Suback,
            _ => Unsuback,
        }
    }

    pub const fn is_message(&self) -> bool {
        !matches!(self.last, Subscribe | Unsubscribe)
    }

    /// Whether a packet is the same request again.
    pub fn is_copied_by(&self, context: &PacketContext<'_>) -> bool {
        self.fingerprint == context.fingerprint
            && (self.last == context.kind() || (context.kind() == Publish && self.is_message()))
    }

    /// Where its latest packet is.
    pub fn origin(&self) -> Origin {
        Origin { frame: self.frame, time: self.time, sent: self.span.end, ..Origin::default() }
    }
}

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

    pub fn get(&self, id: u16) -> Option<&Pending> {
        match &self.one {
            Some(one) if one.id == id => Some(one),
            _ => self.more.as_ref()?.find(hash(id), |it| it.id == id),
        }
    }

    pub fn get_mut(&mut self, id: u16) -> Option<&mut Pending> {
        match &mut self.one {
            Some(one) if one.id == id => Some(one),
            _ => self.more.as_mut()?.find_mut(hash(id), |it| it.id == id),
        }
    }

    /// Its identifier must be free.
    pub fn insert(&mut self, pending: Pending) {
        if self.one.is_none() {
            self.one = Some(pending);
        } else {
            let more = self.more.get_or_insert_default();
            more.insert_unique(hash(pending.id), pending, |it| hash(it.id));
        }
    }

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
