//! What the capture, or the analysis, lacks.

use crate::model::{Gap, GapCause, Notice, NoticeKind, Side};
use crate::mqtt::byte_count;
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    GAP {
        name: "capture-gap",
        family: Capture,
        severity: Note,
        summary: "The capture lacks some of a session's bytes",
        meaning: "Frames were dropped or cut by the capture, not by the devices. Packets that lay wholly inside a gap \
            are not counted, and checks that depend on them are off for the rest of the session.",
        remedy: "Capture whole frames (`-s 0`) with a larger buffer (`-B`) and a narrow filter.",
    }
    FRAMES_MISSED: [],
    FRAMES_CUT: [],
}

rule! {
    LIMIT {
        name: "limit-reached",
        family: Capture,
        severity: Note,
        summary: "The analysis reached one of its limits",
        meaning: "Memory is bounded, so past a stated limit something is forgotten or no longer checked. The finding \
            says what.",
        remedy: "Split the capture, or capture fewer hosts.",
    }
    LIMIT_REACHED: [],
}

#[derive(Default)]
pub struct Capture;

impl ConnectionRule for Capture {
    fn gap(&mut self, sender: Side, gap: &Gap, cx: &mut Context<'_>) {
        let check = match gap.cause {
            GapCause::Missed => &FRAMES_MISSED,
            GapCause::Cut => &FRAMES_CUT,
            GapCause::Lost | GapCause::Unreadable => return,
        };
        if cx.has_raised(check, None) {
            return;
        }
        let (amount, noun) = (
            gap.len.map_or("some bytes".to_owned(), |len| byte_count(len as usize)),
            sender.noun(),
        );
        let message = if gap.cause == GapCause::Cut {
            format!("the capture cut {amount} off a frame from the {noun}")
        } else {
            format!("the capture missed {amount} from the {noun}")
        };
        cx.raise(check, None, gap.origin, message)
            .detail("That is no fault of the devices. Counts in this session may be too low.")
            .fact("bytes", gap.len);
    }

    fn notice(&mut self, notice: &Notice, cx: &mut Context<'_>) {
        if notice.kind == NoticeKind::LimitReached {
            limit_reached(&notice.text, cx);
        }
    }
}

/// Says what a bound has cost this connection, once.
pub fn limit_reached(cost: &str, cx: &mut Context<'_>) {
    if !cx.has_raised(&LIMIT_REACHED, None) {
        let at = cx.evidence.link.latest();
        cx.raise(&LIMIT_REACHED, None, at, cost);
    }
}
