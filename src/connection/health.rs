//! TCP's figures, as sinks are told them.

use crate::model::{Elapsed, Health, Link, Side, Time};

/// What TCP has shown of one side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TcpHealth {
    /// The shortest time from the capture point to this side and back.
    pub round_trip: Option<Elapsed>,
    /// Its segments with payload.
    pub segments: u32,
    /// Its segments that were seen twice, or that filled a hole late.
    pub retransmissions: u32,
    /// For how long its receive window was shut, in all.
    pub window_shut: Elapsed,
    /// Its keep-alive probes, and its probes of a shut window.
    pub probes: u32,
    /// The TTL with which its segments arrived.
    pub ttl: Option<u8>,
}

impl TcpHealth {
    pub(crate) fn of(health: &Health) -> Self {
        Self {
            round_trip: health.round_trip,
            segments: health.segments,
            retransmissions: health.trouble().map_or(0, |it| it.retransmissions),
            window_shut: health.trouble().map_or(Elapsed::ZERO, |it| it.window.total),
            probes: health.probes,
            ttl: health.ttl.map(|(_, highest)| highest),
        }
    }
}

/// Where the time went that the client waited for one of the broker's answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shares {
    /// The answer's delay, less the shortest round trip to the broker. Zero where a retransmission lies in it.
    pub broker: Elapsed,
    /// The rest, and the shortest round trip from the capture point to the client.
    pub network: Elapsed,
}

impl Shares {
    /// Of an answer that passed the capture point at `time`, `delay` after its request.
    #[inline]
    pub(crate) fn of(delay: Elapsed, time: Time, link: &Link) -> Option<Self> {
        let delay = delay.max(Elapsed::ZERO);
        let to_broker = link.health[Side::Server].round_trip?.min(delay);
        let to_client = link.health[Side::Client].round_trip?;
        let mut troubles = link.health.0.iter().filter_map(Health::trouble);
        Some(
            if troubles.any(|it| it.retransmissions > 0 && time - it.last_retransmission <= delay) {
                Self { broker: Elapsed::ZERO, network: delay + to_client }
            } else {
                Self { broker: delay - to_broker, network: to_broker + to_client }
            },
        )
    }
}
