//! What a payload looks like. A repair that makes one whole is evidence for that repair.

use prost::Message;
use serde::de::IgnoredAny;

use crate::limits::mqtt::KEPT_BYTES;

/// So many bytes of text show that a payload is text.
pub const TEXT_SHOWN: usize = 4;
/// A longer payload is judged by its two ends, so that a try costs the same at any size.
pub const LONGEST_PARSED: usize = 8 * KEPT_BYTES;

/// What a payload looks like, from the weakest evidence for a repair to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Binary,
    /// Text that opens like JSON and does not close.
    CutJson,
    Empty,
    Text,
    /// A number, or a word such as `true` or `offline`.
    Scalar,
    /// A whole JSON object or array; or any packet but PUBLISH whose fields fit exactly.
    Whole,
}

const WORDS: [&str; 14] = [
    "true", "false", "null", "on", "off", "online", "offline", "open", "close", "closed", "hello",
    "test", "ok", "alive",
];

impl Shape {
    pub fn of(payload: &[u8]) -> Self {
        if payload.len() > LONGEST_PARSED {
            return Self::of_ends(payload, payload);
        }
        let Some(text) = text(payload) else { return Self::Binary };
        if text.is_empty() {
            Self::Empty
        } else if opens_json(payload) {
            if serde_json::from_str::<IgnoredAny>(text).is_ok() {
                Self::Whole
            } else {
                Self::CutJson
            }
        } else if is_number(payload) || WORDS.iter().any(|word| word.eq_ignore_ascii_case(text)) {
            Self::Scalar
        } else {
            Self::Text
        }
    }

    /// The shape of a payload of which only the start and the end are held.
    pub fn of_ends(head: &[u8], tail: &[u8]) -> Self {
        let (head, tail) =
            (&head[..head.len().min(KEPT_BYTES)], &tail[tail.len().saturating_sub(KEPT_BYTES)..]);
        let is_text = |part: &[u8]| !part.iter().any(|&byte| is_control(byte));
        match (is_text(head) && is_text(tail), opens_json(head), tail.trim_ascii_end().last()) {
            (false, ..) => Self::Binary,
            (_, true, Some(b'}' | b']')) => Self::Whole,
            (_, true, _) => Self::CutJson,
            _ => Self::Text,
        }
    }
}

fn is_control(byte: u8) -> bool {
    byte.is_ascii_control() && !matches!(byte, b'\t' | b'\r' | b'\n')
}

/// The bytes as text, if they are UTF-8 with no controls but white space.
pub fn text(bytes: &[u8]) -> Option<&str> {
    if bytes.iter().any(|&byte| is_control(byte)) { None } else { str::from_utf8(bytes).ok() }
}

pub const fn is_printable(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}

/// Whether the first six bytes are printable. In a packet, one of them is a small number.
pub fn begins_with_text(bytes: &[u8]) -> bool {
    bytes.first_chunk::<6>().is_some_and(|start| start.iter().copied().all(is_printable))
}

/// Whether the last four bytes are text, or the last one of a short payload. Random bytes seldom are.
pub fn ends_in_text(payload: &[u8]) -> bool {
    let judged = if payload.len() > 6 { 4 } else { 1 };
    payload.len().checked_sub(judged).and_then(|start| text(&payload[start..])).is_some()
}

/// Whether the bytes are a whole protobuf message, of any schema.
pub fn is_protobuf(payload: &[u8]) -> bool {
    // prost's empty message type skips every field, and still checks how each is encoded.
    <()>::decode(payload).is_ok()
}

/// Whether the payload is a text behind its own length: in 8 or 16 bits, or as protobuf's first field.
pub fn opens_with_its_length(payload: &[u8]) -> bool {
    let [first, second, ref rest @ ..] = *payload else { return false };
    usize::from(u16::from_be_bytes([first, second])) == rest.len()
        || usize::from(first) == rest.len() + 1
        || (first == 0x0a && usize::from(second) == rest.len())
}

/// Whether JSON may open within the first `reach` bytes, but does not at the first.
pub fn opens_json_late(payload: &[u8], reach: usize) -> bool {
    memchr::memchr2(b'{', b'[', &payload[..payload.len().min(reach)]).is_some_and(|at| at > 0)
}

fn opens_json(bytes: &[u8]) -> bool {
    matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'['))
}

/// Digits, with perhaps a sign before them and a point between them.
pub fn is_number(bytes: &[u8]) -> bool {
    let digits = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    bytes.strip_prefix(b"-").unwrap_or(bytes).splitn(2, |&byte| byte == b'.').all(digits)
}

/// How many more bytes than characters a text has, counting as code points and as UTF-16 does.
pub fn surplus_bytes(text: &[u8]) -> [usize; 2] {
    let continuations = text.iter().filter(|&&byte| byte & 0xc0 == 0x80).count();
    [continuations, continuations.saturating_sub(text.iter().filter(|&&byte| byte >= 0xf0).count())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn payloads_have_shapes() {
        let shapes =
            [&b"\x00\x01"[..], b"{\"a\":1", b"", b".9", b"-12.9", b"ON", b" {\"a\":1}\r\n"]
                .map(Shape::of);
        use Shape::*;
        assert_eq!(shapes, [Binary, CutJson, Empty, Text, Scalar, Scalar, Whole]);
    }

    #[test]
    fn a_long_payload_is_judged_by_its_ends() {
        let json = format!(r#"{{"log":"{}"}}"#, "x".repeat(2 * LONGEST_PARSED));
        assert_eq!(Shape::of(json.as_bytes()), Shape::Whole);
        assert_eq!(Shape::of(&json.as_bytes()[..json.len() - 1]), Shape::CutJson);
    }

    #[test]
    fn an_identifier_before_json_is_no_protobuf() {
        assert!(is_protobuf(b"\x08\x03\x22\x05hello"));
        assert!(!is_protobuf(b"\x08\x03{\"a\":1}") && !is_protobuf(b"\x00\x03hello"));
    }
}
