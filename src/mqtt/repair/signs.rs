//! The cheap signs of trouble. Without one, no hypothesis is tried.

use super::encoding;
use super::evidence::{Evidence, Next};
use super::shape::Shape;
use crate::mqtt::Health;
use crate::mqtt::chain::{Chain, ChainEnd};
use crate::mqtt::decoder::Decoder;
use crate::mqtt::window::{FULL_SEGMENT, Window};

/// The size of an acknowledgement. Any two bytes make its identifier, so a repair to one proves little.
const ACK_SIZE: usize = 4;

#[derive(Clone, Copy)]
pub struct Signs {
    /// The first packet is unfinished, or what follows casts doubt on where it ends.
    pub misframed: bool,
    /// It is faulty, or whole and misframed: the receiver cannot go on as the sender meant.
    pub failed: bool,
    /// It came in several writes.
    pub in_pieces: bool,
    /// It is unfinished, and the sender has had the time to finish it.
    pub stopped: bool,
}

impl Signs {
    /// Whether there is any sign of trouble. It reads nothing but the headers of a few packets.
    pub fn are_present(evidence: &Evidence<'_>) -> bool {
        let Evidence { window, decoder, end, .. } = *evidence;
        let stopped = evidence.urgency.sender_stopped();
        evidence.health() > Health::Clean
            || evidence.next == Next::Garbage
            || (stopped && (end.is_none() || evidence.next == Next::Unclear))
            || (evidence.payload_start().is_some()
                && may_hide_packets(window, decoder, end.unwrap_or(window.len())))
    }

    pub fn of(evidence: &Evidence<'_>) -> Self {
        let Evidence { window, end, .. } = *evidence;
        let misframed = is_misframed(evidence);
        Self {
            misframed,
            failed: evidence.is_faulty() || (misframed && end.is_some()),
            in_pieces: window.splits_write_before(end.unwrap_or(window.len())),
            stopped: end.is_none() && evidence.urgency.sender_stopped(),
        }
    }
}

/// Whether a write within the first `end` bytes begins with a packet. That a write ends there is no sign
/// by itself: relays, TLS and some stacks end one with every segment.
#[cold]
pub fn may_hide_packets(window: Window<'_>, decoder: Decoder, end: usize) -> bool {
    window.write_ends().take_while(|&at| at < end).any(|at| {
        decoder.could_open(&window.bytes[at..]) && {
            let chain = Chain::walk(decoder, window.after(at), 0);
            // One in a hundred segments of random bytes begins like a long packet, with nothing to show for it.
            let may_go_on = chain.bits > 0 || window.len() - at < FULL_SEGMENT;
            chain.packets > 0 || (chain.end != ChainEnd::Broken && may_go_on)
        }
    })
}

fn is_misframed(evidence: &Evidence<'_>) -> bool {
    let Some(end) = evidence.end else { return true };
    match evidence.next {
        Next::SoundPacket | Next::FaultyPackets => false,
        Next::Nothing => evidence.is_faulty() && !evidence.window.ends_write_at(end),
        Next::Unclear => evidence.is_faulty() || evidence.urgency.sender_stopped(),
        Next::Garbage => !evidence.ask_at(end, is_recognisable),
    }
}

/// Whether the bytes are recognisably one packet, however faulty.
fn is_recognisable(evidence: &Evidence<'_>) -> bool {
    evidence.has_true_length()
        || encoding::likeliest(evidence, true)
            .is_some_and(|it| it.shape == Shape::Whole && it.end.at > ACK_SIZE)
}
