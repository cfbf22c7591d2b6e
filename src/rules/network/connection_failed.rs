//! TCP connections that never come up.

use crate::fleet::{End, Ending, Fleet};
use crate::model::{Elapsed, Side};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "connection-failed",
        family: Network,
        summary: "TCP never came up",
        meaning: "A reset in answer to SYN means that nothing listens on the port. Silence means that a firewall drops \
            it, or that the host is away.",
        remedy: "Check the address and port, and that the broker listens on more than loopback.",
    }
    CONNECTION_FAILED: [],
}

/// A SYN that has waited this long when the capture ends has failed.
const SYN_PATIENCE: Elapsed = Elapsed::seconds(3);

#[derive(Default)]
pub struct ConnectionFailed;

impl FleetRule for ConnectionFailed {
    type State = ();

    fn close(&mut self, _: &mut (), ending: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        let link = cx.evidence.link;
        if ending.end == End::ConnectionFailed
            && (ending.hung_up == Some(Side::Server)
                || cx.evidence.now - cx.session.started >= SYN_PATIENCE)
        {
            let at = link.hangup.map_or(link.latest(), |hangup| hangup.origin);
            let message = format!("no connection to {}: {}", cx.session.server, ending.reason);
            cx.raise(&CONNECTION_FAILED, None, at, message).await_cause();
        }
    }
}
