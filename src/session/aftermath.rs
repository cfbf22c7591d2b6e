//! What the end of one connection adds to the story of its client.

use super::dialogue::Dialogue;
use super::fleet::Fleet;
use super::fleet::clients::Streak;
use super::fleet::idle::LEAST_IDLE;
use super::fleet::loops::{LONGEST_PERIOD, LOOP_LENGTH, SHORT_CONNECTION};
use super::verdict::{Evidence, PROMPT};
use super::{End, Ending, poison, takeover};
use crate::limits::session::REMEMBERED_MESSAGES;
use crate::model::{Elapsed, Goodbye, Side};
use crate::mqtt::PacketType;
use crate::rules::{Check, Finding};

/// A SYN that has waited this long when the capture ends has failed.
const SYN_PATIENCE: Elapsed = Elapsed::seconds(3);

/// The findings about how a connection ended.
pub fn findings(evidence: &Evidence<'_>, ending: &Ending, fleet: &mut Fleet) -> Vec<Finding> {
    let link = evidence.link;
    let at = link.hangup.map_or(link.latest(), |hangup| hangup.origin);
    let mut findings = Vec::new();
    let lost_pong = evidence.lost_pong().filter(|_| ending.end != End::Disconnect);
    if let Some(pong) = lost_pong {
        let finding = Finding::new(
            Check::ReplyLost,
            None,
            pong,
            "PINGRESP was sent, and the client's TCP never acknowledged it".to_owned(),
        );
        findings.push(
            finding
                .about(PacketType::Pingresp)
                .detail(format!("The connection ended {} later.", at.time - pong.time)),
        );
    }
    match ending.end {
        End::ConnectionFailed
            if link.hangup.is_some_and(|it| it.by == Side::Server)
                || evidence.now - evidence.session.started >= SYN_PATIENCE =>
        {
            let message =
                format!("no connection to {}: {}", evidence.session.server, ending.reason);
            findings.push(Finding::new(Check::ConnectionFailed, None, at, message));
        }
        End::KeepAliveTimeout if lost_pong.is_none() => findings.extend(silence(evidence)),
        End::Takeover => findings.extend(takeover::finding(evidence, fleet)),
        _ => {}
    }
    findings.extend(poison::finding(evidence, ending, fleet));
    findings.extend(
        idle_time(evidence, ending)
            .and_then(|idle| fleet.idle_deaths.add(evidence.session, idle, at)),
    );
    findings
}

/// Keeps what the client must send again if it resumes its session.
pub fn remember_unanswered(evidence: &Evidence<'_>, fleet: &mut Fleet) {
    // A successor has begun already, and would leave these to the connection after it.
    let is_certain = evidence.coverage.is_unbroken()
        && evidence.link.is_two_way()
        && evidence.link.hangup.is_some()
        && evidence.successor.is_none()
        && evidence.session.own_id().is_some();
    if let Some(dialogue) = evidence.dialogue.filter(|_| is_certain)
        && dialogue.handshake.request.as_ref().is_some_and(|request| request.session_outlives)
        && let unanswered = dialogue.flows[Side::Client].first_unanswered(REMEMBERED_MESSAGES)
        && !unanswered.is_empty()
    {
        fleet.clients.history(evidence.session).unanswered = unanswered;
    }
}

/// The silence that the broker gave up on, unless it has been told or is the effect of an unfinished packet.
fn silence(evidence: &Evidence<'_>) -> Option<Finding> {
    let dialogue =
        evidence.dialogue.filter(|_| !evidence.coverage.is_muddled_by_client(evidence.offence))?;
    let at = evidence.dropped_at()?;
    if evidence.session.keep_alive != Some(0) && dialogue.agreed_period(evidence.session).is_none()
    {
        let message = "the broker says that the client was silent past its keep-alive".to_owned();
        return Some(Finding::new(Check::KeepAliveExceeded, Some(Side::Client), at, message));
    }
    let (since, period) = evidence.timed_out()?;
    (dialogue.liveness.silence_told != Some(since))
        .then(|| dialogue.silence_finding(since, period, at, evidence.link))
}

/// How long a connection had been idle when it failed without a reason.
fn idle_time(evidence: &Evidence<'_>, ending: &Ending) -> Option<Elapsed> {
    let (link, dialogue) = (evidence.link, evidence.dialogue?);
    let liveness = &dialogue.liveness;
    let unexplained = matches!(ending.end, End::ClientClosed | End::ServerClosed)
        || (ending.end == End::Takeover && replaced_after_probe(evidence, ending, dialogue));
    if !unexplained || !evidence.coverage.is_unbroken() || !link.is_two_way() {
        return None;
    }
    let idle = match liveness.broke_silence {
        // The first packet after the silence found the connection gone.
        Some((side, idle)) if idle >= LEAST_IDLE && link.ends[side].has_bytes_in_flight() => idle,
        Some((side, idle))
            if idle >= LEAST_IDLE
                && ending.hung_up == Some(side.peer())
                && ending.time - liveness.latest < PROMPT =>
        {
            idle
        }
        _ if ending.end == End::ClientClosed && link.hangup?.how == Goodbye::Fin => return None,
        // With a request open, it was waiting and not idle.
        _ if dialogue.flows.0.iter().any(|flows| !flows.is_empty()) => return None,
        _ => ending.time - liveness.latest,
    };
    (idle >= LEAST_IDLE).then_some(idle)
}

/// Whether the client came back because something that it sent, or was due to send, did not get through.
fn replaced_after_probe(evidence: &Evidence<'_>, ending: &Ending, dialogue: &Dialogue) -> bool {
    let (session, client) = (evidence.session, &evidence.link.ends[Side::Client]);
    let ping_was_due = dialogue
        .agreed_period(session)
        .is_some_and(|period| ending.time - dialogue.liveness.client_spoke.1 >= period);
    evidence.successor.is_some_and(|it| it.address == session.client.ip())
        && client.goodbye != Some(Goodbye::Fin)
        && (ping_was_due || client.has_bytes_in_flight())
}

/// Counts a connection towards a reconnect loop. Returns the streak once it is one.
pub fn streak(
    evidence: &Evidence<'_>,
    ending: &Ending,
    ip_bytes: u64,
    fleet: &mut Fleet,
) -> Option<Streak> {
    let session = evidence.session;
    // Without its client id, a CONNECT may be anyone's.
    evidence.dialogue?.handshake.request.as_ref().and(session.client_id.as_ref())?;
    let may_have_said_goodbye = evidence.coverage.lossy[Side::Client]
        && evidence.offence.is_none()
        && ending.end == End::ClientClosed;
    if matches!(ending.end, End::Disconnect | End::Open)
        || may_have_said_goodbye
        || ending.time - session.started > SHORT_CONNECTION
    {
        fleet
            .clients
            .known(session)
            .into_iter()
            .for_each(|history| history.streak = Streak::default());
        return None;
    }
    let history = fleet.clients.history(session);
    let streak = &mut history.streak;
    // Without an id, connections that overlap are different clients behind one address.
    let is_another = session.own_id().is_none() && session.started < streak.ended;
    if streak.count == 0 || is_another || session.started - streak.latest > LONGEST_PERIOD {
        *streak = Streak { first: session.started, ..Streak::default() };
    }
    *streak = Streak {
        count: streak.count + 1,
        latest: session.started,
        ended: ending.time,
        ip_bytes: streak.ip_bytes + ip_bytes,
        ..*streak
    };
    // A conflict over the id is its own finding, and the loop only its symptom.
    (streak.count >= LOOP_LENGTH && !history.evictions.is_conflict).then_some(*streak)
}
