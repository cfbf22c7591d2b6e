//! Which messages each subscriber is owed, and which it has been sent.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::rc::Rc;

use ahash::AHashSet;

use super::filter_index::{FilterIndex, nearly_matches};
use crate::connection::{Fingerprint, PacketContext, SKEW, Session, shared_filter};
use crate::limits::fleet::{
    ARRIVED_TOPICS, COMPARED_MESSAGES, EARLY_DELIVERIES, NEAR_MISS_SAMPLE, OWED_DELIVERIES,
    WATCHED_FILTERS,
};
use crate::model::{Elapsed, Origin, Time};
use crate::mqtt::{Property, topic};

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

/// A message that a subscriber has not been sent.
pub struct Missing {
    pub message: Rc<Message>,
    /// A later one has been sent, from the same publisher and at the same QoS.
    pub is_overtaken: bool,
    /// That later one had the same topic, so the broker had to keep the order.
    pub is_skipped: bool,
}

/// One connection's subscriptions, and what it is owed.
#[derive(Default)]
pub struct Subscriber {
    pub number: u64,
    filters: AHashSet<Rc<[u8]>>,
    /// Those of them that are shared. Any one member of a group gets each message, so none is owed it.
    shared: AHashSet<Rc<[u8]>>,
    /// It has other filters too, or has asked for a change that is not answered yet.
    pub(super) is_uncertain: bool,
    has_unwatched_filters: bool,
    skips_own: bool,
    largest_packet: usize,
    /// Its latest SUBACK. A message that the broker took before then may have come too soon for it.
    subscribed: Time,
    /// By the hash of their topic, and then in order.
    owed: BTreeMap<(u32, u64), Rc<Message>>,
    /// The hashes of topics that have reached it.
    arrived: AHashSet<u32>,
    /// Deliveries that no publication has explained.
    early: VecDeque<(Fingerprint, Time)>,
    /// The latest owed message that it was sent.
    latest: Option<Rc<Message>>,
    /// When it was last sent an owed message.
    pub progressed: Option<Time>,
    is_woken: bool,
}

/// The subscriptions of all connections.
#[derive(Default)]
pub struct Deliveries {
    /// Of slots.
    index: FilterIndex,
    /// By slot.
    subscribers: Vec<Option<Box<Subscriber>>>,
    filters: usize,
    owed: usize,
    serial: u64,
    /// The listeners that have been seen to forward a message.
    forwarders: AHashSet<SocketAddr>,
    /// The slots of subscribers that have begun to be owed something.
    pub(super) to_wake: Vec<usize>,
    /// The filter that the latest publication missed only by its spelling, and some of its subscribers' slots.
    pub near_miss: Option<(Rc<[u8]>, Vec<u32>)>,
    /// The message that the latest delivery carried, if it was owed.
    pub delivered: Option<Rc<Message>>,
    pub(super) has_overflowed: bool,
}

impl Deliveries {
    pub fn subscriber(&self, slot: usize) -> Option<&Subscriber> {
        self.subscribers.get(slot)?.as_deref()
    }

    pub(super) fn subscriber_mut(&mut self, slot: usize) -> Option<&mut Subscriber> {
        self.subscribers.get_mut(slot)?.as_deref_mut()
    }

    /// Whether the capture shows this listener forwarding a message from one connection to another.
    pub fn is_seen_to_forward(&self, broker: SocketAddr) -> bool {
        self.forwarders.contains(&broker)
    }

    pub(super) fn subscribe(
        &mut self,
        session: &Session,
        filter: &Rc<[u8]>,
        skips_own: bool,
        largest_packet: usize,
        granted: Time,
    ) {
        let inner = shared_filter(filter).map(Rc::from);
        let (is_shared, filter) = (inner.is_some(), inner.as_ref().unwrap_or(filter));
        let is_new = (self.filters < WATCHED_FILTERS)
            .then(|| self.index.insert(session.server, filter, session.slot as u32))
            .flatten();
        self.subscribers.resize_with(self.subscribers.len().max(session.slot + 1), || None);
        let subscriber = self.subscribers[session.slot].get_or_insert_default();
        (subscriber.number, subscriber.largest_packet) = (session.number, largest_packet);
        subscriber.skips_own |= skips_own;
        match is_new {
            None => (subscriber.has_unwatched_filters, self.has_overflowed) = (true, true),
            // One entry now stands for two subscriptions, and an UNSUBSCRIBE of either removes it.
            Some(false) => {
                subscriber.has_unwatched_filters |= is_shared != subscriber.shared.contains(filter)
            }
            Some(true) => {
                self.filters += 1;
                subscriber.subscribed = granted;
                subscriber.filters.insert(filter.clone());
                subscriber.shared.extend(inner);
            }
        }
    }

    pub(super) fn unsubscribe(&mut self, session: &Session, filter: &[u8]) {
        let Some(Some(subscriber)) = self.subscribers.get_mut(session.slot) else { return };
        let filter = shared_filter(filter).unwrap_or(filter);
        if subscriber.filters.remove(filter) {
            subscriber.shared.remove(filter);
            self.filters -= 1;
            self.index.remove(session.server, filter, session.slot as u32);
            self.take_owed(session.slot, |message| topic::matches(filter, &message.topic));
        }
    }

    /// Stops watching a subscriber.
    pub(super) fn leave(&mut self, session: &Session) {
        if let Some(subscriber) = self.subscribers.get_mut(session.slot).and_then(Option::take) {
            for filter in &subscriber.filters {
                self.index.remove(session.server, filter, session.slot as u32);
            }
            self.filters -= subscriber.filters.len();
            self.owed -= subscriber.owed.len();
        }
    }

    /// Takes a client's PUBLISH. Returns the message if a subscriber is now owed it.
    pub(super) fn publish(
        &mut self,
        context: &PacketContext<'_>,
        topic: &[u8],
        publisher: &Session,
    ) -> Option<Rc<Message>> {
        if self.index.is_empty() {
            return None;
        }
        let (packet, fingerprint) = (context.packet, context.fingerprint);
        // A broker may drop what expires, and has already taken the first copy of a duplicate.
        let is_owed = !packet.dup() && !packet.properties.contains(Property::MessageExpiry);
        let (mut message, mut near, mut is_spelt_out) = (None, None, false);
        self.serial += 1;
        for group in self.index.near(publisher.server, topic) {
            if !topic::matches(&group.filter, topic) {
                near = near.or(Some(group));
                continue;
            }
            is_spelt_out |= !group.filter.ends_with(b"#");
            for &slot in group.members.iter().filter(|_| is_owed) {
                let Some(Some(subscriber)) = self.subscribers.get_mut(slot as usize) else {
                    continue;
                };
                if !subscriber.is_owed(context, &group.filter, publisher) {
                    continue;
                }
                if self.owed >= OWED_DELIVERIES {
                    self.has_overflowed = true;
                    break;
                }
                let message =
                    message.get_or_insert_with(|| Message::new(context, topic, publisher));
                let key = (fingerprint.topic, self.serial);
                self.owed += usize::from(subscriber.owed.insert(key, message.clone()).is_none());
                if !std::mem::replace(&mut subscriber.is_woken, true) {
                    self.to_wake.push(slot as usize);
                }
            }
        }
        // A subscriber to this very spelling shows that it is meant.
        self.near_miss = near
            .filter(|group| !is_spelt_out && nearly_matches(&group.filter, topic))
            .map(|group| {
                let sample = group.members.iter().take(NEAR_MISS_SAMPLE);
                (group.filter.clone(), sample.copied().collect())
            });
        message
    }

    /// Takes a PUBLISH that the broker sent to `session`.
    pub(super) fn deliver(&mut self, context: &PacketContext<'_>, session: &Session) {
        let Some(Some(subscriber)) = self.subscribers.get_mut(session.slot) else { return };
        self.delivered = subscriber.receive(context);
        if let Some(message) = &self.delivered {
            self.owed -= 1;
            message.is_forwarded.set(true);
            if subscriber.progressed.replace(context.origin.time).is_none() {
                self.forwarders.insert(session.server);
            }
        }
    }

    /// Takes out the messages that the subscriber in `slot` is owed and that are `wanted`, in order.
    pub fn take_missing(
        &mut self,
        slot: usize,
        mut wanted: impl FnMut(&Missing) -> bool,
    ) -> Vec<Missing> {
        let Some(subscriber) = self.subscriber(slot) else { return Vec::new() };
        let (latest, subscribed) = (subscriber.latest.clone(), subscriber.subscribed);
        let mut missing = Vec::new();
        self.take_owed(slot, |message| {
            let later = latest.as_ref().filter(|later| {
                (later.publisher, later.qos) == (message.publisher, message.qos)
                    && later.origin.frame > message.origin.frame
            });
            let is_skipped = later.is_some_and(|later| later.topic == message.topic);
            let it =
                Missing { message: message.clone(), is_overtaken: later.is_some(), is_skipped };
            // The broker's own frames are in order, whatever the tap does to the clients'.
            let came_too_soon = message.acknowledged.get().is_some_and(|at| at < subscribed);
            let is_wanted = !came_too_soon && wanted(&it);
            missing.extend(is_wanted.then_some(it));
            is_wanted || came_too_soon
        });
        missing.sort_by_key(|it| it.message.origin.frame);
        missing
    }

    fn take_owed(&mut self, slot: usize, mut is_taken: impl FnMut(&Rc<Message>) -> bool) {
        let Some(Some(subscriber)) = self.subscribers.get_mut(slot) else { return };
        self.owed -= subscriber.owed.len();
        subscriber.owed.retain(|_, message| !is_taken(message));
        self.owed += subscriber.owed.len();
        subscriber.is_woken = !subscriber.owed.is_empty();
    }
}

impl Message {
    fn new(context: &PacketContext<'_>, topic: &[u8], publisher: &Session) -> Rc<Self> {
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
    fn is_owed(&mut self, context: &PacketContext<'_>, filter: &[u8], publisher: &Session) -> bool {
        let (packet, fingerprint) = (context.packet, context.fingerprint);
        // A broker may drop any message at QoS 0, so only a topic that never arrives says something.
        if packet.qos() == 0 && self.arrived.contains(&fingerprint.topic) {
            return false;
        }
        // Forwarding adds a few bytes, or takes them away.
        let fits = packet.size + context.topic.map_or(0, <[u8]>::len) + 16 <= self.largest_packet;
        let is_own = self.skips_own && self.number == publisher.number;
        if !fits || is_own || (!self.shared.is_empty() && self.shared.contains(filter)) {
            return false;
        }
        self.forget_early_before(context.origin.time + Elapsed(-SKEW.0));
        let early = self.early.iter().position(|(it, _)| *it == fingerprint);
        early.and_then(|place| self.early.remove(place)).is_none()
    }

    fn forget_early_before(&mut self, time: Time) {
        while self.early.pop_front_if(|(_, sent)| *sent < time).is_some() {}
    }

    /// Takes a delivery. Returns the message that it was owed.
    fn receive(&mut self, context: &PacketContext<'_>) -> Option<Rc<Message>> {
        let (fingerprint, now) = (context.fingerprint, context.origin.time);
        if self.arrived.len() >= ARRIVED_TOPICS {
            self.arrived.clear();
        }
        self.arrived.insert(fingerprint.topic);
        let on_topic = || self.owed.range((fingerprint.topic, 0)..=(fingerprint.topic, u64::MAX));
        let has_content =
            |(_, it): &(_, &Rc<Message>)| it.fingerprint.content == fingerprint.content;
        // A broker may rewrite the payload, or the topic, as a mount point does. An alias may hide the topic.
        let found = if self.owed.is_empty() {
            None
        } else {
            let same = on_topic().take(COMPARED_MESSAGES).find(has_content);
            same.or_else(|| on_topic().next())
                .or_else(|| self.owed.iter().take(COMPARED_MESSAGES).find(has_content))
                .or_else(|| self.owed.iter().next().filter(|_| context.topic.is_none()))
        };
        let Some((&key, _)) = found else {
            self.forget_early_before(now + Elapsed(-SKEW.0));
            if self.early.len() >= EARLY_DELIVERIES {
                self.early.pop_front();
            }
            self.early.push_back((fingerprint, now));
            return None;
        };
        self.arrived.extend((key.0 != fingerprint.topic).then_some(key.0));
        self.latest = self.owed.remove(&key);
        self.latest.clone()
    }

    pub fn is_owed_anything(&self) -> bool {
        !self.owed.is_empty()
    }

    /// Whether a message on this one's topic has reached it.
    pub fn has_had_topic_of(&self, message: &Message) -> bool {
        self.arrived.contains(&message.fingerprint.topic)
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
