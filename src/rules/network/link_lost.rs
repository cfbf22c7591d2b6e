//! A side whose TCP stops answering.

use super::{idle_drop, stall};
use crate::connection::PathFailure;
use crate::connection::path::{
    DEAD_AFTER, DEAD_DESPITE_LOSS, DEAD_RESENDS, SLOW_DEAD_AFTER, SLOW_RESENDS,
};
use crate::fleet::{Ending, PROMPT};
use crate::model::{Elapsed, Side, Unanswered};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "link-lost",
        family: Network,
        summary: "A side's TCP stopped answering",
        meaning: "Data, a FIN or a keep-alive probe was sent again and again, and was not acknowledged. TCP answers \
            even for a program that is stuck, so the link or the whole host was gone. From the broker's end, a NAT \
            that forgot an idle connection looks the same until the client is back. A device that switches off after its DISCONNECT or FIN is \
            no finding.",
        thresholds: sentences![
            "It takes {DEAD_RESENDS} resends over {DEAD_AFTER}.",
            "From a slow stack, {SLOW_RESENDS} resends over {SLOW_DEAD_AFTER} are enough.",
            "On a path that loses much anyway, it takes {DEAD_DESPITE_LOSS} resends.",
            "An outage that the connection survives counts from {LONG_OUTAGE}.",
        ],
        remedy: "Check the power, the radio coverage and the route of the side that went quiet. A capture at its own \
            end tells a dead link from a dead device.",
        explains: stall::EFFECTS,
    }
    LINK_LOST: [],
}

/// An outage that the connection survives is told if it lasts this long.
const LONG_OUTAGE: Elapsed = Elapsed::seconds(10);

#[derive(Default)]
pub struct LinkLost {
    /// The frame at which the latest run that was told began.
    told: u64,
}

impl ConnectionRule for LinkLost {
    fn tick(&mut self, cx: &mut Context<'_>) {
        self.look(None, cx);
    }

    fn close(&mut self, ending: &Ending, cx: &mut Context<'_>) {
        let evidence = cx.evidence;
        for sender in Side::BOTH {
            let outage = evidence.link.health[sender].trouble().and_then(|it| it.longest_outage);
            if let Some(run) = outage.filter(|it| is_felt(sender, it, ending))
                && evidence.is_dead(sender, &run)
                && std::mem::replace(&mut self.told, run.first.at.frame) == 0
            {
                report_outage(sender, &run, cx);
            }
        }
        self.look(Some(ending), cx);
    }
}

impl LinkLost {
    fn look(&mut self, ending: Option<&Ending>, cx: &mut Context<'_>) {
        if let Some(PathFailure::Dead { sender, run }) = stall::failure(ending, cx)
            && !idle_drop::is_forgotten(sender, &run, ending, cx)
            && std::mem::replace(&mut self.told, run.first.at.frame) != run.first.at.frame
        {
            report(sender, &run, cx);
        }
    }
}

/// Whether an outage was long, or made the broker give the connection up.
fn is_felt(sender: Side, run: &Unanswered, ending: &Ending) -> bool {
    match ending.hung_up == Some(sender) && ending.time - run.first.at.time < PROMPT {
        true => sender == Side::Server && !stall::has_left(ending),
        false => run.duration() >= LONG_OUTAGE,
    }
}

fn report(sender: Side, run: &Unanswered, cx: &mut Context<'_>) {
    let (silent, link) = (sender.peer(), cx.evidence.link);
    let address = cx.session.address(silent).ip();
    let icmp = link.health[sender].trouble().and_then(|it| it.icmp);
    let last_heard = Some(link.ends[silent].last_frame).filter(|&frame| frame > 0);
    let may_be_nat = run.peer_spoke.is_none() && idle_drop::hides_first_ping(run.first.silence, cx);
    let (variant, circumstance) = match run.peer_spoke {
        Some(at) => (
            "one way",
            Some(format!(
                "The {}'s own segments still came, as in frame {}, so only the way to it was cut.",
                silent.noun(),
                at.frame
            )),
        ),
        None if may_be_nat => (
            "while idle",
            Some(format!(
                "It had been silent since frame {}. If the device is up, a NAT or firewall at {address} probably \
                 forgot the idle connection: try a shorter keep-alive.",
                last_heard.unwrap_or(cx.session.first_frame)
            )),
        ),
        None => (
            silent.name(),
            last_heard.map(|it| format!("The {} was last heard in frame {it}.", silent.noun())),
        ),
    };
    let message = format!("the {} at {address} stopped answering, even in TCP", silent.noun());
    cx.raise(&LINK_LOST, None, run.first.at.origin(), message)
        .variant(variant)
        .advise(advice(silent))
        .detail(format!("{}, and got no acknowledgement.", stall::describe(sender, run)))
        .details(circumstance)
        .details(icmp.map(|it| format!("{} answered with ICMP: {}.", it.from, it.kind)))
        .fact("silent_side", silent.name())
        .fact("resends", run.resends)
        .fact("unanswered_ms", run.duration())
        .suspected = may_be_nat.then_some(idle_drop::RULE.name);
}

/// Reports a new connection that gets no more answer than the client's `run` of resends on an idle one.
pub fn report_failed_attempt(run: &Unanswered, cx: &mut Context<'_>) {
    let address = cx.session.server.ip();
    let message = format!("the broker at {address} stopped answering, even new connections");
    cx.raise(&LINK_LOST, None, cx.session.start(), message)
        .variant("new connections")
        .advise(advice(Side::Server))
        .detail(format!(
            "An idle connection had gone unanswered from frame {}. A NAT that had only forgotten it would let this \
             one through.",
            run.first.at.frame
        ))
        .fact("silent_side", Side::Server.name())
        .fact("resends", run.resends)
        .fact("unanswered_ms", run.duration())
        .corrects = Some(idle_drop::RULE.name);
}

fn advice(silent: Side) -> &'static str {
    match silent {
        Side::Client => RULE.remedy,
        Side::Server => {
            "Check the client's own link first: its radio coverage and its router. If other clients lost the \
            broker too, check the broker's host and its route."
        }
    }
}

fn report_outage(sender: Side, run: &Unanswered, cx: &mut Context<'_>) {
    let (silent, duration) = (sender.peer(), run.duration());
    let address = cx.session.address(silent).ip();
    let message =
        format!("the {} at {address} was out of reach for up to {duration}", silent.noun());
    cx.raise(&LINK_LOST, None, run.first.at.origin(), message)
        .variant("recovered")
        .advise(advice(silent))
        .detail(format!("{} before it got through.", stall::describe(sender, run)))
        .fact("silent_side", silent.name())
        .fact("resends", run.resends)
        .fact("unanswered_ms", duration);
}
