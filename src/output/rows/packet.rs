//! A packet's fields in JSON.

use super::data::Data;
use super::field::{Field, IfSome, Key, push_object, row};
use super::value::{List, Value};
use crate::mqtt::PacketType::*;
use crate::mqtt::{self, BRIDGE, FieldName, Framed, Packet, Property, Reason, flags};
use crate::output::out::Buffer;

row! {
    /// A packet's type, size and fields, but not PUBLISH's payload.
    pub struct PacketRow<'a> {
        r#type: &'static str,
        size: usize,
        partial: IfSome<bool>,
        repaired: IfSome<bool>,
        version_guessed: IfSome<bool>,
        publish: IfSome<PublishFields<'a>>,
        packet_id: IfSome<u16>,
        payload_size: IfSome<usize>,
        reason: IfSome<ReasonFields>,
        others: IfSome<OtherFields<'a>>,
    }

    struct PublishFields<'a> {
        topic: Option<&'a [u8]>,
        qos: u8,
        retain: bool,
        dup: bool,
    }

    struct ReasonFields {
        reason_code: u8,
        reason: Option<&'static str>,
    }

    struct LevelFields {
        protocol_level: u32,
        version: &'static str,
        bridge: IfSome<bool>,
    }

    /// The answers to a packet's filters.
    struct FilterCodes {
        reason_codes: List<u8>,
        reasons: List<Option<&'static str>>,
    }

    struct Filter<'a> {
        filter: Option<&'a [u8]>,
        options: IfSome<Flags>,
    }
}

impl<'a> PacketRow<'a> {
    /// `topic` is PUBLISH's, with an alias resolved.
    #[inline(always)]
    pub fn new(framed: &'a Framed<'a>, topic: Option<&'a [u8]>) -> Self {
        let packet = &framed.packet;
        let has_reason = packet.kind == Connack
            || (packet.version.has_properties()
                && matches!(packet.kind, Puback | Pubrec | Pubrel | Pubcomp | Disconnect | Auth));
        let has_others = !packet.properties.is_empty()
            || matches!(
                packet.kind,
                Connect | Connack | Subscribe | Suback | Unsubscribe | Unsuback
            );
        Self {
            r#type: packet.kind.name(),
            size: framed.size,
            partial: IfSome(framed.partial.then_some(true)),
            repaired: IfSome(framed.repaired.then_some(true)),
            version_guessed: IfSome(framed.version_guessed.then_some(true)),
            publish: IfSome((packet.kind == Publish).then(|| PublishFields {
                topic,
                qos: packet.qos(),
                retain: packet.retain(),
                dup: packet.dup(),
            })),
            packet_id: IfSome(packet.id),
            payload_size: IfSome(framed.publish_sizes().payload),
            reason: IfSome(has_reason.then(|| ReasonFields {
                reason_code: packet.code,
                reason: packet.reason().name(),
            })),
            others: IfSome(has_others.then_some(OtherFields(packet))),
        }
    }
}

/// The fields and properties that come from the decoder's description of a packet, in the order sent.
struct OtherFields<'a>(&'a Packet<'a>);

impl Field for OtherFields<'_> {
    fn push_members(&self, _: Key<'_>, out: &mut impl Buffer) {
        let fields = self.0.fields();
        let mut written = Vec::new();
        for field in &fields {
            // A key may appear only once, so the first of these writes all that share its name.
            if matches!(field.name, FieldName::Filter | FieldName::FilterCode)
                || field.name.property().is_some()
            {
                if written.contains(&field.name) {
                    continue;
                }
                written.push(field.name);
            }
            if let Some(key) = key(field.name) {
                self.push_field(key, field, &fields, out.bytes());
            }
        }
    }
}

impl OtherFields<'_> {
    fn push_field(
        &self,
        key: Key<'_>,
        field: &mqtt::Field<'_>,
        all: &[mqtt::Field<'_>],
        out: &mut Vec<u8>,
    ) {
        use mqtt::Value::*;
        let same_name = all.iter().filter(|it| it.name == field.name).map(|it| it.value);
        match (field.name, field.value) {
            (FieldName::ProtocolLevel, Number(level)) => LevelFields {
                protocol_level: level,
                version: self.0.version.name(),
                bridge: IfSome((level as u8 & BRIDGE != 0).then_some(true)),
            }
            .push_members(key, out),
            (FieldName::Filter, _) => filters(all).push_members(key, out),
            (FieldName::FilterCode, _) => {
                let reasons = same_name
                    .filter_map(|it| if let Code(reason) = it { Some(reason) } else { None });
                FilterCodes {
                    reason_codes: reasons.clone().map(|reason| reason.code).collect(),
                    reasons: reasons.map(Reason::name).collect(),
                }
                .push_members(key, out);
            }
            (FieldName::Property(Property::SubscriptionId), _) => {
                List::from_iter(same_name.map(mqtt::Value::number)).push_members(key, out);
            }
            (_, Pair(..)) => {
                let pair = |it| {
                    if let Pair(name, value) = it { Some(List(vec![name, value])) } else { None }
                };
                List::from_iter(same_name.filter_map(pair)).push_members(key, out);
            }
            (_, Flags(byte, layout)) => self::Flags(byte, layout).push_members(key, out),
            (_, Number(number)) => number.push_members(key, out),
            (_, Text(text)) => text.push_members(key, out),
            (_, Binary(data)) => Data(data).push_members(key, out),
            (_, Code(_) | Rest(_)) => {}
        }
    }
}

/// Absent for a field that [`PacketRow`] has, or that is not written.
fn key(name: FieldName) -> Option<Key<'static>> {
    Some(Key::new(match name {
        // These give several keys of their own.
        FieldName::ProtocolLevel
        | FieldName::ConnectFlags
        | FieldName::AcknowledgeFlags
        | FieldName::FilterCode => "",
        FieldName::ProtocolName => "protocol_name",
        FieldName::KeepAlive => "keep_alive",
        FieldName::ClientId => "client_id",
        FieldName::WillTopic => "will_topic",
        FieldName::WillPayload => "will_payload",
        FieldName::UserName => "user_name",
        FieldName::Password => "password",
        FieldName::Filter => "filters",
        FieldName::Property(property) | FieldName::WillProperty(property @ Property::WillDelay) => {
            property.key()
        }
        FieldName::WillProperty(property) => {
            return Some(Key::new(property.key()).after("will"));
        }
        _ => return None,
    }))
}

/// A byte of flags, with a key for each run of bits.
struct Flags(u8, &'static [flags::Bits]);

impl Field for Flags {
    fn push_members(&self, _: Key<'_>, out: &mut impl Buffer) {
        for bits in self.1.iter().filter(|bits| bits.key != flags::RESERVED) {
            if bits.mask.count_ones() == 1 {
                bits.is_set(self.0).push_members(Key::new(bits.key), out);
            } else {
                bits.of(self.0).push_members(Key::new(bits.key), out);
            }
        }
    }
}

/// A row inside a row.
struct Object<R>(R);

impl<R: Field> Value for Object<R> {
    fn push_bare(&self, out: &mut Vec<u8>) {
        push_object(out, &self.0);
    }
}

fn filters<'a>(fields: &[mqtt::Field<'a>]) -> List<Object<Filter<'a>>> {
    let options = |index: usize| match fields.get(index)? {
        &mqtt::Field {
            name: FieldName::Options, value: mqtt::Value::Flags(byte, layout), ..
        } => Some(Flags(byte, layout)),
        _ => None,
    };
    let filters = fields.iter().enumerate().filter(|(_, field)| field.name == FieldName::Filter);
    filters
        .map(|(index, field)| {
            Object(Filter { filter: field.value.bytes(), options: IfSome(options(index + 1)) })
        })
        .collect()
}
