//! What CONNECT, CONNACK and DISCONNECT do to the session and to what is known of its client.

use std::rc::Rc;

use super::Dialogue;
use crate::model::Side;
use crate::mqtt::{FieldName, PacketType, Property, Reason, Value};
use crate::rules::Check;
use crate::session::handshake::{self, Request};
use crate::session::poison::Suspect;
use crate::session::reporter::{REACTION, Reporter};
use crate::session::resends::Resends;
use crate::session::turn::Turn;
use crate::session::{Answer, Exchange, Scene, Session};

impl Dialogue {
    pub(super) fn connect(
        &mut self,
        turn: &mut Turn<'_>,
        session: &mut Session,
        scene: &mut Scene<'_>,
    ) {
        let (request, client_id, keep_alive) = Request::read(turn);
        (session.client_id, session.keep_alive) = (client_id.map(Rc::from), keep_alive);
        if request.has_password
            && session.wrapping.as_ref().is_none_or(|layers| layers.tls.is_none())
        {
            turn.blame(
                Check::CleartextPassword,
                "CONNECT carries a password without TLS".to_owned(),
            );
        }
        let resumes = !request.is_clean();
        self.handshake.request = Some(request);
        let clients = &mut scene.fleet.clients;
        (self.evicts, self.holds_id) = (clients.connect(session, turn.origin), true);
        let mut fatal_run = scene.fleet.fatal_runs.get(session);
        if let Some(history) = clients.known(session) {
            fatal_run = history.fatal_run.or(fatal_run);
            self.resends = Resends::of(std::mem::take(&mut history.unanswered)).filter(|_| resumes);
        }
        self.suspect = fatal_run.map(|run| Box::new(Suspect::new(run.straw)));
        if clients.overflow.take_news() {
            turn.limit_reached("there are too many clients to remember, so a story that spans connections may be missed");
        }
    }

    pub(super) fn connack(
        &mut self,
        turn: &mut Turn<'_>,
        session: &mut Session,
        scene: &mut Scene<'_>,
    ) -> Option<Answer> {
        let packet = turn.packet;
        if let Some(Value::Number(seconds)) = packet.property(Property::ServerKeepAlive) {
            session.keep_alive = Some(seconds as u16);
        } else if packet.version.has_properties() && !turn.is_complete() {
            // An override may lie in what is missing.
            session.keep_alive = None;
        }
        // Without its code, it says no more than a CONNACK that the capture missed.
        packet.field(FieldName::ReasonCode)?;
        self.handshake.connack(turn);
        if let Some(earlier) = self.evicts {
            scene.fleet.clients.answer(session, earlier, packet.code == 0);
        }
        if let Some(Value::Text(id)) = packet.property(Property::AssignedClientId)
            && session.client_id.as_ref().is_none_or(|id| id.is_empty())
        {
            (session.client_id, session.id_was_assigned) = (Some(id.into()), true);
        }
        let delay = turn.origin.time - self.handshake.request.as_ref()?.origin.time;
        self.watch_lost_subscriptions(turn, session, scene);
        Some(Answer {
            request: PacketType::Connect,
            delay,
            completes: Some((Exchange::Connect, delay)),
        })
    }

    pub(super) fn disconnect(&mut self, turn: &mut Turn<'_>, reporter: &Reporter) {
        self.handshake.disconnect(turn);
        self.liveness.is_dismissed |= turn.sender == Side::Server;
        let (packet, reason, peer) = (turn.packet, turn.packet.reason(), turn.sender.peer());
        let provocation = reporter.offence().filter(|it| it.sender == peer);
        if !reason.is_failure()
            || provocation.is_some_and(|it| turn.origin.time - it.time < REACTION)
            || matches!(reason.code, Reason::KEEP_ALIVE_TIMEOUT | Reason::SESSION_TAKEN_OVER)
        {
            return;
        }
        let peer_is_blameless = turn.whole && !reporter.has_blamed(peer);
        let own_terms = self.handshake.terms_binding(peer).filter(|_| peer_is_blameless);
        let sent_after_terms =
            own_terms.zip(self.latest_message).filter(|((_, announced), latest)| {
                latest.straw.sender == peer && latest.frame > announced.frame
            });
        match (reason.code, own_terms) {
            (Reason::TOPIC_ALIAS_INVALID, Some((terms, _)))
                if self.aliases[peer]
                    .as_ref()
                    .is_some_and(|it| it.all_within(terms.highest_alias)) =>
            {
                let message = "DISCONNECT rejects a topic alias within the sender's own limit";
                turn.blame(Check::AliasRejected, message.to_owned());
            }
            (Reason::QOS_NOT_SUPPORTED, Some((terms, _)))
                if peer == Side::Client && terms.highest_qos == 2 =>
            {
                let message = "DISCONNECT rejects a QoS, though CONNACK announced no Maximum QoS";
                let proven = sent_after_terms.is_some_and(|(_, latest)| !latest.is_qos_0);
                turn.accuse(proven, Check::LimitUnannounced, message.to_owned());
            }
            _ if peer == Side::Client || reason.blames_a_packet() => {
                let (sender, label) = (turn.sender.noun(), reason.label());
                let message =
                    format!("the {sender} ends the connection: {label} (0x{:02x})", reason.code);
                turn.refused(message).details.extend(handshake::reason_string(packet));
            }
            _ => {}
        }
    }
}
