//! Mistakes in writing to the socket: bytes lost, mixed or added around packets that were built right.

use std::ops::Range;

use super::case::{Boundary, Case};
use super::layout::payload_len;
use super::shape::{self, Shape};
use super::wording::what_follows;
use super::{Repair, Report};
use crate::mqtt::window::Urgency;
use crate::mqtt::{Health, Mistake, Packet, PacketType, byte_count, quoted};

/// The longest run of foreign bytes that is passed over to reach the next packet.
const MOST_STRAY_BYTES: usize = 1024;
/// A segment this long was cut by TCP, and not by the sender.
const FULL_SEGMENT: usize = 1200;

/// A whole packet lies inside the first one, which is sound without it.
pub fn interleaved(case: &Case<'_>) -> Option<(Shape, Repair)> {
    let window = case.window;
    let searched = &window.bytes[..case.end.map_or(window.len(), |end| window.len().min(end + 1))];
    let pings = memchr::memmem::find_iter(searched, &[0xc0, 0]);
    let starts =
        window.write_ends().take_while(|&at| at < searched.len()).take(64).chain(pings.take(4));
    starts.filter(|&at| at > 0 && at >= window.hole.at).find_map(|at| {
        let intruder =
            case.lens.decode(&window.bytes[at..]).filter(|it| it.health == Health::Clean)?;
        without_intruder(case, at..at + intruder.size, intruder.kind)
    })
}

fn without_intruder(
    case: &Case<'_>,
    intruder: Range<usize>,
    kind: PacketType,
) -> Option<(Shape, Repair)> {
    let window = case.window;
    let rest = window.bytes.get(intruder.end..).filter(|rest| !rest.is_empty())?;
    let mut meant = [
        &window.head()[..intruder.start.min(window.head().len())],
        if window.hole.len > 0 { &[] } else { rest },
    ]
    .concat();
    let host = case.lens.decode(&meant).filter(|host| host.health == Health::Clean)?;
    let end = window.end_of(host.size + intruder.len()).filter(|&end| end > intruder.end)?;
    let shape = match host.kind {
        PacketType::Publish if window.hole.len > 0 => {
            Shape::of_ends(host.payload, &window.bytes[intruder.end..end])
        }
        PacketType::Publish => Shape::of(host.payload),
        _ => Shape::Whole,
    };
    let own_write = window.ends_write_at(intruder.start) && window.ends_write_at(intruder.end);
    let lines_up = case.boundary(end).lines_up();
    let fits = if own_write {
        lines_up || window.ends_write_at(end)
    } else {
        lines_up && shape >= Shape::Scalar
    };
    // After a short write, the packets that follow can fill the gap to the byte.
    if !fits || (shape == Shape::Binary && case.boundary(intruder.end).is_well_followed()) {
        return None;
    }
    let (host_kind, host_size) = (host.kind, host.size);
    let message = format!(
        "{kind} was written into the middle of {host_kind}, after {}",
        byte_count(intruder.start + window.hole.len)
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
    let (end, begun) = inside
        .chain(where_text_stops(case))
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

/// Where a packet could begin that TCP has joined to a text payload: its header holds the first byte that is no text.
fn where_text_stops(case: &Case<'_>) -> Range<usize> {
    let stopped = case
        .literal
        .filter(|_| case.urgency.sender_stopped() || (case.end.is_some() && !case.lines_up()))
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
    let literal_failed =
        case.health() > Health::Doubtful || (case.end.is_some() && !case.lines_up());
    // A payload may itself be packets, but then they begin where it does.
    let never_finished = case.end.is_none()
        && match case.urgency {
            Urgency::Dropped | Urgency::Finished => sent > 0 || end.is_well_followed(),
            Urgency::Stalled => sent > 0 && end.is_well_followed(),
            _ => false,
        };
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
