//! Why a connection probably ended, where its packets are encrypted.

use super::arrivals::Rival;
use super::ending::{End, Verdict};
use crate::connection::{Evidence, Inference, Likely, Session};
use crate::model::{BySide, ClientAuth, Elapsed, Handshake, Hangup, Origin, Side};

/// A broker that refuses closes in the same breath. A client that is accepted and then evicted lasts longer.
const REFUSAL: Elapsed = Elapsed::millis(500);
/// A health check says goodbye this soon after its answer, and resets before TCP can acknowledge that.
const AT_ONCE: Elapsed = Elapsed::millis(500);

/// The verdict that sizes and timing suggest, if they suggest one.
pub fn verdict(
    session: &Session,
    inference: &Inference,
    rival: Option<Rival>,
    evidence: &Evidence<'_>,
) -> Option<Verdict> {
    let verdict = refused(inference, evidence)
        .or_else(|| disconnected(inference, evidence))
        .or_else(|| taken_over(rival.filter(|it| it.is_mutual || session.ping_period.is_none())?))
        .or_else(|| timed_out(session, inference, evidence))
        .or_else(|| taken_over(rival?))
        .or_else(|| closed_by_alert(inference, evidence))?;
    Some(Verdict { inferred: true, ..verdict })
}

fn refused(inference: &Inference, evidence: &Evidence<'_>) -> Option<Verdict> {
    let (connack, dropped) = (inference.connack?, inference.dropped_at(evidence.link)?);
    let BySide([client, server]) = inference.latest;
    let was_last_word = server?.likely == Likely::Connack
        && client.is_some_and(|it| {
            it.likely == Likely::Connect
                || !it.origin.had_heard(&connack)
                || !dropped.had_heard(&it.origin)
        });
    let reason =
        "the broker probably refused the client: it hung up straight after its first answer";
    (was_last_word && dropped.heard == connack.heard && dropped.time - connack.time < REFUSAL)
        .then(|| Verdict::new(End::Refused, reason, [connack.frame]))
}

fn disconnected(inference: &Inference, evidence: &Evidence<'_>) -> Option<Verdict> {
    let (disconnect, link) = (inference.disconnect?, evidence.link);
    let has_just_heard = inference.latest[Side::Server].is_some_and(|it| {
        disconnect.had_heard(&it.origin) && disconnect.time - it.origin.time < AT_ONCE
    });
    // A client that gives up on a dead link says goodbye too.
    let arrived = evidence.got_through(Side::Client, &disconnect)
        || (has_just_heard && link.was_reset())
        || link.ends[Side::Server].goodbye.is_some()
        || !evidence.shows_bare_segments();
    arrived.then(|| {
        Verdict::new(End::Disconnect, "the client probably disconnected", [disconnect.frame])
    })
}

fn taken_over(rival: Rival) -> Option<Verdict> {
    let reason =
        format!("session {}, from {}, probably took the client id", rival.number, rival.address);
    Some(Verdict::new(End::Takeover, reason, [rival.connect.frame]))
}

fn timed_out(session: &Session, inference: &Inference, evidence: &Evidence<'_>) -> Option<Verdict> {
    let (spoke, silence) = inference.fatal_silence(session, evidence)?;
    let reason =
        format!("the broker hung up after {silence} of silence, probably over the keep-alive");
    Some(Verdict::new(End::KeepAliveTimeout, reason, [spoke.frame]))
}

/// A client may answer the broker's goodbye so fast that its FIN is the first.
fn closed_by_alert(inference: &Inference, evidence: &Evidence<'_>) -> Option<Verdict> {
    let hangup = evidence.link.hangup.filter(|it| it.by == Side::Client)?;
    let alert = inference.dropped_at(evidence.link).filter(|it| hangup.origin.had_heard(it))?;
    let reason = "the broker probably closed the connection, with a TLS goodbye or alert";
    Some(Verdict::new(End::ServerClosed, reason, [alert.frame]))
}

/// What was going on at a hang-up that has no verdict of its own, and the frame that shows it.
pub fn circumstance(
    session: &Session,
    inference: Option<&Inference>,
    hangup: &Hangup,
    evidence: &Evidence<'_>,
) -> Option<(String, Option<u64>)> {
    let tls = session.tls().filter(|_| evidence.is_unbroken())?;
    let at = |words: &str, origin: Option<Origin>| {
        Some((format!(" {words}"), origin.map(|it| it.frame)))
    };
    match (tls.handshake, tls.client_auth) {
        (Handshake::HelloSent, _) => return at("before the TLS hello was answered", None),
        (Handshake::Answered, Some(ClientAuth::Wanted | ClientAuth::Empty)) => {
            return at(
                "during the TLS handshake, in which the broker wanted a client certificate",
                None,
            );
        }
        (Handshake::Answered, _) => return at("during the TLS handshake", None),
        _ => {}
    }
    let inference = inference?;
    if let Some(connect) = inference.connect.filter(|_| inference.connack.is_none()) {
        return at("before the client's first packet was answered", Some(connect.origin));
    }
    let ping = inference
        .unanswered_ping()
        .filter(|it| hangup.by == Side::Client && it.time < hangup.origin.time)?;
    at(
        &format!(
            "{} after what was probably a PINGREQ that had no answer",
            hangup.origin.time - ping.time
        ),
        Some(ping),
    )
}
