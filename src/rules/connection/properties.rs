//! MQTT 5 properties that may not be where they are.

use crate::connection::{Effect, PacketContext, Transition};
use crate::model::Side;
use crate::mqtt::PacketType::*;
use crate::mqtt::{Packet, Property, Value};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "invalid-property",
        family: Packet,
        severity: Error,
        summary: "A property is unknown, misplaced, repeated or out of range",
        meaning: "Each MQTT 5 property belongs to certain packet types, and has a range. Only User Property, and \
            Subscription Identifier in a broker's PUBLISH, may repeat.",
        remedy: "Keep a separate list of properties for each packet, and leave out those that have no value.",
    }
    pub UNKNOWN_PROPERTY: [cite("", "§2.2.2.2")],
    pub FOREIGN_PROPERTY: [cite("", "§2.2.2.2")],
    pub PROPERTY_FROM_WRONG_SENDER: [cite("", "3.3.4-6").of(Publish), cite("", "3.14.2-2").of(Disconnect)],
    pub REPEATED_PROPERTY: [
        cite("", "§3.1.2.11").of(Connect),
        cite("", "§3.2.2.3").of(Connack),
        cite("", "§3.3.2.3").of(Publish),
        cite("", "§3.8.2.1").of(Subscribe),
        cite("", "§3.14.2.2").of(Disconnect),
    ],
    pub PROPERTY_OUT_OF_RANGE: [
        cite("", "3.3.2-8").at(At::Property(Property::TopicAlias)),
        cite("", "4.9.0-1").at(At::Property(Property::ReceiveMaximum)),
        cite("", "§3.1.2.11").of(Connect),
        cite("", "§3.2.2.3").of(Connack),
        cite("", "§3.3.2.3").of(Publish),
        cite("", "§3.8.2.1").of(Subscribe),
    ],
    pub ODD_PROPERTY: [],
    PROBLEM_INFORMATION_UNWANTED: [cite("", "3.1.2-29")],
    EXPIRY_AFTER_ZERO: [cite("", "§3.14.2.2.2")],
}

#[derive(Default)]
pub struct Properties;

impl ConnectionRule for Properties {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        let (kind, handshake) = (packet.kind(), &cx.connection.handshake);
        if packet.packet.properties.is_empty() || matches!(kind, Publish | Connack) {
            return;
        }
        std::hint::cold_path();
        if kind != Disconnect
            && has_diagnostics(packet.packet)
            && let Some((limits, _)) = handshake.limits_binding(packet.sender)
            && !limits.wants_problem_information
        {
            let message = format!(
                "{kind} has a reason string or user properties, though CONNECT asked for none"
            );
            cx.blame(&PROBLEM_INFORMATION_UNWANTED, packet, message);
        }
        if matches!(transition.effect, Effect::Disconnect)
            && packet.sender == Side::Client
            && handshake.complete_connect().is_some_and(|connect| !connect.session_outlives)
            && let Some(Value::Number(seconds @ 1..)) =
                packet.packet.property(Property::SessionExpiry)
        {
            let message =
                format!("DISCONNECT keeps the session for {seconds} s, though CONNECT asked for 0");
            cx.blame(&EXPIRY_AFTER_ZERO, packet, message).fact("session_expiry_s", seconds);
        }
    }
}

/// Whether it has properties that are only there for people to read.
pub fn has_diagnostics(packet: &Packet<'_>) -> bool {
    packet.properties.contains(Property::ReasonString) || packet.properties.contains(Property::User)
}
