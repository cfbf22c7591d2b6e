//! Connections that die while idle, as they do behind a NAT.

use std::collections::VecDeque;
use std::net::IpAddr;

use super::{link_lost, stall};
use crate::connection::PathFailure;
use crate::connection::path::{LEAST_IDLE, SLOW_RESENDS};
use crate::fleet::{ClientKey, ClientMap, End, Ending, Fleet, PROMPT};
use crate::model::{Elapsed, Goodbye, Origin, SegmentKind, Sending, Side, Time, Unanswered};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "idle-drop",
        family: Network,
        summary: "The path died while the connection was idle",
        meaning: "A NAT, firewall or load balancer has probably forgotten the connection. The first segment after a \
            silence was never acknowledged, or got a RST from something that no longer knew it. A silence that the \
            path has survived before does not count. At the broker, the client is back from the same address while \
            its old connection stays dead, or its segments arrive from another port.",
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
/// A client that gives a connection up tries a new one within this time of its last resend.
const NEXT_ATTEMPT: Elapsed = Elapsed::seconds(60);
/// How long the verdict on that attempt may be in coming.
const ATTEMPT_WAIT: Elapsed = Elapsed::seconds(3600);

#[derive(Default)]
pub struct IdleDrop {
    /// The broker, the silence and the time of the latest hang-ups on idle connections.
    hangups: VecDeque<(IpAddr, Elapsed, Time)>,
    /// The latest RSTs with which a broker answered a segment of no connection.
    strays: VecDeque<Origin>,
    /// By address, the resends of a client whose connection seemed forgotten.
    guesses: ClientMap<Unanswered>,
}

impl FleetRule for IdleDrop {
    type State = ();

    fn tick(&mut self, _: &mut (), _: &mut Fleet, cx: &mut Context<'_>) {
        self.look_for_resends(None, cx);
    }

    fn close(&mut self, _: &mut (), ending: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        self.look_for_resends(Some(ending), cx);
        if ending.end == End::ConnectionFailed {
            self.correct_guess(cx);
        }
        if let Some((sender, segment)) = refused_after_idle_time(ending, cx) {
            let sentence = format!(
                "The {}'s next segment got a RST from something that no longer knew the connection.",
                sender.noun()
            );
            report(idle_time(sender, &segment, cx), segment.at.origin(), sentence, cx);
        } else if let Some(reset) = answer_to_stray(cx) {
            remember(&mut self.strays, reset);
        } else if let Some((idle, reset)) = self.own_stray(cx) {
            let sentence = "The client's next segment came from another port or address, so the broker reset it.";
            report(idle, reset, sentence.to_owned(), cx);
        } else if let Some(idle) = silence_before_hang_up(ending, cx) {
            self.compare(idle, ending, cx);
        }
    }
}

/// Whether a run of resends tells of a connection that was forgotten, and not of a lost link.
pub fn is_forgotten(
    sender: Side,
    run: &Unanswered,
    ending: Option<&Ending>,
    cx: &Context<'_>,
) -> bool {
    follows_idle_time(sender, &run.first, cx) || comeback_during(sender, run, ending, cx).is_some()
}

/// Whether a ping was due in a silence, after more time than the path had been through.
pub fn hides_first_ping(silence: Elapsed, cx: &Context<'_>) -> bool {
    cx.evidence.is_longest_silence(silence)
        && cx
            .session
            .keep_alive_period()
            .is_none_or(|it| silence >= it && cx.evidence.is_longest_silence(it))
}

/// The client's new CONNECT, if the broker's resends went on past it. The link is then up, and a device that had
/// restarted would reset them.
fn comeback_during(
    sender: Side,
    run: &Unanswered,
    ending: Option<&Ending>,
    cx: &Context<'_>,
) -> Option<Origin> {
    ending?.comeback.filter(|it| {
        sender == Side::Server
            && it.frame < run.last.frame
            && hides_first_ping(run.first.silence, cx)
    })
}

/// Whether a segment that failed was the first after a silence that may have killed the path.
///
/// A broker that gives up on a silent client does not count: its timer set that silence, whenever the path died.
fn follows_idle_time(sender: Side, segment: &Sending, cx: &Context<'_>) -> bool {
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

/// The broker's RST, if that is all that it sent on a connection that it never opened.
fn answer_to_stray(cx: &Context<'_>) -> Option<Origin> {
    let link = cx.evidence.link;
    let is_stray =
        link.health[Side::Server].ttl.is_none() && link.health[Side::Client].segments > 0;
    Some(link.hangup.filter(|it| is_stray && it.by == Side::Server)?.origin)
}

fn remember<T>(latest: &mut VecDeque<T>, new: T) {
    if latest.len() >= REMEMBERED {
        latest.pop_front();
    }
    latest.push_back(new);
}

fn report(idle: Elapsed, at: Origin, what_happened: String, cx: &mut Context<'_>) {
    if cx.has_raised(&FORGOTTEN, None) {
        return;
    }
    let address = cx.session.client.ip();
    let survived = Some(cx.evidence.survived_silence()).filter(|&it| it >= Elapsed::seconds(1));
    let message = format!(
        "a NAT or firewall probably forgot the connection from {address} within {idle} of silence"
    );
    cx.raise(&FORGOTTEN, None, at, message)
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
                - Side::BOTH.into_iter().filter_map(|it| cx.connection.last_spoke(it)).max()?
        }
    };
    let is_unexplained = (cx.session.keep_alive.is_some() || cx.connection.inference.is_some())
        && cx.evidence.is_unbroken();
    (is_unexplained && silence >= LEAST_TIMEOUT && cx.evidence.is_longest_silence(silence))
        .then_some(silence)
}

impl IdleDrop {
    fn look_for_resends(&mut self, ending: Option<&Ending>, cx: &mut Context<'_>) {
        if let Some(PathFailure::Dead { sender, run }) = stall::failure(ending, cx)
            && is_forgotten(sender, &run, ending, cx)
        {
            let though = comeback_during(sender, &run, ending, cx).map_or(String::new(), |it| {
                format!(", though the client was back in frame {}", it.frame)
            });
            let sentence =
                format!("{}, and got no acknowledgement{though}.", stall::describe(sender, &run));
            if sender == Side::Client {
                self.guesses.insert(
                    ClientKey::of_address(cx.session),
                    run,
                    cx.evidence.now,
                    ATTEMPT_WAIT,
                );
            }
            report(idle_time(sender, &run.first, cx), run.first.at.origin(), sentence, cx);
        }
    }

    /// A NAT that has forgotten one connection lets the next one through.
    fn correct_guess(&mut self, cx: &mut Context<'_>) -> Option<()> {
        let (link, started, now) = (cx.evidence.link, cx.session.started, cx.evidence.now);
        let key = ClientKey::of_address(cx.session);
        let run = *self.guesses.get(&key, now)?;
        if (run.first.at.time..run.last.time + NEXT_ATTEMPT).contains(&started)
            && link.health[Side::Server].ttl.is_none()
            && link.health[Side::Client].trouble()?.retransmissions >= SLOW_RESENDS
        {
            self.guesses.take(&key, now);
            link_lost::report_failed_attempt(&run, cx);
        }
        Some(())
    }

    /// The RST to a stray segment that had this connection's numbers, and the silence before it.
    fn own_stray(&self, cx: &Context<'_>) -> Option<(Elapsed, Origin)> {
        let [client, server] = &cx.evidence.link.ends.0;
        let reset = self.strays.iter().find(|it| Some(it.sent) == server.acked)?;
        let idle = reset.time - client.last_data.max(cx.connection.last_spoke(Side::Server)?);
        cx.evidence.is_longest_silence(idle).then_some((idle, *reset))
    }

    fn compare(&mut self, idle: Elapsed, ending: &Ending, cx: &mut Context<'_>) {
        let broker = cx.session.server.ip();
        let alike = || {
            let is_close = move |other: Elapsed| (other - idle).0.abs() <= idle.percent(10).0;
            self.hangups.iter().filter(move |it| it.0 == broker && is_close(it.1))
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
            let doubt = cx.session.keep_alive.is_none().then_some("The keep-alive is encrypted, so the timer may also be the broker's own, for a missing ping.");
            cx.raise(&CLOSED_WHEN_IDLE, None, at, message)
                .inferred(true)
                .in_sessions(if count == PATTERN { count as u64 } else { 1 })
                .detail(format!(
                    "{count} connections ended after about that long, each at its own time."
                ))
                .details(doubt)
                .fact("idle_ms", shortest);
        }
        remember(&mut self.hangups, (broker, idle, ending.time));
    }
}
