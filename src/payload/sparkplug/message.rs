//! A decoded payload, as JSON and as one line of text. Its text is captured, so untrusted.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::ops::Not;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Serialize, Serializer};

use super::datatype::DataType;

/// A Sparkplug B payload.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Message {
    /// Milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<u64>,
    /// The edge node's count of its messages, modulo 256.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    /// Names the format of `body`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    /// Bytes outside the schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    /// In the order sent.
    pub metrics: Vec<Metric>,
    /// A bound in `limits` left some of it out.
    #[serde(skip_serializing_if = "Not::not")]
    pub truncated: bool,
}

/// One named value.
#[derive(Debug, PartialEq, Serialize)]
pub struct Metric {
    /// Its own, or the one that the birth message gave its alias.
    pub name: Option<String>,
    /// The number that stands for the name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias: Option<u64>,
    /// Its own, or from the birth message. Without one, integers are read as unsigned.
    #[serde(rename = "type")]
    pub datatype: Option<DataType>,
    /// What was measured or set.
    pub value: Value,
    /// Milliseconds since 1970.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<u64>,
    /// It was stored and is sent late.
    #[serde(skip_serializing_if = "Not::not")]
    pub historical: bool,
    /// Such as `engUnit` and `Quality`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, Value>,
}

/// A value, read according to its [`DataType`].
#[derive(Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Null,
    Signed(i64),
    Unsigned(u64),
    Float(#[serde(serialize_with = "number_or_name")] f32),
    Double(#[serde(serialize_with = "number_or_name")] f64),
    Boolean(bool),
    Text(String),
    /// In RFC 3339.
    Time(String),
    Bytes(#[serde(serialize_with = "base64")] Vec<u8>),
    Array(Vec<Value>),
    PropertySet(BTreeMap<String, Value>),
    DataSet(Box<DataSet>),
    Template(Box<Template>),
}

/// A table.
#[derive(Debug, PartialEq, Serialize)]
pub struct DataSet {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

/// A structure of metrics.
#[derive(Debug, PartialEq, Serialize)]
pub struct Template {
    /// The definition that this is an instance of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, Value>,
    pub metrics: Vec<Metric>,
}

/// JSON has no NaN or infinity, and `null` would say that the metric is null.
fn number_or_name<S: Serializer, F: Copy + Into<f64> + Serialize>(
    number: &F,
    to: S,
) -> Result<S::Ok, S::Error> {
    let wide: f64 = (*number).into();
    if wide.is_finite() { number.serialize(to) } else { to.collect_str(&wide) }
}

fn base64<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&BASE64_STANDARD.encode(bytes))
}

struct List<'a, T>(&'a [T]);

impl<T: Display> Display for List<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut separators = std::iter::once("").chain(std::iter::repeat(", "));
        self.0
            .iter()
            .zip(&mut separators)
            .try_for_each(|(item, separator)| write!(f, "{separator}{item}"))
    }
}

/// `temp=21.5, running=true`
impl Display for Message {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (&self.metrics[..], &self.body) {
            ([], _) if self.truncated => return f.write_str("too large to decode"),
            ([], Some(body)) => write!(f, "a body of {body}")?,
            ([], None) => f.write_str("no metrics")?,
            (metrics, _) => List(metrics).fmt(f)?,
        }
        f.write_str(if self.truncated { ", and more than can be decoded" } else { "" })
    }
}

impl Display for Metric {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (&self.name, self.alias) {
            (Some(name), _) => write!(f, "{name}={}", self.value),
            (None, Some(alias)) => write!(f, "alias {alias}={}", self.value),
            (None, None) => self.value.fmt(f),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Signed(number) => number.fmt(f),
            Self::Unsigned(number) => number.fmt(f),
            // Debug turns to an exponent where Display would print hundreds of digits.
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Double(number) => write!(f, "{number:?}"),
            Self::Boolean(truth) => truth.fmt(f),
            Self::Text(text) => write!(f, "\"{text}\""),
            Self::Time(time) => f.write_str(time),
            Self::Bytes(bytes) => write!(f, "{} B", bytes.len()),
            Self::Array(values) => write!(f, "[{}]", List(values)),
            Self::PropertySet(set) => {
                let pairs: Vec<_> =
                    set.iter().map(|(key, value)| format!("{key}={value}")).collect();
                write!(f, "{{{}}}", List(&pairs))
            }
            Self::DataSet(table) => {
                write!(f, "table({}) × {}", List(&table.columns), table.rows.len())
            }
            Self::Template(template) => write!(f, "{{{}}}", List(&template.metrics)),
        }
    }
}
