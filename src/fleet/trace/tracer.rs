//! Matches deliveries with publications, and tells each message once its deliveries have had their time.

use std::rc::Rc;

use hashbrown::HashMap;

use super::fates::hops;
use super::hop::{Fate, Hop, Passage};
use super::likeliest::{best, received_by};
use super::party::Party;
use super::recent::{By, Identity, Message, Recent, Recipient, State};
use crate::connection::{Evidence, PacketContext, SKEW, Session, Transition};
use crate::fleet::deliveries::Deliveries;
use crate::limits::fleet::{
    COMPARED_MESSAGES, IDENTICAL_MESSAGES, OWED_DELIVERIES, REMEMBERED_PUBLICATIONS, TRACE_WAIT,
    TRACE_WAIT_WHILE_DUE, TRACED_MESSAGES,
};
use crate::model::{Elapsed, Side, Time};
use crate::mqtt::{PacketType, Property};

type Source = (Rc<Party>, Passage);

#[derive(Default)]
pub struct Tracer {
    /// By slot.
    parties: Vec<Option<Rc<Party>>>,
    recent: Recent,
    /// Those of all recent messages.
    recipients: usize,
    /// Each topic's retained message.
    retained: HashMap<u64, (Identity, Source)>,
    /// Older publications above QoS 0, which may wait in the session of an absent subscriber. Any may displace another.
    older: Vec<Option<(Identity, Source)>>,
    /// A told message, for its memory.
    spare: Message,
    pub has_overflowed: bool,
}

impl Tracer {
    /// Takes a packet, after the fleet has. For a delivery, returns how long the broker took to forward it.
    pub fn packet(
        &mut self,
        (context, transition): (&PacketContext<'_>, &Transition),
        session: &Session,
        (deliveries, evidence): (&Deliveries, &Evidence<'_>),
    ) -> Option<Elapsed> {
        let is_needed = matches!(context.kind(), PacketType::Publish | PacketType::Suback);
        self.parties.resize(self.parties.len().max(session.slot + 1), None);
        let place = &mut self.parties[session.slot];
        place.take_if(|it| it.session.number != session.number);
        if is_needed && place.is_none() {
            *place = Some(Rc::new(Party::new(session)));
        }
        let party = place.clone()?;
        match (context.kind(), context.sender) {
            (PacketType::Publish, Side::Client) => self.publish(context, party, deliveries),
            (PacketType::Publish, Side::Server) => {
                let is_in_group =
                    deliveries.subscriber(session.slot).is_some_and(|it| !it.shared.is_empty());
                let published = self.deliver(context, &party, is_in_group, evidence.is_unbroken());
                party.delivery(context, published, evidence);
                return published.map(|time| (context.origin.time - time).max(Elapsed::ZERO));
            }
            (PacketType::Puback | PacketType::Pubrec, Side::Server)
                if context.packet.reason().is_failure() =>
            {
                self.refuse(context, &party)
            }
            _ => party.packet(context, transition, evidence),
        }
        None
    }

    /// Takes the end of a connection.
    pub fn end(&mut self, session: &Session, evidence: &Evidence<'_>) {
        let party = self.parties.get_mut(session.slot).and_then(Option::take);
        party.into_iter().for_each(|party| party.end(evidence));
    }

    fn message(&mut self, context: &PacketContext<'_>, state: State) -> Message {
        let Message { mut topic, mut recipients, .. } = std::mem::take(&mut self.spare);
        context.topic.unwrap_or_default().clone_into(&mut topic);
        recipients.clear();
        let (identity, first, packet_id) = (Identity::of(context), passage(context), context.id());
        Message { identity, topic, first, packet_id, recipients, state, ..Message::default() }
    }

    fn publish(&mut self, context: &PacketContext<'_>, party: Rc<Party>, deliveries: &Deliveries) {
        let mut message = self.message(context, State::Published);
        let (identity, published) = (message.identity, message.first);
        let is_repeat =
            |(_, it): (u64, &Message)| it.identity == identity && it.packet_id == context.id();
        if context.packet.dup()
            && self.recent.like(identity, By::Both).take(IDENTICAL_MESSAGES).any(is_repeat)
        {
            message.state = State::Repeated;
        } else if let Some(topic) = context.sound_topic() {
            self.list_subscribers(&mut message, (context, topic), &party.session, deliveries);
        }
        if let Some(topic) = identity.topic.filter(|_| published.retain) {
            if self.retained.len() >= REMEMBERED_PUBLICATIONS {
                self.retained.clear();
            }
            self.retained.insert(topic, (identity, (party.clone(), published)));
        }
        // A tap may stamp a delivery before its publication.
        let early = self.recent.like(identity, By::Both).take(IDENTICAL_MESSAGES);
        let early = early
            .take_while(|(_, it)| {
                published.time - it.first.time <= SKEW
                    && !(it.identity == identity && it.is_publication())
            })
            .filter(|(_, it)| {
                it.identity == identity && it.state == State::Late && !it.first.retain
            })
            .map(|(number, _)| number);
        let early = Vec::from_iter(early);
        message.source = Some((party.clone(), published));
        self.recipients += message.recipients.len();
        let number = self.recent.push(message);
        for early in early {
            let early = self.recent.get_mut(early);
            if let Some(recipient) = early.recipients.pop_if(|it| !Rc::ptr_eq(&it.party, &party)) {
                (early.state, early.source) = (State::Repeated, None);
                let delivered = early.first;
                self.recipients -= 1;
                self.arrive(number, &recipient.party, delivered);
            }
        }
    }

    fn list_subscribers(
        &self,
        message: &mut Message,
        (context, topic): (&PacketContext<'_>, &[u8]),
        publisher: &Session,
        deliveries: &Deliveries,
    ) {
        let packet = context.packet;
        let may_be_dropped = packet.dup() || packet.properties.contains(Property::MessageExpiry);
        for (slot, filter, subscriber) in deliveries.subscriptions_to(publisher.server, topic) {
            let Some(Some(party)) = self.parties.get(slot) else { continue };
            if !subscriber.shared.is_empty() && subscriber.shared.contains(filter) {
                message.has_group = true;
            } else if !(subscriber.skips_own && subscriber.number == publisher.number) {
                let is_certain = !may_be_dropped
                    && context.is_intact()
                    && subscriber.is_certain()
                    && subscriber.takes(packet.size + topic.len())
                    && context.origin.time - subscriber.subscribed > SKEW;
                message.recipients.push(Recipient::new(party, None, is_certain));
            }
        }
        message.recipients.sort_unstable_by_key(|it| it.party.session.number);
        message.recipients.dedup_by(|copy, kept| {
            let is_copy = Rc::ptr_eq(&copy.party, &kept.party);
            kept.spare_copies = kept.spare_copies.saturating_add(is_copy.into());
            is_copy
        });
        (message.due, message.outstanding) = (message.recipients.len(), message.recipients.len());
    }

    fn refuse(&mut self, context: &PacketContext<'_>, party: &Rc<Party>) {
        let is_its = |it: &Message| {
            it.packet_id == context.id()
                && it.source.as_ref().is_some_and(|it| Rc::ptr_eq(&it.0, party))
        };
        let found = self.recent.newest_first().take(IDENTICAL_MESSAGES).find(|(_, it)| is_its(it));
        if let Some((number, _)) = found {
            let message = self.recent.get_mut(number);
            (message.state, message.outstanding) = (State::Refused, 0);
        }
    }

    /// Takes a delivery. Returns when its message was published, if that was a moment ago.
    fn deliver(
        &mut self,
        context: &PacketContext<'_>,
        party: &Rc<Party>,
        is_in_group: bool,
        is_unbroken: bool,
    ) -> Option<Time> {
        let (identity, delivered) = (Identity::of(context), passage(context));
        let found = self.publication_of(context, identity, party, is_in_group);
        // RETAIN marks a replay, unless the subscriber has asked to keep the flag as published.
        let is_forwarded = |&number: &u64| {
            let is_due = |it: &Message| it.due_to(party).is_some() || it.has_group && is_in_group;
            !delivered.retain
                || self.recent.get(number).is_some_and(|it| it.first.retain && is_due(it))
        };
        if let Some(number) = found.filter(is_forwarded) {
            if is_unbroken {
                self.overtake(number, party);
            }
            let message = self.arrive(number, party, delivered);
            message.has_reached_group |= is_in_group && message.due_to(party).is_none();
            return Some(message.first.time);
        }
        if self.is_further_copy(context, identity, party) {
            return None;
        }
        let recipient = Recipient {
            is_replay: delivered.retain,
            ..Recipient::new(party, Some(delivered), false)
        };
        self.add_late(context, identity, recipient);
        None
    }

    /// Takes a replay, or a delivery whose publication is long past or not in the capture.
    fn add_late(&mut self, context: &PacketContext<'_>, identity: Identity, recipient: Recipient) {
        let known = match recipient.is_replay {
            true => identity.topic.and_then(|topic| self.retained.get(&topic)),
            false => self
                .older
                .get(older_index(identity))
                .and_then(Option::as_ref)
                .filter(|_| context.packet.qos() > 0),
        };
        let source = known.filter(|(it, _)| *it == identity).map(|(_, source)| source.clone());
        self.recipients += 1;
        let is_source = |it: &Message| {
            it.identity == identity
                && source.as_ref().is_some_and(|(_, published)| published.frame == it.first.frame)
        };
        let waiting = self
            .recent
            .like(identity, By::Both)
            .take(COMPARED_MESSAGES)
            .find(|(_, it)| is_source(it));
        if let Some((number, _)) = waiting {
            return self.recent.get_mut(number).recipients.push(recipient);
        }
        if source.is_none() && !recipient.is_replay {
            self.doubt(identity, &recipient.party, context.origin.time);
        }
        let mut message = Message { source, ..self.message(context, State::Late) };
        message.recipients.push(recipient);
        self.recent.push(message);
    }

    /// The number of the publication that a delivery carries.
    fn publication_of(
        &self,
        context: &PacketContext<'_>,
        identity: Identity,
        party: &Party,
        is_in_group: bool,
    ) -> Option<u64> {
        let topic = context.topic.unwrap_or_default();
        let among = |by, fits: &dyn Fn(&Message) -> bool| {
            let like = self.recent.like(identity, by);
            best(like, fits, party, (is_in_group, context.origin.time))
        };
        // A mount point adds levels at the front, and an unknown alias hides the topic.
        let is_renamed = |it: &Message| {
            identity.content.is_some_and(|content| it.identity.content == Some(content))
                && (it.topic.ends_with(topic) || topic.ends_with(&it.topic))
                && (identity.size > 0 || !it.topic.is_empty() && !topic.is_empty())
        };
        let is_cut = |it: &Message| {
            (it.identity.topic, it.identity.size) == (identity.topic, identity.size)
                && (it.identity.content.is_none() || identity.content.is_none())
        };
        among(By::Both, &|it| it.identity == identity)
            .or_else(|| among(By::Content, &is_renamed))
            .or_else(|| among(By::Topic, &is_cut))
    }

    fn arrive(&mut self, number: u64, party: &Rc<Party>, delivered: Passage) -> &mut Message {
        party.latest.set(party.latest.get().max(Some(number)));
        let message = self.recent.get_mut(number);
        match message.due_to(party).filter(|&index| message.recipients[index].delivered.is_none()) {
            Some(index) => {
                message.recipients[index].delivered = Some(delivered);
                message.outstanding -= 1;
            }
            None => {
                message.recipients.push(Recipient::new(party, Some(delivered), false));
                self.recipients += 1;
            }
        }
        message
    }

    /// A broker keeps the order of one publisher's messages on a topic, at each QoS.
    fn overtake(&mut self, number: u64, party: &Party) {
        let Some(later) = self.recent.get(number) else { return };
        let stream = |it: &Message| {
            (it.identity.topic, it.first.qos, it.source.as_ref().map(|it| it.0.session.number))
        };
        let earlier = self.recent.chain(later.previous[By::Topic as usize], By::Topic);
        let passed = earlier
            .take(COMPARED_MESSAGES)
            .take_while(|&(number, _)| Some(number) > party.latest.get())
            .filter(|(_, it)| stream(it) == stream(later) && it.identity != later.identity)
            .filter_map(|(number, it)| Some((number, it.due_to(party)?)));
        for (number, index) in Vec::from_iter(passed) {
            self.recent.get_mut(number).recipients[index].is_overtaken = true;
        }
    }

    /// Whether a delivery repeats one, or is the copy for another filter of the subscriber.
    fn is_further_copy(
        &mut self,
        context: &PacketContext<'_>,
        identity: Identity,
        party: &Party,
    ) -> bool {
        let is_resent = context.packet.dup();
        let found = self.recent.like(identity, By::Both).take(COMPARED_MESSAGES).find_map(
            |(number, it)| {
                let index = received_by(it, party).filter(|_| it.identity == identity)?;
                (is_resent || it.recipients[index].spare_copies > 0).then_some((number, index))
            },
        );
        if let Some((number, index)) = found.filter(|_| !is_resent) {
            self.recent.get_mut(number).recipients[index].spare_copies -= 1;
        }
        found.is_some()
    }

    /// A delivery that no publication explains may be one that the broker has rewritten.
    fn doubt(&self, identity: Identity, party: &Party, now: Time) {
        let is_waiting = |by| {
            let mut like = self.recent.like(identity, by).take(COMPARED_MESSAGES);
            like.any(|(_, it)| {
                it.due_to(party).is_some_and(|at| it.recipients[at].delivered.is_none())
            })
        };
        if identity.topic.is_none() || is_waiting(By::Topic) || is_waiting(By::Content) {
            party.doubt(now);
        }
    }

    /// Tells the messages that have had their time by `now`, in order.
    pub fn tell(&mut self, now: Time, mut tell: impl FnMut(&Hop<'_>)) {
        loop {
            let is_full = self.recent.len() > TRACED_MESSAGES || self.recipients > OWED_DELIVERIES;
            let is_settled = |it: &Message| {
                let wait = if it.outstanding > 0 { TRACE_WAIT_WHILE_DUE } else { TRACE_WAIT };
                now == Time::NEVER || (now - it.first.time).0.abs() > wait.0
            };
            let Some((number, mut message)) = self.recent.pop_if(|it| is_full || is_settled(it))
            else {
                return;
            };
            self.recipients -= message.recipients.len();
            hops(number, &message, &mut |hop| {
                self.has_overflowed |= hop.fate == Fate::Unknown && !is_settled(&message);
                tell(hop);
            });
            if message.is_publication() && message.first.qos > 0 {
                self.older.resize(REMEMBERED_PUBLICATIONS, None);
                self.older[older_index(message.identity)] =
                    message.source.take().map(|it| (message.identity, it));
            }
            self.spare = message;
        }
    }
}

fn passage(context: &PacketContext<'_>) -> Passage {
    let (packet, origin) = (context.packet, context.origin);
    Passage { frame: origin.frame, time: origin.time, qos: packet.qos(), retain: packet.retain() }
}

fn older_index(identity: Identity) -> usize {
    (identity.topic.unwrap_or(0) ^ identity.content.unwrap_or(0)) as usize % REMEMBERED_PUBLICATIONS
}
