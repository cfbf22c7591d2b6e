//! CBOR.

use minicbor::Decoder;
use minicbor::data::Type;

use super::evidence::is_document;
use super::format::{Format, Publication};
use super::value::Value;
use crate::limits::payload::DOCUMENT_DEPTH;

/// The tag that says only "this is CBOR", and its bytes.
const SELF_DESCRIBED: (u64, &[u8]) = (55799, &[0xd9, 0xd9, 0xf7]);

pub struct Cbor;

impl Cbor {
    /// Whether these bytes open an array or a map.
    pub fn may_begin(start: &[u8]) -> bool {
        matches!(start, [0x81..=0x9a | 0x9f | 0xa1..=0xba | 0xbf, ..])
            || start.starts_with(SELF_DESCRIBED.1)
    }
}

impl Format for Cbor {
    const NAME: &'static str = "cbor";
    const CONTENT_TYPES: &'static [&'static str] = &["cbor"];
    type Value = Value;

    fn read(&self, Publication { payload, .. }: Publication<'_>) -> Option<Value> {
        let mut decoder = Decoder::new(payload);
        item(&mut decoder, DOCUMENT_DEPTH).filter(|_| decoder.position() == payload.len())
    }

    fn guess(&self, publication: Publication<'_>) -> Option<Value> {
        let payload = publication.payload;
        let value = Self::may_begin(payload).then(|| self.read(publication))??;
        (payload.starts_with(SELF_DESCRIBED.1) || is_document(&value)).then_some(value)
    }
}

fn item(decoder: &mut Decoder<'_>, depth: usize) -> Option<Value> {
    let depth = depth.checked_sub(1)?;
    Some(match decoder.datatype().ok()? {
        Type::Null | Type::Undefined => decoder.skip().ok().map(|()| Value::Null)?,
        Type::Bool => Value::Bool(decoder.bool().ok()?),
        Type::F16 | Type::F32 => Value::Float(decoder.f32().ok()?),
        Type::F64 => Value::Double(decoder.f64().ok()?),
        Type::Bytes | Type::BytesIndef => {
            Value::Bytes(decoder.bytes_iter().ok()?.collect::<Result<Vec<_>, _>>().ok()?.concat())
        }
        Type::String | Type::StringIndef => {
            Value::Text(decoder.str_iter().ok()?.collect::<Result<_, _>>().ok()?)
        }
        Type::Array | Type::ArrayIndef => {
            let len = decoder.array().ok()?;
            Value::List(members(decoder, len, |decoder| item(decoder, depth))?)
        }
        Type::Map | Type::MapIndef => {
            let len = decoder.map().ok()?;
            Value::Map(members(decoder, len, |decoder| {
                Some((item(decoder, depth).filter(Value::is_scalar)?, item(decoder, depth)?))
            })?)
        }
        Type::Tag => match (decoder.tag().ok()?.as_u64(), item(decoder, depth)?) {
            (tag, value) if tag == SELF_DESCRIBED.0 => value,
            (tag, value) => Value::Tagged(format!("tag {tag}"), Box::new(value)),
        },
        _ => Value::Integer(decoder.int().ok()?.into()),
    })
}

/// Reads `len` members, or else all up to the break.
fn members<T>(
    decoder: &mut Decoder<'_>,
    len: Option<u64>,
    mut read: impl FnMut(&mut Decoder<'_>) -> Option<T>,
) -> Option<Vec<T>> {
    if let Some(len) = len {
        return (0..len).map(|_| read(decoder)).collect();
    }
    let mut members = Vec::new();
    while decoder.datatype().ok()? != Type::Break {
        members.push(read(decoder)?);
    }
    decoder.set_position(decoder.position() + 1);
    Some(members)
}
