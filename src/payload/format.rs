//! What a payload format provides.

use std::fmt::Display;
use std::net::IpAddr;

use serde::Serialize;

/// A PUBLISH whose topic and whole payload are known.
#[derive(Clone, Copy, Debug)]
pub struct Publication<'a> {
    /// Without the port, because one broker's listeners share their topics.
    pub broker: IpAddr,
    pub topic: &'a [u8],
    pub payload: &'a [u8],
}

/// Decodes one format. It sees every publication in order, so it may keep what earlier ones declare.
pub trait Format {
    /// The key of its values in JSON.
    const NAME: &'static str;

    /// Displayed as one line of text, and serialized as JSON.
    type Value: Display + Serialize;

    /// `None` if the publication is not in this format.
    fn decode(&mut self, publication: Publication<'_>) -> Option<Self::Value>;
}
