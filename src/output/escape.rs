//! The one path for untrusted text. Whatever a capture holds stays text in a terminal, a page and a spreadsheet.

use std::borrow::Cow;
use std::fmt::Write;

use crate::model::all_bytes;

/// Whether a terminal would act on this character, or let it disguise the text around it.
pub(super) fn is_dangerous(c: char) -> bool {
    c.is_control() || matches!(c, '\u{61c}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether a reader would overlook this character. The last two are not allowed in XML either.
fn is_invisible(c: char) -> bool {
    matches!(
        c,
        '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
    )
}

/// Whether `bytes` is printable ASCII.
#[inline]
pub(super) fn is_plain(bytes: &[u8]) -> bool {
    all_bytes(bytes, |byte| matches!(byte, b' '..=b'~'))
}

/// Captured bytes as text to read: control characters and invalid UTF-8 become escapes such as `\x1b`.
pub fn visible(bytes: &[u8]) -> Cow<'_, str> {
    escaped(bytes, |c| is_dangerous(c) || is_invisible(c))
}

/// Captured bytes as a string that keeps every character. Only invalid UTF-8 becomes escapes.
pub(super) fn faithful(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| escaped(bytes, |_| false), Cow::Borrowed)
}

/// Appends [`visible`] text.
#[inline]
pub fn push_visible(out: &mut Vec<u8>, bytes: &[u8]) {
    if is_plain(bytes) {
        out.extend_from_slice(bytes)
    } else {
        out.extend_from_slice(visible(bytes).as_bytes())
    }
}

/// Whether a spreadsheet would run this cell as a formula.
pub(super) fn is_formula(cell: &[u8]) -> bool {
    let is_number =
        || str::from_utf8(cell).is_ok_and(|text| text.parse::<f64>().is_ok_and(f64::is_finite));
    matches!(cell.trim_ascii_start().first(), Some(b'=' | b'+' | b'-' | b'@')) && !is_number()
}

fn escaped(bytes: &[u8], needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !text.contains(&needs_escape)
    {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len() + 8);
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            _ = match c {
                _ if !needs_escape(c) => text.write_char(c),
                '\n' | '\r' | '\t' => write!(text, "{}", c.escape_default()),
                '\0'..='\x7f' => write!(text, "\\x{:02x}", c as u32),
                _ => write!(text, "{}", c.escape_unicode()),
            };
        }
        for byte in chunk.invalid() {
            _ = write!(text, "\\x{byte:02x}");
        }
    }
    Cow::Owned(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_broken_bytes_become_escapes() {
        assert_eq!(visible(b"a\x1b[2J\r\n\xe9"), r"a\x1b[2J\r\n\xe9");
        assert_eq!(visible("K\u{fc}che\u{9b}\u{202e}".as_bytes()), "K\u{fc}che\\u{9b}\\u{202e}");
        assert_eq!(visible("a\u{61c}1".as_bytes()), r"a\u{61c}1");
        assert_eq!(faithful(b"a\n\xe9"), "a\n\\xe9");
    }

    #[test]
    fn numbers_are_not_formulas() {
        assert!(["=1+1", " @x", "+/temp", "-1+cmd"].iter().all(|cell| is_formula(cell.as_bytes())));
        assert!(["-3.5", "+7", "a=b", ""].iter().all(|cell| !is_formula(cell.as_bytes())));
    }
}
