//! Faults that no known mistake explains: which field failed, and why.

use super::draft::Draft;
use super::evidence::Evidence;
use super::shape;
use crate::mqtt::header::Unreadable;
use crate::mqtt::{
    Cause, Diagnosis, Fault, FaultKind, FieldName, Header, Health, Mistake, Packet, PacketType,
    hex, varint,
};

/// A packet with more faults than this is noise, and the rest add nothing.
const FAULTS_REPORTED: usize = 4;
/// How much is shown of bytes that are no packet.
const GARBAGE_SHOWN: usize = 20;

/// Each different fault of a packet, up to the first that breaks it.
pub fn faults_of(packet: &Packet<'_>, evidence: &Evidence<'_>) -> Vec<Diagnosis> {
    let mut reported: Vec<Fault> = Vec::new();
    for fault in packet.faults() {
        let broken =
            reported.last().is_some_and(|last| last.kind.health(packet.version) == Health::Broken);
        if !broken
            && reported.len() < FAULTS_REPORTED
            && reported.iter().all(|it| it.kind != fault.kind)
        {
            reported.push(fault);
        }
    }
    reported.iter().map(|fault| diagnosis(fault, packet, evidence, packet.bytes)).collect()
}

/// The first fault of bytes that cannot even be passed over as a packet.
pub fn garbage(evidence: &Evidence<'_>) -> Diagnosis {
    let bytes = evidence.window.head();
    let shown = evidence.window.write_ends().next().unwrap_or(bytes.len()).clamp(1, bytes.len());
    if let Some(packet) = evidence.packet
        && let Some(fault) = packet
            .faults()
            .iter()
            .find(|fault| fault.kind.health(packet.version) > Health::Doubtful)
    {
        let shown = shown.max(fault.span.end.min(GARBAGE_SHOWN)).min(bytes.len());
        return diagnosis(fault, &packet, evidence, &bytes[..shown]);
    }
    let (kind, span, message) = match (Header::parse(bytes), PacketType::of(bytes[0])) {
        (Err(Unreadable::FifthLengthByte), Some(kind)) => (
            FaultKind::FifthLengthByte,
            1..5,
            format!("the Remaining Length of {kind} runs past four bytes"),
        ),
        (_, Some(kind)) => (FaultKind::Truncated, 0..1, format!("{kind} has no Remaining Length")),
        (_, None) => (FaultKind::ReservedType, 0..1, "packet type 0 is reserved".to_owned()),
    };
    let mut draft = Draft::of(
        evidence,
        Cause::Fault(kind),
        span.start,
        shown.clamp(span.end, GARBAGE_SHOWN),
        message,
    );
    draft.point(span, String::new());
    draft.finish(true)
}

fn diagnosis(
    fault: &Fault,
    packet: &Packet<'_>,
    evidence: &Evidence<'_>,
    shown: &[u8],
) -> Diagnosis {
    let (at, end) = (fault.span.start, shown.len());
    if evidence.has_true_length() && lacks_topic_length(fault, packet) {
        let message = "the topic of PUBLISH has no length before it".to_owned();
        let mut draft = Draft::new(evidence, Mistake::StringLength, at, end, message);
        draft.point(at..at, "insert two bytes of length".to_owned());
        return draft.finish(true);
    }
    let mut draft = Draft::of(evidence, Cause::Fault(fault.kind), at, end, fault.describe(packet))
        .showing(shown);
    let field = fault.field.label_in(packet.version);
    let label = match correction(fault, packet) {
        Some((with, fix)) => {
            draft.fix(&fix);
            format!("should be {}", hex(&with))
        }
        None if fault.span.is_empty() => format!("no {field}"),
        None => field.to_owned(),
    };
    draft.point(fault.span.clone(), label);
    let proven = fault.kind.health(packet.version) > Health::Doubtful;
    Diagnosis { field: Some(fault.field), ..draft.finish(proven) }
}

/// Whether a topic stands where its length should. Before a text payload its end is unknown, so nothing repairs it.
fn lacks_topic_length(fault: &Fault, packet: &Packet<'_>) -> bool {
    (fault.kind, fault.field) == (FaultKind::Truncated, FieldName::Topic)
        && shape::begins_with_text(&packet.bytes[fault.span.start..])
        && packet.bytes[fault.span.start..].contains(&b'/')
}

/// The right bytes for the fault's span and the packet with them, where there is only one right answer.
fn correction(fault: &Fault, packet: &Packet<'_>) -> Option<(Vec<u8>, Vec<u8>)> {
    let (bytes, header) = (packet.bytes, Header::parse(packet.bytes).ok()?);
    let sent = *bytes.get(fault.span.start)?;
    let with = match fault.kind {
        FaultKind::PaddedLength if fault.field == FieldName::RemainingLength => {
            let length = varint(header.remaining);
            let fix = [&bytes[..1], &length, &bytes[header.len..]].concat();
            return Some((length, fix));
        }
        FaultKind::ReservedFlags => sent & 0xf0 | packet.kind.fixed_flags()?,
        FaultKind::DupOnQosZero => sent & !0x08,
        FaultKind::ReservedConnectFlag => sent & !0x01,
        FaultKind::ReservedConnackFlags => sent & 0x01,
        FaultKind::SessionPresentOnRefusal => 0,
        _ => return None,
    };
    let mut fix = bytes.to_vec();
    fix[fault.span.start] = with;
    Some((vec![with], fix))
}
