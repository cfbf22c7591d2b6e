//! The MQTT state of one connection, moved on packet by packet.

use std::rc::Rc;

use super::aliases::{self, Aliases};
use super::fleet::clients::LastStraw;
use super::flows::Flows;
use super::handshake::{self, Handshake, Request};
use super::liveness::Liveness;
use super::reporter::{REACTION, Reporter};
use super::subscriptions::{Change, Subscriptions};
use super::turn::Turn;
use super::{Answer, Exchange, Scene, Sent, Session};
use crate::limits::session::REMEMBERED_FILTERS;
use crate::model::{BySide, Origin, Side};
use crate::mqtt::PacketType::*;
use crate::mqtt::{
    Cause, FaultKind, Framed, Health, Packet, Property, Reason, Value, Version, flags,
};
use crate::rules::{Check, Finding, Severity};

/// The latest PUBLISH that might turn out to be the one a connection ended on.
#[derive(Clone, Copy, Debug)]
pub struct LatestMessage {
    pub straw: LastStraw,
    pub frame: u64,
    pub finished: crate::model::Time,
    pub size: u32,
    pub id: Option<u16>,
}

#[derive(Default)]
pub struct Dialogue {
    pub liveness: Liveness,
    pub flows: BySide<Flows>,
    pub latest_message: Option<LatestMessage>,
    pub handshake: Handshake,
    pub aliases: BySide<Option<Box<Aliases>>>,
    pub subscriptions: Option<Box<Subscriptions>>,
    /// The session whose client id this one asked for.
    evicts: Option<u64>,
    /// The message that ended the client's last connection, and its topic once it has come again.
    pub suspect: Option<Box<(LastStraw, Option<Vec<u8>>)>>,
    /// How many missing deliveries have been reported.
    pub undelivered: u8,
}

/// How much of a conversation the capture holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// Something that this side sent is missing or misread.
    pub lossy: BySide<bool>,
    /// Each side's stream was read from its first byte.
    pub from_start: bool,
}

impl Coverage {
    pub fn is_unbroken(self) -> bool {
        self.lossy == BySide([false; 2])
    }
}

impl Dialogue {
    /// Takes a packet. `peer_undecided` says that the peer's framer holds bytes that may be packets.
    #[inline]
    pub fn packet(
        &mut self,
        sender: Side,
        framed: &Framed<'_>,
        coverage: Coverage,
        peer_undecided: bool,
        reporter: &mut Reporter,
        scene: &mut Scene<'_>,
    ) {
        let packet = &framed.packet;
        if let (Some(alias), Some(topic @ [_, ..])) = (packet.alias, packet.topic) {
            self.define_alias(sender, alias, topic, &reporter.session, scene);
        }
        // Taken out so that the topic can be borrowed while the rest changes.
        let aliases = if packet.alias.is_some() { self.aliases[sender].take() } else { None };
        let unbroken = coverage.is_unbroken() && !peer_undecided && scene.link.is_two_way();
        let mut turn = Turn {
            sender,
            packet,
            origin: framed.origin,
            topic: aliases::topic_of(packet, aliases.as_deref()),
            unbroken,
            whole: unbroken && coverage.from_start,
            intact: !framed.partial && !framed.repaired,
            findings: Vec::new(),
        };
        let own_stream_whole = coverage.from_start && !coverage.lossy[sender];
        self.handshake.check_order(&mut turn, own_stream_whole);
        if packet.alias.is_some_and(|alias| alias > 0)
            && turn.topic.is_none()
            && own_stream_whole
            && aliases.as_ref().is_none_or(|it| !it.incomplete)
        {
            undefined_alias(&mut turn, &reporter.session, scene);
        }
        let allowed = packet.kind.only_sender(packet.version) != Some(sender.peer());
        let answers = if allowed { self.advance(&mut turn, framed, reporter, scene) } else { None };
        self.liveness.packet(&mut turn, framed, &reporter.session, coverage, scene);

        let sent = Sent { sender, framed, topic: turn.topic, answers };
        if reporter.holds_findings() {
            reporter.tell_findings(Some(&sent), scene.link, scene.sink);
        }
        reporter.tell_packet(&sent, scene.sink);
        if let Some(answer) = answers.filter(|_| reporter.offence().is_some()) {
            violation_ignored(&mut turn, answer, reporter);
        }
        if !turn.findings.is_empty() {
            turn.findings.into_iter().for_each(|finding| reporter.raise(finding));
            reporter.tell_unless_awaiting(scene.link, scene.sink);
        }
        if aliases.is_some() {
            self.aliases[sender] = aliases;
        }
    }

    fn define_alias(
        &mut self,
        sender: Side,
        alias: u16,
        topic: &[u8],
        session: &Session,
        scene: &mut Scene<'_>,
    ) {
        if self.aliases[sender].is_none()
            && sender == Side::Client
            && self.handshake.request.is_some()
        {
            scene.fleet.clients.history(session).aliased_in = Some(session.number);
        }
        self.aliases[sender].get_or_insert_default().define(alias, topic);
    }

    #[inline]
    fn advance(
        &mut self,
        turn: &mut Turn<'_>,
        framed: &Framed<'_>,
        reporter: &mut Reporter,
        scene: &mut Scene<'_>,
    ) -> Option<Answer> {
        let (sender, id) = (turn.sender, turn.packet.id.filter(|&id| id != 0));
        let (mut answer, mut in_flight) = (None, None);
        match (turn.kind(), id) {
            (Publish, _) => in_flight = self.publish(turn, id, framed, reporter, scene),
            (Puback | Pubrec | Pubcomp, Some(id)) => {
                answer = self.flows[sender.peer()].acknowledge(turn, id, self.handshake.is_fresh())
            }
            (Pubrel, Some(id)) => {
                // A client may resend before it learns that its session is gone.
                let knows = sender == Side::Server
                    || self.handshake.response.is_some_and(|it| turn.origin.had_heard(&it.origin));
                answer =
                    self.flows[sender].acknowledge(turn, id, knows && self.handshake.is_fresh());
            }
            (Pingreq, _) => self.liveness.ping(turn.origin),
            (Pingresp, _) => answer = self.liveness.pong(turn),
            _ => answer = self.manage(turn, id, reporter, scene),
        }
        if let Some((terms, announced)) = self.handshake.terms_binding(sender) {
            terms.enforce(turn, announced, in_flight);
        }
        answer
    }

    /// Returns how many messages the sender has in flight, if this is a new one among them.
    #[inline]
    fn publish(
        &mut self,
        turn: &mut Turn<'_>,
        id: Option<u16>,
        framed: &Framed<'_>,
        reporter: &Reporter,
        scene: &mut Scene<'_>,
    ) -> Option<usize> {
        let (sender, session, routing) = (turn.sender, &reporter.session, &mut scene.fleet.routing);
        let sound_topic =
            turn.topic.filter(|_| turn.packet.health == Health::Clean && !framed.repaired);
        let mut message = None;
        let fingerprint = if sender == Side::Client || id.is_some() {
            self.note_message(turn, framed)
        } else {
            0
        };
        if sender == Side::Server {
            routing.deliver(session.slot, turn);
            if let Some(topic) = sound_topic.filter(|_| {
                turn.whole && turn.packet.payload_size.is_some() && self.handshake.is_fresh()
            }) {
                let is_bridge =
                    self.handshake.request.as_ref().is_some_and(|request| request.is_bridge);
                self.subscriptions.get_or_insert_default().check_delivery(turn, topic, is_bridge);
            }
        } else if let Some(topic) = sound_topic.filter(|_| routing.has_subscribers() && turn.intact)
        {
            message = routing.publish(
                turn,
                topic,
                fingerprint,
                session,
                !reporter.has_raised(Check::TopicNearMiss, None),
            );
        }
        let id = id.filter(|_| turn.packet.qos() < 3)?;
        let fresh = turn.packet.dup() && self.handshake.is_fresh();
        self.flows[sender]
            .request(turn, id, fingerprint, fresh, message)
            .then(|| self.flows[sender].messages())
    }

    #[inline]
    fn note_message(&mut self, turn: &Turn<'_>, framed: &Framed<'_>) -> u64 {
        let straw = LastStraw { sender: turn.sender, fingerprint: turn.fingerprint() };
        if let Some((_, topic @ None)) =
            self.suspect.as_deref_mut().filter(|suspect| suspect.0 == straw)
        {
            *topic = turn.topic.map(<[u8]>::to_vec);
        }
        // What a client sends behind a message that is still unanswered does not take the suspicion off it.
        let unanswered = |earlier: &LatestMessage| {
            earlier
                .id
                .is_some_and(|id| self.flows[earlier.straw.sender].is_awaiting_first_answer(id))
        };
        let stays = self.latest_message.is_some_and(|earlier| {
            self.suspect.as_ref().is_some_and(|it| it.0 == earlier.straw) && unanswered(&earlier)
        });
        if !stays {
            let (frame, finished, size) =
                (turn.origin.frame, framed.finished, turn.packet.size as u32);
            self.latest_message =
                Some(LatestMessage { straw, frame, finished, size, id: turn.packet.id });
        }
        straw.fingerprint
    }

    /// Takes the packets that come only a few times in a connection.
    #[inline(never)]
    fn manage(
        &mut self,
        turn: &mut Turn<'_>,
        id: Option<u16>,
        reporter: &mut Reporter,
        scene: &mut Scene<'_>,
    ) -> Option<Answer> {
        let session = &mut reporter.session;
        match (turn.kind(), id) {
            (Connect, _) if self.handshake.request.is_none() => self.connect(turn, session, scene),
            (Connack, _) if self.handshake.response.is_none() => {
                return self.connack(turn, session, scene);
            }
            (Auth, _) => self.handshake.auth(turn),
            (Disconnect, _) => self.disconnect(turn, reporter),
            (Subscribe | Unsubscribe, Some(id)) => {
                if scene
                    .fleet
                    .routing
                    .inbox(session.slot)
                    .is_some_and(|inbox| inbox.lost_since.is_some())
                {
                    scene.fleet.routing.leave(session.slot);
                }
                let fingerprint =
                    ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(&turn.packet.bytes[1..]);
                if self.flows[Side::Client].request(turn, id, fingerprint, false, None) {
                    self.subscriptions.get_or_insert_default().request(turn, id);
                }
            }
            (Suback | Unsuback, Some(id)) => {
                let answer = self.flows[Side::Client].acknowledge(turn, id, false)?;
                self.subscriptions_changed(turn, id, session, scene);
                return Some(answer);
            }
            _ => {}
        }
        None
    }

    fn connect(&mut self, turn: &mut Turn<'_>, session: &mut Session, scene: &mut Scene<'_>) {
        let (request, client_id, keep_alive) = Request::read(turn.packet, turn.origin);
        (session.client_id, session.keep_alive) = (client_id.map(Rc::from), keep_alive);
        if request.has_password
            && session.wrapping.as_ref().is_none_or(|layers| layers.tls.is_none())
        {
            turn.blame(
                Check::CleartextPassword,
                "CONNECT carries a password without TLS".to_owned(),
            );
        }
        self.handshake.request = Some(request);
        self.evicts = scene.fleet.clients.connect(session, turn.origin);
        let last_straw = scene.fleet.clients.known(session).and_then(|history| history.last_straw);
        self.suspect = last_straw.map(|(straw, ..)| Box::new((straw, None)));
    }

    fn connack(
        &mut self,
        turn: &mut Turn<'_>,
        session: &mut Session,
        scene: &mut Scene<'_>,
    ) -> Option<Answer> {
        let packet = turn.packet;
        self.handshake.connack(turn);
        if let Some(Value::Number(seconds)) = packet.property(Property::ServerKeepAlive) {
            session.keep_alive = Some(seconds as u16);
        }
        if let Some(earlier) = self.evicts {
            scene.fleet.clients.answer(session, earlier, packet.code == 0);
        }
        if let Some(Value::Text(id)) = packet
            .property(Property::AssignedClientId)
            .filter(|_| session.client_id.as_ref().is_none_or(|id| id.is_empty()))
        {
            (session.client_id, session.id_was_assigned) = (Some(id.into()), true);
        }
        let request = self.handshake.request.as_ref()?;
        if self
            .handshake
            .response
            .is_some_and(|response| response.reason.code == 0 && !response.session_present)
        {
            watch_lost_subscriptions(session, turn.origin, scene);
        }
        let delay = turn.origin.time - request.origin.time;
        Some(Answer { request: Connect, delay, completes: Some((Exchange::Connect, delay)) })
    }

    fn disconnect(&mut self, turn: &mut Turn<'_>, reporter: &Reporter) {
        self.handshake.disconnect(turn);
        let (packet, reason) = (turn.packet, turn.packet.reason());
        let explained = reporter
            .offence()
            .is_some_and(|it| it.sender != turn.sender && turn.origin.time - it.time < REACTION);
        if explained
            || !reason.is_failure()
            || matches!(reason.code, Reason::KEEP_ALIVE_TIMEOUT | Reason::SESSION_TAKEN_OVER)
        {
            return;
        }
        let own_terms = self
            .handshake
            .terms_binding(turn.sender.peer())
            .map(|(terms, _)| terms)
            .filter(|_| turn.whole);
        if reason.code == Reason::TOPIC_ALIAS_INVALID
            && own_terms.is_some()
            && self.aliases[turn.sender.peer()].is_some()
        {
            turn.warn(
                Check::AliasRejected,
                "DISCONNECT rejects a topic alias within the sender's own limit".to_owned(),
            );
        } else if reason.code == Reason::QOS_NOT_SUPPORTED
            && turn.sender == Side::Server
            && own_terms.is_some_and(|it| it.highest_qos == 2)
        {
            turn.warn(
                Check::LimitUnannounced,
                "DISCONNECT rejects a QoS, though CONNACK announced no Maximum QoS".to_owned(),
            );
        } else if turn.sender == Side::Server || reason.blames_a_packet() {
            let message = format!(
                "the {} ends the connection: {} (0x{:02x})",
                turn.sender.noun(),
                reason.label(),
                reason.code
            );
            turn.refused(message).details.extend(handshake::reason_string(packet));
        }
    }

    fn subscriptions_changed(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        session: &Session,
        scene: &mut Scene<'_>,
    ) {
        let Some(subscriptions) = &mut self.subscriptions else { return };
        let terms = |side| self.handshake.terms_binding(side).map(|(terms, _)| terms);
        let largest_packet =
            terms(Side::Server).map_or(usize::MAX, |terms| terms.largest_packet as usize);
        // Without CONNECT, the client's limits are unknown.
        let watched = turn.unbroken
            && (self.handshake.request.is_some() || !turn.packet.version.has_properties());
        for change in
            subscriptions.answer(turn, id, terms(Side::Client).map(|terms| terms.highest_qos))
        {
            match change {
                Change::Added(filter, options) if watched => {
                    let is_bridge =
                        self.handshake.request.as_ref().is_some_and(|request| request.is_bridge);
                    scene.fleet.routing.subscribe(
                        session,
                        &filter,
                        is_bridge || flags::NO_LOCAL.is_set(options),
                        largest_packet,
                    );
                }
                Change::Added(..) => {}
                Change::Removed(filter) => scene.fleet.routing.unsubscribe(session.slot, &filter),
            }
        }
        if session.client_id.as_ref().is_some_and(|id| !id.is_empty()) && !session.id_was_assigned {
            let filters = subscriptions.held().take(REMEMBERED_FILTERS).cloned().collect();
            scene.fleet.clients.history(session).subscribed = Some((session.client.ip(), filters));
        }
    }

    /// The heap in use, where a peer can make it large.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        let aliases: usize =
            self.aliases.0.iter().flatten().map(|aliases| aliases.held_bytes()).sum();
        aliases
            + self.flows.0.iter().map(Flows::held_bytes).sum::<usize>()
            + self.subscriptions.as_ref().map_or(0, |it| it.held_bytes())
    }
}

/// A client that had subscriptions has no session now. Watch whether it makes them again.
fn watch_lost_subscriptions(session: &Session, connack: Origin, scene: &mut Scene<'_>) {
    let history = scene.fleet.clients.known(session);
    let Some((_, filters)) = history
        .and_then(|it| it.subscribed.take_if(|(address, _)| *address == session.client.ip()))
    else {
        return;
    };
    for filter in &filters {
        if let Some(inbox) = scene.fleet.routing.subscribe(session, filter, false, usize::MAX) {
            inbox.lost_since = Some(connack.time);
        }
    }
    // Still remembered, in case this connection is too short to tell.
    scene.fleet.clients.history(session).subscribed = Some((session.client.ip(), filters));
}

#[cold]
fn undefined_alias(turn: &mut Turn<'_>, session: &Session, scene: &mut Scene<'_>) {
    let alias = turn.packet.alias.unwrap_or(0);
    let earlier = scene
        .fleet
        .clients
        .known(session)
        .and_then(|history| history.aliased_in)
        .filter(|&it| it != session.number && turn.sender == Side::Client);
    let finding = turn.blame(
        Check::AliasUndefined,
        format!("PUBLISH has no topic, and alias {alias} is not defined on this connection"),
    );
    finding.details.extend(earlier.map(|number| {
        format!("The client used aliases in session {number}, and they ended with it.")
    }));
}

/// Blames a side that answers a malformed packet as if it were sound.
#[cold]
fn violation_ignored(turn: &mut Turn<'_>, answer: Answer, reporter: &Reporter) {
    let Some(offence) = reporter
        .offence()
        .filter(|it| it.sender != turn.sender && it.packet == Some(answer.request))
    else {
        return;
    };
    let Check::Bytes(Cause::Fault(fault)) = offence.check else { return };
    let packet: &Packet<'_> = turn.packet;
    let is_its_answer = offence.time == turn.origin.time + crate::model::Elapsed(-answer.delay.0);
    let refuses = packet.reason().is_failure()
        || turn.findings.iter().any(|finding| finding.check == Check::Refused);
    let must_hang_up = fault.health(packet.version) > Health::Doubtful
        && !matches!(fault, FaultKind::PayloadNotUtf8 | FaultKind::EmptyClientId);
    if is_its_answer
        && must_hang_up
        && !refuses
        && packet.version != Version::V31
        && !reporter.has_raised(Check::ViolationIgnored, Some(turn.sender))
    {
        let message = format!(
            "{} accepts the faulty {} in frame {}",
            packet.kind, answer.request, offence.frame
        );
        let finding: &mut Finding = turn.blame(Check::ViolationIgnored, message);
        if packet.version.has_properties() && packet.kind != Connack {
            finding.severity = Severity::Warning;
        }
    }
}
