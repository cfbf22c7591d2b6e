//! A client's subscriptions, and whether what is delivered to it fits them.

use std::collections::VecDeque;
use std::rc::Rc;

use ahash::AHashMap;

use super::turn::Turn;
use crate::limits::session::{FILTERS, RETAINED_TOPICS};
use crate::mqtt::{
    FieldName, Health, PacketType, Property, Reason, Value, Version, flags, quoted, topic,
};
use crate::rules::Check;

/// One filter, with the most that any SUBSCRIBE for it has allowed. Deliveries on their way still follow old terms.
struct Subscription {
    filter: Rc<[u8]>,
    /// As granted. Until then, as asked.
    qos: u8,
    granted: bool,
    /// It has not been unsubscribed.
    held: bool,
    keeps_retain: bool,
    /// How many times it may have asked for retained messages.
    replays: u8,
    /// Every identifier it has had. Zero stands for none.
    identifiers: Vec<u32>,
}

/// A SUBSCRIBE or UNSUBSCRIBE that awaits its answer.
struct Request {
    id: u16,
    frame: u64,
    filters: Vec<(Rc<[u8]>, u8)>,
}

/// What an acknowledgement changed.
pub enum Change {
    /// With its options.
    Added(Rc<[u8]>, u8),
    Removed(Rc<[u8]>),
}

#[derive(Default)]
pub struct Subscriptions {
    all: Vec<Subscription>,
    requests: VecDeque<Request>,
    /// How often each topic has come with RETAIN set, by fingerprint.
    retained: AHashMap<u64, u8>,
    /// There are more than are kept, so deliveries are not judged.
    overflowed: bool,
    bytes: usize,
}

impl Subscriptions {
    pub fn held_bytes(&self) -> usize {
        self.bytes + self.retained.capacity() * 16
    }

    /// The filters that are in force.
    pub fn held(&self) -> impl Iterator<Item = &Rc<[u8]>> {
        self.all.iter().filter(|it| it.held && it.granted).map(|it| &it.filter)
    }

    /// Takes a SUBSCRIBE or an UNSUBSCRIBE.
    pub fn request(&mut self, turn: &Turn<'_>, id: u16) {
        let mut filters: Vec<(Rc<[u8]>, u8)> = Vec::new();
        turn.packet.each_field(|field| match (field.name, field.value, filters.last_mut()) {
            (FieldName::Filter, Value::Text(filter), _) => filters.push((filter.into(), 0)),
            (FieldName::Options, Value::Flags(options, _), Some(last)) => last.1 = options,
            _ => {}
        });
        if turn.kind() == PacketType::Subscribe {
            let identifier =
                turn.packet.property(Property::SubscriptionId).and_then(Value::number).unwrap_or(0);
            filters.iter().for_each(|(filter, options)| self.widen(filter, *options, identifier));
        }
        self.overflowed |= !turn.intact || turn.packet.health == Health::Broken;
        if self.requests.len() >= FILTERS {
            self.take_request(0);
        }
        if turn.intact && turn.packet.health < Health::Broken {
            self.bytes += weight(&filters);
            self.requests.push_back(Request { id, frame: turn.origin.frame, filters });
        }
    }

    fn take_request(&mut self, index: usize) -> Option<Request> {
        self.requests.remove(index).inspect(|request| self.bytes -= weight(&request.filters))
    }

    fn widen(&mut self, filter: &Rc<[u8]>, options: u8, identifier: u32) {
        let known = self.all.iter().position(|it| it.filter == *filter);
        if known.is_none() && self.all.len() >= FILTERS {
            self.overflowed = true;
            return;
        }
        let it = match known {
            Some(index) => &mut self.all[index],
            None => {
                self.bytes += filter.len();
                let filter = filter.clone();
                let new = Subscription {
                    filter,
                    qos: 0,
                    granted: false,
                    held: false,
                    keeps_retain: false,
                    replays: 0,
                    identifiers: Vec::new(),
                };
                self.all.reserve_exact(1);
                self.all.push_mut(new)
            }
        };
        it.qos = it.qos.max(flags::MAXIMUM_QOS.of(options));
        it.keeps_retain |= flags::RETAIN_AS_PUBLISHED.is_set(options);
        let handling = flags::RETAIN_HANDLING.of(options);
        it.replays =
            it.replays.saturating_add((handling == 0 || (handling == 1 && !it.held)).into());
        it.held = true;
        if !it.identifiers.contains(&identifier) {
            self.overflowed |= it.identifiers.len() >= FILTERS;
            it.identifiers.extend((!self.overflowed).then_some(identifier));
        }
    }

    /// Takes a SUBACK or an UNSUBACK. `highest_qos` is the broker's announced maximum.
    pub fn answer(&mut self, turn: &mut Turn<'_>, id: u16, highest_qos: Option<u8>) -> Vec<Change> {
        let Some(request) = self
            .requests
            .iter()
            .position(|it| it.id == id)
            .and_then(|index| self.take_request(index))
        else {
            return Vec::new();
        };
        let mut codes = Vec::new();
        turn.packet.each_field(|field| {
            if let (FieldName::FilterCode, Value::Code(reason)) = (field.name, field.value) {
                codes.push(reason);
            }
        });
        let (kind, asked) = (turn.kind(), request.filters.len());
        if kind == PacketType::Unsuback && !turn.packet.version.has_properties() {
            codes = vec![turn.packet.reason(); asked];
        }
        if codes.len() != asked
            && turn.unbroken
            && turn.intact
            && turn.packet.health < Health::Broken
        {
            let message = format!(
                "{kind} must have a code for each of the {asked} filters in frame {}, but has {}",
                request.frame,
                codes.len()
            );
            turn.blame(Check::CodeCount, message);
        }
        let answers = request.filters.into_iter().zip(codes);
        answers
            .filter_map(|((filter, options), reason)| {
                self.settle(turn, filter, options, reason, highest_qos)
            })
            .collect()
    }

    fn settle(
        &mut self,
        turn: &mut Turn<'_>,
        filter: Rc<[u8]>,
        options: u8,
        reason: Reason,
        highest_qos: Option<u8>,
    ) -> Option<Change> {
        let (subscribes, asked) =
            (turn.kind() == PacketType::Suback, flags::MAXIMUM_QOS.of(options));
        let asked_again = self
            .requests
            .iter()
            .flat_map(|request| &request.filters)
            .take(FILTERS)
            .any(|(other, _)| *other == filter);
        let known = self.all.iter_mut().find(|it| it.filter == filter);
        if reason.is_failure() {
            let verb = if subscribes { "the subscription to" } else { "to unsubscribe from" };
            let finding = turn.refused(format!(
                "the broker refuses {verb} {}: {} (0x{:02x})",
                quoted(&filter),
                reason.label(),
                reason.code
            ));
            (finding.topic, finding.code) = (Some(filter.to_vec()), Some(reason.code));
            if subscribes
                && reason.code != 0x87
                && highest_qos.is_some_and(|highest| asked > highest)
            {
                finding.cite(Check::SubscriptionRefusedForQos, reason.version, None);
                finding.details.push("It asks for more than the broker's Maximum QoS, which is no reason to refuse it.".to_owned());
            } else if subscribes {
                finding.details.push(
                    "The connection stays up, and nothing arrives for this filter.".to_owned(),
                );
            }
            known
                .into_iter()
                .filter(|it| !it.granted && !asked_again)
                .for_each(|it| it.held = false);
            return None;
        }
        if !subscribes {
            let was_held =
                known.is_some_and(|it| std::mem::replace(&mut it.held, asked_again) && it.granted);
            if was_held
                && !asked_again
                && reason.code == Reason::NO_SUBSCRIPTION_EXISTED
                && turn.unbroken
            {
                turn.warn(
                    Check::HeldFilterDenied,
                    format!(
                        "UNSUBACK knows no subscription to {}, which the broker granted",
                        quoted(&filter)
                    ),
                );
            }
            return Some(Change::Removed(filter));
        }
        if reason.code > asked && reason.code <= 2 {
            turn.warn(
                Check::GrantAboveRequest,
                format!(
                    "SUBACK grants QoS {} for {}, where {asked} was asked",
                    reason.code,
                    quoted(&filter)
                ),
            );
        }
        if let Some(it) = known {
            it.qos = if it.granted || asked_again { it.qos.max(reason.code) } else { reason.code };
            (it.granted, it.held) = (true, true);
        }
        Some(Change::Added(filter, options))
    }

    /// Checks a delivery in a session that began empty, and of which the capture lacks nothing.
    #[inline]
    pub fn check_delivery(&mut self, turn: &mut Turn<'_>, topic: &[u8], is_bridge: bool) {
        if self.overflowed {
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
            self.overflowed = true;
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
        if turn.packet.payload_size == Some(0) && turn.packet.version != Version::V31 {
            turn.blame(
                Check::DeliveryEmptyRetained,
                "PUBLISH has RETAIN set and no payload, and a broker stores no such message"
                    .to_owned(),
            );
        } else if replays == 0 {
            turn.blame(
                Check::DeliveryRetained,
                "PUBLISH has RETAIN set, and no subscription asks for retained messages".to_owned(),
            );
        } else if !turn.packet.dup() && self.retained.len() < RETAINED_TOPICS {
            let fingerprint = self.retained.hasher().hash_one(topic);
            let count = self.retained.entry(fingerprint).or_default();
            *count = count.saturating_add(1);
            if *count > replays {
                let message = format!(
                    "PUBLISH to {} has RETAIN set again, with no new SUBSCRIBE to explain it",
                    quoted(topic)
                );
                // At QoS 0 a broker may deliver one message twice.
                _ = if turn.packet.qos() > 0 {
                    turn.blame(Check::DeliveryRetained, message)
                } else {
                    turn.warn(Check::DeliveryRetained, message)
                };
            }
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

fn weight(filters: &[(Rc<[u8]>, u8)]) -> usize {
    filters.iter().map(|(filter, _)| filter.len() + 48).sum()
}
