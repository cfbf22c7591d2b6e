//! The verdicts that rest on TCP alone.

use super::ending::{End, Verdict};
use crate::connection::{Evidence, LargeLoss, PathFailure, SKEW, Session};
use crate::model::{Goodbye, Hangup, Side};

pub fn never_came_up(session: &Session, evidence: &Evidence<'_>) -> Option<Verdict> {
    let link = evidence.link;
    let icmp = link.health[Side::Client].trouble().and_then(|trouble| trouble.icmp);
    let reason = match (link.hangup, icmp) {
        // A capture of one direction shows no third step, and the server's bytes would have counted as one.
        _ if link.established => return None,
        // A listener that answers and resets in one breath had accepted it, wherever the capture has the third step.
        (Some(Hangup { by: Side::Server, origin, .. }), _)
            if link.health[Side::Server].ttl.is_some() && origin.time - session.started < SKEW =>
        {
            return None;
        }
        (Some(Hangup { by: Side::Server, .. }), _) => "the server reset the SYN".to_owned(),
        (_, Some(error)) => format!("{} answered the SYN with ICMP: {}", error.from, error.kind),
        (Some(_), _) => "the client gave up during the TCP handshake".to_owned(),
        _ if link.ends[Side::Server].is_seen() => {
            "the client never completed the TCP handshake".to_owned()
        }
        _ => "the SYN got no answer".to_owned(),
    };
    let frames = [session.first_frame].into_iter().chain(icmp.map(|error| error.frame));
    Some(Verdict::new(End::ConnectionFailed, reason, frames))
}

pub fn reset_in_transit(session: &Session, evidence: &Evidence<'_>) -> Option<Verdict> {
    evidence.link.hangup.filter(|hangup| hangup.how == Goodbye::Reset)?;
    let forged = evidence.forged_reset(session)?;
    let inferred = !forged.sign.is_certain();
    let reason = format!(
        "something on the way {}reset the connection, in the {}'s name",
        if inferred { "probably " } else { "" },
        forged.claims.noun()
    );
    Some(Verdict { inferred, ..Verdict::new(End::ResetInTransit, reason, []) })
}

pub fn link_lost(evidence: &Evidence<'_>) -> Option<Verdict> {
    let (reason, frames) = match evidence.path_failure(evidence.now)? {
        PathFailure::Dead { sender, run } => (
            format!("the {}'s TCP did not answer for {}", sender.peer().noun(), run.duration()),
            vec![run.first.at.frame, run.last.frame],
        ),
        PathFailure::BlackHole { sender, sign } => (
            format!("the {}'s large segments were never acknowledged", sender.noun()),
            match sign {
                LargeLoss::Resent(run) => vec![run.first.at.frame, run.last.frame],
                LargeLoss::Missing(hole) => vec![hole.since.frame],
            },
        ),
    };
    Some(Verdict::new(End::LinkLost, reason, frames))
}
