//! JSON. A payload that is JSON already reads as text, so only an inflated one is decoded.

use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::format::{Format, Publication};
use super::value::Value;

pub struct Json;

/// How much of a JSON object or array some bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// It is sound as far as it goes.
    Start,
}

impl Json {
    /// Nothing for other bytes, and for a lone number or string.
    pub fn extent(bytes: &[u8]) -> Option<Extent> {
        matches!(bytes.trim_ascii_start(), [b'{' | b'[', ..]).then_some(())?;
        match serde_json::from_slice::<IgnoredAny>(bytes) {
            Ok(_) => Some(Extent::Whole),
            // A number that ends at its sign or its point is called invalid, so it gets a digit.
            Err(error) if !error.is_eof() => {
                matches!(bytes, [.., b'-' | b'+' | b'.' | b'e' | b'E']).then_some(())?;
                Self::extent(&[bytes, b"0"].concat())
            }
            Err(_) => Some(Extent::Start),
        }
    }
}

impl Format for Json {
    const NAME: &'static str = "json";
    const CONTENT_TYPES: &'static [&'static str] = &["json"];
    type Value = Value;

    fn read(&self, publication: Publication<'_>) -> Option<Value> {
        serde_json::from_slice(publication.payload).ok()
    }

    fn guess(&self, publication: Publication<'_>) -> Option<Value> {
        self.read(publication).filter(|value| !value.is_scalar())
    }
}

// `serde_json::Value` would sort the keys.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Json)
    }
}

impl<'de> Visitor<'de> for Json {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Bool(value))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Integer(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Double(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Value::Map)
    }
}
