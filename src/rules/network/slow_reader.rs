//! A receiver that does not read as fast as its peer writes.

use crate::fleet::Ending;
use crate::model::{BySide, Elapsed, ShutWindow, Side};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "slow-reader",
        family: Network,
        summary: "The receiver's TCP window stays shut",
        meaning: "Its program does not take bytes from the socket as fast as they come. Messages, acknowledgements \
            and PINGRESP queue up at the sender, and a broker drops messages once its queue is full. A window that \
            is too small for one segment counts as shut.",
        thresholds: sentences![
            "The window is shut for {TOO_LONG} in all before the reader catches up.",
            "That is {SHUT_PERCENT}% of the time or more.",
        ],
        remedy: "Move slow work out of the message callback, subscribe to less, or share the subscription among \
            several clients. If the broker is the slow one, look at its load.",
        explains: &[
            "keep-alive-exceeded",
            "late-delivery",
            "reconnect-loop",
            "reply-lost",
            "unanswered",
            "undelivered",
            "unfinished-packet",
        ],
    }
    SLOW_READER: [],
}

/// A burst keeps a healthy reader behind for less than this.
const TOO_LONG: Elapsed = Elapsed::seconds(5);
/// A window that is open for most of the time limits a far sender, however fast the reader.
const SHUT_PERCENT: i64 = 33;

#[derive(Default)]
pub struct SlowReader {
    is_slow: BySide<bool>,
}

impl ConnectionRule for SlowReader {
    fn tick(&mut self, cx: &mut Context<'_>) {
        for reader in Side::BOTH {
            if let Some(window) = window_of(reader, cx).filter(is_slow)
                && !std::mem::replace(&mut self.is_slow[reader], true)
            {
                report(reader, &window, cx);
                cx.defer_to_close();
            }
        }
    }

    fn close(&mut self, _: &Ending, cx: &mut Context<'_>) {
        for reader in Side::BOTH {
            if let Some(window) = window_of(reader, cx)
                && if self.is_slow[reader] { !cx.evidence.live } else { is_slow(&window) }
            {
                report(reader, &window, cx);
            }
        }
    }
}

fn window_of(reader: Side, cx: &Context<'_>) -> Option<ShutWindow> {
    cx.evidence.link.health[reader].trouble().map(|trouble| trouble.window)
}

fn is_slow(ShutWindow { worst, .. }: &ShutWindow) -> bool {
    worst.shut >= TOO_LONG && worst.shut >= (worst.until - worst.from.time).percent(SHUT_PERCENT)
}

fn report(reader: Side, window: &ShutWindow, cx: &mut Context<'_>) {
    let (worst, noun) = (window.worst, reader.noun());
    let span = worst.until - worst.from.time;
    let message = format!(
        "the {noun} reads too slowly: its TCP window was shut for {} of {span}",
        worst.shut
    );
    let has_caught_up = window.since.is_none() || window.latest != worst;
    cx.raise(&SLOW_READER, Some(reader), worst.from.origin(), message)
        .detail(format!("Whatever the {} sent meanwhile had to wait.", reader.peer().noun()))
        .details((!has_caught_up).then_some("It was still shut when last seen."))
        .fact("shut_ms", worst.shut)
        .fact("during_ms", span)
        .fact("times_shut", window.count);
}
