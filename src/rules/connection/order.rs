//! Which packets may come at which point of a connection.

use super::authentication::SENT_DURING_AUTHENTICATION;
use crate::connection::{Effect, PacketContext, Transition};
use crate::model::{BySide, Side};
use crate::mqtt::PacketType::*;
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "unexpected-packet",
        family: Conversation,
        severity: Error,
        summary: "A packet comes at the wrong point",
        meaning: "A connection opens with one CONNECT and one CONNACK, and nothing follows a side's own DISCONNECT \
            or a refusal. An MQTT 5 client that asked for a clean start must hang up if it is told of a session.",
        remedy: "Open a new TCP connection for each CONNECT, and empty the send queue of the old one first.",
    }
    NOT_OPENED_BY_CONNECT: [cite("3.1.0-1", "3.1.0-1")],
    SECOND_CONNECT: [cite("3.1.0-2", "3.1.0-2")],
    NOT_OPENED_BY_CONNACK: [cite("", "3.14.0-1").of(Disconnect), cite("3.2.0-1 3.1.4-4", "3.2.0-1 3.1.4-5")],
    SECOND_CONNACK: [cite("§3.2", "3.2.0-2")],
    AFTER_DISCONNECT: [cite("3.14.4-2 3.14.4-1", "3.14.4-1 3.14.4-2")],
    AFTER_REFUSAL: [cite("", "3.14.0-1").of(Disconnect), cite("3.1.4-5 3.2.2-5", "3.1.4-6 3.2.2-7 3.2.0-1")],
    AFTER_FALSE_SESSION: [cite("", "3.2.2-4")],
}

#[derive(Default)]
pub struct Order {
    /// Each side's first packet has been judged.
    begun: BySide<bool>,
    /// CONNACK lets the connection go on.
    proceeds: bool,
}

impl ConnectionRule for Order {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        let is_routine = self.proceeds
            && self.begun[packet.sender]
            && cx.connection.handshake.disconnects[packet.sender].is_none()
            && !matches!(packet.kind(), Connect | Connack);
        if !is_routine {
            self.judge(packet, transition.effect, cx);
        }
    }
}

impl Order {
    #[inline(never)]
    fn judge(&mut self, packet: &PacketContext<'_>, effect: Effect, cx: &mut Context<'_>) {
        let (sender, kind, handshake) = (packet.sender, packet.kind(), &cx.connection.handshake);
        let is_first = !self.begun[sender] && cx.evidence.has_all_packets_of(sender);
        // CONNACK may follow AUTH, so that is not yet a beginning.
        self.begun[sender] |= sender == Side::Client || kind != Auth;
        let is_authenticating = handshake.connack.is_none()
            && handshake.connect.as_ref().is_some_and(|it| it.authentication_method.is_some());
        let (check, message) = match (sender, kind) {
            _ if !is_first && !packet.is_from_right_side() => return,
            _ if let Some(disconnect) = handshake.disconnects[sender]
                && !matches!(effect, Effect::Disconnect) =>
            {
                let (noun, frame) = (sender.noun(), disconnect.origin.frame);
                let message =
                    format!("{kind} follows the {noun}'s own DISCONNECT in frame {frame}");
                (&AFTER_DISCONNECT, message)
            }
            (Side::Client, Connect) => {
                let first =
                    handshake.connect.as_ref().filter(|_| !matches!(effect, Effect::Connect));
                let Some(frame) = first.map(|it| it.origin.frame) else { return };
                (&SECOND_CONNECT, format!("a second CONNECT follows the one in frame {frame}"))
            }
            (Side::Client, _) if is_first => {
                (&NOT_OPENED_BY_CONNECT, format!("the client opens with {kind}, not CONNECT"))
            }
            (Side::Client, Auth | Disconnect) => return,
            (Side::Client, _) if is_authenticating && cx.evidence.is_unbroken() => (
                &SENT_DURING_AUTHENTICATION,
                format!("{kind} is sent before authentication has ended in CONNACK"),
            ),
            (Side::Client, _)
                if let Some(connack) = handshake.connack.filter(|it| it.reason.code == 0)
                    && !self.proceeds
                    && packet.origin.had_heard(&connack.origin) =>
            {
                self.proceeds = true;
                let message =
                    format!("the client goes on with {kind} in a session that it asked to discard");
                (&AFTER_FALSE_SESSION, message)
            }
            (Side::Server, Connack) if let Some(connack) = handshake.connack => {
                if matches!(effect, Effect::Connack) {
                    // An MQTT 5 client must hang up if it is told of a session that it asked to discard.
                    let is_false_session = connack.limits.is_some()
                        && connack.session_present
                        && handshake.connect.as_ref().is_some_and(|it| it.is_clean());
                    self.proceeds = connack.reason.code == 0 && !is_false_session;
                    return;
                }
                let frame = connack.origin.frame;
                (&SECOND_CONNACK, format!("a second CONNACK follows the one in frame {frame}"))
            }
            (Side::Server, _) if let Some(refusal) = handshake.refusal() => {
                let frame = refusal.origin.frame;
                (&AFTER_REFUSAL, format!("{kind} follows the refusal in frame {frame}"))
            }
            (Side::Server, Connack | Auth) => return,
            (Side::Server, _) if is_first => {
                (&NOT_OPENED_BY_CONNACK, format!("the broker opens with {kind}, not CONNACK"))
            }
            _ => return,
        };
        cx.blame(check, packet, message);
    }
}
