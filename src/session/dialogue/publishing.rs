//! PUBLISH, in either direction.

use super::Dialogue;
use crate::model::Side;
use crate::mqtt::{Framed, Health, Version};
use crate::rules::Check;
use crate::session::poison::{LastStraw, LatestMessage};
use crate::session::reporter::Reporter;
use crate::session::turn::Turn;
use crate::session::{Scene, Session, subscriptions};

impl Dialogue {
    /// Returns how much of its window the sender has used, if this packet takes a place in it.
    #[inline]
    pub(super) fn publish(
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
        let may_be_poison = sender == Side::Client || id.is_some() || turn.packet.retain();
        let fingerprint = if may_be_poison { self.note_message(turn, framed) } else { 0 };
        let mut message = None;
        if sender == Side::Server {
            routing.deliver(session.slot, turn);
            if let Some(topic) = sound_topic.filter(|_| turn.packet.payload_size.is_some()) {
                self.check_delivery(turn, topic);
            }
        } else if let Some(topic) = sound_topic
            && routing.has_subscribers()
            && turn.intact
            // The deliveries of a packet that was held up here may have passed already.
            && framed.finished >= scene.now
        {
            let seeks_near_miss = !reporter.has_raised(Check::TopicNearMiss, None);
            message = routing.publish(turn, topic, fingerprint, session, seeks_near_miss);
        }
        let id = id.filter(|_| turn.packet.qos() < 3)?;
        if sender == Side::Client {
            self.resends.take_if(|it| !it.check(turn, id, fingerprint, &self.handshake));
        }
        let flows = &mut self.flows[sender];
        flows.request(turn, id, fingerprint, &self.handshake, message).then(|| flows.in_window())
    }

    #[inline]
    fn check_delivery(&mut self, turn: &mut Turn<'_>, topic: &[u8]) {
        let (packet, handshake) = (turn.packet, &self.handshake);
        if packet.retain() && packet.payload_size == Some(0) && packet.version == Version::V311 {
            // Only a bridge is sent RETAIN as it was published.
            if handshake.complete_request().is_some() && !handshake.is_bridge() {
                subscriptions::empty_retained(turn);
            }
        } else if turn.whole && handshake.is_fresh() {
            self.subscriptions.get_or_insert_default().check_delivery(
                turn,
                topic,
                handshake.is_bridge(),
            );
        }
    }

    /// Remembers a message in case the connection ends on it. Returns its fingerprint.
    #[inline]
    fn note_message(&mut self, turn: &Turn<'_>, framed: &Framed<'_>) -> u32 {
        let straw = LastStraw { sender: turn.sender, fingerprint: turn.fingerprint() };
        if let Some(suspect) = &mut self.suspect {
            suspect.compare(straw, turn);
        }
        self.latest_message = Some(LatestMessage {
            straw,
            frame: turn.origin.frame,
            finished: framed.finished,
            is_qos_0: turn.packet.id.is_none(),
        });
        straw.fingerprint
    }

    /// Returns whether this is the first alias that there is no room for.
    pub(super) fn define_alias(
        &mut self,
        sender: Side,
        alias: u16,
        topic: &[u8],
        session: &Session,
        scene: &mut Scene<'_>,
    ) -> bool {
        if self.aliases[sender].is_none()
            && sender == Side::Client
            && self.handshake.request.is_some()
        {
            scene.fleet.clients.history(session).aliased_in = Some(session.number);
        }
        self.aliases[sender].get_or_insert_default().define(alias, topic)
    }
}

#[cold]
pub(super) fn undefined_alias(turn: &mut Turn<'_>, session: &Session, scene: &mut Scene<'_>) {
    let alias = turn.packet.alias.unwrap_or(0);
    let earlier = scene.fleet.clients.known(session).and_then(|history| history.aliased_in);
    let earlier = earlier.filter(|&number| number != session.number && turn.sender == Side::Client);
    let message =
        format!("PUBLISH has no topic, and alias {alias} is not defined on this connection");
    let hint = earlier.map(|number| {
        format!("The client used aliases in session {number}, and they ended with it.")
    });
    turn.blame(Check::AliasUndefined, message).details.extend(hint);
}
