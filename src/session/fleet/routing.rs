//! Which messages each subscriber should receive, and which it has.

use std::cell::Cell;
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::rc::Rc;

use super::Overflow;
use super::index::{Group, Index};
use crate::limits::session::{
    EXPECTED_MESSAGES, EXPECTED_PER_SUBSCRIBER, FILTERS, NEAR_MISS_SAMPLE, WATCHED_FILTERS,
    WATCHED_PER_SUBSCRIBER, WATCHED_TOPIC_BYTES,
};
use crate::model::{Elapsed, Origin, Time};
use crate::mqtt::{Property, quoted, topic};
use crate::rules::Check;
use crate::session::Session;
use crate::session::turn::Turn;

/// How far a broker's threads may get ahead of each other.
const REORDERING: Elapsed = Elapsed::seconds(1);

/// A publication that someone in the capture is subscribed to.
#[derive(Debug)]
pub struct Message {
    pub topic: Box<[u8]>,
    pub origin: Origin,
    pub publisher: u64,
    fingerprint: u32,
    qos: u8,
    /// When the broker took responsibility for it.
    pub acknowledged: Cell<Option<Time>>,
}

/// What one subscriber is owed.
pub struct Inbox {
    number: u64,
    broker: SocketAddr,
    filters: Vec<Rc<[u8]>>,
    /// Those of them that are shared. Any one member of a group gets each message, so none is owed it.
    shared: Vec<Rc<[u8]>>,
    /// Since when the filters are only those of a session that was lost.
    pub lost_since: Option<Time>,
    /// It has other filters too.
    partial: bool,
    /// It has asked for a change that is not answered yet.
    is_asking: bool,
    skips_own: bool,
    largest_packet: usize,
    expected: VecDeque<Rc<Message>>,
    /// The frame of the latest publication that has been delivered, and when it was.
    progress: (u64, Time),
    /// The latest message that was delivered ahead of an earlier one.
    overtaker: Option<Rc<Message>>,
    /// A look at `expected` is already arranged.
    armed: bool,
}

#[derive(Default)]
pub struct Routing {
    index: Index,
    /// By slot.
    inboxes: Vec<Option<Box<Inbox>>>,
    filters: usize,
    expected: usize,
    overflow: Overflow,
    /// The slots of subscribers that have begun to expect something.
    pub to_wake: Vec<usize>,
}

impl Routing {
    #[inline]
    pub fn inbox(&self, slot: usize) -> Option<&Inbox> {
        self.inboxes.get(slot)?.as_deref()
    }

    pub fn subscribe(
        &mut self,
        session: &Session,
        filter: &Rc<[u8]>,
        skips_own: bool,
        largest_packet: usize,
    ) -> Option<&mut Inbox> {
        let inner = topic::shared_filter(filter).map(Rc::from);
        let (is_shared, filter) = (inner.is_some(), inner.as_ref().unwrap_or(filter));
        let has_room = self.filters < WATCHED_FILTERS
            && filter.len() <= WATCHED_TOPIC_BYTES
            && self.inbox(session.slot).is_none_or(|it| it.filters.len() < WATCHED_PER_SUBSCRIBER);
        let is_new =
            has_room.then(|| self.index.insert(session.server, filter, session.slot as u32));
        let Some(is_new) = is_new.flatten() else {
            if !is_shared {
                self.overflow.hit();
            }
            self.inboxes.get_mut(session.slot)?.as_mut()?.partial = true;
            return None;
        };
        if !is_new {
            // The options may have changed.
            let inbox = self.inboxes.get_mut(session.slot)?.as_mut()?;
            inbox.skips_own |= skips_own;
            // One entry now stands for two subscriptions, and an UNSUBSCRIBE of either removes it.
            inbox.partial |= is_shared != inbox.shared.contains(filter);
            return None;
        }
        self.filters += 1;
        self.inboxes.resize_with(self.inboxes.len().max(session.slot + 1), || None);
        let inbox = self.inboxes[session.slot].get_or_insert_with(|| {
            let (number, broker, filters, expected) =
                (session.number, session.server, Vec::new(), VecDeque::new());
            Box::new(Inbox {
                number,
                broker,
                filters,
                shared: Vec::new(),
                lost_since: None,
                partial: false,
                is_asking: false,
                skips_own,
                largest_packet,
                expected,
                progress: (0, Time(0)),
                overtaker: None,
                armed: false,
            })
        });
        inbox.skips_own |= skips_own;
        // Most subscribers have one filter.
        if inbox.filters.is_empty() {
            inbox.filters.reserve_exact(1);
        }
        inbox.filters.push(filter.clone());
        inbox.shared.extend(inner);
        Some(inbox)
    }

    pub fn unsubscribe(&mut self, slot: usize, filter: &[u8]) {
        let Some(Some(inbox)) = self.inboxes.get_mut(slot) else { return };
        let filter = topic::shared_filter(filter).unwrap_or(filter);
        let Some(position) = inbox.filters.iter().position(|held| **held == *filter) else {
            return;
        };
        inbox.filters.swap_remove(position);
        inbox.shared.retain(|held| **held != *filter);
        self.filters -= 1;
        self.index.remove(inbox.broker, filter, slot as u32);
        self.expected -= inbox.expected.len();
        inbox.expected.retain(|message| !topic::matches(filter, &message.topic));
        self.expected += inbox.expected.len();
    }

    pub fn set_asking(&mut self, slot: usize, is_asking: bool) {
        if let Some(Some(inbox)) = self.inboxes.get_mut(slot) {
            inbox.is_asking = is_asking;
        }
    }

    /// Stops watching a subscriber.
    pub fn leave(&mut self, slot: usize) {
        if let Some(inbox) = self.inboxes.get_mut(slot).and_then(Option::take) {
            inbox
                .filters
                .iter()
                .for_each(|filter| self.index.remove(inbox.broker, filter, slot as u32));
            self.filters -= inbox.filters.len();
            self.expected -= inbox.expected.len();
        }
    }

    #[inline]
    pub fn has_subscribers(&self) -> bool {
        !self.index.is_empty()
    }

    /// Takes a client's PUBLISH. Returns the message if a subscriber now waits for it.
    pub fn publish(
        &mut self,
        turn: &mut Turn<'_>,
        topic: &[u8],
        fingerprint: u32,
        publisher: &Session,
        seeks_near_miss: bool,
    ) -> Option<Rc<Message>> {
        let (packet, origin) = (turn.packet, turn.origin);
        // A broker may drop what expires, and has already taken the first copy of a duplicate.
        let must_arrive = packet.qos() > 0
            && !packet.dup()
            && !packet.properties.contains(Property::MessageExpiry);
        let (mut message, mut missed, mut is_spelt_out) = (None, None, false);
        for group in self.index.near(publisher.server, topic) {
            if !topic::matches(&group.filter, topic) {
                missed =
                    missed.or(Some(group).filter(|_| seeks_near_miss && !topic.starts_with(b"$")));
                continue;
            }
            is_spelt_out |= !group.filter.ends_with(b"#");
            for &slot in &group.members {
                let Some(Some(inbox)) = self.inboxes.get_mut(slot as usize) else { continue };
                let wanted = if inbox.lost_since.is_some() {
                    inbox.expected.is_empty()
                } else {
                    must_arrive
                };
                // Forwarding adds a few bytes, or takes them away.
                let deliverable = packet.size + topic.len() + 16 <= inbox.largest_packet
                    && !(inbox.skips_own && inbox.number == publisher.number);
                if !(wanted && deliverable) || inbox.shared.contains(&group.filter) {
                    continue;
                }
                if self.expected >= EXPECTED_MESSAGES
                    || inbox.expected.len() >= EXPECTED_PER_SUBSCRIBER
                    || topic.len() > WATCHED_TOPIC_BYTES
                {
                    self.overflow.hit();
                    continue;
                }
                let new = || {
                    Rc::new(Message {
                        topic: topic.into(),
                        origin,
                        publisher: publisher.number,
                        fingerprint,
                        qos: packet.qos(),
                        acknowledged: Cell::new(None),
                    })
                };
                let message = message.get_or_insert_with(new);
                if inbox.expected.back().is_none_or(|last| !Rc::ptr_eq(last, message)) {
                    inbox.expected.push_back(message.clone());
                    self.expected += 1;
                }
                if !std::mem::replace(&mut inbox.armed, true) {
                    self.to_wake.push(slot as usize);
                }
            }
        }
        // A subscriber to this very spelling shows that it is meant.
        if let Some(group) = missed.filter(|_| !is_spelt_out) {
            self.check_near_miss(turn, topic, group);
        }
        self.tell_overflow(turn);
        message
    }

    fn check_near_miss(&self, turn: &mut Turn<'_>, topic: &[u8], group: &Group) {
        let gets_nothing = |inbox: &&Inbox| {
            inbox.lost_since.is_none()
                && !(inbox.partial || inbox.is_asking)
                && inbox.filters.len() <= FILTERS
                && !inbox.filters.iter().any(|filter| topic::matches(filter, topic))
        };
        let sample = group.members.iter().take(NEAR_MISS_SAMPLE);
        if let Some(inbox) = sample.filter_map(|&slot| self.inbox(slot as usize)).find(gets_nothing)
        {
            near_miss(turn, topic, &group.filter, inbox.number);
        }
    }

    /// Says so, the first time that a subscription or a message could not be watched.
    #[inline]
    pub fn tell_overflow(&mut self, turn: &mut Turn<'_>) {
        if self.overflow.take_news() {
            turn.limit_reached("subscriptions or waiting messages are too many or too long to watch, so a missing delivery may go unreported");
        }
    }

    /// Takes a PUBLISH that the broker sent to the subscriber in `slot`.
    #[inline]
    pub fn deliver(&mut self, slot: usize, turn: &Turn<'_>) {
        let Some(Some(inbox)) = self.inboxes.get_mut(slot) else { return };
        if inbox.lost_since.is_some() {
            return self.leave(slot);
        }
        if inbox.expected.is_empty() {
            return;
        }
        let fingerprint = turn.fingerprint();
        // A broker may rewrite payloads, so the topic alone will do.
        let same = inbox.expected.iter().position(|message| message.fingerprint == fingerprint);
        let alike = || {
            inbox
                .expected
                .iter()
                .position(|message| turn.topic.is_none_or(|topic| *message.topic == *topic))
        };
        if let Some(message) = same.or_else(alike).and_then(|index| inbox.expected.remove(index)) {
            inbox.progress = (inbox.progress.0.max(message.origin.frame), turn.origin.time);
            self.expected -= 1;
            if same.is_some_and(|index| index > 0) {
                inbox.overtaker = Some(message);
            }
        }
    }

    /// Takes out the messages that a later one from their publisher has overtaken, when the wait must end at `now`.
    pub fn overtaken(&mut self, slot: usize, now: Time) -> Vec<Rc<Message>> {
        let Some(Some(inbox)) = self.inboxes.get_mut(slot) else { return Vec::new() };
        let Some(later) = &inbox.overtaker else { return Vec::new() };
        // What was delivered may have been another publisher's equal message.
        if inbox.expected.iter().any(|it| it.fingerprint == later.fingerprint) {
            return Vec::new();
        }
        let is_lost = |message: &Rc<Message>| {
            // A broker keeps the order only within one topic and QoS.
            let is_ordered = message.topic == later.topic && message.qos == later.qos;
            message.publisher == later.publisher
                && message.origin.frame < later.origin.frame
                && message.acknowledged.get().is_some_and(|at| is_ordered || now - at >= REORDERING)
        };
        let lost: Vec<_> = inbox.expected.iter().filter(|it| is_lost(it)).cloned().collect();
        inbox.expected.retain(|message| !is_lost(message));
        self.expected -= lost.len();
        lost
    }

    /// Takes out the messages that have waited for `patience` by `now`, and are not just queued behind others.
    pub fn overdue(&mut self, slot: usize, now: Time, patience: Elapsed) -> Vec<Rc<Message>> {
        let Some(Some(inbox)) = self.inboxes.get_mut(slot) else { return Vec::new() };
        let (before, mut overdue) = (inbox.expected.len(), Vec::new());
        let (latest_delivered, at) = inbox.progress;
        inbox.expected.retain(|message| {
            let owed_since = if inbox.lost_since.is_some() {
                Some(message.origin.time)
            } else {
                message.acknowledged.get()
            };
            let passed_over = message.origin.frame < latest_delivered || now - at >= patience;
            let is_overdue = passed_over && owed_since.is_some_and(|since| now - since >= patience);
            overdue.extend(is_overdue.then(|| message.clone()));
            !is_overdue && (owed_since.is_some() || now - message.origin.time < patience + patience)
        });
        self.expected -= before - inbox.expected.len();
        inbox.armed = !inbox.expected.is_empty();
        overdue
    }
}

impl Inbox {
    pub fn is_expecting(&self) -> bool {
        self.armed
    }

    /// The first message that it waits for.
    pub fn first_expected(&self) -> Option<&Rc<Message>> {
        self.expected.front()
    }

    /// The filter that a message matches, or else the first.
    pub fn filter_for(&self, topic: Option<&[u8]>) -> &[u8] {
        let matching = self
            .filters
            .iter()
            .find(|filter| topic.is_some_and(|topic| topic::matches(filter, topic)));
        matching.or(self.filters.first()).map_or(&[], |filter| filter)
    }
}

#[cold]
fn near_miss(turn: &mut Turn<'_>, topic: &[u8], filter: &[u8], subscriber: u64) {
    let by_case = topic::matches(&filter.to_ascii_lowercase(), &topic.to_ascii_lowercase());
    let blank = |text: &[u8]| topic::levels(text).any(|level| level.trim_ascii() != level);
    let by = if by_case {
        "by case"
    } else if blank(topic) || blank(filter) {
        "by a space"
    } else {
        "by a slash"
    };
    let finding = turn.blame(
        Check::TopicNearMiss,
        format!("the topic {} misses the filter {} only {by}", quoted(topic), quoted(filter)),
    );
    finding.sender = None;
    finding.details.push(format!(
        "Session {subscriber} subscribes to that filter, and does not get these messages."
    ));
}
