//! Connections that die after the same idle time, as they do behind a NAT.

use std::collections::VecDeque;
use std::net::IpAddr;

use crate::connection::{PacketContext, Transition};
use crate::fleet::{End, Ending, Fleet, PROMPT};
use crate::model::{Elapsed, Side, Time};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "idle-drop",
        family: Network,
        summary: "Connections die after the same idle time",
        meaning: "Three or more connections failed after about the same silence. A NAT, firewall or load balancer has \
            probably forgotten them.",
        remedy: "Set the keep-alive below that time, or raise the timeout of the device in between.",
    }
    IDLE_DROP: [],
}

/// A shorter silence is below any timeout that is in use.
const LEAST_IDLE: Elapsed = Elapsed::seconds(20);
/// How many deaths make a pattern.
const PATTERN: usize = 3;
/// How many of the latest deaths are compared.
const REMEMBERED: usize = 32;

/// The broker, the idle time and the end of the latest connections that died idle.
#[derive(Default)]
pub struct IdleDrop(VecDeque<(IpAddr, Elapsed, Time)>);

#[derive(Default)]
pub struct Silence {
    latest: Option<Time>,
    /// The silence before the latest packets, if one side sent them all.
    broken_by: Option<(Side, Elapsed)>,
}

impl FleetRule for IdleDrop {
    type State = Silence;

    fn packet(
        &mut self,
        state: &mut Silence,
        packet: &PacketContext<'_>,
        _: &Transition,
        _: &mut Fleet,
        _: &mut Context<'_>,
    ) {
        let Some(latest) = state.latest.replace(packet.framed.finished) else { return };
        let silence = packet.origin.time - latest;
        if state.broken_by.is_none_or(|(side, idle)| side != packet.sender || silence > idle) {
            state.broken_by = Some((packet.sender, silence));
        }
    }

    fn close(&mut self, state: &mut Silence, ending: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        let Some(idle) = idle_time(state, ending, cx).filter(|&idle| idle >= LEAST_IDLE) else {
            return;
        };
        let broker = cx.session.server.ip();
        let alike = self
            .0
            .iter()
            .filter(|it| it.0 == broker && (it.1.0 - idle.0).abs() <= idle.percent(10).0);
        // Connections that die together were ended by one event, and not each by its own silence.
        let (count, are_apart) =
            (alike.clone().count() + 1, alike.clone().any(|it| ending.time - it.2 > PROMPT));
        if count == PATTERN && are_apart {
            let at = cx.evidence.link.latest();
            cx.raise(&IDLE_DROP, None, at, format!("{count} connections died after about {idle} of silence"))
                .detail("A NAT or firewall probably forgets idle connections: set the keep-alive well below that time.")
                .fact("idle_ms", idle);
        }
        if self.0.len() >= REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back((broker, idle, ending.time));
    }
}

/// How long a connection had been idle when it failed without a reason.
fn idle_time(state: &Silence, ending: &Ending, cx: &Context<'_>) -> Option<Elapsed> {
    let (link, since_latest) = (cx.evidence.link, ending.time - state.latest?);
    if !matches!(ending.end, End::ClientClosed | End::ServerClosed) || !cx.evidence.is_unbroken() {
        return None;
    }
    // The first packet after the silence found the connection gone.
    let failed = state.broken_by.filter(|&(side, _)| {
        link.ends[side].has_bytes_in_flight()
            || (ending.hung_up == Some(side.peer()) && since_latest < PROMPT)
    });
    failed.map(|(_, idle)| idle).or((ending.end == End::ServerClosed).then_some(since_latest))
}
