//! What a payload format provides.

use std::fmt::Display;
use std::net::IpAddr;

use serde::Serialize;

/// A PUBLISH whose whole payload is known.
#[derive(Clone, Copy)]
pub struct Publication<'a> {
    /// Without the port, because one broker's listeners share their topics.
    pub broker: IpAddr,
    /// Empty where the capture does not tell.
    pub topic: &'a [u8],
    pub content_type: Option<&'a [u8]>,
    pub payload: &'a [u8],
}

/// Decodes one format.
pub trait Format {
    /// Its name in every output.
    const NAME: &'static str;

    /// A content type names it by holding one of these words.
    const CONTENT_TYPES: &'static [&'static str];

    /// Displayed as one line of text, and serialized as JSON.
    type Value: Display + Serialize;

    /// Decodes a payload that is said to be in this format. All of it must parse.
    fn read(&self, publication: Publication<'_>) -> Option<Self::Value>;

    /// Decodes a payload of unknown format, if other bytes are very unlikely to parse that way.
    fn guess(&self, publication: Publication<'_>) -> Option<Self::Value>;
}

#[cfg(any(test, fuzzing))]
impl<'a> Publication<'a> {
    pub fn of_payload(payload: &'a [u8]) -> Self {
        Self { broker: [0; 4].into(), topic: b"t", content_type: None, payload }
    }
}
