//! Reads numbers and arrays according to their data type.

use super::datatype::DataType::{self, *};
use super::message::Value;

/// Reads the bits of a number. Encoders differ on whether they extend a sign, so only the type's own bits count.
pub fn number(datatype: DataType, bits: u64) -> Value {
    match datatype {
        Int8 | Int8Array => Value::Signed((bits as i8).into()),
        Int16 | Int16Array => Value::Signed((bits as i16).into()),
        Int32 | Int32Array => Value::Signed((bits as i32).into()),
        Int64 | Int64Array => Value::Signed(bits.cast_signed()),
        UInt32 => Value::Unsigned((bits as u32).into()),
        FloatArray => Value::Float(f32::from_bits(bits as u32)),
        DoubleArray => Value::Double(f64::from_bits(bits)),
        DateTime | DateTimeArray => match jiff::Timestamp::from_millisecond(bits.cast_signed()) {
            Ok(time) => Value::Time(time.to_string()),
            Err(_) => Value::Unsigned(bits),
        },
        _ => Value::Unsigned(bits),
    }
}

/// The elements of an array, if this is an array type and the bytes fit it.
pub fn elements<'a>(
    datatype: DataType,
    bytes: &'a [u8],
) -> Option<Box<dyn Iterator<Item = Value> + 'a>> {
    let width = match datatype {
        Int8Array | UInt8Array => 1,
        Int16Array | UInt16Array => 2,
        Int32Array | UInt32Array | FloatArray => 4,
        Int64Array | UInt64Array | DoubleArray | DateTimeArray => 8,
        BooleanArray => {
            let (count, packed) = bytes.split_first_chunk()?;
            let bits =
                packed.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1 == 1));
            return Some(Box::new(
                bits.take(u32::from_le_bytes(*count) as usize).map(Value::Boolean),
            ));
        }
        StringArray => {
            let texts = str::from_utf8(bytes).ok()?.split_terminator('\0');
            return Some(Box::new(texts.map(|text| Value::Text(text.into()))));
        }
        _ => return None,
    };
    let little_endian =
        |bytes: &[u8]| bytes.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let numbers =
        bytes.chunks_exact(width).map(move |element| number(datatype, little_endian(element)));
    bytes.len().is_multiple_of(width).then(|| Box::new(numbers) as _)
}
