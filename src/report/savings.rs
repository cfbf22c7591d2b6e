//! Estimates of what a client could save.

use std::cmp::Reverse;

use super::Client;
use super::usage::{Counter, Usage};

/// The keep-alive that is proposed, in seconds. Most NAT gateways keep an idle connection this long.
const LONG_KEEP_ALIVE: f64 = 300.0;
/// A saving matters from this share of its client's bytes,
const WORTHWHILE_SHARE: f64 = 0.1;
/// and from this many bytes in the capture, over all the clients that it matters to.
const WORTHWHILE_BYTES: u64 = 1000;
/// Fewer pings or connections than this are no pattern.
const LEAST_REPEATS: f64 = 3.0;
/// With more of a client's bytes unknown than this, they could hold much of a saving, or undo it.
const UNKNOWN_SHARE: f64 = WORTHWHILE_SHARE / 2.0;

/// Something that a client could do differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Both in seconds.
    LongerKeepAlive {
        now: u64,
        proposed: u64,
    },
    StayConnected {
        connections: u64,
    },
    TopicAliases,
    Qos2To1,
    Qos1To0,
}

/// One change, told by the client that would gain the most.
#[derive(Clone, Debug)]
pub struct Advice {
    pub change: Change,
    pub client: Client<'static>,
    /// The share of that client's bytes that the habit costs.
    pub share: f64,
    /// The bytes that it would have spared in the capture.
    pub saved: u64,
    /// How many more clients the change matters to.
    pub other_clients: u64,
    /// What they would have spared in the capture.
    pub others_saved: u64,
}

/// Whether the capture holds enough of a client's traffic to count its packets.
pub(super) fn can_advise(usage: &Usage) -> bool {
    usage[Counter::UnseenBytes] as f64 <= UNKNOWN_SHARE * usage.volume.both().ip as f64
}

/// Adds what one client could spare to the advice so far.
pub(super) fn advise(all: &mut Vec<Advice>, client: &Client<'_>, usage: &Usage) {
    let total = usage.volume.both().ip as f64;
    for (change, cost, saved) in estimates(client, usage).into_iter().flatten() {
        // A window of time can hold packets without their datagrams, so an estimate can exceed the total.
        if saved <= WORTHWHILE_SHARE * total || cost > total {
            continue;
        }
        let saved = saved as u64;
        let own = |other_clients, others_saved| Advice {
            change,
            client: client.clone().into_owned(),
            share: cost / total,
            saved,
            other_clients,
            others_saved,
        };
        match all
            .iter_mut()
            .find(|it| std::mem::discriminant(&it.change) == std::mem::discriminant(&change))
        {
            None => all.push(own(0, 0)),
            Some(best) if saved > best.saved => {
                *best = own(best.other_clients + 1, best.others_saved + best.saved)
            }
            Some(best) => {
                (best.other_clients, best.others_saved) =
                    (best.other_clients + 1, best.others_saved + saved)
            }
        }
    }
}

/// Keeps the advice that matters, the largest saving first.
pub(super) fn rank(all: &mut Vec<Advice>) {
    let saved = |advice: &Advice| advice.saved + advice.others_saved;
    all.retain(|advice| saved(advice) >= WORTHWHILE_BYTES);
    all.sort_by_key(|advice| Reverse(saved(advice)));
}

/// Each change that applies, what the habit costs in IP bytes, and how many of them it would spare.
fn estimates(client: &Client<'_>, usage: &Usage) -> [Option<(Change, f64, f64)>; 5] {
    let count = |counter| usage[counter] as f64;
    let (online, active) = (count(Counter::Online) / 1000.0, usage.active.duration().as_seconds());

    let (pings, ping_cost) = (count(Counter::Pings), count(Counter::PingBytes));
    let period = if usage.keep_alive > 0 {
        usage.keep_alive as f64
    } else {
        (online / pings).round().max(1.0)
    };
    let keep_alive = (pings >= LEAST_REPEATS && period <= LONG_KEEP_ALIVE / 2.0).then(|| {
        let change =
            Change::LongerKeepAlive { now: period as u64, proposed: LONG_KEEP_ALIVE as u64 };
        (change, ping_cost, ping_cost * (1.0 - period / LONG_KEEP_ALIVE))
    });

    // Connections that overlap are several programs under one name.
    let (accepted, sessions) = (count(Counter::Accepted), count(Counter::Sessions));
    let is_one_program = online <= active && !client.identity.is_shared();
    let reconnects = (accepted >= LEAST_REPEATS && is_one_program).then(|| {
        let (cost, pauses) = (count(Counter::SetupBytes), accepted - 1.0);
        // A client pings only in a pause that is longer than its keep-alive.
        let pings = pauses * ((active - online) / pauses / LONG_KEEP_ALIVE).floor();
        let change = Change::StayConnected { connections: usage[Counter::Accepted] };
        (change, cost, (cost * pauses - pings * count(Counter::BytesOfOnePing)) / sessions)
    });

    let topics = count(Counter::RepeatedTopicBytes);
    [
        keep_alive,
        reconnects,
        Some((Change::TopicAliases, topics, topics)),
        Some((Change::Qos2To1, count(Counter::Qos2Bytes), count(Counter::Qos2Saving))),
        Some((Change::Qos1To0, count(Counter::Qos1Bytes), count(Counter::Qos1Saving))),
    ]
}
