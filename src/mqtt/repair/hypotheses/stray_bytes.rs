//! Bytes that are no packet lie between packets: a line ending, a modem command, the rest of a buffer.

use super::hypothesis::{Hypothesis, Proposal};
use crate::mqtt::chain::SHORT_PACKET;
use crate::mqtt::repair::draft::Draft;
use crate::mqtt::repair::evidence::{Boundary, Evidence, Next};
use crate::mqtt::repair::repaired::Repair;
use crate::mqtt::repair::shape::{self, is_printable};
use crate::mqtt::repair::signs::Signs;
use crate::mqtt::{Header, Health, Mistake, Packet, PacketType};

/// The longest run that is passed over to reach the next packet. A whole send buffer may be written by mistake.
const LONGEST_RUN: usize = 4096;
/// A run no longer than this cannot be told from a fixed header.
const FEW: usize = 2;
/// A packet's first string begins within this many bytes.
const STRING_REACH: usize = 12;

pub const STRAY_BYTES: Hypothesis = Hypothesis { applies, propose };

fn applies(evidence: &Evidence<'_>, signs: Signs) -> bool {
    evidence.window.hole.len == 0
        && (evidence.is_faulty()
            || (signs.stopped && evidence.window.len() <= FEW)
            || is_rest_of_buffer(evidence))
}

fn propose(evidence: &Evidence<'_>, signs: Signs) -> Option<Proposal> {
    let mut ends = evidence.boundaries(&[]).into_iter();
    let end =
        ends.find(|&end| end.at <= LONGEST_RUN && end.lines_up() && are_strays(evidence, end))?;
    let is_a_packet =
        evidence.has_true_length() && (!signs.misframed || evidence.next == Next::Unclear);
    if is_a_packet && !lines_up_by_chance(evidence, end) {
        return None;
    }

    let bytes = &evidence.window.bytes[..end.at];
    let what = match bytes {
        b"\r\n" => "a line ending (CR LF) lies".to_owned(),
        b"\n" => "a line feed lies".to_owned(),
        [0] => "a NUL, as ends a C string, lies".to_owned(),
        [_] => "1 foreign byte lies".to_owned(),
        _ => format!("{} foreign bytes lie", bytes.len()),
    };
    let mut draft =
        Draft::new(evidence, Mistake::StrayBytes, 0, end.at, format!("{what} between packets"));
    draft.point(0..end.at, "should not be sent".to_owned());
    draft.detail(format!(
        "The {} takes {} for the start of a packet ({}).",
        evidence.receiver(),
        if bytes.len() == 1 { "it" } else { "the first byte" },
        PacketType::of(bytes[0]).map_or("the reserved type 0", PacketType::name)
    ));
    if !is_chatter(bytes) && is_rest_of_buffer(evidence) {
        draft.detail(
            "They share a write with the packet before them: check the size that is passed to it."
                .to_owned(),
        );
    }
    let conclusive =
        end.is_well_followed() || (end.followed.is_some() && !evidence.decoder.could_open(bytes));
    Some(Proposal { repair: Repair::skipping(end.at, draft.of_no_packet()), conclusive })
}

fn are_strays(evidence: &Evidence<'_>, end: Boundary) -> bool {
    let may_be_unfinished = !evidence.is_faulty() && end.followed.is_none();
    let begins_no_packet = !evidence.could_be_packet() && (end.followed.is_some() || end.at <= FEW);
    is_rest_of_buffer(evidence)
        || (!may_be_unfinished
            && (is_chatter(&evidence.window.bytes[..end.at]) || begins_no_packet))
}

fn is_chatter(bytes: &[u8]) -> bool {
    bytes.is_ascii() && (bytes.len() <= FEW || !bytes.contains(&0))
}

/// Whether the bytes go on from the last packet in the same write, and nothing in them speaks for a packet.
/// Memory can begin with any byte, so a possible fixed header is not enough.
pub fn is_rest_of_buffer(evidence: &Evidence<'_>) -> bool {
    let may_be_packet = match evidence.packet {
        None => evidence.could_be_packet(),
        Some(packet) if has_string(&packet) => true,
        Some(_) if evidence.is_faulty() => {
            evidence.health() == Health::Invalid
                && evidence.could_be_packet()
                && evidence.next == Next::Unclear
        }
        Some(packet) if evidence.end.is_some() || packet.bytes.len() <= Header::LONGEST => true,
        Some(packet) => {
            evidence.could_be_packet()
                && (packet.kind == PacketType::Publish || packet.size <= LONGEST_RUN)
        }
    };
    !evidence.window.opens_write && !may_be_packet
}

fn has_string(packet: &Packet<'_>) -> bool {
    let begins_string = |it: &[u8]| it[0] < b' ' && it[2..].iter().copied().all(is_printable);
    let is_name = |topic: &[u8]| topic.len() > FEW && !topic.iter().any(u8::is_ascii_control);
    packet.alias.is_some()
        || packet.topic.is_some_and(is_name)
        || (packet.kind.has_strings()
            && packet.bytes.windows(5).take(STRING_REACH).skip(2).any(begins_string))
}

/// Whether the strays are text whose second byte, as a length, happens to span the packets after them.
fn lines_up_by_chance(evidence: &Evidence<'_>, end: Boundary) -> bool {
    let strays = &evidence.window.bytes[..end.at];
    evidence.end.is_some_and(|declared| end.at < declared)
        && end.followed.is_some_and(|chain| chain.packets > 0 && chain.first_bits > SHORT_PACKET)
        && (strays.len() == 1 || shape::text(strays).is_some())
        && !evidence.could_be_packet()
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::StrayBytes;
    use crate::mqtt::testing::*;
    use crate::mqtt::{Cause, FaultKind, hex};

    fn subscribe() -> Vec<u8> {
        packet(0x82, &[&[0, 1, 0][..], &string("plant/command"), &[1]].concat())
    }

    #[test]
    fn a_modem_command_is_passed_over() {
        let heard = Stream::v311().write("AT+CIPSEND=24\r\n").sound_packets().finish();
        assert_eq!((heard.mistakes(), heard.packets.len()), (vec![StrayBytes], SOUND_PACKETS));
    }

    #[test]
    fn memory_after_a_packet_makes_no_packets() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut missed = Vec::new();
        for round in 0..400 {
            let byte = |_| if random.u8(..3) == 0 { 0 } else { random.u8(..) };
            let memory: Vec<_> = (0..[6, 10, 40, 200][round % 4]).map(byte).collect();
            let stream = Stream::v5().write([subscribe(), memory.clone()].concat());
            let (heard, sound) = match round % 3 {
                0 => (stream.finish(), 1),
                _ => (stream.sound_packets().finish(), 1 + SOUND_PACKETS),
            };
            if heard.causes() != [Cause::Mistake(StrayBytes)] || heard.packets.len() != sound {
                missed.push((hex(&memory[..6]), heard.causes()));
            }
        }
        // A few misses are allowed, since random bytes can be a valid packet such as c0 00.
        assert!(missed.len() <= 8, "{missed:?}");
    }

    #[test]
    fn a_faulty_packet_in_the_same_write_is_a_packet() {
        let heard = Stream::v5().write([subscribe(), vec![0x60, 2, 0, 1]].concat()).finish();
        assert_eq!(heard.causes(), [Cause::Fault(FaultKind::ReservedFlags)]);
    }
}
