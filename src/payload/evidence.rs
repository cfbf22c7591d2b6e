//! Tells a real document from binary that parses by chance, as about one short payload in a hundred does.
//!
//! Each part of a value counts about as many bits as random bytes would need luck to spell it.

use super::value::Value;

/// About one chance in a million.
pub const ENOUGH_BITS: usize = 20;

/// Whether a value of CBOR or MessagePack was meant as one.
pub fn is_document(value: &Value) -> bool {
    bits(value).is_some_and(|bits| bits >= ENOUGH_BITS || is_record(value))
}

/// Whether it is a map with a name for each key, or a list of such. The shortest of those is rare enough.
fn is_record(value: &Value) -> bool {
    let is_name = |key: &Value| {
        let is_part = |c: char| c.is_alphanumeric() || c == '_';
        matches!(key, Value::Text(name) if name.starts_with(char::is_alphabetic) && name.chars().all(is_part))
    };
    match value {
        Value::Map(entries) => !entries.is_empty() && entries.iter().all(|(key, _)| is_name(key)),
        Value::List(items) => !items.is_empty() && items.iter().all(is_record),
        _ => false,
    }
}

/// Nothing if a part speaks against the format.
fn bits(value: &Value) -> Option<usize> {
    Some(match value {
        Value::Null | Value::Bool(_) => 4,
        Value::Float(number) if is_measurement((*number).into()) => 8,
        Value::Double(number) if is_measurement(*number) => 12,
        Value::Text(text) => 1 + text_bits(text)?,
        Value::List(items) => 1 + items.iter().map(bits).sum::<Option<usize>>()?,
        Value::Map(entries) => {
            let keys = entries.iter().enumerate().map(|(index, (key, _))| match key {
                Value::Integer(_) if index > 0 && entries[index - 1].0 == *key => None,
                Value::Integer(-24..24) => Some(2),
                Value::Integer(_) => Some(0),
                Value::Text(_) => bits(key),
                _ => None,
            });
            let values = entries.iter().map(|(_, value)| bits(value));
            1 + keys.chain(values).sum::<Option<usize>>()?
        }
        Value::Tagged(_, value) => bits(value)?,
        Value::Integer(_) | Value::Float(_) | Value::Double(_) | Value::Bytes(_) => 0,
    })
}

/// Nothing if it holds a control character. A quarter of all bytes are letters and digits.
pub fn text_bits(text: &str) -> Option<usize> {
    let of_char = |c: char| match c {
        _ if c.is_alphanumeric() => Some(2),
        '\n' | '\r' | '\t' => Some(0),
        _ => (!c.is_control()).then_some(1),
    };
    text.chars().map(of_char).sum()
}

/// Whether a number has a size that people measure. Most random floats are tiny or huge.
pub fn is_measurement(number: f64) -> bool {
    number == 0.0 || (1e-6..1e13).contains(&number.abs())
}
