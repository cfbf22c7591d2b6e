//! A CONNACK that does not fit itself, its CONNECT, or what the broker does later.

use crate::connection::{Effect, IdForm, PacketContext, Transition};
use crate::model::Side;
use crate::mqtt::{PacketType, Property, Reason, Version, flags};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "invalid-connack",
        family: Packet,
        severity: Error,
        summary: "CONNACK does not fit itself or its CONNECT",
        meaning: "It sets reserved flags, or claims a session that cannot exist. Or it goes against the client's \
            request, by what it accepts or by its properties.",
        remedy: "Report it to the broker's maker, with the CONNECT that provoked it.",
    }
    pub RESERVED_CONNACK_FLAGS: [cite("§3.2.2.1", "3.2.2-1")],
    pub SESSION_PRESENT_ON_REFUSAL: [cite("3.2.2-4", "3.2.2-6")],
    SESSION_OUT_OF_NOTHING: [cite("3.2.2-1 3.1.2-6 3.1.4-3", "3.2.2-2 3.1.2-4 3.1.4-4")],
    EMPTY_ID_NOT_REJECTED: [cite("3.1.3-8", "")],
    ASSIGNED_ID_MISSING: [cite("", "3.2.2-16 3.1.3-7")],
    RESPONSE_INFORMATION_UNASKED: [cite("", "3.1.2-28")],
    WILL_QOS_ACCEPTED: [cite("", "3.2.2-12")],
    WILL_RETAIN_ACCEPTED: [cite("", "3.2.2-13")],
    LIMIT_UNANNOUNCED: [cite("", "3.2.2-9")],
}

#[derive(Default)]
pub struct Connack;

impl ConnectionRule for Connack {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        match transition.effect {
            Effect::Connack if packet.is_complete() => judge_connack(packet, cx),
            Effect::Disconnect if packet.packet.code == Reason::QOS_NOT_SUPPORTED => {
                judge_qos_rejection(packet, cx)
            }
            _ => {}
        }
    }
}

fn judge_connack(context: &PacketContext<'_>, cx: &mut Context<'_>) {
    let handshake = &cx.connection.handshake;
    let Some((connect, connack)) = handshake.complete_connect().zip(handshake.connack) else {
        return;
    };
    let (packet, limits) = (context.packet, connack.limits);
    let (accepted, has_empty_id) = (packet.code == 0, connect.id == IdForm::Empty);
    let has = |property| packet.properties.contains(property);
    for (breach, check, message) in [
        (
            accepted && connack.session_present && connect.is_clean(),
            &SESSION_OUT_OF_NOTHING,
            "CONNACK says that a session is present, though CONNECT asked for a clean one",
        ),
        (
            packet.version == Version::V311 && accepted && has_empty_id && !connect.is_clean(),
            &EMPTY_ID_NOT_REJECTED,
            "CONNACK accepts an empty client id without clean session, and must answer with code 2",
        ),
        (
            limits.is_some() && has_empty_id && !has(Property::AssignedClientId),
            &ASSIGNED_ID_MISSING,
            "CONNACK accepts an empty client id, and assigns none",
        ),
        (
            has(Property::ResponseInformation) && !connect.wants_response_information,
            &RESPONSE_INFORMATION_UNASKED,
            "CONNACK has Response Information that CONNECT did not ask for",
        ),
        (
            limits.is_some_and(|it| connect.will_qos() > Some(it.highest_qos)),
            &WILL_QOS_ACCEPTED,
            "CONNACK accepts a will above its own Maximum QoS",
        ),
        (
            limits.is_some_and(|it| connect.retains_will() && !it.retain),
            &WILL_RETAIN_ACCEPTED,
            "CONNACK accepts a retained will, and says that it retains nothing",
        ),
    ] {
        if breach {
            cx.blame(check, context, message);
        }
    }
}

fn judge_qos_rejection(disconnect: &PacketContext<'_>, cx: &mut Context<'_>) {
    let connection = cx.connection;
    if disconnect.sender == Side::Server
        && let Some((limits, announced)) = connection.handshake.limits_binding(Side::Client)
        && limits.highest_qos == 2
        && cx.evidence.is_whole()
        && !cx.has_blamed(Side::Client)
    {
        let is_proven = connection.activity.latest[Side::Client].is_some_and(|it| {
            it.kind == PacketType::Publish
                && flags::QOS.of(it.flags) > 0
                && it.frame > announced.frame
        });
        let message = "DISCONNECT rejects a QoS, though CONNACK announced no Maximum QoS";
        cx.blame(&LIMIT_UNANNOUNCED, disconnect, message).proven(is_proven);
    }
}
