//! A row of the table.

use crate::mqtt::repair::evidence::Evidence;
use crate::mqtt::repair::repaired::Repair;
use crate::mqtt::repair::signs::Signs;
use crate::mqtt::{Packet, quoted};

pub struct Hypothesis {
    /// A cheap test that it could explain these signs.
    pub applies: fn(&Evidence<'_>, Signs) -> bool,
    pub propose: fn(&Evidence<'_>, Signs) -> Option<Proposal>,
}

pub struct Proposal {
    pub repair: Repair,
    /// More bytes could not change it. Otherwise it is taken only when none are coming.
    pub conclusive: bool,
}

/// Its type, and its topic if it has one.
pub fn named(packet: &Packet<'_>) -> String {
    packet
        .topic
        .map_or(packet.kind.to_string(), |topic| format!("{} to {}", packet.kind, quoted(topic)))
}
