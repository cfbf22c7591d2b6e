//! A message without its type: field numbers, and the likeliest reading of each value.

use prost::encoding::{WireType, decode_key, decode_varint};

use crate::limits::payload::DOCUMENT_DEPTH;
use crate::payload::evidence::{is_measurement, text_bits};
use crate::payload::value::Value;

/// A guess needs field numbers that fit a key of two bytes.
const HIGHEST_GUESSED_FIELD: u32 = 2047;

#[derive(Clone, Copy)]
enum Wire<'a> {
    Varint(u64),
    Fixed32(u32),
    Fixed64(u64),
    Delimited(&'a [u8]),
}

/// Each field with its number, or nothing in place of one that does not parse.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = Option<(u32, Wire<'_>)>> {
    std::iter::from_fn(move || (!rest.is_empty()).then(|| take_field(&mut rest)))
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, Wire<'a>)> {
    let (number, kind) = decode_key(rest).ok()?;
    let wire = match kind {
        WireType::Varint => Wire::Varint(decode_varint(rest).ok()?),
        WireType::ThirtyTwoBit => {
            Wire::Fixed32(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?))
        }
        WireType::SixtyFourBit => {
            Wire::Fixed64(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?))
        }
        WireType::LengthDelimited => {
            let len = usize::try_from(decode_varint(rest).ok()?).ok()?;
            Wire::Delimited(rest.split_off(..len)?)
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((number, wire))
}

/// A map by field number, with a list for each number that is repeated.
pub fn read(bytes: &[u8]) -> Option<Value> {
    message(bytes, DOCUMENT_DEPTH)
}

fn message(bytes: &[u8], depth: usize) -> Option<Value> {
    let depth = depth.checked_sub(1)?;
    let mut fields: Vec<_> = fields(bytes).collect::<Option<_>>()?;
    fields.sort_by_key(|&(number, _)| number);
    let entries = fields.chunk_by(|one, next| one.0 == next.0).map(|run| {
        let value = match run {
            [(_, only)] => value(*only, depth),
            _ => Value::List(run.iter().map(|&(_, wire)| value(wire, depth)).collect()),
        };
        (Value::Integer(run[0].0.into()), value)
    });
    Some(Value::Map(entries.collect()))
}

fn value(wire: Wire<'_>, depth: usize) -> Value {
    match wire {
        Wire::Varint(number) => Value::Integer(number.cast_signed().into()),
        Wire::Fixed32(bits) if is_measurement(f32::from_bits(bits).into()) => {
            Value::Float(f32::from_bits(bits))
        }
        Wire::Fixed64(bits) if is_measurement(f64::from_bits(bits)) => {
            Value::Double(f64::from_bits(bits))
        }
        Wire::Fixed32(number) => Value::Integer(number.into()),
        Wire::Fixed64(number) => Value::Integer(number.into()),
        Wire::Delimited(bytes) => match text(bytes) {
            Some((text, _)) => Value::Text(text.to_owned()),
            None => is_in_order(bytes)
                .then(|| message(bytes, depth))
                .flatten()
                .unwrap_or_else(|| Value::Bytes(bytes.to_vec())),
        },
    }
}

/// The bytes as readable text, with the evidence for that.
fn text(bytes: &[u8]) -> Option<(&str, usize)> {
    let text = str::from_utf8(bytes).ok()?;
    Some((text, text_bits(text)?))
}

/// Whether it parses, with its fields in the order that encoders write them.
fn is_in_order(bytes: &[u8]) -> bool {
    let rises = |last, field: Option<(u32, _)>| {
        field.map(|(number, _)| number).filter(|it| (last..=HIGHEST_GUESSED_FIELD).contains(it))
    };
    fields(bytes).try_fold(0, rises).is_some()
}

/// The evidence that some bytes are a message, counted as in [`crate::payload::evidence`].
pub fn bits(bytes: &[u8]) -> Option<usize> {
    bits_within(bytes, DOCUMENT_DEPTH)
}

fn bits_within(bytes: &[u8], depth: usize) -> Option<usize> {
    let depth = depth.checked_sub(1).filter(|_| is_in_order(bytes))?;
    // It starts at 3 bits, for the last field ending exactly where the bytes do.
    let (mut bits, mut last) = (3, 0);
    for (number, wire) in fields(bytes).flatten() {
        bits += match number - std::mem::replace(&mut last, number) {
            1 => 6,
            2..=4 => 3,
            // An array of similar samples reads as one field, repeated.
            _ => 0,
        };
        bits += match wire {
            Wire::Fixed32(bits) if is_measurement(f32::from_bits(bits).into()) => 2,
            Wire::Fixed64(bits) if is_measurement(f64::from_bits(bits)) => 5,
            Wire::Delimited(inner) => {
                text(inner).map(|(_, bits)| bits).or_else(|| bits_within(inner, depth)).unwrap_or(0)
            }
            _ => 0,
        };
    }
    Some(bits)
}
