//! A message whose type the user has given: its fields by name.

use prost_reflect::{
    DescriptorPool, DynamicMessage, Kind, MapKey, MessageDescriptor, Value as Reflected,
};

use super::numbered;
use crate::mqtt::topic;
use crate::payload::format::Publication;
use crate::payload::value::Value;

/// Protobuf's message types, and the topics that carry each. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct MessageTypes {
    pub(crate) pool: Option<DescriptorPool>,
    /// Topic filters. The first that matches decides.
    pub(crate) by_topic: Vec<(String, MessageDescriptor)>,
}

impl MessageTypes {
    /// The type that the content type spells out, as in `application/protobuf; proto=plant.Reading`,
    /// or else the topic's.
    fn of(&self, publication: Publication<'_>) -> Option<MessageDescriptor> {
        let pool = self.pool.as_ref()?;
        let content_type = str::from_utf8(publication.content_type.unwrap_or_default());
        let mut words = content_type.unwrap_or_default().split([';', '=', '/', ' ', '"']);
        words.find_map(|word| pool.get_message_by_name(word)).or_else(|| {
            let fits = |filter: &str| topic::matches(filter.as_bytes(), publication.topic);
            self.by_topic.iter().find(|(filter, _)| fits(filter)).map(|(_, kind)| kind.clone())
        })
    }

    /// Nothing if the publication has no type, or does not fit it.
    pub(in crate::payload) fn read(&self, publication: Publication<'_>) -> Option<Value> {
        let message = DynamicMessage::decode(self.of(publication)?, publication.payload).ok()?;
        message.fields().next().is_some().then(|| convert_message(&message))
    }
}

/// Fields that the type lacks follow the others, by number.
fn convert_message(message: &DynamicMessage) -> Value {
    let known = message.fields().map(|(field, value)| {
        (Value::Text(field.name().to_owned()), convert(value, &field.kind()))
    });
    let extensions = message.extensions().map(|(field, value)| {
        (Value::Text(field.full_name().to_owned()), convert(value, &field.kind()))
    });
    let mut entries: Vec<_> = known.chain(extensions).collect();
    let mut unknown = Vec::new();
    message.unknown_fields().for_each(|field| field.encode(&mut unknown));
    if let Some(Value::Map(numbered)) = numbered::read(&unknown) {
        entries.extend(numbered);
    }
    Value::Map(entries)
}

fn convert(value: &Reflected, kind: &Kind) -> Value {
    match value {
        &Reflected::Bool(value) => Value::Bool(value),
        &Reflected::I32(number) => Value::Integer(number.into()),
        &Reflected::I64(number) => Value::Integer(number.into()),
        &Reflected::U32(number) => Value::Integer(number.into()),
        &Reflected::U64(number) => Value::Integer(number.into()),
        &Reflected::F32(number) => Value::Float(number),
        &Reflected::F64(number) => Value::Double(number),
        Reflected::String(text) => Value::Text(text.clone()),
        Reflected::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
        &Reflected::EnumNumber(number) => {
            match kind.as_enum().and_then(|it| it.get_value(number)) {
                Some(variant) => Value::Text(variant.name().to_owned()),
                None => Value::Integer(number.into()),
            }
        }
        Reflected::Message(message) => convert_message(message),
        Reflected::List(items) => Value::List(items.iter().map(|it| convert(it, kind)).collect()),
        Reflected::Map(map) => {
            let of_values = kind.as_message().map(|entry| entry.map_entry_value_field().kind());
            let kind = of_values.as_ref().unwrap_or(kind);
            let mut entries: Vec<(&MapKey, _)> = map.iter().collect();
            entries.sort_unstable_by_key(|&(key, _)| key);
            let entry = |(key, value): (&MapKey, _)| {
                (convert(&key.clone().into(), kind), convert(value, kind))
            };
            Value::Map(entries.into_iter().map(entry).collect())
        }
    }
}
