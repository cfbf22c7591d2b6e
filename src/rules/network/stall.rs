//! What the rules about a failed path share: when to judge, and the words for a run of resends.

use crate::connection::{LargeLoss, PathFailure};
use crate::fleet::{End, Ending};
use crate::model::{Elapsed, SegmentKind, Side, Unanswered};
use crate::rules::context::Context;

/// While a connection lasts, a segment is repeated for this long before that is told.
const PATIENCE: Elapsed = Elapsed::seconds(10);

/// What follows when a connection's segments no longer arrive.
pub const EFFECTS: &[&str] = &[
    "closed-on-packet",
    "connect-dropped",
    "connection-failed",
    "fixed-lifetime",
    "invalid-retry",
    "keep-alive-exceeded",
    "late-delivery",
    "left-open",
    "packet-loss",
    "reconnect-loop",
    "reply-lost",
    "subscription-lost",
    "unanswered",
    "undelivered",
    "unfinished-packet",
];

/// The failure of the path that is to be told now. `ending` is absent while the connection lasts.
pub fn failure(ending: Option<&Ending>, cx: &Context<'_>) -> Option<PathFailure> {
    let evidence = &cx.evidence;
    let Some(ending) = ending else {
        return evidence.path_failure(evidence.link.latest().time).filter(|it| match it {
            PathFailure::Dead { run, .. }
            | PathFailure::BlackHole { sign: LargeLoss::Resent(run), .. } => {
                run.duration() >= PATIENCE && evidence.link.hangup.is_none()
            }
            PathFailure::BlackHole { .. } => true,
        });
    };
    evidence.path_failure(evidence.now).filter(|it| {
        !(has_left(ending) && matches!(it, PathFailure::Dead { sender: Side::Server, .. }))
    })
}

/// A client that has disconnected, or was refused, need not wait for the broker's last segments.
pub fn has_left(ending: &Ending) -> bool {
    matches!(ending.end, End::Disconnect | End::Refused)
}

/// "The client sent the same 31 bytes 6 times in 7.6 s".
pub fn describe(sender: Side, run: &Unanswered) -> String {
    let what = match run.first.kind {
        SegmentKind::Fin => "its FIN".to_owned(),
        SegmentKind::Probe => "a TCP probe".to_owned(),
        SegmentKind::Syn | SegmentKind::Data => format!("the same {} bytes", run.first.size),
    };
    let (noun, times) = (sender.noun(), run.resends.saturating_add(1));
    format!("The {noun} sent {what} {times} times in {}", run.duration())
}
