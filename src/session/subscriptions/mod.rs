//! A client's subscriptions, as it asks for them and the broker grants them.

mod delivery;

use std::rc::Rc;

use ahash::AHashMap;

pub use delivery::empty_retained;

use super::turn::Turn;
use crate::limits::session::FILTERS;
use crate::mqtt::{FieldName, PacketType, Property, Reason, Value, flags, quoted, topic};
use crate::rules::Check;

/// One filter, with the most that any SUBSCRIBE for it has allowed. Deliveries on their way still follow old terms.
struct Subscription {
    filter: Rc<[u8]>,
    /// As granted. Until then, as asked.
    qos: u8,
    granted: bool,
    /// It has not been unsubscribed.
    held: bool,
    /// How many SUBSCRIBEs for it await their answer.
    asked: u8,
    keeps_retain: bool,
    /// How many times it may have asked for retained messages.
    replays: u8,
    /// Every identifier it has had. Zero stands for none.
    identifiers: Vec<u32>,
}

/// A SUBSCRIBE or UNSUBSCRIBE that awaits its answer.
struct Request {
    frame: u64,
    /// An answer with its identifier can only be for it, and all its filters were read.
    is_certain: bool,
    filters: Vec<(Rc<[u8]>, u8)>,
}

/// What an acknowledgement changed.
pub enum Change {
    /// With its options.
    Added(Rc<[u8]>, u8),
    Removed(Rc<[u8]>),
    /// Filters that could not be read may be gone.
    Unknown,
}

#[derive(Default)]
pub struct Subscriptions {
    all: Vec<Subscription>,
    requests: AHashMap<u16, Request>,
    /// By the hash of a topic: how often it has come with RETAIN set, and the fingerprint of the latest.
    retained: AHashMap<u64, (u8, u32)>,
    /// Some are unknown, so deliveries are not judged.
    incomplete: bool,
    bytes: usize,
}

impl Subscriptions {
    pub fn held_bytes(&self) -> usize {
        self.bytes
            + self.retained.capacity() * 16
            + self.requests.capacity().saturating_sub(8) * size_of::<Request>()
    }

    /// Whether a request awaits its answer.
    pub fn is_asking(&self) -> bool {
        !self.requests.is_empty()
    }

    /// The filters that are in force.
    pub fn held(&self) -> impl Iterator<Item = &Rc<[u8]>> {
        self.all.iter().filter(|it| it.held && it.granted).map(|it| &it.filter)
    }

    /// Takes a SUBSCRIBE or an UNSUBSCRIBE.
    pub fn request(&mut self, turn: &mut Turn<'_>, id: u16, id_was_free: bool) {
        let mut filters: Vec<(Rc<[u8]>, u8)> = Vec::new();
        turn.packet.each_field(|field| match (field.name, field.value, filters.last_mut()) {
            (FieldName::Filter, Value::Text(filter), _) => filters.push((filter.into(), 0)),
            (FieldName::Options, Value::Flags(options, _), Some(last)) => last.1 = options,
            _ => {}
        });
        if turn.kind() == PacketType::Subscribe {
            if !turn.is_complete() {
                // Its options may be cut off.
                filters.pop();
            }
            let identifier =
                turn.packet.property(Property::SubscriptionId).and_then(Value::number).unwrap_or(0);
            let was_complete = !self.incomplete;
            for (filter, options) in &filters {
                let is_shared =
                    turn.packet.version.has_properties() && topic::shared_filter(filter).is_some();
                self.widen(filter, *options, identifier, is_shared);
            }
            if was_complete && self.incomplete {
                turn.limit_reached("the client has too many subscriptions for its deliveries to be checked against them");
            }
        }
        self.incomplete |= !turn.is_complete();
        self.take_request(id);
        self.bytes += weight(&filters);
        let is_certain = id_was_free && turn.is_complete();
        self.requests.insert(id, Request { frame: turn.origin.frame, is_certain, filters });
    }

    fn take_request(&mut self, id: u16) -> Option<Request> {
        self.requests.remove(&id).inspect(|request| self.bytes -= weight(&request.filters))
    }

    fn widen(&mut self, filter: &Rc<[u8]>, options: u8, identifier: u32, is_shared: bool) {
        let known = self.all.iter().position(|it| it.filter == *filter);
        if known.is_none() && self.all.len() >= FILTERS {
            self.incomplete = true;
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
                    asked: 0,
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
        let replays =
            !is_shared && (handling == 0 || (handling == 1 && (!it.held || it.asked > 0)));
        it.replays = it.replays.saturating_add(replays.into());
        (it.held, it.asked) = (true, it.asked.saturating_add(1));
        if !it.identifiers.contains(&identifier) {
            self.incomplete |= it.identifiers.len() >= FILTERS;
            it.identifiers.extend((!self.incomplete).then_some(identifier));
        }
    }

    /// Takes a SUBACK or an UNSUBACK. `highest_qos` is the broker's announced maximum.
    pub fn answer(&mut self, turn: &mut Turn<'_>, id: u16, highest_qos: Option<u8>) -> Vec<Change> {
        let Some(request) = self.take_request(id) else { return Vec::new() };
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
        let is_certain = request.is_certain && turn.is_complete();
        if codes.len() != asked && turn.unbroken && is_certain {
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
            .chain((!is_certain && kind == PacketType::Unsuback).then_some(Change::Unknown))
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
        let mut known = self.all.iter_mut().find(|it| it.filter == filter);
        let asked_again = known.as_mut().is_some_and(|it| {
            it.asked = it.asked.saturating_sub(subscribes.into());
            it.asked > 0
        });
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
            let was_held = known.is_some_and(|it| {
                // A SUBSCRIBE sent behind this UNSUBSCRIBE makes a new subscription, with its own replay.
                it.replays = it.replays.saturating_add(asked_again.into());
                std::mem::replace(&mut it.held, asked_again) && it.granted
            });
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
}

fn weight(filters: &[(Rc<[u8]>, u8)]) -> usize {
    filters.iter().map(|(filter, _)| filter.len() + 48).sum()
}
