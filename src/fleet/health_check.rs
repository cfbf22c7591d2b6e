//! Connections that only test whether the port is open.

use super::ending::{End, Verdict};
use crate::connection::{Connection, Evidence, Session};
use crate::model::{Elapsed, Goodbye, Handshake, Hangup, Side};

/// A balancer hangs up as soon as it is connected. A client that is silent for longer is stuck.
pub const HEALTH_CHECK: Elapsed = Elapsed::seconds(2);

/// The verdict on a connection that its client opened only to leave.
pub fn verdict(
    session: &Session,
    connection: &Connection,
    evidence: &Evidence<'_>,
) -> Option<Verdict> {
    let hangup =
        evidence.link.hangup.filter(|it| it.origin.time - session.started < HEALTH_CHECK)?;
    // Without a byte of its own in the capture, only the hang-up's number shows that none is missing.
    let end = &evidence.link.ends[hangup.by];
    let is_in_sequence = end.sent.or(end.acked).is_none_or(|next| hangup.origin.sent - next <= 1);
    let is_empty = connection.activity.latest.0.iter().all(Option::is_none)
        && connection.offence.is_none()
        && connection.layer_failure.is_none()
        && evidence.is_whole()
        && is_in_sequence;
    if !is_empty
        || !has_idle_layers(session, connection, &hangup)
        || evidence.forged_reset(session).is_some()
    {
        return None;
    }
    // The only bytes that leave a session without a layer are a PROXY header that names no client.
    let is_local = evidence.link.ends[Side::Client].last_data >= session.started
        && session.proxy.is_none()
        && session.tls().is_none();
    // A broker may be quicker to close than the client that has said goodbye in TLS.
    let answers_goodbye = (connection.inference.as_ref())
        .and_then(|it| it.alerts[Side::Client])
        .is_some_and(|alert| hangup.origin.had_heard(&alert));
    let end = match hangup.by {
        Side::Client => End::ClientClosed,
        Side::Server if is_local || answers_goodbye => End::ServerClosed,
        Side::Server => return None,
    };
    let verb = if hangup.how == Goodbye::Reset { "reset" } else { "closed" };
    let reason = format!(
        "the {} {verb} the connection before any packet, as in a health check",
        hangup.by.noun()
    );
    Some(Verdict::new(end, reason, []))
}

/// Whether the layers around MQTT are no more than a PROXY header and a TLS handshake that went well.
fn has_idle_layers(session: &Session, connection: &Connection, hangup: &Hangup) -> bool {
    let has_idle_records = connection.inference.as_ref().is_none_or(|it| {
        // An alert that answers no goodbye rejects the client's certificate.
        let goodbye = it.alerts[Side::Client].unwrap_or(hangup.origin);
        it.latest.0.iter().all(Option::is_none)
            && it.alerts[Side::Server].is_none_or(|alert| alert.frame > goodbye.frame)
    });
    has_idle_records
        && session.tls().is_none_or(|tls| tls.handshake == Handshake::Finished)
        && session.wrapping.as_ref().is_none_or(|it| it.tunnel.is_none() && it.websocket.is_none())
}
