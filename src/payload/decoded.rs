//! A payload in a known format.

use std::fmt::{self, Display};

use serde::Serialize;

use super::compression::Compression;
use super::sparkplug;
use super::value::Value;

/// A payload in a known format. It displays as one line, and serializes as JSON. Its text is captured, so untrusted.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Decoded {
    #[serde(skip)]
    pub(super) format: &'static str,
    #[serde(skip)]
    pub(super) compression: Option<Compression>,
    pub(super) content: Content,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(super) enum Content {
    Sparkplug(sparkplug::Message),
    Document(Value),
}

impl Decoded {
    /// `sparkplug`, `cbor`, `msgpack` or `protobuf`. What was compressed may also be `json`, `text` or `binary`.
    pub const fn format(&self) -> &'static str {
        self.format
    }

    /// `gzip` or `zlib`, if it was compressed.
    pub fn compression(&self) -> Option<&'static str> {
        self.compression.map(Compression::name)
    }

    /// Whether it displays as metrics, and not as JSON.
    pub(crate) const fn is_sparkplug(&self) -> bool {
        matches!(self.content, Content::Sparkplug(_))
    }
}

impl Display for Decoded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.content {
            Content::Sparkplug(message) => message.fmt(f),
            Content::Document(value) => value.fmt(f),
        }
    }
}
