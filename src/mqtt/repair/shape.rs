//! What a payload looks like. A repair that makes one whole is evidence for that repair.

use serde::de::IgnoredAny;

/// From least to most telling.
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
}
