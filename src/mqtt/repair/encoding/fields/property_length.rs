//! A property length that is left out, sent in the wrong version, or written as a plain integer.

use crate::mqtt::repair::encoding::edit::{Body, Edit, FieldHypothesis, Fit, Splice};
use crate::mqtt::repair::shape;
use crate::mqtt::{
    BRIDGE, Dialect, FieldName, Health, Mistake, PacketType, Value, Version, decode, varint,
};

pub static MISSING_PROPERTY_LENGTH: FieldHypothesis = FieldHypothesis {
    mistake: Mistake::MissingPropertyLength,
    edits: insert,
    is_guess: |packet, _| {
        packet.kind.lists_codes()
            && packet.field(FieldName::PropertyLength) == Some(Value::Number(0))
    },
    weigh: None,
    describe: |edit, _, meant| match edit.field {
        FieldName::WillPropertyLength => {
            "the will of CONNECT lacks the property length that MQTT 5 needs".to_owned()
        }
        _ => format!("{} lacks the property length that MQTT 5 needs", meant.kind),
    },
};

pub static UNEXPECTED_PROPERTY_LENGTH: FieldHypothesis = FieldHypothesis {
    mistake: Mistake::UnexpectedPropertyLength,
    edits: |body| Vec::from_iter(without_version_5_fields(body)),
    is_guess: |_, _| false,
    weigh: Some(|hint| {
        hint.weight_of_text().filter(|_| !shape::opens_with_its_length(hint.body.packet.payload))
    }),
    describe: |_, _, meant| {
        format!("{} has the layout of MQTT 5 on a {} connection", meant.kind, meant.version.name())
    },
};

pub static PLAIN_PROPERTY_LENGTH: FieldHypothesis = FieldHypothesis {
    mistake: Mistake::LengthEncoding,
    edits: encode,
    is_guess: |_, _| false,
    weigh: None,
    describe: |edit, _, meant| {
        let form = if edit.span().len() == 1 { "one plain byte" } else { "a 16-bit integer" };
        let right = meant.field(edit.field).and_then(Value::number).unwrap_or(0);
        format!(
            "{} writes its {}, {right}, as {form} instead of a variable byte integer",
            meant.kind,
            edit.field.label()
        )
    },
};

/// The property lengths that the packet has or should have, with where they begin.
fn places<'b>(body: &'b Body<'_>) -> impl Iterator<Item = (FieldName, usize)> + 'b {
    let fields = [FieldName::PropertyLength, FieldName::WillPropertyLength].into_iter();
    fields
        .filter(|_| body.packet.version.has_properties())
        .filter_map(|field| Some((field, body.start_of(field)?)))
}

fn insert(body: &Body<'_>) -> Vec<Edit> {
    places(body)
        .map(|(field, at)| Edit::new(&MISSING_PROPERTY_LENGTH, field, at..at, &[0], Fit::Only))
        .collect()
}

/// A plain byte is wrong from 128 on, and 16 bits always are. An empty list would fit any two zeros.
fn encode(body: &Body<'_>) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (field, at) in places(body) {
        let byte = body.bytes.get(at).filter(|&&byte| byte >= 0x80).map(|&byte| (1, byte.into()));
        let word = body.u16_at(at).filter(|&len| len > 0).map(|len| (2, len.into()));
        let fitting = [byte, word].into_iter().flatten().filter(|&(_, len)| len < body.packet.size);
        let edit = |(width, len)| {
            Edit::new(&PLAIN_PROPERTY_LENGTH, field, at..at + width, &varint(len), Fit::Exact)
        };
        edits.extend(fitting.map(edit));
    }
    edits
}

/// Removes what only MQTT 5 has, if the packet is sound in that version.
fn without_version_5_fields(body: &Body<'_>) -> Option<Edit> {
    let packet = Some(body.packet).filter(|packet| !packet.version.has_properties())?;
    let mut bytes = packet.bytes.to_vec();
    if packet.kind == PacketType::Connect {
        let level = bytes.get_mut(body.header_len + body.start_of(FieldName::ProtocolLevel)?);
        *level.filter(|level| **level & !BRIDGE == 4)? = 5;
    }
    let newer = decode(&bytes, Dialect { version: Version::V5, sender: packet.sender })?;
    if newer.health != Health::Clean {
        return None;
    }
    let mut splices: Vec<Splice> = Vec::new();
    newer.each_field(|field| {
        let is_new = match field.name {
            FieldName::PropertyLength | FieldName::WillPropertyLength => true,
            FieldName::ReasonCode => packet.kind != PacketType::Connack,
            FieldName::FilterCode => packet.kind == PacketType::Unsuback,
            name => name.property().is_some(),
        };
        if is_new {
            let span = field.span.start - body.header_len..field.span.end - body.header_len;
            match splices.last_mut() {
                Some(last) if last.span.end == span.start => last.span.end = span.end,
                _ => splices.push(Splice { span, with: Vec::new() }),
            }
        }
    });
    let (hypothesis, field) = (&UNEXPECTED_PROPERTY_LENGTH, FieldName::PropertyLength);
    (!splices.is_empty()).then_some(Edit { hypothesis, field, splices, fit: Fit::Only })
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::{LengthEncoding, MissingPropertyLength, UnexpectedPropertyLength};
    use crate::mqtt::testing::*;

    #[test]
    fn a_connect_that_lacks_both_lengths_has_one_mistake() {
        let body =
            connect_body(5, 0x06, &[&string("pump"), &string("pump/state"), &string("offline")]);
        let heard = Stream::v5().write(packet(0x10, &body)).finish();
        assert_eq!(heard.mistakes(), [MissingPropertyLength]);
        assert_eq!(heard.diagnoses[0].excerpt.pointers.len(), 3);
    }

    #[test]
    fn a_subscribe_in_the_newer_layout_is_named() {
        let subscribe = packet(0x82, &[&[0, 1, 0][..], &string("plant/#"), &[0]].concat());
        assert_eq!(Stream::v311().write(subscribe).finish().mistakes(), [UnexpectedPropertyLength]);
    }

    #[test]
    fn a_plain_byte_is_named_with_any_payload_and_remaining_length() {
        let properties = [vec![0x26], string("trace"), string("t".repeat(130))].concat();
        let list = [vec![properties.len() as u8], properties].concat();
        let mut bodies = vec![(0x10, connect_body(5, 2, &[&list, &string("pump")]))];
        for payload in [JSON.as_bytes(), b"21.5", b"", b"\x81\x00\xfe\x13"] {
            bodies.push((0x30, [&string("plant/temp"), &list, payload].concat()));
        }
        for (first, body) in bodies {
            let heard = Stream::v5().write(packet(first, &body)).sound_packets().finish();
            assert_eq!(
                (heard.mistakes(), heard.packets.len()),
                (vec![LengthEncoding], 1 + SOUND_PACKETS)
            );
            assert!(
                heard.message().contains("property length, 140, as one plain byte"),
                "{}",
                heard.message()
            );

            let both = [&[first, body.len() as u8], &body[..]].concat();
            let heard = Stream::v5().write(both).sound_packets().finish();
            assert_eq!(
                (heard.mistakes(), heard.packets.len()),
                (vec![LengthEncoding; 2], 1 + SOUND_PACKETS)
            );
        }
    }
}
