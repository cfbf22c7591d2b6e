//! The known mistakes within a packet's body, each as the small edit that undoes it.

use std::ops::Range;

use super::shape::{self, surplus_bytes};
use crate::mqtt::{
    BRIDGE, Dialect, FaultKind, FieldName, Header, Health, Mistake, Packet, PacketType, Value,
    Version, decode, varint,
};

/// How many of a packet's strings are tried with other lengths, counting back from the one that failed.
const STRINGS_TRIED: usize = 4;

/// Bytes of a body to replace.
#[derive(Clone, Debug)]
pub struct Splice {
    pub span: Range<usize>,
    pub with: Vec<u8>,
}

/// A change to a packet's body. Offsets count from the end of the fixed header.
#[derive(Clone, Debug)]
pub struct Edit {
    pub mistake: Mistake,
    pub field: FieldName,
    /// In order.
    pub splices: Vec<Splice>,
    /// It is one particular slip, so that fitting at all is evidence for it.
    pub exact: bool,
}

impl Edit {
    fn new(mistake: Mistake, field: FieldName, span: Range<usize>, with: &[u8]) -> Self {
        Self { mistake, field, splices: vec![Splice { span, with: with.to_vec() }], exact: false }
    }

    pub fn insert_id(at: usize) -> Self {
        Self::new(Mistake::MissingPacketId, FieldName::PacketId, at..at, &[0, 1])
    }

    pub fn remove_id(at: usize) -> Self {
        Self::new(Mistake::PacketIdOnQos0, FieldName::PacketId, at..at + 2, &[])
    }

    fn set_length(mistake: Mistake, field: FieldName, at: usize, len: u16, exact: bool) -> Self {
        Self { exact, ..Self::new(mistake, field, at..at + 2, &len.to_be_bytes()) }
    }

    /// How many bytes it adds.
    pub fn growth(&self) -> isize {
        self.splices
            .iter()
            .map(|splice| splice.with.len().cast_signed() - splice.span.len().cast_signed())
            .sum()
    }
}

/// A packet with a correct header, from a body of `len` bytes of which `held` is the start.
pub fn assemble(first_byte: u8, held: &[u8], len: usize, edit: Option<&Edit>) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(held.len() + 8);
    bytes.push(first_byte);
    bytes.extend(varint(len.saturating_add_signed(edit.map_or(0, Edit::growth))));
    let mut at = 0;
    for splice in edit.iter().flat_map(|edit| &edit.splices) {
        bytes.extend_from_slice(held.get(at..splice.span.start).unwrap_or_default());
        bytes.extend_from_slice(&splice.with);
        at = splice.span.end;
    }
    bytes.extend_from_slice(held.get(at..).unwrap_or_default());
    bytes
}

/// A packet, seen as a body.
struct Body<'a> {
    packet: &'a Packet<'a>,
    bytes: &'a [u8],
    /// The length of the fixed header.
    shift: usize,
}

impl<'a> Body<'a> {
    fn of(packet: &'a Packet<'a>) -> Self {
        let shift = Header::parse(packet.bytes).map_or(packet.bytes.len(), |header| header.len);
        Self { packet, bytes: &packet.bytes[shift..], shift }
    }

    /// Where a field begins, whether or not it could be read.
    fn start_of(&self, name: FieldName) -> Option<usize> {
        let read = self
            .packet
            .fields()
            .into_iter()
            .find(|field| field.name == name)
            .map(|field| field.span.start);
        let failed = || {
            self.packet
                .faults()
                .into_iter()
                .find(|fault| fault.field == name)
                .map(|fault| fault.span.start)
        };
        read.or_else(failed).map(|start| start - self.shift)
    }

    fn after_topic(&self) -> Option<usize> {
        self.packet.topic.map(|topic| 2 + topic.len())
    }
}

/// Every edit that could explain `packet`, the likeliest first.
pub fn candidates(packet: &Packet<'_>) -> Vec<Edit> {
    let body = Body::of(packet);
    let mut edits = Vec::new();
    match (packet.kind, body.after_topic()) {
        (PacketType::Publish, Some(at)) if packet.qos() > 0 => edits.push(Edit::insert_id(at)),
        (PacketType::Publish, Some(at)) if at + 2 <= body.bytes.len() => {
            edits.push(Edit::remove_id(at))
        }
        (PacketType::Publish, _) => {}
        _ if body.start_of(FieldName::PacketId).is_some() => edits.push(Edit::insert_id(0)),
        _ => {}
    }
    if packet.version.has_properties() {
        edits.extend(with_property_lengths(&body));
    } else {
        edits.extend(without_properties(packet));
    }
    edits.extend(string_lengths(packet));
    edits
}

fn with_property_lengths(body: &Body<'_>) -> Vec<Edit> {
    let insert = |field, at| Edit::new(Mistake::MissingPropertyLength, field, at..at, &[0]);
    let missing = |field| body.start_of(field).map(|at| insert(field, at));
    let mut edits: Vec<_> = [FieldName::PropertyLength, FieldName::WillPropertyLength]
        .into_iter()
        .flat_map(missing)
        .collect();
    // The layout of 3.1.1 lacks the will's as well, whose place shows only once the first is there.
    if body.packet.kind == PacketType::Connect
        && let Some(mut both) = edits.first().cloned()
        && let mended =
            assemble(body.packet.bytes[0], body.bytes, body.packet.size - body.shift, Some(&both))
        && let Some(mended) = decode(&mended, body.packet.dialect())
        && let Some(at) = Body::of(&mended).start_of(FieldName::WillPropertyLength)
    {
        both.splices.extend(insert(FieldName::WillPropertyLength, at - 1).splices);
        edits.push(both);
    }
    edits
}

/// Removes what only MQTT 5 has, if the packet is sound in that version.
pub fn without_properties(packet: &Packet<'_>) -> Option<Edit> {
    let body = Body::of(packet);
    let mut bytes = packet.bytes.to_vec();
    if packet.kind == PacketType::Connect {
        *bytes
            .get_mut(body.shift + body.start_of(FieldName::ProtocolLevel)?)
            .filter(|level| **level & !BRIDGE == 4)? = 5;
    }
    let newer = decode(&bytes, Dialect { version: Version::V5, sender: packet.sender })?;
    let mut splices: Vec<Splice> = Vec::new();
    newer.each_field(|field| {
        let is_new = match field.name {
            FieldName::PropertyLength | FieldName::WillPropertyLength => true,
            FieldName::ReasonCode => packet.kind != PacketType::Connack,
            FieldName::FilterCode => packet.kind == PacketType::Unsuback,
            name => name.property().is_some(),
        };
        let span =
            field.span.start.saturating_sub(body.shift)..field.span.end.saturating_sub(body.shift);
        match splices.last_mut() {
            Some(last) if is_new && last.span.end == span.start => last.span.end = span.end,
            _ if is_new => splices.push(Splice { span, with: Vec::new() }),
            _ => {}
        }
    });
    let edit = Edit {
        mistake: Mistake::UnexpectedPropertyLength,
        field: FieldName::PropertyLength,
        splices,
        exact: false,
    };
    (newer.health == Health::Clean && !edit.splices.is_empty()).then_some(edit)
}

/// Other lengths for the strings that were read, and for the one that did not fit.
pub fn string_lengths(packet: &Packet<'_>) -> Vec<Edit> {
    let body = Body::of(packet);
    let mut strings = Vec::new();
    packet.each_field(|field| match field.value {
        Value::Text(content) | Value::Binary(content) => {
            strings.push((field.name, field.span.end - content.len() - 2))
        }
        Value::Pair(_, value) => {
            strings.extend([
                (field.name, field.span.start + 1),
                (field.name, field.span.end - value.len() - 2),
            ]);
        }
        _ => {}
    });
    let is_length =
        |field| !matches!(field, FieldName::PropertyLength | FieldName::WillPropertyLength);
    let overruns = packet
        .faults()
        .into_iter()
        .filter(|fault| fault.kind == FaultKind::Truncated && fault.span.len() == 2);
    strings.extend(
        overruns
            .filter(|fault| is_length(fault.field) && fault.value != 4)
            .map(|fault| (fault.field, fault.span.start)),
    );
    let tried = strings.iter().rev().take(STRINGS_TRIED);
    tried.flat_map(|&(field, at)| other_lengths(field, at - body.shift, body.bytes)).collect()
}

fn other_lengths(field: FieldName, at: usize, body: &[u8]) -> Vec<Edit> {
    let Some((&written, rest)) = body.get(at..).and_then(<[u8]>::split_first_chunk) else {
        return Vec::new();
    };
    let declared = usize::from(u16::from_be_bytes(written));
    let run = rest.iter().position(u8::is_ascii_control).unwrap_or(rest.len());
    let before_json = rest[..run].iter().position(|byte| matches!(byte, b'{' | b'['));

    let in_characters = |way: usize| {
        (declared + 1..=run.min(4 * declared)).find(|&len| {
            len == declared + surplus_bytes(&rest[..len])[way]
                && shape::text(&rest[..len]).is_some()
        })
    };
    // Longer text is rare, and the search is quadratic.
    let counted = (declared <= 512 && !rest[..run.min(declared)].is_ascii())
        .then(|| [in_characters(0), in_characters(1)]);
    let exact =
        counted.into_iter().flatten().flatten().map(|len| (Mistake::LengthInCharacters, len, true));
    let swapped = (Mistake::StringLength, usize::from(u16::from_le_bytes(written)), true);
    let near = [-1, 1, -2, 2].map(|by| declared.checked_add_signed(by));
    let others = [before_json, Some(run), run.checked_sub(1)].into_iter().chain(near).flatten();

    let mut edits: Vec<Edit> = Vec::new();
    let mut tried = vec![declared];
    for (mistake, len, exact) in
        exact.chain([swapped]).chain(others.map(|len| (Mistake::StringLength, len, false)))
    {
        if !tried.contains(&len)
            && let Ok(short) = u16::try_from(len)
            && rest.get(..len).and_then(shape::text).is_some()
        {
            tried.push(len);
            edits.push(Edit::set_length(mistake, field, at, short, exact));
        }
    }
    edits
}
