//! Tries each format on a payload.

use std::fmt::{self, Display};

use serde::Serialize;

use super::format::{Format, Publication};
use super::sparkplug::{self, Sparkplug};
use crate::limits::payload::PAYLOAD_BYTES;
use crate::mqtt::Payloads;

/// Decodes the payloads of a capture. It must be given those that a filter leaves out too.
#[derive(Default)]
pub struct Decoder {
    sparkplug: Sparkplug,
}

impl Decoder {
    /// The payloads that must be held for it.
    pub const PAYLOADS: Payloads =
        Payloads::Under { prefixes: sparkplug::TOPIC_PREFIXES, bytes: PAYLOAD_BYTES };

    pub fn decode(&mut self, publication: Publication<'_>) -> Option<Decoded> {
        self.sparkplug.decode(publication).map(Value::Sparkplug).map(Decoded)
    }
}

/// A payload in a known format. It displays as one line, and serializes as JSON. Its text is captured, so untrusted.
#[derive(Debug, Serialize)]
pub struct Decoded(Value);

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Value {
    Sparkplug(sparkplug::Message),
}

impl Decoded {
    /// The name of its format, such as `sparkplug`.
    pub const fn format(&self) -> &'static str {
        match self.0 {
            Value::Sparkplug(_) => Sparkplug::NAME,
        }
    }
}

impl Display for Decoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Value::Sparkplug(message) => message.fmt(f),
        }
    }
}
