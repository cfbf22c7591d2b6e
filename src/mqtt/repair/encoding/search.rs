//! Lists the candidates for the bytes at the start of a window, and picks the likeliest.

use super::candidate::{Candidate, first_byte};
use super::edit::{self, Body, Edit, Fit};
use super::fields::FIELD_HYPOTHESES;
use super::remaining_length::{OVERFLOW_8, OVERFLOW_16, plain_values};
use super::support;
use crate::limits::mqtt::KEPT_BYTES;
use crate::mqtt::repair::evidence::{Boundary, Evidence, Next};
use crate::mqtt::repair::shape::Shape;
use crate::mqtt::{Header, Health, MAX_REMAINING_LENGTH, Mistake, Packet, PacketType};

/// A fixed header with a plain integer of 8, 16 or 32 bits.
const PLAIN_HEADERS: [usize; 3] = [2, 3, 5];
/// How many times over a length is supposed to have overflowed.
const OVERFLOWS_TRIED: usize = 7;
/// How many sequences of edits are followed up for one end. A CONNECT has eight lengths that can be wrong.
const SEQUENCES_TRIED: usize = 24;
/// Edits add no more than this to a packet.
const MOST_GROWTH: usize = 2 * SEQUENCES_TRIED;

/// The likeliest candidate that the evidence supports. Without `end_in_doubt`, only the fields are changed.
pub fn likeliest(evidence: &Evidence<'_>, end_in_doubt: bool) -> Option<Candidate> {
    let bytes = evidence.window.head();
    if !evidence.decoder.could_open(&[first_byte(*bytes.first()?)]) {
        return None;
    }
    let declared_len = Header::parse(bytes).ok().map(|header| header.len);
    let plain_lens = PLAIN_HEADERS
        .into_iter()
        .filter(|&len| end_in_doubt && Some(len) != declared_len && len <= bytes.len());
    let header_lens: Vec<_> = declared_len.into_iter().chain(plain_lens).collect();
    let likely = likely_ends(evidence, &header_lens);
    let mut ends = match end_in_doubt {
        true => evidence.boundaries(&likely),
        false => Vec::from_iter(evidence.end.map(|at| evidence.boundary(at))),
    };
    let latest = evidence.end.filter(|&end| is_confirmed(evidence, end)).unwrap_or(usize::MAX);
    // A clean packet that ends where it says is left to `legal`.
    ends.retain(|end| {
        end.at <= latest && (evidence.health() > Health::Clean || evidence.end != Some(end.at))
    });

    // Inside a CONNECT, a client id's last digits and the next string can look like a PUBLISH.
    let is_connect = PacketType::of(bytes[0]) == Some(PacketType::Connect);
    let mut found = Vec::new();
    for header_len in header_lens {
        let ends = || ends.iter().copied().filter(|end| end.at >= header_len);
        // A repair may take in sound packets only if a known mistake in the length gives exactly that end.
        let next_packet =
            ends().find(|end| end.followed.is_some()).map_or(usize::MAX, |end| end.at);
        let may_end_there = |it: &Candidate| {
            it.end.at <= next_packet
                || evidence.end == Some(it.end.at)
                || it.length_mistake() == Some(Mistake::LengthEncoding)
                || (is_connect && it.edits.is_empty())
        };
        for end in
            ends().filter(|end| end.at <= next_packet || is_connect || likely.contains(&end.at))
        {
            found.extend(supported(evidence, header_len, end).into_iter().filter(may_end_there));
        }
    }
    // Reversed, so that a tie goes to the earlier one, which is likelier.
    found.into_iter().rev().max_by_key(|it| it.rank(evidence))
}

/// Whether packets follow the declared end so surely that no repair may swallow them.
fn is_confirmed(evidence: &Evidence<'_>, end: usize) -> bool {
    match evidence.next {
        Next::FaultyPackets => true,
        Next::SoundPacket => {
            evidence.health() < Health::Broken || evidence.boundary(end).is_well_followed()
        }
        _ => false,
    }
}

/// Where the packet would end under each exact mistake in its Remaining Length.
fn likely_ends(evidence: &Evidence<'_>, header_lens: &[usize]) -> Vec<usize> {
    let bytes = evidence.window.head();
    let overflows =
        |size: usize, range: usize| (1..=OVERFLOWS_TRIED).map(move |times| size + times * range);
    let mut sizes = Vec::new();
    for &header_len in header_lens {
        sizes.extend(plain_values(&bytes[1..header_len]).map(|len| header_len + len));
    }
    sizes.extend(
        bytes.get(1).into_iter().flat_map(|&low| overflows(2 + usize::from(low), OVERFLOW_8)),
    );
    if let Ok(header) = Header::parse(bytes) {
        sizes.extend([header.size(), header.remaining]);
        sizes.extend(overflows(header.size(), OVERFLOW_16));
    }
    sizes.into_iter().filter_map(|size| evidence.window.end_of(size)).collect()
}

/// The candidates with this header and this end that the evidence supports.
fn supported(evidence: &Evidence<'_>, header_len: usize, end: Boundary) -> Vec<Candidate> {
    let base = Candidate::unedited(header_len, end);
    if base.sent_len(evidence) > MAX_REMAINING_LENGTH - MOST_GROWTH {
        return Vec::new();
    }
    let bytes = base.corrected(evidence, KEPT_BYTES);
    let Some(packet) = evidence.decoder.decode(&bytes) else { return Vec::new() };
    let unedited = base.try_with(evidence, Vec::new());
    let lengths = base.lengths(evidence, &packet);
    // Edits on top of a header that is only a guess would fit anything.
    // A plain length that ends in zero has more likely taken in the first byte of a string's length.
    let is_plain =
        plain_values(lengths.written).contains(&lengths.sent) && lengths.written.last() != Some(&0);
    let header_is_known = lengths.declared.is_some() || is_plain;
    let is_settled = packet.health == Health::Clean
        && unedited.as_ref().is_some_and(|it| it.shape == Shape::Whole);
    let mut edits = Vec::new();
    if header_is_known && !is_settled {
        edits.extend(edits_of(evidence, &packet).into_iter().map(|edit| vec![edit]));
        // A PUBLISH has too few fields to prove several edits. A packet whose fields fit up to its end
        // has more likely left out its last field.
        let ends_early = first_break(&packet) == Some(Body::of(&packet).bytes.len());
        if packet.kind != PacketType::Publish && !ends_early {
            edits.extend(sequences(evidence, &base));
        }
    }
    let edited = edits.into_iter().filter_map(|edits| base.try_with(evidence, edits));
    unedited
        .into_iter()
        .chain(edited)
        .filter(|it| support::is_supported(evidence, it, &packet))
        .collect()
}

fn edits_of(evidence: &Evidence<'_>, packet: &Packet<'_>) -> Vec<Edit> {
    let body = Body::of(packet);
    evidence.spend(FIELD_HYPOTHESES.len() * body.bytes.len());
    FIELD_HYPOTHESES.iter().flat_map(|it| (it.edits)(&body)).collect()
}

/// Sequences of two edits or more that make the fields fit. Each must mend what lies before the next.
fn sequences(evidence: &Evidence<'_>, base: &Candidate) -> Vec<Vec<Edit>> {
    let (mut open, mut found) = (vec![Vec::new()], Vec::new());
    let mut partial = base.clone();
    for _ in 0..SEQUENCES_TRIED {
        let Some(edits) = open.pop() else { break };
        partial.edits = edits;
        let (bytes, edits) = (partial.corrected(evidence, KEPT_BYTES), &partial.edits);
        let Some(packet) = evidence.decoder.decode(&bytes) else { continue };
        let growth = edit::growth(edits);
        let done = edits.last().map_or(0, |edit| edit.span().end.saturating_add_signed(growth));
        match first_break(&packet) {
            None => found.extend((edits.len() > 1).then(|| edits.clone())),
            Some(at) if at < done => {}
            Some(_) => {
                let later = edits_of(evidence, &packet)
                    .into_iter()
                    .filter(|it| it.fit > Fit::Tried && it.span().start >= done);
                open.extend(later.rev().map(|edit| [&edits[..], &[edit.moved(-growth)]].concat()));
            }
        }
    }
    found
}

/// Where in its body the packet's fields stop fitting.
fn first_break(packet: &Packet<'_>) -> Option<usize> {
    let fault = packet
        .faults()
        .into_iter()
        .find(|fault| fault.kind.health(packet.version) == Health::Broken)?;
    Some(fault.span.start.saturating_sub(Body::of(packet).header_len))
}
