//! Topics that miss a filter only by their spelling.

use crate::connection::{PacketContext, Transition};
use crate::fleet::Fleet;
use crate::model::Side;
use crate::mqtt::{PacketType, quoted, topic};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "topic-near-miss",
        summary: "A topic misses a filter by case or a slash",
        meaning: "Topics match byte for byte. `/plant/kw`, `plant/kw/` and `Plant/kw` all miss `plant/kw`.",
        remedy: "Spell the topic the same way on both sides.",
    }
    TOPIC_NEAR_MISS: [],
}

#[derive(Default)]
pub struct NearMisses;

impl FleetRule for NearMisses {
    type State = ();

    #[inline(always)]
    fn packet(
        &mut self,
        _: &mut (),
        packet: &PacketContext<'_>,
        _: &Transition,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if let Some((filter, slots)) = &fleet.deliveries.near_miss
            && (packet.kind(), packet.sender) == (PacketType::Publish, Side::Client)
            && let Some(topic) = packet.topic.filter(|topic| !topic.starts_with(b"$"))
        {
            let mut subscribers =
                slots.iter().filter_map(|&slot| fleet.deliveries.subscriber(slot as usize));
            if let Some(it) =
                subscribers.find(|it| it.is_certain() && it.filter_for(topic).is_none())
            {
                report(packet, topic, filter, it.number, cx);
            }
        }
    }
}

#[cold]
fn report(
    packet: &PacketContext<'_>,
    topic: &[u8],
    filter: &[u8],
    subscriber: u64,
    cx: &mut Context<'_>,
) {
    let has_blank = |text: &[u8]| topic::levels(text).any(|level| level.trim_ascii() != level);
    let by = if topic::matches(&filter.to_ascii_lowercase(), &topic.to_ascii_lowercase()) {
        "by case"
    } else if has_blank(topic) || has_blank(filter) {
        "by a space"
    } else {
        "by a slash"
    };
    let message =
        format!("the topic {} misses the filter {} only {by}", quoted(topic), quoted(filter));
    cx.raise(&TOPIC_NEAR_MISS, None, packet.origin, message)
        .about(PacketType::Publish)
        .variant(by)
        .on_topic(topic)
        .fact("filter", filter)
        .fact("subscriber_session", subscriber)
        .detail(format!(
            "Session {subscriber} subscribes to that filter, and does not get these messages."
        ));
}
