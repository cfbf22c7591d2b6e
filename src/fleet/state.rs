//! Takes what each connection's packets did, and keeps what that means for the others.

use std::rc::Rc;

use hashbrown::HashMap;

use super::arrivals::Arrivals;
use super::client_ids::{ClientIds, Successor};
use super::client_map::{ClientKey, ClientMap};
use super::deliveries::Deliveries;
use super::subscriber::Message;
use crate::connection::{
    Acknowledgement, Connection, Effect, Evidence, PacketContext, SKEW, Session,
    SubscriptionAnswer, Transition,
};
use crate::model::{Elapsed, Side, Time};
use crate::mqtt::{PacketType, flags};

/// How long a connection without a CONNECT is remembered.
const UNNAMED_FOR: Elapsed = Elapsed::seconds(24 * 3600);

/// The state that all connections share.
#[derive(Default)]
pub struct Fleet {
    client_ids: ClientIds,
    pub arrivals: Arrivals,
    pub deliveries: Deliveries,
    sessions: u64,
    /// By address, when a connection whose CONNECT the capture lacks last turned up.
    unnamed: ClientMap<Time>,
}

/// What the fleet keeps with each connection.
#[derive(Default)]
pub struct Member {
    /// The session whose client id this one asked for.
    evicts: Option<u64>,
    holds_id: bool,
    is_unnamed: bool,
    /// Its messages that subscribers are owed and that the broker has not answered, by their identifiers.
    unanswered: Option<Box<HashMap<u16, Rc<Message>>>>,
}

impl Fleet {
    pub fn next_number(&mut self) -> u64 {
        self.sessions += 1;
        self.sessions
    }

    /// The slot of a connection that needs waking because of what another one did.
    pub fn next_to_wake(&mut self) -> Option<usize> {
        self.deliveries.to_wake.pop()
    }

    /// The later connection that has asked for this one's client id.
    pub fn successor_of(&self, session: &Session) -> Option<&Successor> {
        self.client_ids.successor_of(session)
    }

    /// Whether a client may have connected from `address` since `since`, in frames that the capture lacks.
    pub fn may_have_connected(&self, address: &ClientKey, since: Time) -> bool {
        self.unnamed.get(address, since).is_some_and(|&seen| seen >= since)
    }

    /// What a bound has cost since the last call, if anything.
    pub fn take_limit_reached(&mut self) -> Option<&'static str> {
        std::mem::take(&mut self.deliveries.has_overflowed).then_some(
            "subscriptions or waiting messages are too many to watch, so a missing delivery may go unreported",
        )
    }

    /// Takes a packet, after its connection has.
    #[inline(always)]
    pub fn packet(
        &mut self,
        member: &mut Member,
        (context, transition): (&PacketContext<'_>, &Transition),
        (session, connection): (&Session, &Connection),
        evidence: &Evidence<'_>,
    ) {
        let (packet, origin) = (context.packet, context.origin);
        if connection.handshake.connect.is_none()
            && !std::mem::replace(&mut member.is_unnamed, true)
            && self.deliveries.has_had_subscribers()
        {
            let now = evidence.now;
            self.unnamed.insert(ClientKey::of_address(session), now, now, UNNAMED_FOR);
        }
        match (context.kind(), transition.effect) {
            (PacketType::Publish, _) if context.sender == Side::Server => {
                self.deliveries.deliver(context, session)
            }
            (PacketType::Publish, _) => {
                self.deliveries.near_miss = None;
                // The deliveries of a packet that was long held up here have passed already.
                let is_recent = evidence.now - context.framed.finished < SKEW;
                if let Some(topic) =
                    context.sound_topic().filter(|_| context.is_intact() && is_recent)
                    && let Some(message) = self.deliveries.publish(context, topic, session)
                    && let Some(id) = context.id()
                {
                    member.unanswered.get_or_insert_default().insert(id, message);
                }
            }
            // A broker may keep a message at QoS 2 until it is released.
            (
                kind @ (PacketType::Puback | PacketType::Pubrec | PacketType::Pubcomp),
                Effect::Acknowledgement(Acknowledgement::Awaited { request, .. }),
            ) if context.sender == Side::Server
                && (kind != PacketType::Pubrec || packet.code != 0) =>
            {
                let message = member.unanswered.as_mut().and_then(|it| it.remove(&request.id));
                if let Some(message) = message.filter(|it| request.started == Some(it.origin.time))
                {
                    message.acknowledged.set((packet.code == 0).then_some(origin.time));
                }
            }
            (_, Effect::Connect) => {
                (member.evicts, member.holds_id) = (self.client_ids.connect(session, origin), true)
            }
            (_, Effect::Connack) => match member.evicts {
                Some(earlier) if packet.code == 0 => self.client_ids.accept(earlier, origin),
                Some(earlier) => self.client_ids.refuse(session, earlier),
                None => {}
            },
            (
                PacketType::Subscribe
                | PacketType::Unsubscribe
                | PacketType::Suback
                | PacketType::Unsuback,
                _,
            ) => {
                if let Some(answer) = &transition.subscriptions {
                    self.subscriptions(answer, context, (session, connection), evidence);
                }
                if let Some(subscriber) = self.deliveries.subscriber_mut(session.slot) {
                    subscriber.is_uncertain =
                        connection.subscriptions.as_ref().is_some_and(|it| it.is_asking());
                }
            }
            _ => {}
        }
    }

    fn subscriptions(
        &mut self,
        answer: &SubscriptionAnswer,
        context: &PacketContext<'_>,
        (session, connection): (&Session, &Connection),
        evidence: &Evidence<'_>,
    ) {
        let granted = answer.filters.iter().filter(|it| !it.reason.is_failure());
        let limits = connection.handshake.limits_binding(Side::Server);
        if context.kind() == PacketType::Unsuback {
            granted.for_each(|it| self.deliveries.unsubscribe(session, &it.filter));
            if !answer.is_certain {
                self.deliveries.leave(session);
            }
        // Without CONNECT, the limits of an MQTT 5 client are unknown.
        } else if evidence.is_unbroken()
            && (limits.is_some() || !context.packet.version.has_properties())
        {
            let largest = limits.map_or(usize::MAX, |(it, _)| it.largest_packet as usize);
            for it in granted {
                let skips_own =
                    connection.handshake.is_bridge() || flags::NO_LOCAL.is_set(it.options);
                let time = context.origin.time;
                self.deliveries.subscribe(session, &it.filter, skips_own, largest, time);
            }
        }
    }

    /// Some packets of a connection will never be known, and an UNSUBSCRIBE or a delivery may be among them.
    pub fn lose_packets(&mut self, session: &Session) {
        self.deliveries.leave(session);
    }

    /// Takes the end of a connection. `was_dropped` says that the broker hung up without a CONNACK.
    pub fn leave(&mut self, member: &mut Member, session: &Session, was_dropped: bool) {
        self.deliveries.leave(session);
        let Member { evicts, holds_id, .. } = std::mem::take(member);
        if let Some(earlier) = evicts.filter(|_| was_dropped) {
            self.client_ids.refuse(session, earlier);
        }
        if holds_id {
            self.client_ids.leave(session);
        }
    }
}
