//! The protobuf messages of Sparkplug B. Lists of messages stay as bytes until they are read,
//! so that their number and depth can be bounded.

use prost::bytes::Bytes;
use prost::{Message, Oneof};

#[derive(Message)]
pub struct Payload {
    #[prost(uint64, optional, tag = "1")]
    pub timestamp: Option<u64>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub metrics: Vec<Bytes>,
    #[prost(uint64, optional, tag = "3")]
    pub seq: Option<u64>,
    #[prost(string, optional, tag = "4")]
    pub uuid: Option<String>,
    #[prost(bytes = "bytes", optional, tag = "5")]
    pub body: Option<Bytes>,
}

#[derive(Message)]
pub struct Metric {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(uint64, optional, tag = "2")]
    pub alias: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = "4")]
    pub datatype: u32,
    #[prost(bool, tag = "5")]
    pub is_historical: bool,
    #[prost(bool, tag = "7")]
    pub is_null: bool,
    #[prost(message, optional, tag = "9")]
    pub properties: Option<PropertySet>,
    #[prost(oneof = "MetricValue", tags = "10, 11, 12, 13, 14, 15, 16, 17, 18")]
    pub value: Option<MetricValue>,
}

#[derive(Oneof)]
pub enum MetricValue {
    #[prost(uint32, tag = "10")]
    Int(u32),
    #[prost(uint64, tag = "11")]
    Long(u64),
    #[prost(float, tag = "12")]
    Float(f32),
    #[prost(double, tag = "13")]
    Double(f64),
    #[prost(bool, tag = "14")]
    Boolean(bool),
    #[prost(string, tag = "15")]
    Text(String),
    #[prost(bytes = "bytes", tag = "16")]
    Bytes(Bytes),
    #[prost(message, tag = "17")]
    DataSet(DataSet),
    #[prost(message, tag = "18")]
    Template(Template),
}

/// The same six kinds of value appear in other messages, under other tags.
macro_rules! scalar {
    ($name:ident: $int:literal $long:literal $float:literal $double:literal $boolean:literal $text:literal) => {
        #[derive(Oneof)]
        pub enum $name {
            #[prost(uint32, tag = $int)]
            Int(u32),
            #[prost(uint64, tag = $long)]
            Long(u64),
            #[prost(float, tag = $float)]
            Float(f32),
            #[prost(double, tag = $double)]
            Double(f64),
            #[prost(bool, tag = $boolean)]
            Boolean(bool),
            #[prost(string, tag = $text)]
            Text(String),
        }

        impl From<$name> for MetricValue {
            fn from(scalar: $name) -> Self {
                match scalar {
                    $name::Int(value) => Self::Int(value),
                    $name::Long(value) => Self::Long(value),
                    $name::Float(value) => Self::Float(value),
                    $name::Double(value) => Self::Double(value),
                    $name::Boolean(value) => Self::Boolean(value),
                    $name::Text(value) => Self::Text(value),
                }
            }
        }
    };
}

scalar!(CellValue: "1" "2" "3" "4" "5" "6");
scalar!(SettingValue: "3" "4" "5" "6" "7" "8");

#[derive(Message)]
pub struct DataSet {
    #[prost(string, repeated, tag = "2")]
    pub columns: Vec<String>,
    #[prost(uint32, repeated, tag = "3")]
    pub types: Vec<u32>,
    #[prost(bytes = "bytes", repeated, tag = "4")]
    pub rows: Vec<Bytes>,
}

#[derive(Message)]
pub struct Row {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub cells: Vec<Bytes>,
}

#[derive(Message)]
pub struct Cell {
    #[prost(oneof = "CellValue", tags = "1, 2, 3, 4, 5, 6")]
    pub value: Option<CellValue>,
}

#[derive(Message)]
pub struct Template {
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub metrics: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "3")]
    pub parameters: Vec<Bytes>,
    #[prost(string, optional, tag = "4")]
    pub template_ref: Option<String>,
}

#[derive(Message)]
pub struct Parameter {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(uint32, tag = "2")]
    pub datatype: u32,
    #[prost(oneof = "SettingValue", tags = "3, 4, 5, 6, 7, 8")]
    pub value: Option<SettingValue>,
}

#[derive(Message)]
pub struct PropertySet {
    #[prost(string, repeated, tag = "1")]
    pub keys: Vec<String>,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub values: Vec<Bytes>,
}

#[derive(Message)]
pub struct Property {
    #[prost(uint32, tag = "1")]
    pub datatype: u32,
    #[prost(bool, tag = "2")]
    pub is_null: bool,
    #[prost(oneof = "SettingValue", tags = "3, 4, 5, 6, 7, 8")]
    pub value: Option<SettingValue>,
    #[prost(message, optional, tag = "9")]
    pub set: Option<PropertySet>,
    #[prost(message, optional, tag = "10")]
    pub sets: Option<PropertySetList>,
}

#[derive(Message)]
pub struct PropertySetList {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub sets: Vec<Bytes>,
}
