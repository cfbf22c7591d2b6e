//! Sparkplug's data types, which say how to read a number or a run of bytes.

use serde::Serialize;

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
}
