//! Protocol Buffers: by name where a message type is known, and else by field number.

mod named;
mod numbered;

pub use named::MessageTypes;

use super::evidence::ENOUGH_BITS;
use super::format::{Format, Publication};
use super::value::Value;
use crate::model::all_bytes;

#[derive(Default)]
pub struct Protobuf {
    pub types: MessageTypes,
}

impl Protobuf {
    /// Whether these bytes open with a field, and are no text. Much text parses as protobuf.
    pub fn may_begin(start: &[u8]) -> bool {
        matches!(start, [key @ 8..=0xff, ..] if matches!(key & 7, 0 | 1 | 2 | 5))
            && !all_bytes(start, |byte| (byte >= b' ') | matches!(byte, b'\n' | b'\r' | b'\t'))
    }
}

impl Format for Protobuf {
    const NAME: &'static str = "protobuf";
    const CONTENT_TYPES: &'static [&'static str] = &["proto"];
    type Value = Value;

    fn read(&self, publication: Publication<'_>) -> Option<Value> {
        numbered::read(publication.payload)
    }

    fn guess(&self, Publication { payload, .. }: Publication<'_>) -> Option<Value> {
        let is_evident = Self::may_begin(payload) && numbered::bits(payload)? >= ENOUGH_BITS;
        is_evident.then(|| numbered::read(payload))?
    }
}
