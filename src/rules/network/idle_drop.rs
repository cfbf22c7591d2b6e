//! Connections that die while idle, as they do behind a NAT.

use std::collections::VecDeque;
use std::net::IpAddr;

use super::stall;
use crate::connection::PathFailure;
use crate::connection::path::LEAST_IDLE;
use crate::fleet::{End, Ending, Fleet, PROMPT};
use crate::model::{Elapsed, Goodbye, SegmentKind, Sending, Side, Time};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "idle-drop",
        family: Network,
        summary: "The path died while the connection was idle",
        meaning: "A NAT, firewall or load balancer has probably forgotten the connection. The first segment after a \
            silence was never acknowledged, or got a RST from something that no longer knew it. A silence that the \
            path has survived before does not count.",
        thresholds: sentences![
            "The silence is {LEAST_IDLE} or more.",
            "Hang-ups count too, when {PATTERN} come after the same silence of {LEAST_TIMEOUT} or more.",
        ],
        remedy: "Set the keep-alive well below that silence, or raise the timeout of the device in between.",
        explains: stall::EFFECTS,
    }
    FORGOTTEN: [],
    CLOSED_WHEN_IDLE: [],
}

/// No proxy or load balancer closes idle connections sooner.
const LEAST_TIMEOUT: Elapsed = Elapsed::seconds(25);
/// How many hang-ups make a pattern.
const PATTERN: usize = 3;
/// How many of the latest are compared.
const REMEMBERED: usize = 32;

/// The broker, the silence and the time of the latest hang-ups on idle connections.
#[derive(Default)]
pub struct IdleDrop(VecDeque<(IpAddr, Elapsed, Time)>);

impl FleetRule for IdleDrop {
    type State = ();

    fn tick(&mut self, _: &mut (), _: &mut Fleet, cx: &mut Context<'_>) {
        look_for_resends(None, cx);
    }

    fn close(&mut self, _: &mut (), ending: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        look_for_resends(Some(ending), cx);
        if let Some((sender, segment)) = refused_after_idle_time(ending, cx) {
            let sentence = format!(
                "The {}'s next segment got a RST from something that no longer knew the connection.",
                sender.noun()
            );
            report(sender, &segment, sentence, cx);
        } else if let Some(idle) = silence_before_hang_up(ending, cx) {
            self.compare(idle, ending, cx);
        }
    }
}

/// Whether a segment that failed was the first after a silence that may have killed the path.
///
/// A broker that gives up on a silent client does not count: its timer set that silence, whenever the path died.
pub fn follows_idle_time(sender: Side, segment: &Sending, cx: &Context<'_>) -> bool {
    let gives_up = sender == Side::Server
        && (segment.kind == SegmentKind::Fin
            || cx.session.keep_alive_period().is_some_and(|it| segment.silence > it.percent(110))
            || cx.evidence.link.hangup.is_some_and(|it| {
                it.by == sender
                    && it.how == Goodbye::Fin
                    && it.origin.time - segment.at.time < PROMPT
            }));
    !gives_up && cx.evidence.is_longest_silence(segment.silence)
}

/// The segment after a silence that was answered by a RST, and its sender.
pub fn refused_after_idle_time(ending: &Ending, cx: &Context<'_>) -> Option<(Side, Sending)> {
    let (claims, reset) = cx.evidence.first_reset().filter(|_| ending.end != End::Disconnect)?;
    let segment = reset.answers.filter(|it| it.kind != SegmentKind::Syn)?;
    let is_dropped = if cx.evidence.forged_reset(cx.session).is_some() {
        cx.evidence.is_longest_silence(idle_time(claims.peer(), &segment, cx))
    } else {
        // A device forgets its connections whenever it restarts. A broker that does so is heard closing them.
        claims == Side::Server
            && !reset.has_ack
            && ending.hung_up == Some(claims)
            && cx.evidence.is_longest_silence(segment.silence)
    };
    is_dropped.then_some((claims.peer(), segment))
}

/// The silence that the path did not survive. The client would have ended a longer one with a ping.
fn idle_time(sender: Side, segment: &Sending, cx: &Context<'_>) -> Elapsed {
    let ping = cx.session.keep_alive_period().filter(|_| sender == Side::Server);
    ping.map_or(segment.silence, |period| period.min(segment.silence))
}

fn look_for_resends(ending: Option<&Ending>, cx: &mut Context<'_>) {
    if let Some(PathFailure::Dead { sender, run }) = stall::failure(ending, cx)
        && follows_idle_time(sender, &run.first, cx)
    {
        let sentence = format!("{}, and got no acknowledgement.", stall::describe(sender, &run));
        report(sender, &run.first, sentence, cx);
    }
}

fn report(sender: Side, segment: &Sending, what_happened: String, cx: &mut Context<'_>) {
    if cx.has_raised(&FORGOTTEN, None) {
        return;
    }
    let (idle, address) = (idle_time(sender, segment, cx), cx.session.client.ip());
    let survived = Some(cx.evidence.survived_silence()).filter(|&it| it >= Elapsed::seconds(1));
    let message = format!(
        "a NAT or firewall probably forgot the connection from {address} within {idle} of silence"
    );
    cx.raise(&FORGOTTEN, None, segment.at.origin(), message)
        .inferred(true)
        .detail(what_happened)
        .details(survived.map(|it| format!("The path had survived {it} of silence.")))
        .fact("idle_ms", idle)
        .fact("survived_ms", survived);
}

/// How long the connection had been idle when the broker's side hung up, though no keep-alive had run out.
fn silence_before_hang_up(ending: &Ending, cx: &Context<'_>) -> Option<Elapsed> {
    if !matches!(ending.end, End::ServerClosed | End::ResetInTransit) {
        return None;
    }
    let silence = match cx.evidence.first_reset() {
        Some((_, reset)) if reset.at.time == ending.time => {
            reset.answers.map_or(reset.silence, |it| it.silence)
        }
        _ => {
            ending.time
                - cx.connection.activity.latest.0.iter().flatten().map(|it| it.finished).max()?
        }
    };
    let is_unexplained = cx.session.keep_alive.is_some() && cx.evidence.is_unbroken();
    (is_unexplained && silence >= LEAST_TIMEOUT && cx.evidence.is_longest_silence(silence))
        .then_some(silence)
}

impl IdleDrop {
    fn compare(&mut self, idle: Elapsed, ending: &Ending, cx: &mut Context<'_>) {
        let broker = cx.session.server.ip();
        let alike = || {
            let is_close = move |other: Elapsed| (other - idle).0.abs() <= idle.percent(10).0;
            self.0.iter().filter(move |it| it.0 == broker && is_close(it.1))
        };
        // Connections that die together were ended by one event, and not each by its own silence.
        let (count, are_apart) =
            (alike().count() + 1, alike().any(|it| ending.time - it.2 > PROMPT));
        if count >= PATTERN && are_apart {
            let shortest = alike().map(|it| it.1).fold(idle, Elapsed::min);
            let message = format!(
                "a proxy or firewall probably closes connections after {shortest} of silence"
            );
            let at = cx.evidence.link.latest();
            cx.raise(&CLOSED_WHEN_IDLE, None, at, message)
                .inferred(true)
                .times(if count == PATTERN { count as u64 } else { 1 })
                .detail(format!(
                    "{count} connections ended after about that long, each at its own time."
                ))
                .fact("idle_ms", shortest);
        }
        if self.0.len() >= REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back((broker, idle, ending.time));
    }
}
