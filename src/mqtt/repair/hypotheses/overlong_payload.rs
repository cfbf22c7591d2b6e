//! A payload goes on far past its packet's length, and its true end is not in sight.

use super::hypothesis::{Hypothesis, Proposal};
use crate::mqtt::repair::draft::Draft;
use crate::mqtt::repair::evidence::{Evidence, Next, SEARCH_PAST_END};
use crate::mqtt::repair::repaired::Repair;
use crate::mqtt::repair::shape::Shape;
use crate::mqtt::repair::signs::Signs;
use crate::mqtt::{Header, Mistake};

pub const OVERLONG_PAYLOAD: Hypothesis = Hypothesis { applies, propose };

fn applies(evidence: &Evidence<'_>, signs: Signs) -> bool {
    evidence.payload_start().is_some()
        && !evidence.is_faulty()
        && evidence.next == Next::Garbage
        && signs.misframed
        && !evidence.lines_up()
}

fn propose(evidence: &Evidence<'_>, _: Signs) -> Option<Proposal> {
    let (packet, end, window) = (evidence.packet?, evidence.end?, evidence.window);
    let beyond = window.bytes.get(end..end + SEARCH_PAST_END)?;
    let goes_on_alike = match evidence.shape_as_read()? {
        Shape::Binary => Shape::of_ends(beyond, beyond) == Shape::Binary,
        Shape::Text | Shape::CutJson => Shape::of_ends(beyond, beyond) != Shape::Binary,
        Shape::Empty | Shape::Scalar | Shape::Whole => false,
    };
    if !goes_on_alike
        || (end..end + SEARCH_PAST_END).any(|at| evidence.boundary(at).followed.is_some())
    {
        return None;
    }

    let header = Header::parse(packet.bytes).ok()?;
    let message = format!(
        "PUBLISH has Remaining Length {}, but its payload goes on past that",
        header.remaining
    );
    let mut draft = Draft::new(evidence, Mistake::LengthMismatch, 1, end, message);
    draft.point(1..header.len, "too low".to_owned());
    draft.detail(format!(
        "The {} takes the rest of the payload for new packets.",
        evidence.receiver()
    ));
    if header.remaining <= u16::MAX.into() {
        draft.detail(
            "A length that is kept in 16 bits overflows like this above 65,535.".to_owned(),
        );
    }
    let repair = Repair {
        meant: Some(packet.bytes.to_vec()),
        loses_sync: true,
        ..Repair::skipping(end, draft)
    };
    // The true end may still come, and with it the exact mistake.
    Some(Proposal { repair, conclusive: false })
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::LengthMismatch;
    use crate::mqtt::testing::*;
    use crate::mqtt::{Cause, Urgency, varint};

    fn overflowed(size: usize, seed: u64) -> Vec<u8> {
        let body = [string("camera/picture"), noise(size, seed)].concat();
        [vec![0x30], varint(body.len() % 65_536), body].concat()
    }

    #[test]
    fn it_is_named_when_the_peer_hangs_up_first() {
        for seed in 0..20 {
            let sent = &overflowed(75_000, seed)[..16_000];
            let heard = Stream::v311().writes(sent.chunks(1448)).end(Urgency::Dropped);
            assert_eq!(
                (heard.causes(), heard.packets.len()),
                (vec![Cause::Mistake(LengthMismatch)], 1),
                "{seed}"
            );
        }
    }

    #[test]
    fn the_packets_after_the_true_end_are_read() {
        for size in [66_000, 75_000, 140_000, 300_000] {
            let heard =
                Stream::v311().writes(overflowed(size, 1).chunks(1448)).sound_packets().finish();
            assert_eq!(heard.causes(), [Cause::Mistake(LengthMismatch)], "{size}");
            assert_eq!(heard.packets.len(), 1 + SOUND_PACKETS);
        }
    }
}
