//! MessagePack.

use rmpv::ValueRef;
use rmpv::decode::read_value_ref_with_max_depth;

use super::evidence::is_document;
use super::format::{Format, Publication};
use super::value::Value;
use crate::limits::payload::DOCUMENT_DEPTH;

pub struct MessagePack;

impl MessagePack {
    /// Whether these bytes open an array, or a map whose first key is a small number or a string.
    pub fn may_begin(start: &[u8]) -> bool {
        matches!(
            start,
            [0x81..=0x8f, ..0x18 | 0xa1..=0xbf | 0xd9, ..] | [0x91..=0x9f | 0xdc..=0xdf, ..]
        )
    }
}

impl Format for MessagePack {
    const NAME: &'static str = "msgpack";
    const CONTENT_TYPES: &'static [&'static str] = &["msgpack", "messagepack"];
    type Value = Value;

    fn read(&self, Publication { mut payload, .. }: Publication<'_>) -> Option<Value> {
        // rmpv spends two units of depth on each level of nesting.
        let value = read_value_ref_with_max_depth(&mut payload, 2 * DOCUMENT_DEPTH).ok()?;
        payload.is_empty().then(|| convert(value))?
    }

    fn guess(&self, publication: Publication<'_>) -> Option<Value> {
        Self::may_begin(publication.payload).then(|| self.read(publication))?.filter(is_document)
    }
}

fn convert(value: ValueRef<'_>) -> Option<Value> {
    Some(match value {
        ValueRef::Nil => Value::Null,
        ValueRef::Boolean(value) => Value::Bool(value),
        ValueRef::Integer(number) => {
            Value::Integer(number.as_u64().map(i128::from).or(number.as_i64().map(i128::from))?)
        }
        ValueRef::F32(number) => Value::Float(number),
        ValueRef::F64(number) => Value::Double(number),
        ValueRef::String(text) => Value::Text(text.into_string()?),
        ValueRef::Binary(bytes) => Value::Bytes(bytes.to_vec()),
        ValueRef::Array(items) => {
            Value::List(items.into_iter().map(convert).collect::<Option<_>>()?)
        }
        ValueRef::Map(entries) => {
            let entry =
                |(key, value)| Some((convert(key).filter(Value::is_scalar)?, convert(value)?));
            Value::Map(entries.into_iter().map(entry).collect::<Option<_>>()?)
        }
        ValueRef::Ext(kind, bytes) => {
            Value::Tagged(format!("ext {kind}"), Box::new(Value::Bytes(bytes.to_vec())))
        }
    })
}
