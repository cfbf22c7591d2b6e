//! TCP connections that never come up.

use crate::fleet::{End, Ending};
use crate::model::{Elapsed, IcmpKind, Side};
use crate::rules::context::Context;
use crate::rules::definition::Severity;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "connection-failed",
        family: Network,
        summary: "TCP never came up",
        meaning: "A RST in answer to SYN comes from a closed port, an overloaded listener or a firewall. An ICMP error \
            names the router or firewall that turned it back. Silence means that a firewall drops it, or that the host \
            is away.",
        thresholds: sentences![
            "Silence counts after {SYN_PATIENCE}. It is only a note if the SYN was never sent again.",
        ],
        remedy: "Check the address and port, the firewalls on the way, and that the broker listens on more than loopback.",
        explains: &["reconnect-loop"],
    }
    CONNECTION_FAILED: [],
}

/// A SYN that has waited this long when the capture ends has failed.
const SYN_PATIENCE: Elapsed = Elapsed::seconds(3);

#[derive(Default)]
pub struct ConnectionFailed;

impl ConnectionRule for ConnectionFailed {
    fn close(&mut self, ending: &Ending, cx: &mut Context<'_>) {
        if ending.end != End::ConnectionFailed {
            return;
        }
        let link = cx.evidence.link;
        let icmp = link.health[Side::Client].trouble().and_then(|it| it.icmp);
        let resends: u32 =
            link.health.0.iter().filter_map(|it| Some(it.trouble()?.retransmissions)).sum();
        let variant = match icmp {
            _ if ending.hung_up == Some(Side::Server) => "reset",
            Some(error) if is_from_firewall(error.kind) => "firewall",
            Some(_) => "route",
            None if cx.evidence.now - cx.session.started >= SYN_PATIENCE => "silence",
            None => return,
        };
        let at = link.hangup.map_or(link.latest(), |hangup| hangup.origin);
        let message = format!("no connection to {}: {}", cx.session.server, ending.reason);
        let finding = cx.raise(&CONNECTION_FAILED, None, at, message);
        finding.variant(variant).fact("resends", resends).await_cause();
        if let Some(error) = icmp {
            let what =
                if is_from_firewall(error.kind) { "firewall rules" } else { "routes and links" };
            finding
                .detail(format!("Look at the {what} of {}.", error.from))
                .fact("icmp_from", error.from)
                .fact("icmp", error.kind.to_string());
        } else if variant == "silence" && resends == 0 {
            finding.at_most(Severity::Note).detail(
                "A stack sends an unanswered segment again, so the capture may lack the rest.",
            );
        }
    }
}

fn is_from_firewall(kind: IcmpKind) -> bool {
    matches!(kind, IcmpKind::Prohibited | IcmpKind::PortUnreachable)
}
