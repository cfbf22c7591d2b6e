//! Connections that stay open when a side must close them.

use crate::fleet::Ending;
use crate::model::{Elapsed, Origin, Side};
use crate::rules::context::Context;
use crate::rules::definition::Check;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "left-open",
        family: Conversation,
        impact: Degradation,
        summary: "A connection stays open when it should close",
        meaning: "Whoever sends DISCONNECT or a refusal must close. A broker must drop a client that is silent for \
            one and a half keep-alive periods.",
        thresholds: sentences![
            "A side has {PATIENCE} to close.",
            "A broker may serve a silent client for {SERVED_PERCENT}% of the keep-alive, and {PATIENCE} more.",
        ],
        remedy: "Close the socket after the last packet. Look for a proxy that holds connections open.",
    }
    OPEN_AFTER_DISCONNECT: [cite("3.14.4-1", "3.14.4-2 4.13.2-1 4.12.1-2")],
    OPEN_AFTER_REFUSAL: [cite("3.2.2-5 3.1.3-9", "3.2.2-7 3.1.4-2 3.1.3-8 3.1.2-2 4.12.0-1 4.12.0-4 4.13.2-1")],
    KEEP_ALIVE_NOT_ENFORCED: [cite("3.1.2-24", "3.1.2-22 3.2.2-22")],
}

/// How long a side may take to close.
const PATIENCE: Elapsed = Elapsed::seconds(10);
/// Brokers look for silent clients only now and then, so they get this much of the keep-alive period.
const SERVED_PERCENT: i64 = 200;

#[derive(Default)]
pub struct LeftOpen;

impl ConnectionRule for LeftOpen {
    fn tick(&mut self, cx: &mut Context<'_>) {
        let (connection, link) = (cx.connection, cx.evidence.link);
        if !cx.evidence.shows_bare_segments() {
            return;
        }
        for side in Side::BOTH {
            if let Some(disconnect) = connection.handshake.disconnects[side] {
                expect_close(&OPEN_AFTER_DISCONNECT, side, disconnect.origin, "its DISCONNECT", cx);
            }
        }
        if let Some(refusal) = connection.handshake.refusal() {
            expect_close(&OPEN_AFTER_REFUSAL, Side::Server, refusal.origin, "its refusal", cx);
        }
        if let Some(period) = connection.agreed_keep_alive(cx.session)
            && let Some(since) = connection.client_silent_since(&cx.evidence)
            && let Some(served) = connection.activity.latest[Side::Server]
            && let silence = cx.evidence.elapsed(since, served.finished)
            && silence > period.percent(SERVED_PERCENT) + PATIENCE
            && cx.evidence.confirmed_until().is_some()
            && !cx.has_raised(&KEEP_ALIVE_NOT_ENFORCED, Some(Side::Server))
        {
            let message =
                format!("the broker still serves a client that has been silent for {silence}");
            let at = Origin { frame: served.frame, time: served.finished, ..link.latest() };
            cx.raise(&KEEP_ALIVE_NOT_ENFORCED, Some(Side::Server), at, message)
                .fact("silence_ms", silence);
        }
    }

    fn close(&mut self, _: &Ending, cx: &mut Context<'_>) {
        self.tick(cx);
    }
}

fn expect_close(
    check: &'static Check,
    side: Side,
    after: Origin,
    what: &str,
    cx: &mut Context<'_>,
) {
    let (link, end) = (cx.evidence.link, &cx.evidence.link.ends[side]);
    // A FIN that the capture missed shows in the acknowledgement of one more byte.
    let has_closed_unseen =
        |heard| end.goodbye.is_none() && end.sent.is_some_and(|sent| heard - sent > 0);
    let is_late =
        link.hangup.map_or(end.acked.is_none_or(|acked| !has_closed_unseen(acked)), |hangup| {
            cx.evidence.elapsed(after.time, hangup.origin.time) >= PATIENCE
                && (hangup.by == side
                    || end.sent.is_none_or(|sent| hangup.origin.heard - sent <= 0))
        });
    if is_late && cx.has_waited(after.time, PATIENCE) && !cx.has_raised(check, Some(side)) {
        let message =
            format!("the {} has not closed the connection {PATIENCE} after {what}", side.noun());
        cx.raise(check, Some(side), after, message).fact("waited_ms", PATIENCE);
    }
}
