//! Puts a repaired layout into words: the mistake, the bytes, and what the receiver made of them.

use super::case::{Boundary, Case};
use super::edit::Edit;
use super::layout::Layout;
use super::{Repair, Report, plain};
use crate::limits::mqtt::KEPT_BYTES;
use crate::mqtt::{
    FaultKind, FieldName, Header, Health, Mistake, Packet, PacketType, byte_count, hex, quoted,
    varint,
};

/// What the receiver does about `lacking` bytes that the packet ending at `end` declared and did not have.
pub fn what_follows(case: &Case<'_>, end: Boundary, lacking: usize) -> String {
    let receiver = case.receiver();
    let missing = match lacking {
        1 => "the missing byte".to_owned(),
        _ => format!("the {lacking} missing bytes"),
    };
    let Some(next) = end.followed.and_then(|_| PacketType::of(case.window.bytes[end.at])) else {
        return format!("The {receiver} waits in vain for {missing}.");
    };
    // Pasted bytes have no frames.
    let place = match case.window.origin_at(end.at).frame {
        0 => String::new(),
        frame => format!(" in frame {frame}"),
    };
    format!("The {receiver} takes {missing} from what follows, beginning with the {next}{place}.")
}

pub fn repair(case: &Case<'_>, layout: &Layout) -> Option<Repair> {
    let meant = layout.corrected(case, usize::MAX);
    let packet = case.lens.decode(&meant)?;
    let header = Header::parse(&meant).ok()?;
    let length_bytes = varint(header.remaining);
    let length_pointer = (1..layout.width, format!("should be {}", hex(&length_bytes)));
    let length_changes = case.window.bytes[1..layout.width] != length_bytes;
    let edit_mistake = layout.edit.as_ref().map(|edit| edit.mistake);

    let mut reports = Vec::new();
    if let Some(mistake) = layout.length.filter(|&mistake| Some(mistake) != edit_mistake) {
        let mut report = Report::new(
            case,
            mistake,
            1,
            layout.end.at,
            length_message(case, layout, mistake, &header),
        );
        report.point(length_pointer.0.clone(), length_pointer.1.clone());
        report.detail(length_effect(case, layout));
        reports.push(report);
    }
    if let Some(edit) = &layout.edit {
        let at = layout.width + edit.splices.first()?.span.start;
        let mut report = Report::new(
            case,
            edit.mistake,
            at,
            layout.end.at,
            edit_message(case, layout, edit, &packet),
        );
        if length_changes && reports.is_empty() {
            report.point(length_pointer.0, length_pointer.1);
        }
        for splice in &edit.splices {
            let label = match (splice.span.is_empty(), splice.with.is_empty()) {
                (true, _) if edit.mistake == Mistake::MissingPacketId => {
                    "insert an identifier, such as 00 01".to_owned()
                }
                (true, _) => format!("insert {}", hex(&splice.with)),
                (_, true) => "should not be sent".to_owned(),
                _ => format!("should be {}", hex(&splice.with)),
            };
            report.point(layout.width + splice.span.start..layout.width + splice.span.end, label);
        }
        report.details(
            case.literal
                .filter(|_| layout.length.is_none())
                .and_then(|seen| seen_beside_meant(case, &seen, &packet)),
        );
        if !reports.is_empty() && at < 8 {
            report.detail(format!(
                "The packet should begin {}.",
                hex(&meant[..(header.len + 2).min(meant.len())])
            ));
        }
        reports.push(report);
    }

    let legal_as_sent = case.health() <= Health::Doubtful && case.end == Some(layout.end.at);
    let mut diagnoses = Vec::new();
    if meant[0] != case.window.bytes[0] {
        let flags = case.literal.iter().flat_map(|sent| plain::faults_of(sent, case));
        diagnoses.extend(
            flags.filter(|it| it.cause == crate::mqtt::Cause::Fault(FaultKind::ReservedFlags)),
        );
    }
    diagnoses.extend(reports.into_iter().map(|mut report| {
        report.fix(&meant[..meant.len().min(KEPT_BYTES)]);
        report.finish(!legal_as_sent)
    }));
    let id_seen = (edit_mistake == Some(Mistake::MissingPacketId))
        .then(|| case.literal.filter(|_| legal_as_sent).and_then(|seen| seen.id));
    Some(Repair {
        consumed: layout.end.at,
        meant: Some(meant),
        id_seen,
        intruder: None,
        loses_framing: false,
        diagnoses,
    })
}

fn length_message(case: &Case<'_>, layout: &Layout, mistake: Mistake, meant: &Header) -> String {
    let (kind, right) = (meant.kind, meant.remaining);
    let declared = Header::parse(case.window.bytes).map_or(0, |header| header.remaining);
    let mismatch = format!(
        "{kind} has Remaining Length {declared}, but the rest of the packet is {}",
        byte_count(right)
    );
    match mistake {
        Mistake::LengthEncoding => {
            let form = match layout.width {
                2 => "one plain byte",
                3 => "a 16-bit integer",
                _ => "a 32-bit integer",
            };
            format!(
                "{kind} writes its Remaining Length, {right}, as {form} instead of a variable byte integer"
            )
        }
        Mistake::LengthIncludesHeader => format!("{mismatch}: it counts the fixed header too"),
        Mistake::LengthInCharacters => format!("{mismatch}: it counts characters, not bytes"),
        _ => mismatch,
    }
}

fn length_effect(case: &Case<'_>, layout: &Layout) -> String {
    let (receiver, sent) = (case.receiver(), layout.end.at + case.window.hole.len);
    let Ok(header) = Header::parse(case.window.bytes) else {
        return format!("The {receiver} cannot read it.");
    };
    if header.size() > sent {
        return what_follows(case, layout.end, header.size() - sent);
    }
    let taken_for = case
        .end
        .and_then(|end| PacketType::of(*case.window.bytes.get(end)?))
        .map_or(String::new(), |kind| format!(" ({kind})"));
    let read_as = if layout.length == Some(Mistake::LengthEncoding) {
        format!("reads it as {}, ", header.remaining)
    } else {
        String::new()
    };
    format!(
        "The {receiver} {read_as}ends the packet {} early, and takes what is left for a new packet{taken_for}.",
        byte_count(sent - header.size())
    )
}

fn edit_message(case: &Case<'_>, layout: &Layout, edit: &Edit, meant: &Packet<'_>) -> String {
    let (kind, field) = (meant.kind, edit.field.label());
    let length = |bytes: &[u8]| bytes.first_chunk().map_or(0, |&bytes| u16::from_be_bytes(bytes));
    let (written, right) = edit.splices.first().map_or((0, 0), |splice| {
        (length(&case.window.bytes[layout.width + splice.span.start..]), length(&splice.with))
    });
    match edit.mistake {
        Mistake::MissingPacketId if kind == PacketType::Publish => {
            format!("PUBLISH at QoS {} has no packet identifier", meant.qos())
        }
        Mistake::MissingPacketId => format!("{kind} has no packet identifier"),
        Mistake::PacketIdOnQos0 => "PUBLISH at QoS 0 has a packet identifier".to_owned(),
        Mistake::MissingPropertyLength if edit.field == FieldName::WillPropertyLength => {
            "the will of CONNECT lacks the property length that MQTT 5 needs".to_owned()
        }
        Mistake::MissingPropertyLength => {
            format!("{kind} lacks the property length that MQTT 5 needs")
        }
        Mistake::UnexpectedPropertyLength => {
            format!("{kind} has the layout of MQTT 5 on a {} connection", meant.version.name())
        }
        Mistake::LengthInCharacters => format!(
            "the {field} of {kind} has length {written}, but is {right} bytes long: the length counts characters"
        ),
        _ if written == right.swap_bytes() => {
            format!("{kind} writes the length of its {field}, {right}, with the low byte first")
        }
        _ => format!(
            "the {field} of {kind} has length {written}, but is {} long",
            byte_count(right.into())
        ),
    }
}

/// What the receiver makes of the packet, beside what was meant.
fn seen_beside_meant(case: &Case<'_>, seen: &Packet<'_>, meant: &Packet<'_>) -> Option<String> {
    let receiver = case.receiver();
    if let Some(fault) =
        seen.faults().iter().find(|fault| fault.kind.health(seen.version) > Health::Doubtful)
    {
        return Some(format!("As the {receiver} reads it, {}.", fault.describe(seen)));
    }
    let (seen_topic, meant_topic) = seen.topic.zip(meant.topic)?;
    let first = match seen.id {
        _ if seen_topic != meant_topic => format!("topic {} and ", quoted(seen_topic)),
        Some(id) if seen.id != meant.id => {
            format!("identifier {id} ({}) and ", quoted(&id.to_be_bytes()))
        }
        _ => String::new(),
    };
    let meant_topic = if seen_topic == meant_topic {
        String::new()
    } else {
        format!("{} and ", quoted(meant_topic))
    };
    Some(format!(
        "The {receiver} sees {first}payload {}, where {meant_topic}{} was meant.",
        quoted(seen.payload),
        quoted(meant.payload)
    ))
}
