//! Which messages each subscriber is owed, and which it has been sent.

use std::net::SocketAddr;
use std::rc::Rc;

use hashbrown::HashSet;

use super::filter_index::{FilterIndex, nearly_matches};
use super::subscriber::{Message, Subscriber};
use crate::connection::{PacketContext, SKEW, Session, shared_filter};
use crate::limits::fleet::{NEAR_MISS_SAMPLE, OWED_DELIVERIES, WATCHED_FILTERS};
use crate::model::Time;
use crate::mqtt::{Property, topic};

/// A message that a subscriber has not been sent.
pub struct Missing {
    pub message: Rc<Message>,
    /// A later one has been sent, from the same publisher and at the same QoS.
    pub is_overtaken: bool,
    /// That later one had the same topic, so the broker had to keep the order.
    pub is_skipped: bool,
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
    forwarders: HashSet<SocketAddr>,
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

    /// Those with a filter that matches `topic`, each once for every such filter.
    pub fn subscribers_of(
        &self,
        broker: SocketAddr,
        topic: &[u8],
    ) -> impl Iterator<Item = &Subscriber> {
        self.subscriptions_to(broker, topic).map(|(_, _, subscriber)| subscriber)
    }

    /// The same, each with its slot and the filter.
    pub(super) fn subscriptions_to(
        &self,
        broker: SocketAddr,
        topic: &[u8],
    ) -> impl Iterator<Item = (usize, &Rc<[u8]>, &Subscriber)> {
        self.index.matching(broker, topic).flat_map(|group| {
            let slots = group.members.iter().map(|&slot| slot as usize);
            slots.filter_map(|slot| Some((slot, &group.filter, self.subscriber(slot)?)))
        })
    }

    pub(super) fn has_had_subscribers(&self) -> bool {
        !self.subscribers.is_empty()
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
                later.qos == message.qos
                    && later.origin.frame > message.origin.frame
                    // The messages of two publishers are in order only if they are well apart.
                    && (later.publisher == message.publisher || later.origin.time - message.origin.time > SKEW)
            });
            let is_skipped = later.is_some_and(|it| (it.publisher, &it.topic) == (message.publisher, &message.topic));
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
