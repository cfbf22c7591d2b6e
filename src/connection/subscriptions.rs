//! A client's subscriptions, as it asks for them and the broker grants them.

use std::rc::Rc;

use hashbrown::HashMap;

use super::packet::PacketContext;
use crate::limits::connection::{FILTERS, IDENTIFIERS, WILDCARD_FILTERS};
use crate::mqtt::{FieldName, PacketType, Property, Reason, Value, flags, topic};

/// One filter, with the most that any SUBSCRIBE for it has allowed. Deliveries on their way follow the old options.
#[derive(Default)]
pub struct Subscription {
    filter: Rc<[u8]>,
    /// As granted. Until then, as asked.
    pub qos: u8,
    granted: bool,
    /// It has not been unsubscribed.
    held: bool,
    /// How many SUBSCRIBEs for it await their answer.
    asked: u8,
    pub keeps_retain: bool,
    /// How many times it may have asked for retained messages.
    pub replays: u8,
    /// Every identifier it has had. Zero stands for none.
    pub identifiers: Vec<u32>,
}

/// A SUBSCRIBE or UNSUBSCRIBE that awaits its answer.
struct Asked {
    /// An answer with its identifier can only be for it, and all its filters were read.
    is_certain: bool,
    /// With their options.
    filters: Vec<(Rc<[u8]>, u8)>,
}

/// What a SUBACK or UNSUBACK answers.
pub struct SubscriptionAnswer {
    /// The request and the answer were both read whole, and belong together.
    pub is_certain: bool,
    pub filters_asked: usize,
    pub codes: usize,
    pub filters: Vec<FilterAnswer>,
}

pub struct FilterAnswer {
    pub filter: Rc<[u8]>,
    pub options: u8,
    pub reason: Reason,
    /// The broker had granted the filter, and no SUBSCRIBE for it is on its way.
    pub was_held: bool,
}

#[derive(Default)]
pub struct Subscriptions {
    /// Those that match only their own spelling, by that.
    literal: HashMap<Rc<[u8]>, Subscription>,
    /// Those with a wildcard or a shared group. Each delivery tries them all.
    patterns: Vec<Subscription>,
    asked: HashMap<u16, Asked>,
    /// Some are unknown, so deliveries cannot be judged.
    pub incomplete: bool,
    bytes: usize,
}

/// The filter within a shared subscription: MQTT 5's `$share/GROUP/`, or the `$queue/` of EMQX and others.
pub fn shared_filter(filter: &[u8]) -> Option<&[u8]> {
    topic::shared_filter(filter).or_else(|| filter.strip_prefix(b"$queue/"))
}

fn is_pattern(filter: &[u8]) -> bool {
    topic::has_wildcard(filter) || shared_filter(filter).is_some()
}

impl Subscriptions {
    pub fn held_bytes(&self) -> usize {
        self.bytes
            + self.literal.capacity().saturating_sub(8) * size_of::<Subscription>()
            + self.asked.capacity().saturating_sub(8) * size_of::<Asked>()
    }

    /// Whether a request awaits its answer.
    pub fn is_asking(&self) -> bool {
        !self.asked.is_empty()
    }

    /// The filters that are in force, with their QoS, in no order.
    pub fn held(&self) -> impl Iterator<Item = (&Rc<[u8]>, u8)> {
        let all = self.patterns.iter().chain(self.literal.values());
        all.filter(|it| it.held && it.granted).map(|it| (&it.filter, it.qos))
    }

    /// Every subscription that it has had and that matches `topic`.
    #[inline(always)]
    pub fn matching(&self, topic: &[u8]) -> impl Iterator<Item = &Subscription> {
        // Not every broker knows shared subscriptions, so such a filter may be read either way.
        let fits = |filter: &[u8]| {
            topic::matches(filter, topic)
                || shared_filter(filter).is_some_and(|inner| topic::matches(inner, topic))
        };
        let mut literal = if self.literal.is_empty() { None } else { self.literal.get(topic) };
        let mut patterns = self.patterns.iter().filter(move |it| fits(&it.filter));
        std::iter::from_fn(move || patterns.next().or_else(|| literal.take()))
    }

    fn find(&mut self, filter: &[u8]) -> Option<&mut Subscription> {
        if is_pattern(filter) {
            self.patterns.iter_mut().find(|it| *it.filter == *filter)
        } else {
            self.literal.get_mut(filter)
        }
    }

    /// Takes a SUBSCRIBE or an UNSUBSCRIBE. Returns whether there was room for all its filters.
    pub(super) fn ask(&mut self, context: &PacketContext<'_>, id: u16, id_was_free: bool) -> bool {
        let (packet, mut had_room) = (context.packet, true);
        let mut filters: Vec<(Rc<[u8]>, u8)> = Vec::new();
        packet.each_field(|field| match (field.name, field.value, filters.last_mut()) {
            (FieldName::Filter, Value::Text(filter), _) => filters.push((filter.into(), 0)),
            (FieldName::Options, Value::Flags(options, _), Some(last)) => last.1 = options,
            _ => {}
        });
        if packet.kind == PacketType::Subscribe {
            if !context.is_complete() {
                // Its options may be cut off.
                filters.pop();
            }
            let identifier = packet.property(Property::SubscriptionId).and_then(Value::number);
            for (filter, options) in &filters {
                let is_shared =
                    packet.version.has_properties() && topic::shared_filter(filter).is_some();
                had_room &= self.widen(filter, *options, identifier.unwrap_or(0), is_shared);
            }
        }
        self.incomplete |= !context.is_complete() || !had_room;
        self.take_asked(id);
        self.bytes += weight(&filters);
        self.asked.insert(id, Asked { is_certain: id_was_free && context.is_complete(), filters });
        had_room
    }

    fn take_asked(&mut self, id: u16) -> Option<Asked> {
        self.asked.remove(&id).inspect(|asked| self.bytes -= weight(&asked.filters))
    }

    /// Allows what one more SUBSCRIBE asks for. Returns whether there was room.
    fn widen(&mut self, filter: &Rc<[u8]>, options: u8, identifier: u32, is_shared: bool) -> bool {
        if self.find(filter).is_none() {
            let new = Subscription { filter: filter.clone(), ..Subscription::default() };
            if is_pattern(filter) && self.patterns.len() < WILDCARD_FILTERS {
                // Most clients have one.
                self.patterns.reserve_exact(1);
                self.patterns.push(new);
            } else if !is_pattern(filter) && self.literal.len() < FILTERS {
                self.literal.insert(filter.clone(), new);
            } else {
                return false;
            }
            self.bytes += filter.len();
        }
        let Some(it) = self.find(filter) else { return false };
        it.qos = it.qos.max(flags::MAXIMUM_QOS.of(options));
        it.keeps_retain |= flags::RETAIN_AS_PUBLISHED.is_set(options);
        let handling = flags::RETAIN_HANDLING.of(options);
        let replays =
            !is_shared && (handling == 0 || (handling == 1 && (!it.held || it.asked > 0)));
        it.replays = it.replays.saturating_add(replays.into());
        (it.held, it.asked) = (true, it.asked.saturating_add(1));
        let is_new = !it.identifiers.contains(&identifier);
        let has_room = it.identifiers.len() < IDENTIFIERS;
        it.identifiers.extend((is_new && has_room).then_some(identifier));
        has_room || !is_new
    }

    /// Takes a SUBACK or an UNSUBACK.
    pub(super) fn answer(
        &mut self,
        context: &PacketContext<'_>,
        id: u16,
    ) -> Option<SubscriptionAnswer> {
        let (packet, asked) = (context.packet, self.take_asked(id)?);
        let mut codes = Vec::new();
        packet.each_field(|field| {
            if let (FieldName::FilterCode, Value::Code(reason)) = (field.name, field.value) {
                codes.push(reason);
            }
        });
        if packet.kind == PacketType::Unsuback && !packet.version.has_properties() {
            codes = vec![packet.reason(); asked.filters.len()];
        }
        let settle = |((filter, options), reason): ((Rc<[u8]>, u8), Reason)| {
            let was_held = self.find(&filter).is_some_and(|it| it.settle(reason));
            FilterAnswer { filter, options, reason, was_held }
        };
        Some(SubscriptionAnswer {
            is_certain: asked.is_certain && context.is_complete(),
            filters_asked: asked.filters.len(),
            codes: codes.len(),
            filters: asked.filters.into_iter().zip(codes).map(settle).collect(),
        })
    }
}

impl Subscription {
    /// Takes the code that answers it. Returns whether it was in force, with no SUBSCRIBE on its way.
    fn settle(&mut self, reason: Reason) -> bool {
        let subscribes = reason.kind == PacketType::Suback;
        self.asked = self.asked.saturating_sub(subscribes.into());
        let asked_again = self.asked > 0;
        let was_held = self.held && self.granted && !asked_again;
        if reason.is_failure() {
            self.held &= self.granted || asked_again;
        } else if subscribes {
            let earlier = if self.granted || asked_again { self.qos } else { 0 };
            (self.qos, self.granted, self.held) = (earlier.max(reason.code), true, true);
        } else {
            // A SUBSCRIBE sent behind this UNSUBSCRIBE makes a new subscription, with its own replay.
            self.replays = self.replays.saturating_add(asked_again.into());
            self.held = asked_again;
        }
        was_held
    }
}

fn weight(filters: &[(Rc<[u8]>, u8)]) -> usize {
    filters.iter().map(|(filter, _)| filter.len() + 48).sum()
}
