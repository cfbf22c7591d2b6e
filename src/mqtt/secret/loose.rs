//! Finds secrets in bytes that may be anything: a broken packet, several that run together, or none.

use std::ops::Range;

use super::modem;
use crate::model::credential::is_long_base64;
use crate::mqtt::Property;
use crate::mqtt::redacted::Spans;

/// The protocol level, the connect flags and the keep-alive.
const AFTER_PROTOCOL_NAME: usize = 4;

/// Adds the secrets that show in the bytes themselves, whatever their fields are.
pub fn add_secrets(spans: &mut Spans, bytes: &[u8]) {
    spans.add(modem::commands(bytes).map(|command| command.secret));
    spans.add(authentication_data(bytes));
}

/// Everything after the keep-alive of a CONNECT that begins at or after `from`.
pub fn buried_connect(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let names: [&[u8]; 2] = [b"\x04MQTT", b"\x06MQIsdp"];
    let level = memchr::memchr2_iter(names[0][0], names[1][0], &bytes[from..]).find_map(|at| {
        let name = names.iter().find(|name| bytes[from + at..].starts_with(name))?;
        Some(from + at + name.len())
    })?;
    Some(level + AFTER_PROTOCOL_NAME..bytes.len())
}

/// Everything from an Authentication Data property that stands next to an Authentication Method.
fn authentication_data(bytes: &[u8]) -> Option<Range<usize>> {
    const METHOD: u8 = Property::AuthenticationMethod as u8;
    const DATA: u8 = Property::AuthenticationData as u8;
    memchr::memchr2_iter(METHOD, DATA, bytes).find_map(|at| {
        let &[id, high, low] = bytes[at..].first_chunk()?;
        let next = at + 3 + usize::from(u16::from_be_bytes([high, low]));
        match (id, high, bytes.get(next..)?) {
            (METHOD, 0, [DATA, ..]) => Some(next + 3..bytes.len()),
            (DATA, _, [METHOD, 0, ..]) => Some(at + 3..next),
            _ => None,
        }
    })
}

/// Whether bytes begin as text does. No sound packet does: its third and fourth bytes are a small length.
pub fn begins_with_text(bytes: &[u8]) -> bool {
    !bytes.is_empty() && bytes.iter().take(4).all(|byte| matches!(byte, b' '..=b'~'))
}

/// Whether bytes begin with a string and its length, as a user name or a password does.
pub fn begins_with_string(bytes: &[u8]) -> bool {
    matches!(bytes, [0..8, _, text @ ..] if begins_with_text(text))
}

/// Whether bytes are a line ending or begin a modem command, and so are not the rest of something else.
pub fn is_chatter(bytes: &[u8]) -> bool {
    let text = bytes.trim_ascii_start();
    text.iter().all(|&byte| byte == 0)
        || text.starts_with(b"AT+")
        || modem::commands(text).next().is_some_and(|command| command.start == 0)
}

/// The first word, if it may be the end of a token that began in the packet before.
pub fn leading_token(bytes: &[u8]) -> Option<Range<usize>> {
    let word = bytes.split(|&byte| !byte.is_ascii_graphic() || byte == b'"').next()?;
    (is_long_base64(word) && modem::commands(word).next().is_none()).then_some(0..word.len())
}
