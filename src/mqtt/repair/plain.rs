//! Faults that no known mistake explains: which field failed, and why.

use super::Report;
use super::case::Case;
use super::edit::assemble;
use crate::mqtt::header::Unreadable;
use crate::mqtt::{
    Cause, Diagnosis, Fault, FaultKind, FieldName, Header, Health, Packet, PacketType, hex, varint,
};

/// A packet with more faults than this is noise, and the rest add nothing.
const FAULTS_REPORTED: usize = 4;
/// How much is shown of bytes that are no packet.
const GARBAGE_SHOWN: usize = 20;

/// Each different fault of a packet, up to the first that breaks it.
pub fn faults_of(packet: &Packet<'_>, case: &Case<'_>) -> Vec<Diagnosis> {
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
    reported.iter().map(|fault| diagnosis(fault, packet, case, packet.bytes.len())).collect()
}

/// The first fault of bytes that cannot even be passed over as a packet.
pub fn garbage(case: &Case<'_>) -> Diagnosis {
    let bytes = case.window.head();
    let shown = case.window.write_ends().next().unwrap_or(bytes.len()).clamp(1, bytes.len());
    if let Some(packet) = case.literal
        && let Some(fault) = packet
            .faults()
            .iter()
            .find(|fault| fault.kind.health(packet.version) > Health::Doubtful)
    {
        return diagnosis(fault, &packet, case, shown.max(fault.span.end.min(GARBAGE_SHOWN)));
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
    let mut report = Report::of(
        case,
        Cause::Fault(kind),
        span.start,
        shown.clamp(span.end, GARBAGE_SHOWN),
        message,
    );
    report.point(span, String::new());
    report.finish(true)
}

fn diagnosis(fault: &Fault, packet: &Packet<'_>, case: &Case<'_>, end: usize) -> Diagnosis {
    let mut report =
        Report::of(case, Cause::Fault(fault.kind), fault.span.start, end, fault.describe(packet));
    let field = fault.field.label_in(packet.version);
    let label = match correction(fault, packet) {
        Some((with, fix)) => {
            report.fix(&fix);
            format!("should be {}", hex(&with))
        }
        None if fault.span.is_empty() => format!("no {field}"),
        None => field.to_owned(),
    };
    report.point(fault.span.clone(), label);
    let proven = fault.kind.health(packet.version) > Health::Doubtful;
    Diagnosis { field: Some(fault.field), ..report.finish(proven) }
}

/// The right bytes for the fault's span and the packet with them, where there is only one right answer.
fn correction(fault: &Fault, packet: &Packet<'_>) -> Option<(Vec<u8>, Vec<u8>)> {
    let (bytes, header) = (packet.bytes, Header::parse(packet.bytes).ok()?);
    let sent = *bytes.get(fault.span.start)?;
    let with = match fault.kind {
        FaultKind::PaddedLength if fault.field == FieldName::RemainingLength => {
            return Some((
                varint(header.remaining),
                assemble(bytes[0], &bytes[header.len..], header.remaining, None),
            ));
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
