//! Estimates: what a client would spend in a month, and what it could spare.

use std::cmp::Reverse;

use super::usage::{Habit, Usage};
use super::{Client, Span};
use crate::limits::report::{PROJECTED_CAPTURE, PROJECTED_CLIENT};

/// The keep-alive that is proposed, in seconds. Most NAT gateways keep an idle connection this long.
const LONG_KEEP_ALIVE: f64 = 300.0;
/// A saving matters from this share of its client's bytes,
const WORTHWHILE_SHARE: f64 = 0.1;
/// and from this many bytes in the capture, over all the clients that it matters to.
const WORTHWHILE_BYTES: u64 = 1000;
/// Fewer pings or connections than this are no habit.
const HABITUAL: f64 = 3.0;

/// Scales bytes in the capture to longer times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Projection {
    pub(super) captured_millis: u64,
}

impl Projection {
    /// Exists only where the capture is long enough.
    pub fn over(span: &Span) -> Option<Self> {
        (span.duration >= PROJECTED_CAPTURE)
            .then_some(Self { captured_millis: span.duration.0.unsigned_abs() / 1_000_000 })
    }

    /// The same, unless the client was seen too briefly.
    pub(super) fn of(usage: &Usage, span: &Span) -> Option<Self> {
        Self::over(span).filter(|_| usage.active() >= PROJECTED_CLIENT)
    }

    pub fn day(self, bytes: u64) -> u64 {
        (bytes as f64 * 86_400_000.0 / self.captured_millis as f64).round() as u64
    }

    /// Thirty days.
    pub fn month(self, bytes: u64) -> u64 {
        self.day(bytes).saturating_mul(30)
    }
}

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

/// Adds what one client could spare to the advice so far.
pub(super) fn advise(all: &mut Vec<Advice>, client: &Client<'_>, usage: &Usage) {
    let total = usage.volume.both().ip as f64;
    for (change, cost, saved) in estimates(usage).into_iter().flatten() {
        // With part of a connection missing from the capture, an estimate can exceed what was seen.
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
fn estimates(usage: &Usage) -> [Option<(Change, f64, f64)>; 5] {
    let count = |habit| usage[habit] as f64;
    let data = count(Habit::DataDatagrams);
    // A small packet costs its datagram and its share of bare ACKs; less where packets share datagrams.
    let with_ack =
        count(Habit::CarryingBytes) / data.max(usage.volume.both().packets as f64).max(1.0);
    let alone = with_ack * data / (data + count(Habit::BareAcks)).max(1.0);
    let (ping, ack) = (2.0 + with_ack, 4.0 + alone);
    let (online, active) = (count(Habit::Online) / 1000.0, usage.active().as_seconds());

    let (pings, ping_cost) = (count(Habit::PingPackets) / 2.0, count(Habit::PingPackets) * ping);
    let period = if usage.keep_alive > 0 {
        usage.keep_alive as f64
    } else {
        (online / pings).round().max(1.0)
    };
    let keep_alive = (pings >= HABITUAL && period <= LONG_KEEP_ALIVE / 2.0).then(|| {
        let change =
            Change::LongerKeepAlive { now: period as u64, proposed: LONG_KEEP_ALIVE as u64 };
        (change, ping_cost, ping_cost * (1.0 - period / LONG_KEEP_ALIVE))
    });

    // Connections that overlap are several programs behind one address.
    let accepted = count(Habit::Accepted);
    let reconnects = (accepted >= HABITUAL && online <= active).then(|| {
        let cost = count(Habit::SetupBytes) + count(Habit::SetupPackets) * with_ack;
        let pings_instead = (active - online) / LONG_KEEP_ALIVE * 2.0 * ping;
        let change = Change::StayConnected { connections: usage[Habit::Accepted] };
        (change, cost, cost * (accepted - 1.0) / count(Habit::Sessions) - pings_instead)
    });

    let (topics, qos1, qos2) =
        (count(Habit::RepeatedTopicBytes), count(Habit::Pubacks), count(Habit::Pubrels));
    [
        keep_alive,
        reconnects,
        Some((Change::TopicAliases, topics, topics)),
        Some((Change::Qos2To1, qos2 * 3.0 * ack, qos2 * 2.0 * ack)),
        // QoS 0 also drops the two bytes of the packet identifier.
        Some((Change::Qos1To0, qos1 * (ack + 2.0), qos1 * (ack + 2.0))),
    ]
}
