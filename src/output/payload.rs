//! A payload for people: on one line, or indented over several.

use super::escape::push_visible;
use super::packet_line::push_preview;
use crate::limits::mqtt::KEPT_BYTES;
use crate::limits::payload::{DOCUMENT_BYTES, DOCUMENT_DEPTH};
use crate::payload::{Decoded, Extent, Json};
use crate::sink::Sent;

#[derive(Clone, Copy)]
pub struct Payload<'a> {
    /// Its start, or all of it.
    pub held: &'a [u8],
    pub size: usize,
    pub decoded: Option<&'a Decoded>,
}

impl<'a> Payload<'a> {
    #[inline]
    pub fn of(sent: &Sent<'a>) -> Self {
        let framed = sent.framed;
        Self { held: framed.packet.payload, size: framed.payload_size(), decoded: sent.decoded() }
    }

    /// Appends its start, in about `room` bytes.
    #[inline]
    pub fn push_line(self, out: &mut Vec<u8>, room: usize) {
        let Self { held, size, decoded } = self;
        if let Some(decoded) = decoded {
            let text = label(decoded) + &decoded.to_string();
            return push_preview(out, text.as_bytes(), text.len(), room);
        }
        if is_indented(held) {
            let start = &held[..held.len().min(room.max(KEPT_BYTES))];
            let expected = if start.len() < size { Extent::Start } else { Extent::Whole };
            if Json::extent(start) == Some(expected) {
                let line: Vec<_> = significant(start).map(|(byte, _)| byte).collect();
                return push_preview(out, &line, line.len() + size - start.len(), room);
            }
        }
        push_preview(out, held, size, room);
    }

    /// Appends all of it. An object or an array goes on lines of its own, each after `indent`.
    pub fn push_whole(self, out: &mut Vec<u8>, indent: &str) {
        let text = self.decoded.map(Decoded::to_string);
        let json = text.as_ref().map_or(self.held, String::as_bytes);
        let is_whole = self.held.len() == self.size && self.size <= DOCUMENT_BYTES;
        if !is_whole || Json::extent(json) != Some(Extent::Whole) {
            return self.push_line(out, usize::MAX);
        }
        out.extend(self.decoded.map(label).unwrap_or_default().bytes());
        while out.pop_if(|last| *last == b' ').is_some() {}
        for line in indented(json).split(|&byte| byte == b'\n') {
            out.push(b'\n');
            out.extend_from_slice(indent.as_bytes());
            push_visible(out, line);
        }
    }
}

/// Says that the value is not the text that was sent. Sparkplug's topic says so already.
fn label(decoded: &Decoded) -> String {
    match decoded.compression() {
        _ if decoded.is_sparkplug() => String::new(),
        Some(compression) => format!("{compression} {} ", decoded.format()),
        None => format!("{} ", decoded.format()),
    }
}

/// Whether a line ends among the brackets that it opens with.
#[inline]
fn is_indented(payload: &[u8]) -> bool {
    let mut opening = payload.iter().skip_while(|byte| matches!(byte, b'{' | b'[' | b' '));
    matches!(opening.next(), Some(b'\n' | b'\r'))
}

/// The bytes of JSON without its white space, each with whether it lies outside the strings.
///
/// A parser would rewrite the numbers and the escapes, and these must show as they were sent.
fn significant(json: &[u8]) -> impl Iterator<Item = (u8, bool)> {
    let (mut in_string, mut is_escaped) = (false, false);
    json.iter().filter_map(move |&byte| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = in_string && byte == b'\\' && !is_escaped;
        (in_string || !byte.is_ascii_whitespace()).then_some((byte, !in_string))
    })
}

/// JSON with each member on a line.
fn indented(json: &[u8]) -> Vec<u8> {
    let (mut text, mut depth, mut previous) = (Vec::new(), 0, 0);
    for (byte, is_outside) in significant(json) {
        let mark = if is_outside { byte } else { b'"' };
        let (has_opened, closes) = (matches!(previous, b'{' | b'['), matches!(mark, b'}' | b']'));
        depth = depth + usize::from(has_opened) - usize::from(closes);
        if previous == b',' || has_opened != closes {
            text.push(b'\n');
            text.resize(text.len() + 2 * depth.min(DOCUMENT_DEPTH), b' ');
        }
        text.push(byte);
        text.extend((mark == b':').then_some(b' '));
        previous = mark;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(held: &str, size: usize) -> String {
        let mut out = Vec::new();
        Payload { held: held.as_bytes(), size, decoded: None }.push_line(&mut out, 100);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn only_sound_json_loses_its_indentation() {
        let json = "{\r\n\t\"a b\": 1.10,\n  \"c\\\" \": [ ]\n}\n";
        assert_eq!(line(json, json.len()), r#"{"a b":1.10,"c\" ":[]}"#);
        assert_eq!(line("[\n 1,\n 2", 5000), "[1,2…");
        assert_eq!(line("[\n 1,\n 2", 8), r"[\n 1,\n 2");
        assert_eq!(line("[\nINFO] a b", 11), r"[\nINFO] a b");
    }

    #[test]
    fn indenting_agrees_with_serde() {
        let value = serde_json::json!({"a": [], "b": [1, {"c": "x,\\\"{:"}, {}], "d": {"e": null}});
        let expected = serde_json::to_string_pretty(&value).unwrap();
        assert_eq!(indented(value.to_string().as_bytes()), expected.as_bytes());
    }
}
