//! One connection's subscriptions, what it is owed, and what has reached it.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use crate::connection::{Fingerprint, PacketContext, SKEW, Session};
use crate::limits::fleet::{ARRIVED_TOPICS, COMPARED_MESSAGES, EARLY_DELIVERIES};
use crate::model::{Elapsed, Origin, Time};
use crate::mqtt::topic;

/// Forwarding adds up to this many bytes to a message.
const FORWARDING_BYTES: usize = 16;
/// A marker that has not come after this long is replaced.
const MARKER_WAIT: Elapsed = Elapsed::seconds(10);

/// A publication that someone in the capture is subscribed to.
#[derive(Debug)]
pub struct Message {
    pub topic: Box<[u8]>,
    pub origin: Origin,
    /// The number of the session that sent it.
    pub publisher: u64,
    pub qos: u8,
    pub fingerprint: Fingerprint,
    /// When the broker answered it with success.
    pub acknowledged: Cell<Option<Time>>,
    /// Some subscriber has been sent it.
    pub is_forwarded: Cell<bool>,
}

/// A topic that has reached a subscriber. Packed, it takes 16 bytes with its key and not 24, and more stay in the cache.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Arrival {
    latest: Time,
    /// Clients publish under this very name, so a delivery on it is not another topic rewritten.
    is_published: bool,
    /// Some of the early deliveries may be on it.
    may_be_early: bool,
}

#[derive(Default)]
pub struct Subscriber {
    pub number: u64,
    pub(super) filters: HashSet<Rc<[u8]>>,
    /// Those of them that are shared. Any one member of a group gets each message, so none is owed it.
    pub(super) shared: HashSet<Rc<[u8]>>,
    /// It has other filters too, or has asked for a change that is not answered yet.
    pub(super) is_uncertain: bool,
    pub(super) has_unwatched_filters: bool,
    pub(super) skips_own: bool,
    pub(super) largest_packet: usize,
    /// Its latest SUBACK. A message that the broker took before then may have come too soon for it.
    pub(super) subscribed: Time,
    /// By the hash of their topic, and then in order.
    pub(super) owed: BTreeMap<(u32, u64), Rc<Message>>,
    /// By the hash of the topic.
    arrived: HashMap<u32, Arrival>,
    /// Up to then, topics may have reached it that `arrived` lacks.
    forgot: Option<Time>,
    /// Deliveries that no publication has explained.
    early: VecDeque<(Fingerprint, Time)>,
    /// The frame of the publication that explained one last. It is asked about again for each further filter.
    explained_early: u64,
    /// The latest owed message that it was sent.
    pub(super) latest: Option<Rc<Message>>,
    /// When it was last sent an owed message.
    pub progressed: Option<Time>,
    /// When it was last sent any message.
    pub last_delivery: Option<Time>,
    /// A message that it is not owed, and whose delivery would show that it has no backlog.
    marker: Option<(Fingerprint, Time)>,
    /// It has been sent a message that was published then.
    pub caught_up: Option<Time>,
    pub(super) is_woken: bool,
}

impl Message {
    pub(super) fn new(context: &PacketContext<'_>, topic: &[u8], publisher: &Session) -> Rc<Self> {
        Rc::new(Self {
            topic: topic.into(),
            origin: context.origin,
            publisher: publisher.number,
            qos: context.packet.qos(),
            fingerprint: context.fingerprint,
            acknowledged: Cell::new(None),
            is_forwarded: Cell::new(false),
        })
    }
}

impl Subscriber {
    /// Whether it is to be sent a publication that matches its `filter`, and has not been sent it yet.
    pub(super) fn is_owed(
        &mut self,
        context: &PacketContext<'_>,
        filter: &[u8],
        publisher: &Session,
    ) -> bool {
        let (packet, fingerprint, now) = (context.packet, context.fingerprint, context.origin.time);
        // A broker may drop any message at QoS 0, so only a topic that never arrives says something.
        if packet.qos() == 0
            && let Some(arrival) = self.arrived.get_mut(&fingerprint.topic)
        {
            arrival.is_published = true;
            if !self.owed.is_empty() && self.marker.is_none_or(|(_, at)| now - at > MARKER_WAIT) {
                self.marker = Some((fingerprint, now));
            }
            return false;
        }
        let size = packet.size + context.topic.map_or(0, <[u8]>::len);
        let is_own = self.skips_own && self.number == publisher.number;
        if !self.takes(size) || is_own || (!self.shared.is_empty() && self.shared.contains(filter))
        {
            return false;
        }
        self.forget_early_before(now + Elapsed(-SKEW.0));
        if !self.early.is_empty() && self.take_early(fingerprint) {
            self.explained_early = context.origin.frame;
        }
        self.explained_early != context.origin.frame
    }

    /// Takes out an early delivery of this message, if there is one.
    fn take_early(&mut self, message: Fingerprint) -> bool {
        // Messages at QoS 0 keep the list full, and every other message would search it in vain.
        if let Some(arrival) = self.arrived.get_mut(&message.topic) {
            arrival.may_be_early =
                arrival.may_be_early && self.early.iter().any(|(it, _)| it.topic == message.topic);
            if !arrival.may_be_early {
                return false;
            }
        }
        let early = self.early.iter().position(|(it, _)| *it == message);
        early.and_then(|place| self.early.remove(place)).is_some()
    }

    pub(super) fn takes(&self, size: usize) -> bool {
        size + FORWARDING_BYTES <= self.largest_packet
    }

    #[inline(always)]
    fn forget_early_before(&mut self, time: Time) {
        while self.early.pop_front_if(|(_, sent)| *sent < time).is_some() {}
    }

    /// Takes a delivery. Returns the message that it was owed.
    pub(super) fn receive(&mut self, context: &PacketContext<'_>) -> Option<Rc<Message>> {
        let (fingerprint, now) = (context.fingerprint, context.origin.time);
        if self.arrived.len() >= ARRIVED_TOPICS {
            self.arrived.clear();
            self.forgot = Some(now);
        } else if context.topic.is_none() {
            self.forgot = Some(now);
        }
        self.last_delivery = Some(now);
        if let Some((_, published)) = self.marker.take_if(|(it, _)| *it == fingerprint) {
            self.caught_up = self.caught_up.max(Some(published));
        }
        let new = Arrival { latest: now, is_published: false, may_be_early: true };
        let arrival = self.arrived.entry(fingerprint.topic).or_insert(new);
        arrival.latest = now;
        let has_content =
            |(_, it): &(_, &Rc<Message>)| it.fingerprint.content == fingerprint.content;
        // A broker may rewrite the payload, or the topic, as a mount point does. An alias may hide the topic.
        let found = if self.owed.is_empty() {
            None
        } else {
            // With an open end, the tree is searched once and not twice.
            let from_topic = self.owed.range((fingerprint.topic, 0)..);
            let mut on_topic = from_topic.take_while(|(key, _)| key.0 == fingerprint.topic);
            let same = on_topic.next().map(|first| {
                let mut compared = std::iter::once(first).chain(on_topic).take(COMPARED_MESSAGES);
                compared.find(has_content).unwrap_or(first)
            });
            let others = if arrival.is_published { 0 } else { COMPARED_MESSAGES };
            same.or_else(|| self.owed.iter().take(others).find(has_content))
                .or_else(|| self.owed.iter().next().filter(|_| context.topic.is_none()))
        };
        // A delivery that seems rewritten may instead be stamped before its own publication.
        let may_be_early = !found.as_ref().is_some_and(has_content);
        let found = found.map(|(&key, message)| (key, message.origin.time));
        arrival.is_published |= found.is_some_and(|(key, _)| key.0 == fingerprint.topic);
        if may_be_early {
            arrival.may_be_early = true;
            self.forget_early_before(now + Elapsed(-SKEW.0));
            if self.early.len() >= EARLY_DELIVERIES {
                self.early.pop_front();
            }
            self.early.push_back((fingerprint, now));
        }
        let (key, published) = found?;
        if key.0 != fingerprint.topic {
            self.arrived.insert(key.0, new);
        }
        self.caught_up = self.caught_up.max(Some(published));
        self.latest = self.owed.remove(&key);
        self.latest.clone()
    }

    pub fn is_owed_anything(&self) -> bool {
        !self.owed.is_empty()
    }

    /// Whether a message on this one's topic has reached it.
    pub fn has_had_topic_of(&self, message: &Message) -> bool {
        self.arrived.contains_key(&message.fingerprint.topic)
    }

    /// Whether a message on `topic` has reached it since `since`, or that cannot be ruled out.
    pub fn may_have_had(&self, topic: &[u8], since: Time) -> bool {
        let arrival = self.arrived.get(&Fingerprint::of_message(topic, &[], 0).topic);
        self.forgot.max(arrival.map(|it| it.latest)) >= Some(since)
    }

    /// Whether it has been entitled to every message of `size` bytes on `topic` since `since`.
    pub fn has_awaited(&self, topic: &[u8], size: usize, since: Time) -> bool {
        let is_its_own = |filter: &Rc<[u8]>| !self.shared.contains(filter);
        self.subscribed < since
            && self.takes(size)
            && self.is_certain()
            && (self.filters.get(topic).is_some_and(is_its_own)
                || self.filters.iter().any(|it| topic::matches(it, topic) && is_its_own(it)))
    }

    /// The first filter that matches `topic`.
    pub fn filter_for(&self, topic: &[u8]) -> Option<&Rc<[u8]>> {
        self.filters.iter().filter(|filter| topic::matches(filter, topic)).min()
    }

    /// Whether all its filters are known.
    pub fn is_certain(&self) -> bool {
        !self.is_uncertain && !self.has_unwatched_filters
    }
}
