//! Another thread wrote a whole packet into the middle of this one.

use std::ops::Range;

use super::hypothesis::{Hypothesis, Proposal};
use super::misencoded_packet;
use crate::mqtt::chain::{CONVINCING, Chain, ChainEnd};
use crate::mqtt::repair::draft::Draft;
use crate::mqtt::repair::evidence::{Evidence, JOINED_BITS, Next};
use crate::mqtt::repair::repaired::Repair;
use crate::mqtt::repair::shape::Shape;
use crate::mqtt::repair::signs::Signs;
use crate::mqtt::{Header, Health, Mistake, PacketType, byte_count};

const WRITES_TRIED: usize = 64;
const SHORT_PACKETS_TRIED: usize = 8;
/// This far into a binary payload, two bytes spell a short packet by chance once in a hundred times.
const RARE_BY_CHANCE: usize = 128;

pub const INTERLEAVED_WRITE: Hypothesis = Hypothesis { applies, propose };

fn applies(evidence: &Evidence<'_>, signs: Signs) -> bool {
    matches!(evidence.next, Next::Garbage | Next::Unclear)
        || (signs.failed && (signs.misframed || signs.in_pieces))
}

fn propose(evidence: &Evidence<'_>, signs: Signs) -> Option<Proposal> {
    let window = evidence.window;
    let searched = evidence.end.map_or(window.len(), |end| window.len().min(end + 1));
    let writes = window.write_ends().take_while(|&at| at < searched).take(WRITES_TRIED);
    let starts =
        writes.chain(short_packets(evidence, searched)).chain(evidence.packets_within(searched));
    let (shape, repair) = starts.filter(|&at| at > 0).find_map(|at| {
        let inner =
            evidence.decoder.decode(&window.bytes[at..]).filter(|it| it.health == Health::Clean)?;
        without(evidence, at..at + inner.size, inner.kind)
    })?;
    let has_better_cause = shape < Shape::Whole
        && misencoded_packet::likeliest(evidence, signs).is_some_and(|it| it.shape == Shape::Whole);
    (!has_better_cause).then_some(Proposal { repair, conclusive: true })
}

/// Where a ping or an acknowledgement may begin. They are too short to be known by their fields.
fn short_packets<'e>(evidence: &'e Evidence<'_>, end: usize) -> impl Iterator<Item = usize> + 'e {
    evidence.spend(end);
    let pairs = evidence.window.bytes.windows(2).take(end).enumerate();
    let headers = pairs
        .filter(|(_, pair)| matches!(pair, [0xc0 | 0xd0, 0] | [0x40 | 0x50 | 0x62 | 0x70, 2..=4]));
    headers.map(|(at, _)| at).take(SHORT_PACKETS_TRIED)
}

/// The repair that takes out the `inner` packet, with the shape that the outer one then has.
fn without(
    evidence: &Evidence<'_>,
    inner: Range<usize>,
    kind: PacketType,
) -> Option<(Shape, Repair)> {
    let window = evidence.window;
    let (head, hole) = (window.head(), window.hole);
    if inner.end >= window.len() || (inner.start < hole.at && hole.at < inner.end) {
        return None;
    }
    let outer_bytes = head.iter().take(inner.start).chain(head.iter().skip(inner.end));
    let header: Vec<_> = outer_bytes.take(Header::LONGEST).copied().collect();
    let head = &head[..head.len().min(Header::parse(&header).ok()?.size() + inner.len())];
    evidence.spend(head.len());
    let mut meant =
        [&head[..inner.start.min(head.len())], head.get(inner.end..).unwrap_or_default()].concat();
    let outer = evidence.decoder.decode(&meant).filter(|outer| outer.health == Health::Clean)?;
    let end = window.end_of(outer.size + inner.len()).filter(|&end| end > inner.end)?;
    let shape = match outer.kind {
        PacketType::Publish if hole.len > 0 => {
            Shape::of_ends(outer.payload, &window.bytes[inner.end.max(hole.at)..end])
        }
        PacketType::Publish => Shape::of(outer.payload),
        _ => Shape::Whole,
    };
    if !stands_out(evidence, &inner, end, shape)
        || (shape < Shape::Whole && packets_go_on(evidence, inner.end))
    {
        return None;
    }

    let before = inner.start + if inner.start < hole.at { 0 } else { hole.len };
    let message = format!(
        "{kind} was written into the middle of {}, after {}",
        outer.kind,
        byte_count(before)
    );
    let mut draft = Draft::new(evidence, Mistake::InterleavedWrite, inner.start, end, message);
    draft.point(inner.clone(), format!("a whole {kind}"));
    let receiver = evidence.receiver();
    draft.detail(format!(
        "The {receiver} takes it for part of the {}, and misreads what follows.",
        outer.kind
    ));
    meant.truncate(outer.size);
    if hole.len == 0 {
        draft.fix(&[&meant, &window.bytes[inner.clone()]].concat());
    }
    Some((shape, Repair { meant: Some(meant), inner: Some(inner), ..Repair::skipping(end, draft) }))
}

/// Whether the outer packet really ends at `end`, and the inner one is not simply a part of its payload.
fn stands_out(evidence: &Evidence<'_>, inner: &Range<usize>, end: usize, shape: Shape) -> bool {
    let (window, end) = (evidence.window, evidence.boundary(end));
    if window.ends_write_at(inner.start) && window.ends_write_at(inner.end) {
        return end.lines_up() || end.ends_write;
    }
    let is_no_chance = shape >= Shape::Text
        || evidence.is_faulty()
        || (evidence.payload_before(inner.start) < RARE_BY_CHANCE
            && !evidence.history.has_made(Mistake::LengthMismatch))
        || Chain::walk(evidence.decoder, window.after(inner.start), 0).first_bits >= JOINED_BITS;
    let in_one_piece = !window.after(inner.start).splits_write_before(inner.len());
    end.lines_up() && (shape >= Shape::Scalar || (is_no_chance && in_one_piece))
}

/// Whether more packets begin at `at`. After a short write, they can fill the missing bytes exactly.
fn packets_go_on(evidence: &Evidence<'_>, at: usize) -> bool {
    let chain = Chain::walk(evidence.decoder, evidence.window.after(at), CONVINCING);
    evidence.boundary(at).is_well_followed()
        || (chain.end != ChainEnd::Broken && chain.first_bits >= JOINED_BITS)
        || (chain.end == ChainEnd::Unfinished && evidence.can_wait())
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::InterleavedWrite;
    use crate::mqtt::testing::*;

    #[test]
    fn any_packet_is_found_at_any_place_in_one_segment() {
        let subscribe = packet(0x82, &[&[0, 9][..], &string("pump/command"), &[1]].concat());
        let inners = [
            vec![0xc0, 0],
            vec![0x40, 2, 0, 7],
            vec![0x62, 2, 1, 0],
            subscribe,
            publish("valve/2", "open"),
        ];
        for payload in [JSON.as_bytes(), b"door is open", b"\x81\x9f\x00\xfe\x11\x80\xff\x03"] {
            let outer = publish("plant/state", payload);
            for (inner, cut) in inners.iter().flat_map(|it| [1, 2, 8, 15, 18].map(|cut| (it, cut)))
            {
                let mixed = [&outer[..cut], inner, &outer[cut..]].concat();
                let heard = Stream::v311().write(mixed).sound_packets().finish();
                assert_eq!(
                    heard.mistakes(),
                    [InterleavedWrite],
                    "{inner:x?} after {cut} bytes of {outer:x?}"
                );
                assert_eq!(heard.packets.len(), 2 + SOUND_PACKETS);
            }
        }
    }

    #[test]
    fn a_packet_in_a_payload_of_the_right_length_is_payload() {
        let outer = publish("tap/out", [&b"seen:"[..], &[0x40, 2, 0, 7], b"end"].concat());
        let heard = Stream::v311()
            .writes([&outer[..16], &outer[16..20], &outer[20..]])
            .sound_packets()
            .finish();
        assert_eq!((heard.causes(), heard.packets.len()), (vec![], 1 + SOUND_PACKETS));
    }
}
