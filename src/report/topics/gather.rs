//! Takes the events of an analysis to the totals of their topics.

use std::io;

use super::clients::{Crowd, parties};
use super::filters::Filters;
use super::group::Group;
use super::member::Member;
use super::seen::Seen;
use super::table::TopicTable;
use super::totals::{Age, Message, Totals};
use crate::connection::Fingerprint;
use crate::limits::topics::MEMORY;
use crate::model::Side;
use crate::mqtt::{FieldName, Packet, PacketType, flags};
use crate::report::Overflow;
use crate::report::patterns::Patterns;
use crate::sink::{Event, Sent, Session};

/// One row of the result. Its text is captured, so untrusted.
pub enum Entry<'a> {
    Topic {
        name: &'a [u8],
        totals: &'a Totals,
        last: &'a Message,
        subscribers: Crowd<'a>,
    },
    /// Topics that differ only by device. `totals` hold the values of `latest`, the topic with the last message.
    Pattern {
        filter: &'a [u8],
        topics: u64,
        latest: &'a [u8],
        totals: &'a Totals,
        subscribers: Crowd<'a>,
    },
    /// A filter that no topic matches.
    Filter {
        filter: &'a [u8],
        subscribers: Crowd<'a>,
    },
}

/// What the result lacks.
#[derive(Clone, Copy, Default)]
pub struct Omitted {
    /// Messages whose topic the capture does not tell.
    pub nameless: u64,
    /// Some filters found no room, so some subscribers are not counted.
    pub filters: bool,
}

pub struct Topics<O> {
    table: TopicTable<O>,
    filters: Filters,
    /// By slot.
    members: Vec<Option<Member>>,
    published: Seen,
    /// Messages above QoS 0, with their clients and their identifiers.
    identified: Seen,
    /// Each with its RETAIN flag.
    wills: Seen,
    nameless: u64,
}

impl<O: Overflow<Box<[u8]>>> Default for Topics<O> {
    fn default() -> Self {
        Self {
            table: TopicTable::new(MEMORY),
            filters: Filters::default(),
            members: Vec::new(),
            published: Seen::default(),
            identified: Seen::default(),
            wills: Seen::default(),
            nameless: 0,
        }
    }
}

impl<O: Overflow<Box<[u8]>>> Topics<O> {
    /// Takes an event. One that the user's filters leave out is not `is_chosen`: it only tells who hears what.
    #[inline]
    pub fn event(&mut self, session: &Session, event: Event<'_>, is_chosen: bool) {
        match event {
            Event::Packet(sent) => self.packet(session, sent, is_chosen),
            Event::Released => {
                if let Some(member) = self.members.get_mut(session.slot).and_then(Option::take) {
                    member.leave(&mut self.filters);
                }
            }
            _ => {}
        }
    }

    fn packet(&mut self, session: &Session, sent: &Sent<'_>, is_chosen: bool) {
        let packet = &sent.framed.packet;
        match (packet.kind, sent.topic) {
            (PacketType::Publish, Some(topic)) if !topic.is_empty() => {
                self.publish(session, sent, topic, is_chosen)
            }
            (PacketType::Publish, _) => self.nameless += u64::from(is_chosen),
            (PacketType::Connect, _) => {
                will(packet).into_iter().for_each(|will| self.wills.insert(will))
            }
            (PacketType::Subscribe, _) => {
                Member::of(&mut self.members, session).ask(packet, is_chosen, &mut self.filters)
            }
            (PacketType::Suback, _) => {
                Member::of(&mut self.members, session).answer(packet, &mut self.filters)
            }
            _ => {}
        }
    }

    fn publish(&mut self, session: &Session, sent: &Sent<'_>, topic: &[u8], is_chosen: bool) {
        let (framed, packet) = (sent.framed, &sent.framed.packet);
        let member = Member::of(&mut self.members, session);
        let message = Fingerprint::of_message(topic, packet.payload, framed.payload_size());
        let is_delivery = sent.sender == Side::Server;
        if let Some(id) = packet.id.filter(|_| is_chosen) {
            let identity = (member.client.hash, is_delivery, id, message);
            if packet.dup() && self.identified.contains(identity) {
                return;
            }
            self.identified.insert(identity);
        }
        if is_chosen && !is_delivery {
            self.published.insert(message);
        }
        // A will has no PUBLISH from its client, though an equal message may have had one.
        let is_retained_will = is_delivery && self.wills.contains((message, true));
        let is_new = !is_delivery
            || !self.published.contains(message)
            || (!packet.retain() && (is_retained_will || self.wills.contains((message, false))));
        let age = |is_new| if is_new { Age::New } else { Age::Repeated };
        self.table.update(topic, |totals| {
            if is_delivery && !member.is_known_to_hear(topic) {
                totals.receivers.insert(&member.client);
            }
            if !is_chosen {
                return;
            }
            if is_delivery {
                totals.deliveries += 1;
            } else {
                totals.messages += 1;
                totals.publishers.insert(&member.client);
            }
            let is_replay = is_delivery && packet.retain();
            Message::offer(&mut totals.last, framed, age(is_new && !is_replay));
            if packet.retain() || is_retained_will {
                Message::offer(&mut totals.last_retained, framed, age(is_new));
            }
        });
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.table.check()
    }

    /// Visits the topics in the order of a tree, then their patterns, and then the filters that no topic matches.
    ///
    /// Patterns are found only with `named`, the user's own, which may be none.
    pub fn drain(
        self,
        named: Option<&[String]>,
        mut visit: impl FnMut(Entry<'_>) -> io::Result<()>,
    ) -> io::Result<Omitted> {
        let Self { table, mut filters, nameless, .. } = self;
        let (mut patterns, mut matching) = (named.map(Patterns::<Group>::new), Vec::new());
        table.drain(|name, totals| {
            filters.find(name, &mut matching);
            let Some(last) = &totals.last else { return Ok(()) };
            let subscribers = filters.subscribers(&matching, &totals.receivers);
            if let Some(patterns) = &mut patterns {
                patterns
                    .add(name, parties(totals.publishers(), subscribers))
                    .add(name, totals, &matching);
            }
            visit(Entry::Topic { name, totals, last, subscribers })
        })?;
        for pattern in patterns.into_iter().flat_map(Patterns::finish) {
            let Group { latest, totals, filters: matching } = &pattern.total;
            let subscribers =
                filters.subscribers(&Vec::from_iter(matching.iter().copied()), &totals.receivers);
            visit(Entry::Pattern {
                filter: &pattern.filter,
                topics: pattern.topics,
                latest,
                totals,
                subscribers,
            })?;
        }
        for (filter, subscribers) in filters.unmatched() {
            visit(Entry::Filter { filter, subscribers })?;
        }
        Ok(Omitted { nameless, filters: filters.is_incomplete })
    }
}

/// A CONNECT's will, and whether that is to be retained.
fn will(connect: &Packet<'_>) -> Option<(Fingerprint, bool)> {
    let flags = connect.field(FieldName::ConnectFlags)?.number()? as u8;
    flags::WILL.is_set(flags).then_some(())?;
    let topic = connect.field(FieldName::WillTopic)?.bytes()?;
    let payload = connect.field(FieldName::WillPayload)?.bytes()?;
    Some((Fingerprint::of_message(topic, payload, payload.len()), flags::WILL_RETAIN.is_set(flags)))
}
