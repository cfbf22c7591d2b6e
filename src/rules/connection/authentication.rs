//! MQTT 5's enhanced authentication.

use crate::connection::{Effect, PacketContext, Transition};
use crate::mqtt::PacketType::*;
use crate::mqtt::{Property, Reason, Value};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "invalid-authentication",
        family: Conversation,
        severity: Error,
        summary: "Enhanced authentication goes against its rules",
        meaning: "AUTH needs an Authentication Method in CONNECT, and every AUTH and the accepting CONNACK repeat that \
            method. Until CONNACK, only AUTH and DISCONNECT may be sent.",
        remedy: "Name one method throughout, and wait for CONNACK before anything else.",
    }
    pub NO_AUTHENTICATION_METHOD: [cite("", "§3.1.2.11.10").of(Connect), cite("", "4.12.0-5").of(Auth)],
    AUTH_WITHOUT_METHOD: [cite("", "4.12.0-7").by(Client), cite("", "4.12.0-6").by(Server)],
    METHOD_CHANGED: [cite("", "4.12.0-5"), cite("", "4.12.1-1").by(Client)],
    AUTH_CODE_OUT_OF_TURN: [cite("", "4.12.0-3").by(Client), cite("", "4.12.0-2").by(Server)],
    pub SENT_DURING_AUTHENTICATION: [cite("", "3.1.2-30")],
}

#[derive(Default)]
pub struct Authentication;

impl ConnectionRule for Authentication {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        let accepts = matches!(transition.effect, Effect::Connack) && packet.packet.code == 0;
        if accepts || packet.kind() == Auth {
            judge(packet, cx);
        }
    }
}

fn judge(packet: &PacketContext<'_>, cx: &mut Context<'_>) {
    let handshake = &cx.connection.handshake;
    let Some(connect) = handshake.complete_connect().filter(|_| packet.is_complete()) else {
        return;
    };
    let (kind, reason) = (packet.kind(), packet.packet.reason());
    let named = packet.packet.property(Property::AuthenticationMethod).and_then(Value::bytes);
    match connect.authentication_method.as_deref() {
        None if kind == Auth || named.is_some() => {
            let message =
                format!("{kind} authenticates, though CONNECT named no Authentication Method");
            cx.blame(&AUTH_WITHOUT_METHOD, packet, message);
        }
        // AUTH's own lack of a method is a fault of the packet, or its legal short form.
        Some(agreed) if named.map_or(kind == Connack, |named| named != agreed) => {
            let message = format!("{kind} does not repeat the Authentication Method of CONNECT");
            cx.blame(&METHOD_CHANGED, packet, message);
        }
        _ => {}
    }
    // The short form has no code to be wrong.
    if handshake.connack.is_none()
        && packet.packet.size > 2
        && cx.evidence.is_unbroken()
        && reason.code != Reason::CONTINUE_AUTHENTICATION
        && reason.name().is_some()
    {
        let message =
            format!("AUTH before CONNACK must have code 0x18, but has 0x{:02x}", reason.code);
        cx.blame(&AUTH_CODE_OUT_OF_TURN, packet, message).fact("code", reason.code);
    }
}
