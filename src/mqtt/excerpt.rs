//! The bytes that a finding shows.

use std::ops::Range;

use super::{Credential, Redacted};

/// Bytes as they were sent, the ones at fault among them, and what they should have been.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Excerpt {
    /// From the packet's first byte, as far as it was kept.
    pub sent: Redacted,
    /// The bytes at fault, in order.
    pub pointers: Vec<Pointer>,
    /// The corrected bytes, as far as they were kept.
    pub fix: Option<Redacted>,
    /// A credential in bytes that are no packet.
    pub credential: Option<Credential>,
}

/// A remark on some bytes of an [`Excerpt`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pointer {
    /// Empty where something is missing before `span.start`.
    pub span: Range<usize>,
    /// A few words, such as `should be 82`.
    pub label: String,
}

/// Lower-case hex, a space between bytes.
pub fn hex(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len() * 3);
    for &byte in bytes {
        text.extend(hex_digits(byte).map(char::from));
        text.push(' ');
    }
    text.pop();
    text
}

/// The two lower-case digits of a byte.
pub const fn hex_digits(byte: u8) -> [u8; 2] {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    [DIGITS[byte as usize >> 4], DIGITS[byte as usize & 0x0f]]
}

/// The start of some captured text, between backticks. It is escaped on output, with the sentence around it.
pub fn quoted(bytes: &[u8]) -> String {
    const QUOTED_BYTES: usize = 60;
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(QUOTED_BYTES)]);
    format!("`{start}{}`", if bytes.len() > QUOTED_BYTES { "…" } else { "" })
}
