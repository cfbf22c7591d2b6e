//! Whether what is delivered to a client fits its subscriptions.

use std::hash::BuildHasher;

use hashbrown::HashMap;

use super::capture::limit_reached;
use crate::connection::{PacketContext, Subscriptions, Transition};
use crate::limits::connection::RETAINED_TOPICS;
use crate::model::Side;
use crate::mqtt::{FieldName, PacketType, Property, Value, Version, quoted};
use crate::rules::context::Context;
use crate::rules::definition::Severity;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "unexpected-delivery",
        family: Conversation,
        severity: Error,
        impact: Degradation,
        summary: "A delivery does not fit the client's subscriptions",
        meaning: "Its RETAIN flag or subscription identifiers are wrong, or its QoS is above the grant. A broker may \
            subscribe a client on its own, so whatever such a subscription would explain is only a warning, and a \
            topic that matches no filter only a note.",
        remedy: "Look for a plug-in, bridge or rewrite rule in the broker, then report it to the broker's maker.",
    }
    DELIVERY_UNSUBSCRIBED: [cite("3.3.2-3 4.7.3-4", "3.3.2-3 4.7.3-4")],
    DELIVERY_ABOVE_GRANT: [cite("3.8.4-6 3.8.4-3", "3.8.4-8 3.8.4-3 4.8.2-3")],
    DELIVERY_RETAINED: [cite("3.3.1-9", "3.3.1-12 3.3.1-10 3.3.1-11")],
    DELIVERY_EMPTY_RETAINED: [cite("3.3.1-11 3.3.1-9", "3.3.1-7 3.3.1-12")],
    DELIVERY_IDENTIFIERS: [cite("", "3.3.4-3 3.3.4-4 3.3.4-5")],
}

#[derive(Default)]
pub struct Deliveries {
    /// The broker subscribes this client on its own, so nothing more can be judged.
    has_assigned_subscriptions: bool,
    /// By the hash of a topic: how often it has come with RETAIN set, and the hash of its latest payload.
    retained: Option<Box<HashMap<u64, (u8, u32)>>>,
}

impl ConnectionRule for Deliveries {
    #[inline(always)]
    fn packet(&mut self, packet: &PacketContext<'_>, _: &Transition, cx: &mut Context<'_>) {
        if packet.kind() == PacketType::Publish
            && packet.sender == Side::Server
            && let Some(topic) =
                packet.sound_topic().filter(|_| packet.packet.payload_size.is_some())
        {
            self.judge(packet, topic, cx);
        }
    }
}

impl Deliveries {
    #[inline(always)]
    fn judge(&mut self, context: &PacketContext<'_>, topic: &[u8], cx: &mut Context<'_>) {
        let (packet, handshake) = (context.packet, &cx.connection.handshake);
        if packet.retain() && packet.payload_size == Some(0) && packet.version == Version::V311 {
            // Only a bridge is sent RETAIN as it was published.
            if handshake.complete_connect().is_some() && !handshake.is_bridge() {
                empty_retained(context, cx);
            }
            return;
        }
        let subscriptions = cx.connection.subscriptions.as_deref();
        if self.has_assigned_subscriptions
            || !(cx.evidence.is_whole() && handshake.is_fresh())
            || subscriptions.is_some_and(|it| it.incomplete)
        {
            return;
        }
        let (mut granted, mut keeps_retain) = (None, handshake.is_bridge());
        let (mut replays, mut all_identified) = (0u8, true);
        let Some(subscriptions) = subscriptions else {
            return self.unsubscribed(context, topic, cx);
        };
        for it in subscriptions.matching(topic) {
            granted = granted.max(Some(it.qos));
            keeps_retain |= it.keeps_retain;
            replays = replays.saturating_add(it.replays);
            all_identified &= !it.identifiers.contains(&0);
        }
        let Some(granted) = granted else {
            return self.unsubscribed(context, topic, cx);
        };
        if packet.qos() > granted {
            let qos = packet.qos();
            let message =
                format!("PUBLISH has QoS {qos}, and the subscription was granted {granted}");
            let finding = cx.blame(&DELIVERY_ABOVE_GRANT, context, message);
            finding.proven(false).detail(ASSIGNED).fact("qos", qos).fact("granted_qos", granted);
        }
        if packet.retain() && !keeps_retain {
            self.judge_retained(context, topic, replays, cx);
        }
        if packet.properties.contains(Property::SubscriptionId) {
            judge_identifiers(context, topic, subscriptions, cx);
        } else if all_identified {
            let message = "PUBLISH lacks the Subscription Identifier of its subscription";
            cx.blame(&DELIVERY_IDENTIFIERS, context, message).proven(false).detail(ASSIGNED);
        }
    }

    #[cold]
    fn unsubscribed(&mut self, context: &PacketContext<'_>, topic: &[u8], cx: &mut Context<'_>) {
        // Platforms answer on their reserved topics unasked.
        if !topic.starts_with(b"$") {
            self.has_assigned_subscriptions = true;
            let message =
                format!("PUBLISH to {} matches none of the client's subscriptions", quoted(topic));
            cx.blame(&DELIVERY_UNSUBSCRIBED, context, message)
                .at_most(Severity::Note)
                .detail(ASSIGNED);
        }
    }

    #[cold]
    fn judge_retained(
        &mut self,
        context: &PacketContext<'_>,
        topic: &[u8],
        replays: u8,
        cx: &mut Context<'_>,
    ) {
        let packet = context.packet;
        if packet.payload_size == Some(0) && packet.version.has_properties() {
            return empty_retained(context, cx);
        }
        if replays == 0 {
            let message = "PUBLISH has RETAIN set, and no subscription asks for retained messages";
            cx.blame(&DELIVERY_RETAINED, context, message).proven(false).detail(ASSIGNED);
            return;
        }
        let retained = self.retained.get_or_insert_default();
        // A count that has run over explains any number.
        if packet.dup() || replays == u8::MAX || retained.len() >= RETAINED_TOPICS {
            return;
        }
        let key = retained.hasher().hash_one(topic);
        let (count, latest) = retained.entry(key).or_default();
        let differs = std::mem::replace(latest, context.fingerprint.content) != *latest;
        *count = count.saturating_add(1);
        if *count > replays {
            let message = format!(
                "PUBLISH to {} has RETAIN set again, with no new SUBSCRIBE to explain it",
                quoted(topic)
            );
            // At QoS 0 a broker may deliver one message twice.
            cx.blame(&DELIVERY_RETAINED, context, message).proven(differs || packet.qos() > 0);
        }
        if retained.len() == RETAINED_TOPICS {
            let cost =
                "the client gets too many retained topics for their RETAIN flags to be checked";
            limit_reached(cost, cx);
        }
    }
}

const ASSIGNED: &str = "That is legal if the broker has subscribed the client on its own.";

#[cold]
fn judge_identifiers(
    context: &PacketContext<'_>,
    topic: &[u8],
    subscriptions: &Subscriptions,
    cx: &mut Context<'_>,
) {
    let mut unknown = None;
    context.packet.each_field(|field| {
        if let (FieldName::Property(Property::SubscriptionId), Value::Number(id)) =
            (field.name, field.value)
            && !subscriptions.matching(topic).any(|it| it.identifiers.contains(&id))
        {
            unknown = Some(id);
        }
    });
    if let Some(id) = unknown {
        let message =
            format!("PUBLISH has Subscription Identifier {id}, which no matching subscription has");
        cx.blame(&DELIVERY_IDENTIFIERS, context, message).fact("subscription_id", id);
    }
}

#[cold]
fn empty_retained(packet: &PacketContext<'_>, cx: &mut Context<'_>) {
    let message = "PUBLISH has RETAIN set and no payload, and a broker stores no such message";
    cx.blame(&DELIVERY_EMPTY_RETAINED, packet, message);
}
