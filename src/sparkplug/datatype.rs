//! Sparkplug's data types, which say how to read a number or a run of bytes.

use serde::Serialize;

use super::message::Value;

/// In the order of their numbers, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[rustfmt::skip]
pub enum DataType {
    Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float, Double, Boolean, String, DateTime,
    Text, Uuid, DataSet, Bytes, File, Template, PropertySet, PropertySetList,
    Int8Array, Int16Array, Int32Array, Int64Array, UInt8Array, UInt16Array, UInt32Array, UInt64Array,
    FloatArray, DoubleArray, BooleanArray, StringArray, DateTimeArray,
}

use DataType::*;

#[rustfmt::skip]
const NUMBERED: [DataType; 34] = [
    Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float, Double, Boolean, String, DateTime,
    Text, Uuid, DataSet, Bytes, File, Template, PropertySet, PropertySetList,
    Int8Array, Int16Array, Int32Array, Int64Array, UInt8Array, UInt16Array, UInt32Array, UInt64Array,
    FloatArray, DoubleArray, BooleanArray, StringArray, DateTimeArray,
];

impl DataType {
    pub(super) fn from_number(number: u32) -> Option<Self> {
        NUMBERED.get(number.checked_sub(1)? as usize).copied()
    }

    /// Reads the bits of a number. Encoders differ on whether they extend a sign, so only the type's own bits count.
    pub(super) fn number(self, bits: u64) -> Value {
        match self {
            Int8 | Int8Array => Value::Signed((bits as i8).into()),
            Int16 | Int16Array => Value::Signed((bits as i16).into()),
            Int32 | Int32Array => Value::Signed((bits as i32).into()),
            Int64 | Int64Array => Value::Signed(bits.cast_signed()),
            UInt32 => Value::Unsigned((bits as u32).into()),
            FloatArray => Value::Float(f32::from_bits(bits as u32)),
            DoubleArray => Value::Double(f64::from_bits(bits)),
            DateTime | DateTimeArray => match jiff::Timestamp::from_millisecond(bits.cast_signed())
            {
                Ok(time) => Value::Time(time.to_string()),
                Err(_) => Value::Unsigned(bits),
            },
            _ => Value::Unsigned(bits),
        }
    }

    /// The elements of an array, if this is an array type and the bytes fit it.
    pub(super) fn elements<'a>(
        self,
        bytes: &'a [u8],
    ) -> Option<Box<dyn Iterator<Item = Value> + 'a>> {
        let width = match self {
            Int8Array | UInt8Array => 1,
            Int16Array | UInt16Array => 2,
            Int32Array | UInt32Array | FloatArray => 4,
            Int64Array | UInt64Array | DoubleArray | DateTimeArray => 8,
            BooleanArray => {
                let (count, packed) = bytes.split_first_chunk()?;
                let bits = packed
                    .iter()
                    .flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1 == 1));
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
            bytes.chunks_exact(width).map(move |element| self.number(little_endian(element)));
        bytes.len().is_multiple_of(width).then(|| Box::new(numbers) as _)
    }
}
