//! The packet was written whole, with a wrong length or a field too many or too few.

use super::hypothesis::{Hypothesis, Proposal};
use crate::mqtt::Health;
use crate::mqtt::repair::encoding::{self, Candidate};
use crate::mqtt::repair::evidence::Evidence;
use crate::mqtt::repair::signs::Signs;

pub const MISENCODED_PACKET: Hypothesis = Hypothesis { applies: |_, _| true, propose };

fn propose(evidence: &Evidence<'_>, signs: Signs) -> Option<Proposal> {
    // A packet that the receiver reads without trouble has no reason to have its fields changed.
    let in_trouble = evidence.health() > Health::Clean || signs.failed || signs.stopped;
    let candidate = likeliest(evidence, signs).filter(|it| in_trouble || it.edits.is_empty())?;
    let repair = encoding::repair(evidence, &candidate)?;
    Some(Proposal { repair, conclusive: candidate.is_conclusive(evidence) })
}

pub fn likeliest(evidence: &Evidence<'_>, signs: Signs) -> Option<Candidate> {
    let end_in_doubt = signs.misframed || signs.in_pieces || evidence.health() == Health::Broken;
    encoding::likeliest(evidence, end_in_doubt)
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::*;
    use crate::mqtt::testing::*;
    use crate::mqtt::{Cause, FaultKind, Urgency};

    #[test]
    fn a_repair_never_swallows_packets_whose_lengths_are_right() {
        // Read as 16 bits, 23 00 spans 8,960 bytes, and some write ends just there.
        let faulty = publish(b"k\xfcche/temp", br#"{"seq":100,"temp":21.5}"#);
        assert_eq!(faulty[1], 0x23);
        let stream = faulty.repeat(300);
        for size in [370, 8963, 1460] {
            let heard = Stream::v311().writes(stream.chunks(size)).finish();
            assert_eq!((heard.packets.len(), heard.mistakes()), (300, vec![]), "writes of {size}");
        }
    }

    #[test]
    fn a_connect_shows_each_of_its_mistakes() {
        let body = connect_body(
            3,
            0xc2,
            &[&string("pump"), &string("u".repeat(70)), &string("p".repeat(70))],
        );
        let heard = Stream::v311()
            .write([&[0x10, body.len() as u8], &body[..]].concat())
            .end(Urgency::Dropped);
        let causes = [Cause::Mistake(LengthEncoding), Cause::Fault(FaultKind::UnknownLevel)];
        assert_eq!(heard.causes(), causes);

        // No property length, and the low byte first in two strings.
        let body = connect_body(5, 0x82, &[b"\x04\x00pump", b"\x05\x00admin"]);
        let heard = Stream::v311().write(packet(0x10, &body)).end(Urgency::Dropped);
        assert_eq!(heard.mistakes(), [MissingPropertyLength, StringLength]);
    }

    #[test]
    fn a_sound_packet_that_the_peer_cuts_off_has_no_mistake() {
        let json = format!("[{}]", [r#"{"a":1}"#; 400].join(","));
        let subscribe =
            packet(0x82, &[&[0, 1, 0][..], &string("a/b"), &[0], &string("c"), &[0]].concat());
        let packets = [
            vec![0xe0, 2, 0, 0],
            vec![0x40, 4, 0, 1, 0, 0],
            subscribe,
            packet(0x10, &connect_body(5, 2, &[&[0], &string("pump")])),
            publish_v5("plant/temp", "21.55"),
            publish_v5("plant/temp", json),
        ];
        for (sound, piece) in packets.iter().flat_map(|it| [1, 2, 500].map(|piece| (it, piece))) {
            for cut in (piece..sound.len()).step_by(piece.max(sound.len() / 100)) {
                let heard = Stream::v5().writes(sound[..cut].chunks(piece)).end(Urgency::Dropped);
                assert_eq!(
                    heard.causes(),
                    [],
                    "{cut} bytes of {:x?}, {piece} at a time",
                    &sound[..4]
                );
            }
        }
    }
}
