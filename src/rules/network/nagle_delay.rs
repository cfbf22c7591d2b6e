//! Small writes that wait for delayed ACKs.

use crate::fleet::Ending;
use crate::model::{Elapsed, Side};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "nagle-delay",
        family: Network,
        impact: Degradation,
        summary: "Small writes wait for delayed ACKs",
        meaning: "Nagle's algorithm holds a small write back until the one before it is acknowledged. The peer \
            delays that ACK by 40 ms or more, because it has nothing to send yet.",
        thresholds: sentences![
            "{LEAST_PERCENT}% of a side's segments, and at least {LEAST_WAITS}, leave just as such an ACK arrives.",
        ],
        remedy: "Write each packet in one call, and set TCP_NODELAY on the socket. In Mosquitto that is \
            `set_tcp_nodelay true`.",
    }
    NAGLE_DELAY: [],
}

/// Fewer waits may be chance.
const LEAST_WAITS: u32 = 5;
/// Writes at random times wait in at most a quarter of all cases, and split writes in half.
const LEAST_PERCENT: u64 = 30;
/// The segments of TLS's and MQTT's handshakes, which are left out of that share.
const HANDSHAKE_SEGMENTS: u32 = 5;

#[derive(Default)]
pub struct NagleDelay;

impl ConnectionRule for NagleDelay {
    fn tick(&mut self, cx: &mut Context<'_>) {
        if cx.evidence.live {
            Side::BOTH.into_iter().for_each(|sender| look(sender, cx));
        }
    }

    fn close(&mut self, _: &Ending, cx: &mut Context<'_>) {
        Side::BOTH.into_iter().for_each(|sender| look(sender, cx));
    }
}

fn look(sender: Side, cx: &mut Context<'_>) {
    let health = &cx.evidence.link.health[sender];
    let Some(waits) = health.trouble().map(|trouble| trouble.nagle_waits) else { return };
    let segments = u64::from(health.segments.saturating_sub(HANDSHAKE_SEGMENTS));
    if waits.count < LEAST_WAITS
        || u64::from(waits.count) * 100 < segments * LEAST_PERCENT
        || cx.has_raised(&NAGLE_DELAY, Some(sender))
    {
        return;
    }
    let (delay, peer) = (Elapsed(waits.total.0 / i64::from(waits.count)), sender.peer().noun());
    let message = format!(
        "the {}'s small writes probably wait for the {peer}'s delayed ACK, {delay} each",
        sender.noun()
    );
    cx.raise(&NAGLE_DELAY, Some(sender), waits.first.origin(), message)
        .inferred(true)
        .times(waits.count.into())
        .detail(format!(
            "{} of its {} segments left just as such an ACK arrived.",
            waits.count, health.segments
        ))
        .fact("delay_ms", delay)
        .fact("waits", waits.count)
        .fact("segments", health.segments);
}
