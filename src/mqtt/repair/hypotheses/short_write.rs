//! The socket took only the start of a packet, and the sender went on to the next.

use std::ops::Range;

use super::hypothesis::{Hypothesis, Proposal, named};
use super::stray_bytes::is_rest_of_buffer;
use crate::mqtt::repair::draft::{Draft, effect_of_missing_bytes};
use crate::mqtt::repair::evidence::{Boundary, Evidence, Next};
use crate::mqtt::repair::repaired::Repair;
use crate::mqtt::repair::shape::{self, TEXT_SHOWN, is_printable};
use crate::mqtt::repair::signs::Signs;
use crate::mqtt::window::Urgency;
use crate::mqtt::{Health, Mistake, Packet, PacketType, byte_count};

/// The shortest fixed header. A single byte before a packet is a stray.
const HEADER: usize = 2;
/// How many bytes of the payload are checked for text.
const TEXT_JUDGED: usize = 64;

pub const SHORT_WRITE: Hypothesis =
    Hypothesis { applies: |evidence, _| !is_rest_of_buffer(evidence), propose };

fn propose(evidence: &Evidence<'_>, _: Signs) -> Option<Proposal> {
    let window = evidence.window;
    let writes = window.write_ends().take_while(|&at| at < evidence.end.unwrap_or(window.len()));

    let ends = writes
        .chain(where_text_stops(evidence))
        .chain(joined_packets(evidence))
        .filter(|&at| at >= HEADER);
    let (end, begun) = ends
        .map(|at| evidence.boundary(at))
        .filter(|end| end.followed.is_some())
        .find_map(|end| {
            let begun =
                evidence.decoder.decode(&window.head()[..end.at.min(window.head().len())])?;
            (begun.health == Health::Clean && was_cut(evidence, &begun, end))
                .then_some((end, begun))
        })?;

    let sent = end.at + window.hole.len;
    let (name, size) = (named(&begun), byte_count(begun.size));
    let message =
        format!("{name} breaks off after {sent} of its {size}, and another packet begins");
    let mut draft = Draft::new(evidence, Mistake::ShortWrite, end.at - 1, end.at, message);
    draft.point(end.at..end.at, format!("{} missing", byte_count(begun.size - sent)));
    draft.detail("TCP shows no gap, so they never left the sender.".to_owned());
    draft.detail(effect_of_missing_bytes(evidence, end, begun.size - sent));
    Some(Proposal {
        repair: Repair::skipping(end.at, draft),
        conclusive: evidence.confirms_early_end(end),
    })
}

/// Where packets begin that TCP has joined to the cut one, so that no write ends before them.
fn joined_packets(evidence: &Evidence<'_>) -> Vec<usize> {
    let has_payload = evidence.payload_start().is_some();
    let starts = |end| {
        let after_hole =
            evidence.boundaries(&[]).into_iter().map(|it| it.at).filter(move |&at| at < end);
        evidence.packets_within(end).chain(after_hole)
    };
    match evidence.end {
        Some(end) if evidence.is_faulty() || (has_payload && evidence.next == Next::Garbage) => {
            starts(end).filter(|&at| runs_past(evidence, at, end)).collect()
        }
        None if has_payload && evidence.urgency == Urgency::Finished => {
            let last = evidence.window.len() - 1;
            starts(last).filter(|&at| runs_past(evidence, at, last)).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether the packets from `at` on go past `end` with no boundary there, as those in a payload would not.
fn runs_past(evidence: &Evidence<'_>, mut at: usize, end: usize) -> bool {
    while at < end {
        evidence.spend(0);
        match evidence.decoder.decode(&evidence.window.bytes[at..]) {
            Some(packet) if packet.health == Health::Clean => at += packet.size,
            _ => return false,
        }
    }
    at > end && at <= evidence.window.len() && evidence.boundary(at).lines_up()
}

/// Where a packet may begin that TCP has joined to a text payload. Its type and length can pass for text,
/// so it begins up to two bytes before the text stops.
fn where_text_stops(evidence: &Evidence<'_>) -> Range<usize> {
    let has_failed = match evidence.end {
        Some(_) => evidence.next != Next::Nothing && !evidence.lines_up(),
        None => evidence.urgency.sender_stopped(),
    };
    let stop = evidence.packet.filter(|_| has_failed).and_then(|packet| {
        let text = packet.payload.iter().position(|&byte| !is_printable(byte))?;
        Some(evidence.payload_start()? + text).filter(|_| text >= 2 * TEXT_SHOWN)
    });
    stop.map_or(0..0, |at| at - HEADER..at + 1)
}

/// Whether the packets after `end` are packets of their own, and not the payload of `begun`.
fn was_cut(evidence: &Evidence<'_>, begun: &Packet<'_>, end: Boundary) -> bool {
    let is_overrun = |declared| {
        begun.kind == PacketType::Publish
            && evidence.next == Next::Garbage
            && runs_past(evidence, end.at, declared)
    };
    let has_failed = evidence.is_faulty()
        || evidence.end.is_some_and(|declared| !evidence.lines_up() || is_overrun(declared));
    shape::text(&evidence.window.bytes[..end.at]).is_none()
        && (has_failed
            || text_turns_into_packets(evidence, begun, end)
            || is_never_finished(evidence, end))
}

fn text_turns_into_packets(evidence: &Evidence<'_>, begun: &Packet<'_>, end: Boundary) -> bool {
    let is_text = evidence.payload_before(end.at) >= TEXT_SHOWN
        && shape::text(&begun.payload[..begun.payload.len().min(TEXT_JUDGED)]).is_some();
    // Packets that fill the missing bytes exactly are likelier payload, unless each has a write of its own.
    let has_own_write = end.followed.is_some_and(|chain| {
        let rest = evidence.window.after(end.at);
        rest.ends_write_at(chain.first_end) && !rest.splits_write_before(chain.first_end)
    });
    is_text && (has_own_write || !evidence.lines_up())
}

fn is_never_finished(evidence: &Evidence<'_>, end: Boundary) -> bool {
    // A payload may itself hold MQTT packets. The first of those would begin at the payload's first byte.
    let is_all_packets =
        evidence.payload_start().is_some_and(|at| evidence.boundary(at).followed.is_some());
    let inside_payload = evidence.payload_before(end.at) > 0 && !is_all_packets;
    evidence.end.is_none()
        && match evidence.urgency {
            Urgency::Finished => inside_payload || end.is_well_followed(),
            Urgency::Stalled | Urgency::Dropped => inside_payload && end.is_well_followed(),
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::ShortWrite;
    use crate::mqtt::Urgency;
    use crate::mqtt::testing::*;

    #[test]
    fn the_packets_after_it_are_read() {
        let begun = &publish("plant/log", "a long line of text that is cut off here")[..30];
        let heard = Stream::v311().write(begun).sound_packets().finish();
        assert_eq!((heard.mistakes(), heard.packets.len()), (vec![ShortWrite], SOUND_PACKETS));
        assert!(heard.message().contains("breaks off after 30 of its 53 bytes"));
    }

    #[test]
    fn packets_as_payload_are_no_short_write_when_the_peer_hangs_up() {
        let inner = publish("plant/temp", JSON);
        let outer = publish("tap/out", inner.repeat(9));
        let (head, payload) = outer.split_at(outer.len() - 9 * inner.len());
        let stream = Stream::v311().write(head).writes(payload.chunks(inner.len()).take(4));
        assert_eq!(stream.end(Urgency::Dropped).causes(), []);
    }
}
