//! What the end of one connection adds to the story of its client.

use super::fleet::Fleet;
use super::fleet::clients::{Streak, Successor};
use super::fleet::idle::LEAST_IDLE;
use super::fleet::loops::{LONGEST_PERIOD, LOOP_LENGTH, SHORT_CONNECTION};
use super::verdict::Evidence;
use super::{End, Ending};
use crate::model::{Elapsed, Goodbye, Origin, Side};
use crate::mqtt::{PacketType, quoted};
use crate::rules::{Check, Finding};

/// A hang-up this soon after a message may be over that message.
const PROMPT: Elapsed = Elapsed::seconds(2);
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
        End::KeepAliveTimeout if lost_pong.is_none() => {
            let silence = evidence
                .timed_out()
                .zip(evidence.dialogue)
                .filter(|((since, _), it)| it.liveness.silence_told != Some(*since));
            findings.extend(silence.map(|((since, period), dialogue)| {
                dialogue.silence_finding(since, period, at, link)
            }));
        }
        End::Takeover => findings
            .extend(evidence.successor.and_then(|successor| takeover(evidence, successor, fleet))),
        _ => {}
    }
    findings.extend(poison(evidence, ending, fleet));
    findings.extend(
        idle_time(evidence, ending)
            .and_then(|idle| fleet.idle_deaths.add(evidence.session, idle, at)),
    );
    findings
}

/// Tells two clients on one id from one client that replaces its own dead socket.
fn takeover(evidence: &Evidence<'_>, successor: Successor, fleet: &mut Fleet) -> Option<Finding> {
    let (session, client) = (evidence.session, &evidence.link.ends[Side::Client]);
    let address = session.client.ip();
    // Only a program that still holds the socket closes it in turn. A rebooted device resets it, or says nothing.
    let alive = client.goodbye == Some(Goodbye::Fin) || client.last_data > successor.origin.time;
    let history = fleet.clients.history(session);
    let comes_back = history.evictions.1 == Some(successor.address) && address != successor.address;
    let rapid = successor.origin.time - session.started < SHORT_CONNECTION;
    history.evictions = (if alive { history.evictions.0 + 1 } else { 0 }, Some(address));
    let id = quoted(session.client_id.as_deref().unwrap_or_default());

    if (alive && (address != successor.address || history.evictions.0 >= 2))
        || (comes_back && rapid)
    {
        let message = match address == successor.address {
            true => {
                format!("two clients at {address} share the client id {id}, and evict each other")
            }
            false => format!(
                "the clients at {address} and {} share the client id {id}",
                successor.address
            ),
        };
        let proof = if alive {
            "The evicted client was alive: it closed its side in turn."
        } else {
            "They take it back from each other."
        };
        let finding = Finding::new(Check::ClientIdConflict, None, successor.origin, message)
            .about(PacketType::Connect);
        let finding =
            finding.detail(format!("Session {} evicts this one.", successor.number)).detail(proof);
        return (!std::mem::replace(&mut history.conflict_reported, true)).then_some(finding);
    }
    let state = if alive { "was still open" } else { "was dead" };
    let message = format!(
        "session {} replaces this connection, which {state}, under the client id {id}",
        successor.number
    );
    (!history.conflict_reported)
        .then(|| Finding::new(Check::ConnectionReplaced, None, successor.origin, message))
}

/// A message that the receiver hangs up on, for the second time in a row.
fn poison(evidence: &Evidence<'_>, ending: &Ending, fleet: &mut Fleet) -> Option<Finding> {
    let dialogue = evidence.dialogue.filter(|dialogue| dialogue.handshake.request.is_some())?;
    let hung_up = matches!(
        ending.end,
        End::ServerClosed | End::ClientClosed | End::ServerDisconnect | End::ProtocolError
    );
    let ended_by = if dialogue.handshake.farewells[Side::Server].is_some() {
        Some(Side::Server)
    } else {
        ending.hung_up
    };
    let fatal = dialogue.latest_message.filter(|message| {
        let sender = message.straw.sender;
        let unanswered =
            message.id.is_none_or(|id| dialogue.flows[sender].is_awaiting_first_answer(id));
        hung_up
            && ended_by == Some(sender.peer())
            && unanswered
            && ending.time - message.finished < PROMPT
            && evidence.coverage.is_unbroken()
    });
    let Some(message) = fatal else {
        fleet
            .clients
            .known(evidence.session)
            .into_iter()
            .for_each(|history| history.last_straw = None);
        return None;
    };
    let history = fleet.clients.history(evidence.session);
    let (_, first_frame, count) = history
        .last_straw
        .filter(|earlier| earlier.0 == message.straw)
        .unwrap_or((message.straw, message.frame, 0));
    history.last_straw = Some((message.straw, first_frame, count + 1));
    // At QoS 0 nothing is resent, so an equal message twice may be chance.
    if count + 1 != if message.id.is_some() { 2 } else { 3 } {
        return None;
    }
    let topic = dialogue.suspect.as_ref().and_then(|suspect| suspect.1.clone());
    let to = topic.as_deref().map_or(String::new(), |topic| format!(" to {}", quoted(topic)));
    let text = format!(
        "the same PUBLISH{to}, of {} bytes, has ended {} connections in a row",
        message.size,
        count + 1
    );
    let at = Origin { frame: message.frame, time: message.finished, ..Origin::default() };
    let receiver = message.straw.sender.peer().noun();
    let finding = Finding::new(Check::PoisonMessage, Some(message.straw.sender), at, text)
        .about(PacketType::Publish);
    let finding = finding.detail(format!(
        "The {receiver} hangs up {} after it. The first copy is in frame {first_frame}.",
        ending.time - message.finished
    ));
    Some(Finding { topic, ..finding })
}

/// How long a connection had been idle when it failed without a reason.
fn idle_time(evidence: &Evidence<'_>, ending: &Ending) -> Option<Elapsed> {
    let (link, liveness) = (evidence.link, &evidence.dialogue?.liveness);
    let unexplained = matches!(ending.end, End::ClientClosed | End::ServerClosed)
        || (ending.end == End::Takeover && link.ends[Side::Client].goodbye != Some(Goodbye::Fin));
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
        _ => ending.time - liveness.latest,
    };
    (idle >= LEAST_IDLE).then_some(idle)
}

/// Counts a connection towards a reconnect loop. Returns the streak once it is one.
pub fn streak(
    evidence: &Evidence<'_>,
    ending: &Ending,
    ip_bytes: u64,
    fleet: &mut Fleet,
) -> Option<Streak> {
    let session = evidence.session;
    evidence.dialogue?.handshake.request.as_ref()?;
    if matches!(ending.end, End::Disconnect | End::Open)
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
    if streak.count == 0 || session.started - streak.latest > LONGEST_PERIOD {
        *streak = Streak { first: session.started, ..Streak::default() };
    }
    *streak = Streak {
        count: streak.count + 1,
        latest: session.started,
        ip_bytes: streak.ip_bytes + ip_bytes,
        ..*streak
    };
    // A conflict over the id is its own finding, and the loop only its symptom.
    (streak.count >= LOOP_LENGTH && !history.conflict_reported).then_some(*streak)
}
