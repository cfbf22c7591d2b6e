//! A packet's fields in JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Cell, Object};
use crate::mqtt::PacketType::*;
use crate::mqtt::{BRIDGE, Field, FieldName, Framed, Packet, Property, Value, flags};

/// Writes a packet's type, size and fields, but not PUBLISH's payload.
#[inline]
pub fn put_packet(object: &mut Object<'_>, framed: &Framed<'_>, topic: Option<&[u8]>) {
    let packet = &framed.packet;
    object.put("type", packet.kind.name());
    object.put("size", framed.size);
    object.put_some("partial", framed.partial.then_some(true));
    object.put_some("repaired", framed.repaired.then_some(true));
    if packet.kind == Publish {
        object.put("topic", topic);
        object.put("qos", packet.qos());
        object.put("retain", packet.retain());
        object.put("dup", packet.dup());
    }
    object.put_some("packet_id", packet.id);
    object.put_some("payload_size", packet.payload_size);
    if packet.kind == Connack
        || (packet.version.has_properties()
            && matches!(packet.kind, Puback | Pubrec | Pubrel | Pubcomp | Disconnect | Auth))
    {
        object.put("reason_code", packet.code);
        object.put("reason", packet.reason().name());
    }
    if !packet.properties.is_empty()
        || matches!(packet.kind, Connect | Connack | Subscribe | Suback | Unsubscribe | Unsuback)
    {
        put_other_fields(object, packet);
    }
}

/// Writes data as `key` if it is UTF-8, and else as `key_base64`.
pub fn put_data(object: &mut Object<'_>, key: &str, data: &[u8]) {
    match simdutf8::basic::from_utf8(data) {
        Ok(_) => object.put(key, data),
        Err(_) => object.put(&format!("{key}_base64"), &STANDARD.encode(data)),
    }
}

fn put_other_fields(object: &mut Object<'_>, packet: &Packet<'_>) {
    let fields = packet.fields();
    let mut written = Vec::new();
    for field in &fields {
        let is_listed = matches!(field.name, FieldName::Filter | FieldName::FilterCode)
            || field.name.property().is_some();
        if is_listed && written.contains(&field.name) {
            continue;
        }
        written.extend(is_listed.then_some(field.name));
        let alike =
            || fields.iter().filter(|other| other.name == field.name).map(|other| other.value);
        match (field.name, field.value) {
            (FieldName::ProtocolLevel, Value::Number(level)) => {
                object.put("protocol_level", level);
                object.put("version", packet.version.name());
                object.put_some("bridge", (level as u8 & BRIDGE != 0).then_some(true));
            }
            (FieldName::ConnectFlags | FieldName::AcknowledgeFlags, Value::Flags(byte, layout)) => {
                put_flags(object, byte, layout)
            }
            (FieldName::Filter, _) => put_filters(object.key("filters"), &fields),
            (FieldName::FilterCode, _) => {
                let reasons = || {
                    alike().filter_map(|value| {
                        if let Value::Code(reason) = value { Some(reason) } else { None }
                    })
                };
                object.put(
                    "reason_codes",
                    Cell::List(&reasons().map(|it| it.code.into()).collect::<Vec<_>>()),
                );
                object.put(
                    "reasons",
                    Cell::List(&reasons().map(|it| it.name().into()).collect::<Vec<_>>()),
                );
            }
            (name, Value::Pair(..)) => {
                let pair = |value| {
                    if let Value::Pair(name, value) = value {
                        Some([Cell::Text(name), Cell::Text(value)])
                    } else {
                        None
                    }
                };
                let pairs: Vec<_> = alike().filter_map(pair).collect();
                object.put(
                    &key(name).unwrap_or_default(),
                    Cell::List(&pairs.iter().map(|pair| Cell::List(pair)).collect::<Vec<_>>()),
                );
            }
            (FieldName::Property(property @ Property::SubscriptionId), _) => {
                object.put(
                    property.key(),
                    Cell::List(&alike().map(|value| value.number().into()).collect::<Vec<_>>()),
                );
            }
            (name, value) => match (key(name), value) {
                (Some(key), Value::Number(number)) => object.put(&key, number),
                (Some(key), Value::Text(text)) => object.put(&key, text),
                (Some(key), Value::Binary(data)) => put_data(object, &key, data),
                _ => {}
            },
        }
    }
}

/// The key of a field that is written as it is.
fn key(name: FieldName) -> Option<std::borrow::Cow<'static, str>> {
    Some(
        match name {
            FieldName::ProtocolName => "protocol_name",
            FieldName::KeepAlive => "keep_alive",
            FieldName::ClientId => "client_id",
            FieldName::WillTopic => "will_topic",
            FieldName::WillPayload => "will_payload",
            FieldName::UserName => "user_name",
            FieldName::Password => "password",
            FieldName::Property(property)
            | FieldName::WillProperty(property @ Property::WillDelay) => property.key(),
            FieldName::WillProperty(property) => {
                return Some(format!("will_{}", property.key()).into());
            }
            _ => return None,
        }
        .into(),
    )
}

fn put_flags(object: &mut Object<'_>, byte: u8, layout: &[flags::Bits]) {
    for bits in layout.iter().filter(|bits| bits.key != flags::RESERVED) {
        object.put(
            bits.key,
            if bits.mask.count_ones() == 1 {
                Cell::Bool(bits.is_set(byte))
            } else {
                bits.of(byte).into()
            },
        );
    }
}

fn put_filters(out: &mut Vec<u8>, fields: &[Field<'_>]) {
    let mut separator = b'[';
    for (index, field) in
        fields.iter().enumerate().filter(|(_, field)| field.name == FieldName::Filter)
    {
        out.push(std::mem::replace(&mut separator, b','));
        let mut object = Object::open(out);
        object.put("filter", field.value.bytes());
        if let Some(Field { name: FieldName::Options, value: Value::Flags(byte, layout), .. }) =
            fields.get(index + 1)
        {
            put_flags(&mut object, *byte, layout);
        }
        object.close();
    }
    out.push(b']');
}
