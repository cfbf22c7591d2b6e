//! A decoded payload in JSON and CSV.

use super::field::{IfSome, row};
use super::value::Json;
use crate::payload::Decoded;

row! {
    pub struct DecodedRow<'a> {
        payload_format: &'static str,
        payload_compression: IfSome<&'static str>,
        decoded: Json<&'a Decoded>,
    }

    /// In the row of a packet, where Sparkplug has a key of its own.
    pub struct PacketDecoded<'a> {
        sparkplug: IfSome<Json<&'a Decoded>>,
        document: IfSome<DecodedRow<'a>>,
    }
}

impl<'a> DecodedRow<'a> {
    pub fn new(decoded: &'a Decoded) -> Self {
        Self {
            payload_format: decoded.format(),
            payload_compression: IfSome(decoded.compression()),
            decoded: Json(decoded),
        }
    }
}

impl<'a> PacketDecoded<'a> {
    pub fn new(decoded: &'a Decoded) -> Self {
        Self {
            sparkplug: IfSome(decoded.is_sparkplug().then_some(Json(decoded))),
            document: IfSome((!decoded.is_sparkplug()).then(|| DecodedRow::new(decoded))),
        }
    }
}
