//! Packets that go past a limit that the other side announced.

use super::properties::has_diagnostics;
use crate::connection::{Effect, PacketContext, PeerLimits, Request, Transition};
use crate::mqtt::{FieldName, PacketType, Property, Value, topic};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "limit-exceeded",
        family: Conversation,
        severity: Error,
        summary: "A side ignores a limit that the other announced",
        meaning: "In MQTT 5, CONNECT and CONNACK announce the largest packet, the most messages in flight, the highest \
            topic alias, and which features exist. It is a warning while the sender may not have heard them yet.",
        remedy: "Read the peer's properties, and apply them to each connection afresh.",
    }
    PACKET_TOO_LARGE: [cite("", "3.2.2-15").by(Client), cite("", "3.1.2-24").by(Server)],
    DIAGNOSTICS_TOO_LARGE: [
        cite("", "3.2.2-19 3.2.2-20").of(Connack),
        cite("", "3.4.2-2 3.4.2-3").of(Puback),
        cite("", "3.5.2-2 3.5.2-3").of(Pubrec),
        cite("", "3.6.2-2 3.6.2-3").of(Pubrel),
        cite("", "3.7.2-2 3.7.2-3").of(Pubcomp),
        cite("", "3.9.2-1 3.9.2-2").of(Suback),
        cite("", "3.11.2-1 3.11.2-2").of(Unsuback),
        cite("", "3.14.2-3 3.14.2-4").of(Disconnect),
        cite("", "3.15.2-2 3.15.2-3").of(Auth),
    ],
    WINDOW_EXCEEDED: [
        cite("", "3.3.4-7").by(Client),
        cite("", "3.3.4-9").by(Server),
        cite("", "4.9.0-2 4.9.0-1"),
    ],
    ALIAS_ABOVE_MAXIMUM: [cite("", "3.3.2-9 3.2.2-17").by(Client), cite("", "3.3.2-11 3.1.2-26").by(Server)],
    ALIASES_NOT_ALLOWED: [cite("", "3.2.2-18").by(Client), cite("", "3.1.2-27").by(Server)],
    QOS_ABOVE_MAXIMUM: [cite("", "3.2.2-11")],
    RETAIN_UNAVAILABLE: [cite("", "3.2.2-14")],
    FEATURE_UNAVAILABLE: [cite("", "§3.2.2.3")],
}

#[derive(Default)]
pub struct Limits;

impl ConnectionRule for Limits {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        let binding = cx.connection.handshake.limits_binding(packet.sender);
        let Some((limits, announced)) = binding.filter(|_| packet.is_from_right_side()) else {
            return;
        };
        let earlier = cx.findings.len();
        if packet.packet.size > limits.largest_packet as usize {
            too_large(packet, limits, cx);
        }
        match packet.kind() {
            PacketType::Publish => judge_publish(packet, transition.effect, limits, cx),
            PacketType::Subscribe => judge_subscribe(packet, limits, cx),
            _ => {}
        }
        for finding in &mut cx.findings[earlier..] {
            std::hint::cold_path();
            finding.detail(format!("The limit was announced in frame {}.", announced.frame));
            if !packet.origin.had_heard(announced) {
                finding
                    .proven(false)
                    .detail("The two crossed on the way, so the sender could not know yet.");
            }
        }
    }
}

#[cold]
fn too_large(context: &PacketContext<'_>, limits: &PeerLimits, cx: &mut Context<'_>) {
    let (packet, peer, most) =
        (context.packet, context.sender.peer().noun(), limits.largest_packet);
    let message =
        format!("{} has {} bytes, and the {peer} takes at most {most}", packet.kind, packet.size);
    let finding = cx.blame(&PACKET_TOO_LARGE, context, message);
    finding.fact("size", packet.size).fact("limit", most);
    if has_diagnostics(packet) {
        finding.cite(&DIAGNOSTICS_TOO_LARGE, packet.version);
    }
}

#[inline(always)]
fn judge_publish(
    context: &PacketContext<'_>,
    effect: Effect,
    limits: &PeerLimits,
    cx: &mut Context<'_>,
) {
    let (packet, peer) = (context.packet, context.sender.peer().noun());
    let PeerLimits { highest_alias, highest_qos, window, .. } = *limits;
    if let Some(alias) = packet.alias.filter(|&alias| alias > highest_alias) {
        let allowed =
            if highest_alias == 0 { "none".to_owned() } else { format!("1 to {highest_alias}") };
        let message = format!("PUBLISH has topic alias {alias}, and the {peer} allows {allowed}");
        let finding = cx.blame(&ALIAS_ABOVE_MAXIMUM, context, message);
        finding.fact("alias", alias).fact("limit", highest_alias);
        if highest_alias == 0 {
            finding.cite(&ALIASES_NOT_ALLOWED, packet.version);
        }
    }
    if let qos @ 1..=2 = packet.qos()
        && qos > highest_qos
    {
        let message = format!("PUBLISH has QoS {qos}, and the {peer} allows at most {highest_qos}");
        cx.blame(&QOS_ABOVE_MAXIMUM, context, message).fact("qos", qos).fact("limit", highest_qos);
    }
    if packet.retain() && !limits.retain {
        let message = format!("PUBLISH has RETAIN set, and the {peer} retains nothing");
        cx.blame(&RETAIN_UNAVAILABLE, context, message);
    }
    let count = cx.connection.exchanges[context.sender].in_window();
    if count > window.into()
        && matches!(effect, Effect::Request(Request::New { .. }))
        && cx.evidence.is_unbroken()
    {
        let message =
            format!("{count} messages are in flight, and the {peer}'s Receive Maximum is {window}");
        cx.blame(&WINDOW_EXCEEDED, context, message).fact("in_flight", count).fact("limit", window);
    }
}

#[cold]
fn judge_subscribe(context: &PacketContext<'_>, limits: &PeerLimits, cx: &mut Context<'_>) {
    let (mut wildcard, mut shared) = (false, false);
    if !(limits.wildcards && limits.shared) {
        context.packet.each_field(|field| {
            if let (FieldName::Filter, Value::Text(filter)) = (field.name, field.value) {
                wildcard |= topic::has_wildcard(filter);
                shared |= topic::shared_filter(filter).is_some();
            }
        });
    }
    let identified = context.packet.properties.contains(Property::SubscriptionId);
    for (breach, feature) in [
        (wildcard && !limits.wildcards, "a wildcard"),
        (shared && !limits.shared, "a shared subscription"),
        (identified && !limits.subscription_ids, "a Subscription Identifier"),
    ] {
        if breach {
            let message = format!("SUBSCRIBE uses {feature}, which the broker does not offer");
            cx.blame(&FEATURE_UNAVAILABLE, context, message).variant(feature);
        }
    }
}
