//! A path that loses enough to delay messages.

use std::fmt;

use crate::connection::Losses;
use crate::fleet::{ClientKey, ClientMap, Ending, Fleet};
use crate::model::Elapsed;
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "packet-loss",
        family: Network,
        impact: Degradation,
        summary: "The path loses enough to delay messages",
        meaning: "Segments had to be sent again so often that messages waited. A burst counts as one loss, and a \
            client's short connections add up. A segment that only the capture missed does not count.",
        thresholds: sentences![
            "Heavy loss is {HEAVY}.",
            "Steady loss is {STEADY}.",
        ],
        remedy: "Check the signal, the antenna and the load of the link. Until then, allow more time for answers and \
            for the keep-alive.",
        explains: &[
            "keep-alive-exceeded",
            "late-delivery",
            "reconnect-loop",
            "reply-lost",
            "unanswered",
            "undelivered",
        ],
    }
    PACKET_LOSS: [],
}

/// So many are lost that even quick recoveries are felt.
const HEAVY: Level = Level { count: 4, percent: 5, delay: Elapsed::seconds(1) };
/// Few are lost, and recovering from them is slow.
const STEADY: Level = Level { count: 10, percent: 1, delay: Elapsed::seconds(30) };
/// A client's short connections add up while they follow each other within this time.
const SAME_CONDITIONS: Elapsed = Elapsed::seconds(3600);

/// The least loss that is reported.
struct Level {
    count: u32,
    percent: u64,
    delay: Elapsed,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { count, percent, delay } = self;
        write!(f, "{count} losses and {percent}% of the segments, at a cost of {delay} in all")
    }
}

/// The losses of each client's earlier connections that were too few to tell.
#[derive(Default)]
pub struct PacketLoss(ClientMap<Losses>);

impl FleetRule for PacketLoss {
    /// Whether a tick has found the connection lossy.
    type State = bool;

    fn tick(&mut self, is_lossy: &mut bool, _: &mut Fleet, cx: &mut Context<'_>) {
        let losses = Losses::default().plus(cx.evidence.link);
        if delays_messages(&losses)
            && cx.evidence.shows_bare_segments()
            && !std::mem::replace(is_lossy, true)
        {
            report(&losses, cx);
            cx.defer_to_close();
        }
    }

    fn close(&mut self, is_lossy: &mut bool, _: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        let own = Losses::default().plus(cx.evidence.link);
        // Without the ACKs, a needless retransmission looks like a loss.
        if !cx.evidence.shows_bare_segments()
            || (own.count == 0 && self.0.is_empty())
            || (*is_lossy && cx.evidence.live)
        {
            return;
        }
        let (key, now) = (ClientKey::of(cx.session), cx.evidence.now);
        let all = self.0.take(&key, now).unwrap_or_default().plus(cx.evidence.link);
        if *is_lossy || delays_messages(&own) {
            report(&own, cx);
        } else if delays_messages(&all) {
            report(&all, cx);
        } else if all.reach(1, 1) {
            self.0.insert(key, all, now, SAME_CONDITIONS);
        }
    }
}

fn delays_messages(losses: &Losses) -> bool {
    [HEAVY, STEADY].iter().any(|it| losses.reach(it.count, it.percent) && losses.delay >= it.delay)
}

fn report(losses: &Losses, cx: &mut Context<'_>) {
    let Losses { count, segments, retransmissions, delay, longest } = *losses;
    let link = cx.evidence.link;
    let tallies = link.health.0.iter().filter_map(|health| Some(health.trouble()?.losses));
    let first = tallies.filter(|it| it.count > 0).map(|it| it.first).min_by_key(|it| it.frame);
    let message = format!(
        "the path of {} loses packets: {retransmissions} of {segments} segments were retransmissions",
        cx.session.client.ip()
    );
    cx.raise(&PACKET_LOSS, None, first.map_or(link.latest(), |it| it.origin()), message)
        .detail(format!(
            "That held the stream up {count} times, for {delay} in all and {longest} at most."
        ))
        .fact("retransmissions", retransmissions)
        .fact("segments", segments)
        .fact("delay_ms", delay)
        .fact("longest_delay_ms", longest);
}
