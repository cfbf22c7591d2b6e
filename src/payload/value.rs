//! A decoded payload as a tree, whatever its format.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

use crate::mqtt::mask_tokens;

/// It displays as compact JSON, and a lone text as itself.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    /// Apart from doubles, so that 21.3 does not show as 21.299999237060547.
    Float(f32),
    Double(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    /// In the order sent. Its keys are [scalars](Self::is_scalar).
    Map(Vec<(Value, Value)>),
    /// A CBOR tag or a MessagePack extension, with its name.
    Tagged(String, Box<Value>),
}

impl Value {
    /// Text if it is UTF-8.
    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::Bytes(error.into_bytes()), Self::Text)
    }

    /// Whether it can be a key. Keys within keys would double their escapes at each level.
    pub const fn is_scalar(&self) -> bool {
        !matches!(self, Self::List(_) | Self::Map(_) | Self::Tagged(..))
    }

    /// Masks every JSON Web Token in it.
    pub fn mask(&mut self) {
        match self {
            Self::Text(text) => {
                if let Some(masked) = mask_tokens(text.as_bytes()) {
                    *self = Self::of_bytes(masked);
                }
            }
            Self::Bytes(bytes) => {
                if let Some(masked) = mask_tokens(bytes) {
                    *bytes = masked;
                }
            }
            Self::List(items) => items.iter_mut().for_each(Self::mask),
            Self::Map(entries) => {
                entries.iter_mut().flat_map(|(key, value)| [key, value]).for_each(Self::mask)
            }
            Self::Tagged(_, value) => value.mask(),
            _ => {}
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Integer(number) => serializer.serialize_i128(*number),
            Self::Float(number) if number.is_finite() => serializer.serialize_f32(*number),
            Self::Double(number) if number.is_finite() => serializer.serialize_f64(*number),
            // JSON has no NaN, and a null would hide a sensor's fault.
            Self::Float(number) => serializer.collect_str(number),
            Self::Double(number) => serializer.collect_str(number),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.collect_str(&format_args!("0x{}", hex::encode(bytes))),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (Key(key), value)))
            }
            Self::Tagged(name, value) => serializer.collect_map([(name, value)]),
        }
    }
}

/// A key in JSON, which must be a string.
struct Key<'a>(&'a Value);

impl Serialize for Key<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => serializer.serialize_str("null"),
            // serde_json puts the other scalars in quotes.
            scalar => scalar.serialize(serializer),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            _ => f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?),
        }
    }
}
