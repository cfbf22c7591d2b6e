//! Clients that stay silent for longer than they promised.

use crate::connection::{Evidence, GRACE_PERCENT, PacketContext, Transition};
use crate::fleet::{End, Ending};
use crate::model::{Elapsed, Goodbye, Origin, Side, Time};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "keep-alive-exceeded",
        summary: "The client stays silent past its keep-alive",
        meaning: "The client must send some packet within every keep-alive period. Receiving does not count. The \
            finding says whether the client's TCP still answered, which tells a stuck program from a dead link. In \
            TLS without keys, it is inferred when the broker closes after an unusually long silence.",
        thresholds: sentences![
            "The silence exceeds {GRACE_PERCENT}% of the keep-alive by {SLACK}, or the broker hangs up over it.",
        ],
        remedy: "Send PINGREQ when nothing else was sent, from a loop that never blocks. A device that sleeps needs a \
            longer keep-alive, or DISCONNECT first.",
        explains: &["reconnect-loop"],
    }
    KEEP_ALIVE_EXCEEDED: [cite("3.1.2-23", "3.1.2-20 3.1.2-21 3.2.2-21")],
}

/// Timers and networks are not exact.
const SLACK: Elapsed = Elapsed::seconds(1);
/// In a file the broker's hang-up is waited for, this long past two periods, since it shows whether the link was up.
const HANG_UP_WAIT: Elapsed = Elapsed::seconds(10);

#[derive(Default)]
pub struct KeepAlive {
    /// The start of the latest silence that was reported.
    told: Option<Time>,
}

/// The silence that is surely too long.
fn excessive(period: Elapsed) -> Elapsed {
    period.percent(GRACE_PERCENT) + SLACK
}

impl ConnectionRule for KeepAlive {
    #[inline(always)]
    fn packet(&mut self, packet: &PacketContext<'_>, _: &Transition, cx: &mut Context<'_>) {
        if packet.sender == Side::Client
            && let Some(since) = cx.connection.activity.client_spoke_before
            && let Some(period) = cx.connection.agreed_keep_alive(cx.session)
            && packet.origin.time - since > period
        {
            self.silence_ends(since, period, packet.origin, cx);
        }
    }

    fn tick(&mut self, cx: &mut Context<'_>) {
        if !cx.evidence.live {
            return self.look(|period| period.percent(200) + HANG_UP_WAIT, cx);
        }
        self.look(excessive, cx);
        // Someone is watching, and no segment may ever come. A hang-up can still prove what is presumed here.
        if self.told.is_none() && !cx.has_raised(&KEEP_ALIVE_EXCEEDED, Some(Side::Client)) {
            cx.presuming(|cx| Self::default().look(excessive, cx));
        }
    }

    fn close(&mut self, ending: &Ending, cx: &mut Context<'_>) {
        if ending.inferred {
            return report_inferred(ending, cx);
        }
        let (connection, evidence) = (cx.connection, cx.evidence);
        let dropped =
            connection.dropped_at(&evidence).filter(|_| ending.end == End::KeepAliveTimeout);
        let Some(at) = dropped.filter(|_| !has_left_broker_waiting(cx)) else {
            return self.look(excessive, cx);
        };
        if let Some((silence, period)) = connection.timed_out(cx.session, &evidence) {
            if self.told.is_none_or(|told| Some(told) != connection.client_silent_since(&evidence))
            {
                report(silence, period, at, cx);
            }
        } else if cx.session.keep_alive != Some(0)
            && connection.agreed_keep_alive(cx.session).is_none()
        {
            let message = "the broker says that the client was silent past its keep-alive";
            cx.raise(&KEEP_ALIVE_EXCEEDED, Some(Side::Client), at, message);
        }
    }
}

impl KeepAlive {
    /// Takes the client's packet `at` the end of a silence.
    #[cold]
    fn silence_ends(&self, since: Time, period: Elapsed, at: Origin, cx: &mut Context<'_>) {
        let silence = cx.evidence.elapsed(since, at.time);
        if silence > excessive(period)
            && !cx.evidence.lacks_packets_of(Side::Client)
            && self.told.is_none_or(|told| told < since)
        {
            cx.raise(&KEEP_ALIVE_EXCEEDED, Some(Side::Client), at, message(silence, period))
                .fact("silence_ms", silence)
                .fact("keep_alive_ms", period);
        }
    }

    /// Reports a silence that goes on, once the capture proves it longer than the `patience` for its keep-alive.
    fn look(&mut self, patience: impl Fn(Elapsed) -> Elapsed, cx: &mut Context<'_>) {
        let (connection, evidence) = (cx.connection, cx.evidence);
        if let Some(period) = connection.agreed_keep_alive(cx.session)
            && let Some(since) = connection.client_silent_since(&evidence)
            && evidence.link.hangup.is_none()
            && self.told != Some(since)
            && cx.has_waited(since, patience(period))
        {
            self.told = Some(since);
            report(evidence.watched_for(since), period, evidence.link.latest(), cx);
        }
    }
}

/// Whether the client has made a mistake that leaves the broker waiting for bytes, which explains a silence.
fn has_left_broker_waiting(cx: &Context<'_>) -> bool {
    cx.evidence.lacks_packets_of(Side::Client)
        && cx.connection.offence.as_ref().is_some_and(|it| it.sender == Side::Client)
}

fn message(silence: Elapsed, period: Elapsed) -> String {
    format!("the client sent nothing for {silence}, and its keep-alive is {period}")
}

/// Reports a silence that has lasted until `at`.
fn report(silence: Elapsed, period: Elapsed, at: Origin, cx: &mut Context<'_>) {
    let spoke = cx.connection.activity.client_spoke;
    let (variant, state) = link_state(silence, period, at, &cx.evidence);
    cx.raise(&KEEP_ALIVE_EXCEEDED, Some(Side::Client), at, message(silence, period))
        .variant(variant)
        .details(spoke.map(|(frame, _)| format!("Its last packet is in frame {frame}.")))
        .detail(state)
        .fact("silence_ms", silence)
        .fact("keep_alive_ms", period);
}

/// The same where the keep-alive is encrypted.
fn report_inferred(ending: &Ending, cx: &mut Context<'_>) {
    let (session, evidence) = (cx.session, cx.evidence);
    if ending.end == End::KeepAliveTimeout
        && let Some(inference) = &cx.connection.inference
        && let Some((spoke, silence)) = inference.fatal_silence(session, &evidence)
        && let Some(at) = inference.dropped_at(evidence.link)
    {
        let (variant, state) =
            link_state(silence, session.ping_period.unwrap_or(silence.percent(66)), at, &evidence);
        let habit = match session.ping_period {
            Some(period) => format!("Until then it had pinged every {period}."),
            None => "It had never been silent for so long before.".to_owned(),
        };
        let message = format!(
            "the broker hung up after the client had sent nothing for {silence}, which is probably past its keep-alive"
        );
        cx.raise(&KEEP_ALIVE_EXCEEDED, Some(Side::Client), at, message)
            .inferred(true)
            .await_cause()
            .variant(variant)
            .detail(format!("Its last record is in frame {}. {habit}", spoke.frame))
            .detail(state)
            .fact("silence_ms", silence)
            .fact("keep_alive_ms", session.ping_period);
    }
}

/// Whether the client's TCP outlived its silence: a variant of the finding, and a sentence.
fn link_state(
    silence: Elapsed,
    period: Elapsed,
    at: Origin,
    evidence: &Evidence<'_>,
) -> (&'static str, String) {
    let (link, client) = (evidence.link, &evidence.link.ends[Side::Client]);
    let has_answered =
        silence > at.time - client.last_time + period && client.goodbye != Some(Goodbye::Reset);
    if has_answered {
        let frame = client.last_frame;
        (
            "alive",
            format!(
                "Its TCP still answered in frame {frame}, so the link was up and the program did not send PINGREQ."
            ),
        )
    } else if evidence.shows_bare_segments()
        && (link.ends[Side::Server].has_bytes_in_flight() || link.hangup.is_some())
    {
        (
            "gone",
            "Its TCP no longer answered either, so the device or its link was gone.".to_owned(),
        )
    } else {
        ("", "Nothing shows whether its link was still up.".to_owned())
    }
}
