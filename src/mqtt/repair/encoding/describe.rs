//! Puts a candidate into words: each mistake, its bytes, and what the receiver made of them.

use super::candidate::Candidate;
use super::edit::{Edit, Splice};
use crate::mqtt::repair::draft::{Draft, effect_of_missing_bytes};
use crate::mqtt::repair::evidence::Evidence;
use crate::mqtt::repair::faults::faults_of;
use crate::mqtt::repair::repaired::Repair;
use crate::mqtt::{
    Cause, FaultKind, Header, Health, Mistake, Packet, PacketType, byte_count, hex, quoted, varint,
};

/// An edit this early is shown together with the corrected header.
const NEAR_HEADER: usize = 8;

pub fn repair(evidence: &Evidence<'_>, candidate: &Candidate) -> Option<Repair> {
    let bytes = candidate.corrected(evidence, usize::MAX);
    evidence.spend(bytes.len());
    let (meant, header) = (evidence.decoder.decode(&bytes)?, Header::parse(&bytes).ok()?);
    let (lengths, right_length) = (candidate.lengths(evidence, &meant), varint(header.remaining));
    let point_at_length = |draft: &mut Draft<'_>| {
        draft.point(1..candidate.header_len, format!("should be {}", hex(&right_length)));
    };

    let mut drafts = Vec::new();
    // Counting characters is one mistake, however many lengths it makes wrong.
    let is_told_by_an_edit = |mistake| {
        mistake == Mistake::LengthInCharacters
            && candidate.edits.iter().any(|it| it.mistake() == mistake)
    };
    if let Some(length) = candidate.length.filter(|length| !is_told_by_an_edit(length.mistake)) {
        let mut draft =
            Draft::new(evidence, length.mistake, 1, candidate.end.at, (length.describe)(&lengths));
        point_at_length(&mut draft);
        draft.detail(effect_of_length(evidence, candidate));
        drafts.push(draft);
    }
    for alike in by_mistake(&candidate.edits) {
        let (edit, sent) = (alike[0], &evidence.window.bytes[candidate.header_len..]);
        let (at, message) = (
            candidate.header_len + edit.span().start,
            (edit.hypothesis.describe)(edit, sent, &meant),
        );
        let mut draft = Draft::new(evidence, edit.mistake(), at, candidate.end.at, message);
        if drafts.is_empty() && lengths.written != right_length {
            point_at_length(&mut draft);
        }
        for splice in alike.iter().flat_map(|edit| &edit.splices) {
            let span =
                candidate.header_len + splice.span.start..candidate.header_len + splice.span.end;
            draft.point(span, label(edit.mistake(), splice));
        }
        let as_read = evidence.packet.filter(|_| candidate.length.is_none() && drafts.is_empty());
        if let Some(effect) = as_read.and_then(|as_read| effect_of_edit(evidence, &as_read, &meant))
        {
            draft.detail(effect);
        } else if !drafts.is_empty() && at < NEAR_HEADER {
            draft.detail(format!(
                "The packet should begin {}.",
                hex(&bytes[..(header.len + 2).min(bytes.len())])
            ));
        }
        drafts.push(draft);
    }

    let mut diagnoses = Vec::new();
    if let Some(as_read) = evidence.packet.filter(|_| bytes[0] != evidence.window.bytes[0]) {
        let faults = faults_of(&as_read, evidence).into_iter();
        diagnoses.extend(faults.filter(|it| it.cause == Cause::Fault(FaultKind::ReservedFlags)));
    }
    let legal_as_sent = !evidence.is_faulty() && evidence.end == Some(candidate.end.at);
    for mut draft in drafts {
        draft.fix(&bytes);
        diagnoses.push(draft.finish(!legal_as_sent));
    }
    diagnoses.extend(faults_of(&meant, evidence));
    let lacks_id = candidate.edits.iter().any(|edit| edit.mistake() == Mistake::MissingPacketId);
    let id_seen =
        lacks_id.then(|| evidence.packet.filter(|_| legal_as_sent).and_then(|as_read| as_read.id));
    Some(Repair {
        consumed: candidate.end.at,
        meant: Some(bytes),
        id_seen,
        diagnoses,
        ..Repair::default()
    })
}

/// The edits in groups that undo the same mistake, since one that is made twice is one finding.
fn by_mistake(edits: &[Edit]) -> Vec<Vec<&Edit>> {
    let mut groups: Vec<Vec<&Edit>> = Vec::new();
    for edit in edits {
        match groups.iter_mut().find(|group| group[0].mistake() == edit.mistake()) {
            Some(group) => group.push(edit),
            None => groups.push(vec![edit]),
        }
    }
    groups
}

fn label(mistake: Mistake, splice: &Splice) -> String {
    match (splice.span.is_empty(), splice.with.is_empty()) {
        (true, _) if mistake == Mistake::MissingPacketId => {
            "insert an identifier, such as 00 01".to_owned()
        }
        (true, _) => format!("insert {}", hex(&splice.with)),
        (_, true) => "should not be sent".to_owned(),
        _ => format!("should be {}", hex(&splice.with)),
    }
}

fn effect_of_length(evidence: &Evidence<'_>, candidate: &Candidate) -> String {
    let (receiver, sent) = (evidence.receiver(), candidate.end.at + evidence.window.hole.len);
    let Ok(header) = Header::parse(evidence.window.bytes) else {
        return format!("The {receiver} cannot read it.");
    };
    if header.size() > sent {
        return effect_of_missing_bytes(evidence, candidate.end, header.size() - sent);
    }
    let read_as = match candidate.length_mistake() {
        Some(Mistake::LengthEncoding) => format!("reads it as {}, ", header.remaining),
        _ => String::new(),
    };
    let next = evidence.end.and_then(|end| PacketType::of(*evidence.window.bytes.get(end)?));
    let (early, taken_for) =
        (byte_count(sent - header.size()), next.map_or(String::new(), |kind| format!(" ({kind})")));
    format!(
        "The {receiver} {read_as}ends the packet {early} early, and takes what is left for a new packet{taken_for}."
    )
}

/// What the receiver makes of the packet, beside what was meant.
fn effect_of_edit(
    evidence: &Evidence<'_>,
    as_read: &Packet<'_>,
    meant: &Packet<'_>,
) -> Option<String> {
    let receiver = evidence.receiver();
    if let Some(fault) =
        as_read.faults().iter().find(|fault| fault.kind.health(as_read.version) > Health::Doubtful)
    {
        return Some(format!("As the {receiver} reads it, {}.", fault.describe(as_read)));
    }
    let (read_topic, meant_topic) = as_read.topic.zip(meant.topic)?;
    let (read_first, meant_first) = match as_read.id {
        _ if read_topic != meant_topic => {
            (format!("topic {} and ", quoted(read_topic)), format!("{} and ", quoted(meant_topic)))
        }
        Some(id) if as_read.id != meant.id => {
            (format!("identifier {id} ({}) and ", quoted(&id.to_be_bytes())), String::new())
        }
        _ => Default::default(),
    };
    let (read_payload, meant_payload) = (quoted(as_read.payload), quoted(meant.payload));
    Some(format!(
        "The {receiver} sees {read_first}payload {read_payload}, where {meant_first}{meant_payload} was meant."
    ))
}
