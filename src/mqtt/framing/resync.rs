//! Finds the next true packet boundary after a gap or a late start, and invents no packets.

use crate::limits::mqtt::DIAGNOSIS_WINDOW;
use crate::mqtt::chain::{CONVINCING, Chain, ChainEnd, OPENS_WRITE, cut_topic_evidence};
use crate::mqtt::decoder::Decoder;
use crate::mqtt::window::{Urgency, Window};

/// The evidence that is enough where a write begins, once nothing more is coming. A PINGREQ alone in its segment has it.
const LIKELY: u32 = 32;
/// A packet with less evidence is so short that the last bytes of a payload can spell it by chance.
const STANDS_ALONE: u32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resync {
    Found(usize),
    /// No packet begins before this offset. Later bytes must decide about the rest.
    NotBefore(usize),
}

pub fn resync(window: Window<'_>, decoder: Decoder, urgency: Urgency) -> Resync {
    let full = window.len() >= DIAGNOSIS_WINDOW;
    let pressed = full || urgency > Urgency::Open;
    let mut undecided = None;
    let mut rest = window;
    for at in (0..window.len()).filter(|&at| decoder.could_open(&window.bytes[at..])) {
        rest = rest.after(rest.len() - (window.len() - at));
        let chain = Chain::walk(decoder, rest, CONVINCING);
        match weigh(&chain, &rest, urgency, full) {
            Some(true) => return Resync::Found(at),
            Some(false) => {}
            None if !pressed => return Resync::NotBefore(at),
            // A full window must lose half, or every further segment would scan it again.
            None if urgency.is_final() || (full && at < window.len() / 2) => {}
            None => undecided = undecided.or(Some(at)),
        }
    }
    Resync::NotBefore(undecided.unwrap_or(window.len()))
}

/// Whether the chain is made of real packets. Nothing, if only more bytes can tell.
fn weigh(chain: &Chain, window: &Window<'_>, urgency: Urgency, full: bool) -> Option<bool> {
    let mut bits = chain.bits;
    if window.opens_write {
        bits += OPENS_WRITE + cut_topic_evidence(window.bytes).unwrap_or(0);
    }
    let trails_a_payload = !window.opens_write
        && chain.first_bits < STANDS_ALONE
        && chain.packets > 0
        && (chain.end == ChainEnd::Flush && chain.packets == 1
            || window.ends_write_at(chain.first_end));
    // One string that ends in a digit and a letter, and then another, spell the start of a PUBLISH.
    let ends_a_string =
        !window.opens_write && window.bytes.iter().take(2).all(|byte| matches!(byte, b' '..=b'~'));
    let likely = window.opens_write && bits >= LIKELY;
    match chain.end {
        _ if trails_a_payload => Some(false),
        // A packet that fills its write stands, whatever is wrong with the next.
        ChainEnd::Broken => {
            Some(bits >= CONVINCING && chain.packets > 0 && window.ends_write_at(chain.first_end))
        }
        ChainEnd::Unfinished if ends_a_string && chain.packets == 0 => None,
        _ if bits >= CONVINCING => Some(true),
        ChainEnd::Flush if likely && urgency > Urgency::Open => Some(true),
        ChainEnd::Unfinished if likely && (full || urgency.is_final()) => Some(true),
        _ => None,
    }
}

/// Whether the first byte would be taken for a boundary, if nothing more came.
pub fn opens_with_packets(window: Window<'_>, decoder: Decoder) -> bool {
    !window.is_empty()
        && weigh(&Chain::walk(decoder, window, CONVINCING), &window, Urgency::Interrupted, false)
            == Some(true)
}
