//! The MQTT state of one connection, moved on packet by packet.

use std::rc::Rc;

use super::activity::{Activity, LatestPacket};
use super::aliases::Aliases;
use super::evidence::{Evidence, Span};
use super::exchanges::{Acknowledgement, Answer, Exchange, Exchanges, Request};
use super::handshake::{Connect, Disconnect, Handshake};
use super::inference::Inference;
use super::packet::PacketContext;
use super::session::Session;
use super::subscriptions::{SubscriptionAnswer, Subscriptions};
use crate::limits::connection::FORGET_REQUESTS_AFTER;
use crate::model::{BySide, Elapsed, Goodbye, Hangup, Link, Origin, Side, Time};
use crate::mqtt::PacketType::{self, *};
use crate::mqtt::{Cause, Health, Packet, Version};

/// How much of the keep-alive period a broker waits for.
pub const GRACE_PERCENT: i64 = 150;
/// A hang-up this long after a packet is no longer a reaction to it.
pub const REACTION: Elapsed = Elapsed::seconds(10);

/// A packet that the peer had every reason to hang up over.
#[derive(Clone, Copy, Debug)]
pub struct Offence {
    pub sender: Side,
    /// The name of the rule that it breaks.
    pub rule: &'static str,
    /// What is wrong with its bytes, if anything is.
    pub cause: Option<Cause>,
    /// The specification forbids it. Otherwise receivers only may reject it.
    pub is_proven: bool,
    pub packet: Option<PacketType>,
    pub span: Span,
    pub frame: u64,
    pub time: Time,
}

/// What a packet did to its connection.
#[derive(Default)]
pub struct Transition {
    pub effect: Effect,
    /// The request that it answers.
    pub answer: Option<Answer>,
    /// For SUBACK and UNSUBACK, what became of each filter.
    pub subscriptions: Option<Box<SubscriptionAnswer>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Effect {
    #[default]
    None,
    /// It is the first CONNECT.
    Connect,
    /// It is the first CONNACK.
    Connack,
    /// It is its sender's first DISCONNECT.
    Disconnect,
    Request(Request),
    Acknowledgement(Acknowledgement),
    /// It is a PINGRESP, and no PINGREQ awaits one.
    UnawaitedPong,
}

#[derive(Default)]
pub struct Connection {
    pub activity: Activity,
    /// By the side that began them.
    pub exchanges: BySide<Exchanges>,
    pub handshake: Handshake,
    /// What stands in for the rest, in TLS that no key opens.
    pub inference: Option<Box<Inference>>,
    pub aliases: BySide<Option<Box<Aliases>>>,
    pub subscriptions: Option<Box<Subscriptions>>,
    /// The latest, unless its receiver has gone on past it.
    pub offence: Option<Box<Offence>>,
    /// The identifier of the latest faulty packet, which tells its answer from those of its neighbours.
    pub faulty_id: Option<u16>,
    /// The last failure in a layer around MQTT, in words.
    pub layer_failure: Option<Box<(Origin, String)>>,
    /// What a bound has just cost, until it is told.
    pub limit_reached: Option<&'static str>,
}

impl Connection {
    /// Takes a PUBLISH that has an alias. Returns the topic that the alias stands for, if it has none of its own.
    #[inline(always)]
    pub fn resolve_alias(&mut self, sender: Side, publish: &Packet<'_>) -> Option<Rc<[u8]>> {
        self.take_alias(sender, publish.alias?, publish.topic?)
    }

    #[inline(never)]
    fn take_alias(&mut self, sender: Side, alias: u16, topic: &[u8]) -> Option<Rc<[u8]>> {
        if topic.is_empty() {
            return self.aliases[sender].as_ref()?.topic(alias).cloned();
        }
        if !self.aliases[sender].get_or_insert_default().define(alias, topic) {
            self.limit_reached =
                Some("there are too many topic aliases to keep, so some topics are unknown");
        }
        None
    }

    /// Takes a packet, and says in `transition` what it did. Returning that would copy 140 bytes for each packet.
    #[inline(always)]
    pub fn packet(
        &mut self,
        context: &PacketContext<'_>,
        session: &mut Session,
        evidence: &Evidence<'_>,
        transition: &mut Transition,
    ) {
        let packet = context.packet;
        if packet.health > Health::Doubtful {
            self.faulty_id = packet.id;
        }
        if context.is_from_right_side() {
            self.advance(context, session, evidence, transition);
        }
        let latest = LatestPacket {
            kind: packet.kind,
            flags: packet.flags,
            fingerprint: context.fingerprint,
            span: context.span,
            frame: context.origin.frame,
            finished: context.framed.finished,
        };
        self.activity.packet(context.sender, latest, self.dropped_at(evidence).is_some());
    }

    #[inline(always)]
    fn advance(
        &mut self,
        context: &PacketContext<'_>,
        session: &mut Session,
        evidence: &Evidence<'_>,
        transition: &mut Transition,
    ) {
        let (sender, origin, handshake) = (context.sender, context.origin, &mut self.handshake);
        let answer_to = |request, exchange, asked: Origin| {
            let delay = origin.time - asked.time;
            Answer { request, delay, completes: Some((exchange, delay)), shares: None }
        };
        transition.effect = match (context.kind(), context.id()) {
            (Publish, None) => return,
            (Publish, Some(id)) if context.packet.qos() < 3 => {
                Effect::Request(self.exchanges[sender].request(context, id, handshake, evidence))
            }
            (kind @ (Puback | Pubrec | Pubrel | Pubcomp | Suback | Unsuback), Some(id)) => {
                let asker = if kind == Pubrel { sender } else { sender.peer() };
                let (acknowledgement, answer) =
                    self.exchanges[asker].acknowledge(context, id, handshake, evidence);
                if matches!(kind, Suback | Unsuback)
                    && answer.is_some()
                    && let Some(subscriptions) = &mut self.subscriptions
                {
                    transition.subscriptions = subscriptions.answer(context, id).map(Box::new);
                }
                transition.answer = answer;
                Effect::Acknowledgement(acknowledgement)
            }
            (Subscribe | Unsubscribe, Some(id)) => {
                let request = self.exchanges[sender].request(context, id, handshake, evidence);
                let id_was_free = matches!(request, Request::New { .. });
                if !self.subscriptions.get_or_insert_default().ask(context, id, id_was_free) {
                    self.limit_reached = Some(
                        "the client has too many subscriptions for its deliveries to be checked against them",
                    );
                }
                Effect::Request(request)
            }
            (Pingreq, _) => {
                self.activity.ping(origin);
                Effect::None
            }
            (Pingresp, _) => {
                let (ping, unanswered) = self.activity.pong(origin);
                // With several unanswered, nothing tells which one this is for.
                transition.answer =
                    (unanswered == 1).then(|| answer_to(Pingreq, Exchange::Ping, ping));
                if unanswered == 0 { Effect::UnawaitedPong } else { Effect::None }
            }
            (PacketType::Connect, _) if handshake.connect.is_none() => {
                handshake.connect = Some(Connect::read(context, session));
                Effect::Connect
            }
            (Connack, _) if handshake.connack.is_none() => {
                let Some(()) = handshake.take_connack(context, session) else { return };
                let asked = handshake.connect.as_ref().map(|connect| connect.origin);
                transition.answer =
                    asked.map(|asked| answer_to(PacketType::Connect, Exchange::Connect, asked));
                Effect::Connack
            }
            (PacketType::Disconnect, _) if handshake.disconnects[sender].is_none() => {
                let reason = context.packet.reason();
                handshake.disconnects[sender] = Some(Disconnect { origin, reason });
                Effect::Disconnect
            }
            _ => Effect::None,
        };
    }

    /// Forgets an offence once its receiver has accepted a later request, since it then explains no hang-up.
    pub fn pardon(&mut self, context: &PacketContext<'_>, answer: Answer) {
        self.offence.take_if(|offence| {
            offence.sender != context.sender
                && answer.delay < context.origin.time - offence.time
                && !context.packet.reason().is_failure()
        });
    }

    /// Whether its packets are read. If not, only the sizes and times of its segments say anything.
    pub fn is_readable(&self) -> bool {
        !self.activity.has_lost_packets && self.activity.latest.0.iter().any(Option::is_some)
    }

    /// The offence that a hang-up answers.
    pub fn offence_behind(&self, hangup: &Hangup, evidence: &Evidence<'_>) -> Option<&Offence> {
        self.offence.as_deref().filter(|offence| {
            offence.sender != hangup.by
                && evidence.had_received(hangup, offence.span)
                && hangup.origin.time - offence.time < REACTION
        })
    }

    /// Where the broker ended the connection, by DISCONNECT or by hanging up.
    pub fn dropped_at(&self, evidence: &Evidence<'_>) -> Option<Origin> {
        let hangup = || evidence.link.hangup.filter(|it| it.by == Side::Server).map(|it| it.origin);
        self.handshake.disconnects[Side::Server].map(|it| it.origin).or_else(hangup)
    }

    /// The broker's hang-up. In TLS that is its goodbye, if the client answers that before the broker's FIN comes.
    pub fn hangup_of_broker(&self, link: &Link) -> Option<Hangup> {
        let hangup = link.hangup?;
        if hangup.by == Side::Server {
            return Some(hangup);
        }
        let origin =
            self.inference.as_ref()?.dropped_at(link).filter(|it| hangup.origin.had_heard(it))?;
        Some(Hangup { by: Side::Server, how: Goodbye::Fin, origin })
    }

    /// When a side's latest packet came, or what probably was one. A goodbye of TLS is none.
    pub fn last_spoke(&self, side: Side) -> Option<Time> {
        let record = || Some(self.inference.as_ref()?.latest[side]?.origin.time);
        self.activity.latest[side].map(|it| it.finished).or_else(record)
    }

    /// The keep-alive period that binds the client. In MQTT 5 only CONNACK settles it.
    pub fn agreed_keep_alive(&self, session: &Session) -> Option<Elapsed> {
        let is_settled = self.handshake.connack.is_some() || session.version != Some(Version::V5);
        session.keep_alive_period().filter(|_| is_settled)
    }

    /// Since when the client has sent no bytes, if the capture would show any and the client could send them.
    pub fn client_silent_since(&self, evidence: &Evidence<'_>) -> Option<Time> {
        let (link, (_, spoke)) = (evidence.link, self.activity.client_spoke?);
        let client = &link.ends[Side::Client];
        let too_late = self.dropped_at(evidence).is_some_and(|it| it.time < client.last_data);
        let held_up = link.is_two_way() && client.has_bytes_in_flight() && !too_late;
        // One byte more may be no more than a FIN.
        let spoke_unseen = client.sent.is_some_and(|sent| {
            let heard = link.hangup.filter(|it| it.by == Side::Server).map(|it| it.origin.heard);
            [client.acked, heard].into_iter().flatten().any(|acked| acked - sent > 1)
        });
        let has_left = self.handshake.first_disconnect().is_some_and(|it| it.0 == Side::Client)
            || self.handshake.refusal().is_some();
        (!held_up && !spoke_unseen && !has_left)
            .then(|| if too_late { spoke } else { client.last_data.max(spoke) })
    }

    /// How long the client had been silent, and its keep-alive, if that is why the broker ended the connection.
    pub fn timed_out(
        &self,
        session: &Session,
        evidence: &Evidence<'_>,
    ) -> Option<(Elapsed, Elapsed)> {
        let (dropped, period) = (self.dropped_at(evidence)?, self.agreed_keep_alive(session)?);
        let silence = evidence.elapsed(self.client_silent_since(evidence)?, dropped.time);
        // Brokers count whole seconds, and some allow less than one and a half periods.
        let least = period
            .percent(125)
            .min(period.percent(GRACE_PERCENT) + Elapsed::seconds(-1))
            .max(period);
        (silence >= least).then_some((silence, period))
    }

    /// Whether either side has an exchange in flight.
    pub fn has_requests(&self) -> bool {
        self.exchanges.0.iter().any(|exchanges| !exchanges.is_empty())
    }

    /// Whether it is accepted, and neither side awaits an answer or has said goodbye.
    #[inline(always)]
    pub fn is_at_rest(&self) -> bool {
        self.handshake.is_accepted()
            && self.is_readable()
            && !self.has_requests()
            && self.activity.unanswered_ping().is_none()
            && self.handshake.disconnects.0.iter().all(Option::is_none)
    }

    /// Forgets requests that have long had no answer. Returns when to call again.
    pub fn forget_old_requests(&mut self, now: Time) -> Time {
        if !self.has_requests() {
            return Time::NEVER;
        }
        let cutoff = now + Elapsed(-FORGET_REQUESTS_AFTER.0);
        self.exchanges.0.iter_mut().for_each(|exchanges| exchanges.forget_before(cutoff));
        if self.has_requests() { now + FORGET_REQUESTS_AFTER } else { Time::NEVER }
    }

    /// Forgets what it can, for lack of memory.
    pub fn shed(&mut self) {
        self.exchanges.0.iter_mut().for_each(|exchanges| exchanges.forget_before(Time::NEVER));
        (self.aliases, self.subscriptions) = Default::default();
    }

    /// The heap in use, where a peer can make it large.
    pub fn held_bytes(&self) -> usize {
        let aliases: usize = self.aliases.0.iter().flatten().map(|it| it.held_bytes()).sum();
        aliases
            + self.exchanges.0.iter().map(Exchanges::held_bytes).sum::<usize>()
            + self.subscriptions.as_ref().map_or(0, |it| it.held_bytes())
    }
}
