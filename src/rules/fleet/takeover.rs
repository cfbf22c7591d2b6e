//! Tells two clients on one id from one client that replaces its own dead socket.

use std::net::IpAddr;

use super::memory::{A_DAY, remember};
use crate::connection::Evidence;
use crate::fleet::{ClientKey, ClientMap, End, Ending, Fleet, PROMPT, Rival};
use crate::model::{Elapsed, Goodbye, Origin, Side};
use crate::mqtt::{PacketType, quoted};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    CONFLICT {
        name: "client-id-conflict",
        summary: "Two clients share one client id",
        meaning: "A broker keeps one connection for each id, so each CONNECT evicts the other client, which \
            reconnects. The evicted connections were alive, so this is not one device replacing a dead socket. In TLS without \
            keys, it is inferred where each is dropped the moment that the other connects.",
        remedy: "Give every device and process an id of its own, such as one made from a serial number.",
        explains: &["reconnect-loop", "subscription-lost"],
    }
    CLIENT_ID_CONFLICT: [cite("3.1.4-2", "3.1.4-3")],
}

rule! {
    REPLACED {
        name: "connection-replaced",
        severity: Note,
        summary: "A client replaced its own earlier connection",
        meaning: "The broker still held a connection with this client id, and closed it. That is normal after a reboot \
            or a lost link.",
        remedy: "Nothing, unless it is frequent: then find out why the device gives up its connections.",
    }
    CONNECTION_REPLACED: [],
}

/// A device does not die, restart and connect again within this time of connecting.
const BRISK: Elapsed = Elapsed::seconds(10);
/// Nor does it move between two addresses and back within this time.
const TOO_SOON_TO_ROAM: Elapsed = Elapsed::seconds(60);

/// What the evictions of one client id have shown.
#[derive(Default)]
struct Evictions {
    /// How many in a row pointed at two clients.
    suspicious: u32,
    /// How many in a row have not been reported as a conflict.
    uncounted: u64,
    /// The address that was evicted last.
    victim: Option<IpAddr>,
    is_conflict: bool,
}

#[derive(Default)]
pub struct Takeovers(ClientMap<Evictions>);

impl FleetRule for Takeovers {
    type State = ();

    fn close(&mut self, _: &mut (), ending: &Ending, fleet: &mut Fleet, cx: &mut Context<'_>) {
        if ending.end == End::Takeover && ending.inferred {
            ending.rival.into_iter().for_each(|rival| judge_inferred(rival, cx));
        } else if ending.end == End::Takeover {
            let key = ClientKey::of(cx.session);
            let mut evictions = self.0.take(&key, cx.evidence.now).unwrap_or_default();
            judge(&mut evictions, fleet, cx);
            remember(&mut self.0, key, evictions, A_DAY, cx);
        }
    }
}

fn judge(evictions: &mut Evictions, fleet: &Fleet, cx: &mut Context<'_>) -> Option<()> {
    let (session, evidence) = (cx.session, cx.evidence);
    let (id, successor) = (quoted(session.own_id()?), fleet.successor_of(session));
    let at = successor.map(|it| it.connect).or(cx.connection.dropped_at(&evidence))?;
    let (address, rival) = (session.client.ip(), successor.map(|it| it.address));
    let alive = was_in_use(&evidence, at);
    let elsewhere = rival.is_some_and(|rival| rival != address);
    let comes_back = elsewhere && evictions.victim == rival;
    let lasted = at.time - session.started;
    let was_reset = evidence.link.ends[Side::Server].goodbye == Some(Goodbye::Reset);
    // The weaker the sign of two clients, the more often it must be seen.
    let needed = if (alive && elsewhere) || (comes_back && lasted < TOO_SOON_TO_ROAM) {
        Some(1)
    } else if alive || comes_back {
        Some(2)
    } else {
        // A reset gets no answer even from a live client.
        (was_reset && lasted < BRISK).then_some(3)
    };
    evictions.suspicious = needed.map_or(0, |_| evictions.suspicious.saturating_add(1));
    evictions.uncounted =
        if needed.is_some() || evictions.is_conflict { evictions.uncounted + 1 } else { 1 };
    evictions.victim = Some(address);
    evictions.is_conflict |= needed.is_some_and(|needed| evictions.suspicious >= needed);
    if !evictions.is_conflict {
        let (number, state) =
            (successor?.number, if alive { ", which was still alive," } else { "" });
        let message =
            format!("session {number} replaces this connection{state} under the client id {id}");
        cx.raise(&CONNECTION_REPLACED, None, at, message).fact("by_session", number);
        return Some(());
    }
    let message = match rival {
        Some(rival) if elsewhere => {
            format!("the clients at {address} and {rival} share the client id {id}")
        }
        Some(_) => format!("two clients at {address} share the client id {id}"),
        None => format!(
            "the client at {address} shares the client id {id} with one outside the capture"
        ),
    };
    let finding = cx.raise(&CLIENT_ID_CONFLICT, None, at, message);
    finding.clients = 2;
    finding
        .about(PacketType::Connect)
        .in_sessions(std::mem::take(&mut evictions.uncounted))
        .fact("by_session", successor.map(|it| it.number))
        .fact("by_address", rival)
        .details(successor.map(|it| format!("Session {} evicts this one.", it.number)))
        .detail(if alive {
            "The evicted client still answered, so it was not replacing a dead socket."
        } else {
            "They keep taking it back from each other."
        });
    Some(())
}

/// One eviction that is only inferred may be chance, so it takes two clients that evict each other.
fn judge_inferred(rival: Rival, cx: &mut Context<'_>) {
    let (address, at) = (cx.session.client.ip(), rival.connect);
    let elsewhere = rival.address != address;
    let is_brief = at.time - cx.session.started < TOO_SOON_TO_ROAM;
    let finding = if rival.is_mutual && (was_in_use(&cx.evidence, at) || (elsewhere && is_brief)) {
        let who = match elsewhere {
            true => format!("the clients at {address} and {}", rival.address),
            false => format!("two clients at {address}"),
        };
        let finding =
            cx.raise(&CLIENT_ID_CONFLICT, None, at, format!("{who} probably share a client id"));
        finding.clients = 2;
        finding
            .fact("by_address", rival.address)
            .detail("The broker drops each the moment that the other connects.")
    } else {
        let message = format!(
            "session {} probably replaces this connection under its client id",
            rival.number
        );
        cx.raise(&CONNECTION_REPLACED, None, at, message)
    };
    finding.inferred(true).fact("by_session", rival.number);
}

/// A kernel keeps a closed socket, and answers on it, for as long as it has bytes that do not get through.
fn was_in_use(evidence: &Evidence<'_>, evicted: Origin) -> bool {
    let stuck_since = evidence.link.health[Side::Client]
        .trouble()
        .and_then(|it| it.unanswered.map(|run| run.first.at).or(it.hole.map(|hole| hole.since)));
    was_alive(evidence, evicted)
        && stuck_since.is_none_or(|since| evicted.time - since.time < PROMPT)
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
