//! Mistakes in writing to the socket: bytes lost, mixed or added around packets that were built right.

use std::ops::Range;

use super::case::{Boundary, Case, Outlook};
use super::layout::payload_len;
use super::shape::{self, Shape};
use super::wording::what_follows;
use super::{Repair, Report};
use crate::limits::mqtt::KEPT_BYTES;
use crate::mqtt::chain::{CONVINCING, ChainEnd};
use crate::mqtt::window::Urgency;
use crate::mqtt::{Health, Mistake, Packet, PacketType, byte_count, quoted};

/// The longest run of foreign bytes that is passed over to reach the next packet.
const MOST_STRAY_BYTES: usize = 1024;
/// A segment this long was cut by TCP, and not by the sender.
const FULL_SEGMENT: usize = 1200;
/// The evidence for a PUBLISH at a place that no end of a write points to: a topic of several letters.
const JOINED_BITS: u32 = 20;

/// A whole packet lies inside the first one, which is sound without it.
pub fn interleaved(case: &Case<'_>) -> Option<(Shape, Repair)> {
    let window = case.window;
    let searched = &window.bytes[..case.end.map_or(window.len(), |end| window.len().min(end + 1))];
    let pings = memchr::memmem::find_iter(searched, &[0xc0, 0]);
    let writes = window.write_ends().take_while(|&at| at < searched.len()).take(64);
    let joined = packets_within(case, searched.len());
    writes.chain(pings.take(4)).chain(joined).filter(|&at| at > 0).find_map(|at| {
        let intruder =
            case.lens.decode(&window.bytes[at..]).filter(|it| it.health == Health::Clean)?;
        without_intruder(case, at..at + intruder.size, intruder.kind)
    })
}

/// The first places before `end` where a PUBLISH begins, for when TCP has joined the writes.
fn packets_within<'c>(case: &'c Case<'_>, end: usize) -> impl Iterator<Item = usize> + 'c {
    let bytes = case.window.head();
    let is_publish = |at: usize| {
        PacketType::of(bytes[at]) == Some(PacketType::Publish)
            && case.lens.could_open(&bytes[at..])
            && case.lens.chain(case.window.after(at), 0).first_bits >= JOINED_BITS
    };
    (1..end.min(bytes.len()).min(KEPT_BYTES)).filter(move |&at| is_publish(at)).take(3)
}

fn without_intruder(
    case: &Case<'_>,
    intruder: Range<usize>,
    kind: PacketType,
) -> Option<(Shape, Repair)> {
    let window = case.window;
    let (head, hole) = (window.head(), window.hole);
    let spans_hole = intruder.start < hole.at && hole.at < intruder.end;
    if intruder.end >= window.len() || spans_hole {
        return None;
    }
    let mut meant =
        [&head[..intruder.start.min(head.len())], head.get(intruder.end..).unwrap_or_default()]
            .concat();
    let host = case.lens.decode(&meant).filter(|host| host.health == Health::Clean)?;
    let end = window.end_of(host.size + intruder.len()).filter(|&end| end > intruder.end)?;
    let shape = match host.kind {
        PacketType::Publish if window.hole.len > 0 => {
            Shape::of_ends(host.payload, &window.bytes[intruder.end.max(hole.at)..end])
        }
        PacketType::Publish => Shape::of(host.payload),
        _ => Shape::Whole,
    };
    let own_write = window.ends_write_at(intruder.start) && window.ends_write_at(intruder.end);
    let lines_up = case.boundary(end).lines_up();
    let fits = if own_write {
        lines_up || window.ends_write_at(end)
    } else {
        // Fields that it broke, or text, show that its bytes were not simply payload.
        let stands_out = shape >= Shape::Text || case.health() > Health::Doubtful;
        let in_one_piece = !window.after(intruder.start).splits_write_before(intruder.len());
        lines_up && (shape >= Shape::Scalar || (stands_out && in_one_piece))
    };
    // After a short write, the packets that follow can fill the gap to the byte.
    let after = case.lens.chain(window.after(intruder.end), CONVINCING);
    let packets_go_on = case.boundary(intruder.end).is_well_followed()
        || (after.end != ChainEnd::Broken && after.first_bits >= JOINED_BITS)
        || (after.end == ChainEnd::Unfinished && case.can_wait());
    if !fits || (shape < Shape::Whole && packets_go_on) {
        return None;
    }
    let (host_kind, host_size) = (host.kind, host.size);
    let message = format!(
        "{kind} was written into the middle of {host_kind}, after {}",
        byte_count(intruder.start + if intruder.start < hole.at { 0 } else { hole.len })
    );
    let mut report = Report::new(case, Mistake::InterleavedWrite, intruder.start, end, message);
    report.point(intruder.clone(), format!("a whole {kind}"));
    report.detail(format!(
        "The {} takes it for part of the {host_kind}, and misreads what follows.",
        case.receiver()
    ));
    meant.truncate(host_size);
    if window.hole.len == 0 {
        report.fix(&[&meant, &window.bytes[intruder.clone()]].concat());
    }
    Some((
        shape,
        Repair { meant: Some(meant), intruder: Some(intruder), ..Repair::skipping(end, report) },
    ))
}

/// The first packet breaks off at the end of a write, and other packets follow.
pub fn short_write(case: &Case<'_>) -> Option<(Boundary, Repair)> {
    let window = case.window;
    let inside = window
        .write_ends()
        .take_while(|&at| at < case.end.unwrap_or(window.len()))
        .filter(|&at| at >= 2);
    let may_have_swallowed = case.literal.is_some_and(|packet| packet.payload_size.is_some());
    let has_failed =
        case.health() > Health::Doubtful || (may_have_swallowed && case.outlook == Outlook::Wrong);
    let joined = case.end.filter(|_| has_failed).map(|end| {
        packets_within(case, end).filter(move |&at| at >= 2 && runs_past(case, at, end))
    });
    let (end, begun) = inside
        .chain(where_text_stops(case))
        .chain(joined.into_iter().flatten())
        .map(|at| case.boundary(at))
        .filter(|end| end.followed.is_some())
        .find_map(|end| {
            let begun = case.lens.decode(&window.head()[..end.at.min(window.head().len())])?;
            (begun.health == Health::Clean && was_cut(case, &begun, end)).then_some((end, begun))
        })?;
    let sent = end.at + window.hole.len;
    let message = format!(
        "{} breaks off after {sent} of its {}, and another packet begins",
        named(&begun),
        byte_count(begun.size)
    );
    let mut report = Report::new(case, Mistake::ShortWrite, end.at - 1, end.at, message);
    report.point(end.at..end.at, format!("{} missing", byte_count(begun.size - sent)));
    report.detail("TCP shows no gap, so they never left the sender.".to_owned());
    report.detail(what_follows(case, end, begun.size - sent));
    Some((end, Repair::skipping(end.at, report)))
}

/// Whether the packets from `at` on go past `end` with no boundary there, as those in a payload would not.
fn runs_past(case: &Case<'_>, mut at: usize, end: usize) -> bool {
    while at < end {
        match case.lens.decode(&case.window.bytes[at..]) {
            Some(packet) if packet.health == Health::Clean => at += packet.size,
            _ => return false,
        }
    }
    at > end && at <= case.window.len() && case.boundary(at).lines_up()
}

/// Where a packet could begin that TCP has joined to a text payload: its header holds the first byte that is no text.
fn where_text_stops(case: &Case<'_>) -> Range<usize> {
    let stopped = case
        .literal
        .filter(|_| match case.end {
            Some(_) => case.outlook != Outlook::Nothing && !case.lines_up(),
            None => case.urgency.sender_stopped(),
        })
        .and_then(|packet| {
            let text = packet
                .payload
                .iter()
                .position(|byte| !matches!(byte, b' '..=b'~'))
                .filter(|&text| text >= 8)?;
            Some(packet.size - packet.payload_size? + text)
        });
    stopped.map_or(0..0, |at| at - 2..at + 1)
}

/// Whether the packets after `end` are packets of their own, and not the payload of `begun`.
fn was_cut(case: &Case<'_>, begun: &Packet<'_>, end: Boundary) -> bool {
    let sent = payload_len(case, end.at);
    let text_turns_binary =
        sent >= 4 && shape::text(&begun.payload[..begun.payload.len().min(64)]).is_some();
    let is_overrun = |declared| {
        begun.kind == PacketType::Publish
            && case.outlook == Outlook::Wrong
            && runs_past(case, end.at, declared)
    };
    let literal_failed = case.health() > Health::Doubtful
        || case.end.is_some_and(|declared| !case.lines_up() || is_overrun(declared));
    // A payload may itself be packets, but then they begin where it does.
    let never_finished = case.end.is_none()
        && match case.urgency {
            Urgency::Dropped | Urgency::Finished => sent > 0 || end.is_well_followed(),
            Urgency::Stalled => sent > 0 && end.is_well_followed(),
            _ => false,
        };
    // Packets that fill the gap to the byte are likelier payload, unless each has a write of its own.
    let has_own_write = end.followed.is_some_and(|chain| {
        let rest = case.window.after(end.at);
        rest.ends_write_at(chain.first_end) && !rest.splits_write_before(chain.first_end)
    });
    let text_turns_binary = text_turns_binary && (has_own_write || !case.lines_up());
    shape::text(&case.window.bytes[..end.at]).is_none()
        && (text_turns_binary || literal_failed || never_finished)
}

/// The sender stopped inside the first packet, and nothing more will come.
pub fn unfinished(case: &Case<'_>) -> Option<Repair> {
    let (window, len) = (case.window, case.window.len());
    let stopped =
        window.ends_write_at(len) && window.last_chunk_len().is_some_and(|len| len < FULL_SEGMENT);
    if !stopped {
        return None;
    }
    let sent = len + window.hole.len;
    let message = match case.literal {
        Some(begun) => {
            format!("{} stops after {sent} of its {}", named(&begun), byte_count(begun.size))
        }
        None => format!("{} stops inside its fixed header", PacketType::of(window.bytes[0])?),
    };
    let mut report = Report::new(case, Mistake::Unfinished, len - 1, len, message);
    report.point(
        len..len,
        case.literal.map_or("more should follow".to_owned(), |it| {
            format!("{} missing", byte_count(it.size - sent))
        }),
    );
    report.detail(format!("The {} waits for the rest, and acts on none of it.", case.receiver()));
    Some(Repair::skipping(len, report))
}

fn named(packet: &Packet<'_>) -> String {
    packet
        .topic
        .map_or(packet.kind.to_string(), |topic| format!("{} to {}", packet.kind, quoted(topic)))
}

/// Whether the strays before `end` are text whose second byte, as a length, happens to span the packets after them.
pub fn only_lines_up_by_chance(case: &Case<'_>, end: Boundary) -> bool {
    let strays = &case.window.bytes[..end.at];
    case.end.is_some_and(|declared| end.at < declared)
        && end.followed.is_some_and(|chain| chain.packets > 0 && chain.first_bits > 16)
        && (strays.len() == 1 || shape::text(strays).is_some())
        && !case.lens.could_open(case.window.bytes)
}

/// The first bytes are no packet at all, and packets or silence follow them.
pub fn stray(case: &Case<'_>) -> Option<(Boundary, Repair)> {
    let window = case.window;
    let is_chatter = |bytes: &[u8]| {
        bytes.iter().all(|&byte| byte.is_ascii()) && (bytes.len() <= 2 || !bytes.contains(&0))
    };
    let could_be_packet = case.lens.could_open(window.bytes);
    let ends = case
        .boundaries(&[])
        .into_iter()
        .filter(|end| end.at <= MOST_STRAY_BYTES && window.hole.len == 0);
    let end = ends.filter(Boundary::lines_up).find(|end| {
        let bytes = &window.bytes[..end.at];
        let begun = case.health() <= Health::Doubtful && end.followed.is_none();
        !begun
            && (is_chatter(bytes) || (!could_be_packet && (end.followed.is_some() || end.at <= 2)))
    })?;
    let bytes = &window.bytes[..end.at];
    let what = match bytes {
        b"\r\n" => "a line ending (CR LF) lies".to_owned(),
        b"\n" => "a line feed lies".to_owned(),
        [0] => "a NUL, as ends a C string, lies".to_owned(),
        [_] => "1 foreign byte lies".to_owned(),
        _ => format!("{} foreign bytes lie", bytes.len()),
    };
    let mut report =
        Report::new(case, Mistake::StrayBytes, 0, end.at, format!("{what} between packets"));
    report.point(0..end.at, "should not be sent".to_owned());
    report.detail(format!(
        "The {} takes {} for the start of a packet ({}).",
        case.receiver(),
        if bytes.len() == 1 { "it" } else { "the first byte" },
        PacketType::of(bytes[0]).map_or("the reserved type 0", PacketType::name)
    ));
    Some((end, Repair::skipping(end.at, report.of_no_packet())))
}
