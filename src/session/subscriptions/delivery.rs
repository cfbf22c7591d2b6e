//! Whether what is delivered to a client fits its subscriptions.

use super::{Subscription, Subscriptions};
use crate::limits::session::RETAINED_TOPICS;
use crate::mqtt::{FieldName, Property, Value, quoted, topic};
use crate::rules::Check;
use crate::session::turn::Turn;

impl Subscriptions {
    /// Checks a delivery in a session that began empty, and of which the capture lacks nothing.
    #[inline]
    pub fn check_delivery(&mut self, turn: &mut Turn<'_>, topic: &[u8], is_bridge: bool) {
        if self.incomplete {
            return;
        }
        let packet = turn.packet;
        let (mut highest_qos, mut keeps_retain, mut replays, mut identified) =
            (None, is_bridge, 0u8, true);
        for it in self.matching(topic) {
            highest_qos = highest_qos.max(Some(it.qos));
            keeps_retain |= it.keeps_retain;
            replays = replays.saturating_add(it.replays);
            identified &= !it.identifiers.contains(&0);
        }
        let Some(highest_qos) = highest_qos else {
            turn.warn(
                Check::DeliveryUnsubscribed,
                format!("PUBLISH to {} matches none of the client's subscriptions", quoted(topic)),
            );
            // The broker subscribes this client on its own, so nothing more can be judged.
            self.incomplete = true;
            return;
        };
        if packet.qos() > highest_qos {
            turn.blame(
                Check::DeliveryAboveGrant,
                format!(
                    "PUBLISH has QoS {}, and the subscription was granted {highest_qos}",
                    packet.qos()
                ),
            );
        }
        if packet.retain() && !keeps_retain {
            self.check_retained(turn, topic, replays);
        }
        if identified || packet.properties.contains(Property::SubscriptionId) {
            self.check_identifiers(turn, topic, identified);
        }
    }

    #[inline]
    fn matching(&self, topic: &[u8]) -> impl Iterator<Item = &Subscription> {
        // Before MQTT 5 a broker may read `$share/` either way.
        let fits = |filter: &[u8]| {
            topic::matches(filter, topic)
                || topic::shared_filter(filter).is_some_and(|inner| topic::matches(inner, topic))
        };
        self.all.iter().filter(move |it| fits(&it.filter))
    }

    fn check_retained(&mut self, turn: &mut Turn<'_>, topic: &[u8], replays: u8) {
        let packet = turn.packet;
        if packet.payload_size == Some(0) && packet.version.has_properties() {
            return empty_retained(turn);
        }
        if replays == 0 {
            let message = "PUBLISH has RETAIN set, and no subscription asks for retained messages";
            turn.blame(Check::DeliveryRetained, message.to_owned());
            return;
        }
        // A count that has run over explains any number.
        if packet.dup() || replays == u8::MAX || self.retained.len() >= RETAINED_TOPICS {
            return;
        }
        let key = self.retained.hasher().hash_one(topic);
        let (count, latest) = self.retained.entry(key).or_default();
        let differs = std::mem::replace(latest, turn.fingerprint()) != *latest;
        *count = count.saturating_add(1);
        if *count > replays {
            let message = format!(
                "PUBLISH to {} has RETAIN set again, with no new SUBSCRIBE to explain it",
                quoted(topic)
            );
            // At QoS 0 a broker may deliver one message twice.
            turn.accuse(differs || packet.qos() > 0, Check::DeliveryRetained, message);
        }
        if self.retained.len() == RETAINED_TOPICS {
            turn.limit_reached(
                "the client gets too many retained topics for their RETAIN flags to be checked",
            );
        }
    }

    fn check_identifiers(&self, turn: &mut Turn<'_>, topic: &[u8], all_have_one: bool) {
        let mut stranger = None;
        turn.packet.each_field(|field| {
            if let (FieldName::Property(Property::SubscriptionId), Value::Number(id)) =
                (field.name, field.value)
                && !self.matching(topic).any(|it| it.identifiers.contains(&id))
            {
                stranger = Some(id);
            }
        });
        if let Some(id) = stranger {
            turn.blame(
                Check::DeliveryIdentifiers,
                format!(
                    "PUBLISH has Subscription Identifier {id}, which no matching subscription has"
                ),
            );
        } else if all_have_one && !turn.packet.properties.contains(Property::SubscriptionId) {
            turn.blame(
                Check::DeliveryIdentifiers,
                "PUBLISH lacks the Subscription Identifier of its subscription".to_owned(),
            );
        }
    }
}

/// Blames a delivery that has RETAIN set and no payload.
#[cold]
pub fn empty_retained(turn: &mut Turn<'_>) {
    let message = "PUBLISH has RETAIN set and no payload, and a broker stores no such message";
    turn.blame(Check::DeliveryEmptyRetained, message.to_owned());
}
