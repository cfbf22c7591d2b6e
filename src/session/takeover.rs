//! Tells two clients on one id from one client that replaces its own dead socket.

use std::net::IpAddr;

use super::fleet::Fleet;
use super::fleet::loops::SHORT_CONNECTION;
use super::verdict::Evidence;
use crate::model::{Elapsed, Goodbye, Origin, Side};
use crate::mqtt::{PacketType, quoted};
use crate::rules::{Check, Finding};

/// A device does not die, restart and connect again within this time of connecting.
const BRISK: Elapsed = Elapsed::seconds(10);

/// What the evictions of one client id have shown.
#[derive(Default)]
pub struct Evictions {
    /// How many in a row pointed at two clients.
    suspicious: u32,
    /// The address that was evicted last.
    victim: Option<IpAddr>,
    pub is_conflict: bool,
}

/// The finding about a connection that lost its client id.
pub fn finding(evidence: &Evidence<'_>, fleet: &mut Fleet) -> Option<Finding> {
    let (session, link) = (evidence.session, evidence.link);
    let id = quoted(session.own_id()?);
    let at = evidence.successor.map(|it| it.origin).or(evidence.dropped_at())?;
    let (address, rival) = (session.client.ip(), evidence.successor.map(|it| it.address));
    let evictions = &mut fleet.clients.history(session).evictions;

    let alive = was_alive(evidence, at);
    let elsewhere = rival.is_some_and(|rival| rival != address);
    let comes_back = elsewhere && evictions.victim == rival;
    let lasted = at.time - session.started;
    let was_reset = link.ends[Side::Server].goodbye == Some(Goodbye::Reset);
    // The weaker the sign of two clients, the more often it must be seen.
    let needed = if (alive && elsewhere) || (comes_back && lasted < SHORT_CONNECTION) {
        Some(1)
    } else if alive || comes_back {
        Some(2)
    } else {
        // A reset gets no answer even from a live client.
        (was_reset && lasted < BRISK).then_some(3)
    };
    evictions.suspicious = needed.map_or(0, |_| evictions.suspicious.saturating_add(1));
    evictions.victim = Some(address);
    if evictions.is_conflict {
        return None;
    }
    if needed.is_none_or(|needed| evictions.suspicious < needed) {
        let number = evidence.successor?.number;
        let state = if alive { ", which was still alive," } else { "" };
        let message =
            format!("session {number} replaces this connection{state} under the client id {id}");
        return Some(Finding::new(Check::ConnectionReplaced, None, at, message));
    }
    evictions.is_conflict = true;
    let message = match rival {
        Some(rival) if elsewhere => {
            format!("the clients at {address} and {rival} share the client id {id}")
        }
        Some(_) => format!("two clients at {address} share the client id {id}"),
        None => format!(
            "the client at {address} shares the client id {id} with one outside the capture"
        ),
    };
    let mut finding =
        Finding::new(Check::ClientIdConflict, None, at, message).about(PacketType::Connect);
    finding
        .details
        .extend(evidence.successor.map(|it| format!("Session {} evicts this one.", it.number)));
    Some(finding.detail(if alive {
        "The evicted client still answered, so it was not replacing a dead socket."
    } else {
        "They keep taking it back from each other."
    }))
}

/// Only a program that still holds the socket answers on it. A rebooted device resets it, or says nothing.
pub fn was_alive(evidence: &Evidence<'_>, evicted: Origin) -> bool {
    let client = &evidence.link.ends[Side::Client];
    match client.goodbye {
        Some(Goodbye::Reset) => client.last_data > evicted.time,
        Some(Goodbye::Fin) => true,
        None => client.last_frame > evicted.frame,
    }
}
