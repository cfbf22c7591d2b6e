//! One value of a row, in JSON and in CSV.

use std::io::{self, Write};
use std::net::SocketAddr;

use serde::Serializer as _;

use super::escape::{self, is_dangerous, is_plain};
use super::units::{push_number, push_padded, push_time};
use crate::model::{Elapsed, Time, all_bytes};

/// A value. `From` makes one of numbers, options, names and captured bytes.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    Bool(bool),
    Count(u64),
    Signed(i64),
    Ratio(f64),
    /// One of our own names, which needs no escaping.
    Name(&'static str),
    /// Text that may come from the capture.
    Text(&'a [u8]),
    Time(Time),
    /// Written in milliseconds, to the microsecond.
    Millis(Elapsed),
    Address(SocketAddr),
    /// An array in JSON, and separated by spaces in CSV.
    List(&'a [Cell<'a>]),
}

macro_rules! cell_from {
    ($($source:ty => $make:expr),* $(,)?) => {
        $(impl<'a> From<$source> for Cell<'a> {
            #[inline]
            fn from(value: $source) -> Self {
                $make(value)
            }
        })*
    };
}

cell_from! {
    bool => Cell::Bool,
    u8 => |count| Cell::Count(u64::from(count)),
    u16 => |count| Cell::Count(u64::from(count)),
    u32 => |count| Cell::Count(u64::from(count)),
    u64 => Cell::Count,
    usize => |count| Cell::Count(count as u64),
    i64 => Cell::Signed,
    f64 => Cell::Ratio,
    &'static str => Cell::Name,
    &'a [u8] => Cell::Text,
    &'a String => |text: &'a String| Cell::Text(text.as_bytes()),
    Time => Cell::Time,
    Elapsed => Cell::Millis,
    SocketAddr => Cell::Address,
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    #[inline]
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Cell<'_> {
    #[inline(always)]
    pub fn push_json(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Ratio(ratio) if !ratio.is_finite() => out.extend_from_slice(b"null"),
            Self::Text(text) if all_bytes(text, needs_no_escape) => {
                out.push(b'"');
                out.extend_from_slice(text);
                out.push(b'"');
            }
            Self::Text(text) => push_json_string(out, &escape::faithful(text)),
            Self::Name(_) | Self::Time(_) | Self::Address(_) => {
                out.push(b'"');
                self.push_bare(out);
                out.push(b'"');
            }
            Self::List(cells) => push_json_array(out, cells),
            _ => self.push_bare(out),
        }
    }

    #[inline(always)]
    pub fn push_csv(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Text(text) => push_csv_text(out, text),
            Self::List(_) => {
                let mut joined = Vec::new();
                self.push_bare(&mut joined);
                push_csv_text(out, &joined);
            }
            _ => self.push_bare(out),
        }
    }

    /// The value with no quotes around it.
    #[inline(always)]
    fn push_bare(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Null => {}
            Self::Bool(true) => out.extend_from_slice(b"true"),
            Self::Bool(false) => out.extend_from_slice(b"false"),
            Self::Count(count) => push_number(out, count),
            Self::Signed(number) => push_number(out, number),
            Self::Ratio(ratio) => _ = write!(out, "{}", (ratio * 1e4).round() / 1e4),
            Self::Name(name) => out.extend_from_slice(name.as_bytes()),
            Self::Text(text) => out.extend_from_slice(text),
            Self::Time(time) => push_time(out, time),
            Self::Millis(elapsed) => push_millis(out, elapsed),
            Self::Address(address) => push_address(out, address),
            Self::List(cells) => push_spaced(out, cells),
        }
    }
}

const fn needs_no_escape(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\')
}

fn push_millis(out: &mut Vec<u8>, elapsed: Elapsed) {
    let micros = (elapsed.0.max(0).unsigned_abs() + 500) / 1000;
    push_number(out, micros / 1000);
    out.push(b'.');
    push_padded(out, micros % 1000, 3, b'0');
}

/// Appends `address:port`.
pub fn push_address(out: &mut Vec<u8>, address: SocketAddr) {
    // Formatting machinery would cost more than the rest of a session's row.
    let SocketAddr::V4(address) = address else {
        _ = write!(out, "{address}");
        return;
    };
    for (octet, separator) in address.ip().octets().into_iter().zip(*b"...:") {
        push_number(out, octet);
        out.push(separator);
    }
    push_number(out, address.port());
}

fn push_spaced(out: &mut Vec<u8>, cells: &[Cell<'_>]) {
    for (index, cell) in cells.iter().enumerate() {
        out.extend((index > 0).then_some(b' '));
        cell.push_bare(out);
    }
}

fn push_json_array(out: &mut Vec<u8>, cells: &[Cell<'_>]) {
    out.push(b'[');
    for (index, cell) in cells.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        cell.push_json(out);
    }
    out.push(b']');
}

/// JSON that is safe to print: it also escapes the controls that JSON itself allows.
struct Printable;

impl serde_json::ser::Formatter for Printable {
    #[inline]
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if is_plain(fragment.as_bytes()) {
            return writer.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|c| match is_dangerous(c) {
            true => write!(writer, "\\u{:04x}", c as u32),
            false => writer.write_all(c.encode_utf8(&mut [0; 4]).as_bytes()),
        })
    }
}

/// Appends any value as JSON that is safe to print.
pub fn push_serialized(out: &mut Vec<u8>, value: &impl serde::Serialize) {
    _ = value.serialize(&mut serde_json::Serializer::with_formatter(out, Printable));
}

pub(super) fn push_json_string(out: &mut Vec<u8>, text: &str) {
    // One look at the whole text spares one at each piece between its quotes.
    _ = if is_plain(text.as_bytes()) {
        serde_json::Serializer::new(out).serialize_str(text)
    } else {
        serde_json::Serializer::with_formatter(out, Printable).serialize_str(text)
    };
}

fn push_csv_text(out: &mut Vec<u8>, text: &[u8]) {
    let shown;
    let text = if is_plain(text) {
        text
    } else {
        shown = escape::visible(text);
        shown.as_bytes()
    };
    // Spreadsheets in some languages split at semicolons, which would start a new cell.
    let quoted = !all_bytes(text, |byte| (byte != b',') & (byte != b'"') & (byte != b';'));
    out.extend(quoted.then_some(b'"'));
    out.extend(escape::is_formula(text).then_some(b'\''));
    if quoted {
        push_csv_inside_quotes(out, text);
        out.push(b'"');
    } else {
        out.extend_from_slice(text);
    }
}

pub(super) fn push_csv_inside_quotes(out: &mut Vec<u8>, text: &[u8]) {
    let start = out.len();
    out.resize(start + 2 * text.len(), 0);
    let (_, _, written) = csv_core::quote(text, &mut out[start..], b'"', b'"', true);
    out.truncate(start + written);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn both(cell: Cell<'_>) -> [String; 2] {
        let (mut json, mut csv) = (Vec::new(), Vec::new());
        cell.push_json(&mut json);
        cell.push_csv(&mut csv);
        [json, csv].map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn captured_text_stays_text() {
        assert_eq!(both(Cell::Text(b"=cmd(\"x\")")), [r#""=cmd(\"x\")""#, r#""'=cmd(""x"")""#]);
        assert_eq!(
            both(Cell::Text("\x1b\u{9b}\u{e9}".as_bytes())),
            ["\"\\u001b\\u009b\u{e9}\"", "\\x1b\\u{9b}\u{e9}"]
        );
    }

    #[test]
    fn values_have_one_form_in_each_format() {
        assert_eq!(both(Elapsed(44_012_400).into()), ["44.012", "44.012"]);
        assert_eq!(both(None::<u64>.into()), ["null", ""]);
        assert_eq!(both(Cell::List(&["a".into(), 7u8.into()])), [r#"["a",7]"#, "a 7"]);
        assert_eq!(
            both(Cell::Address("192.0.2.1:1883".parse().unwrap()))[0],
            r#""192.0.2.1:1883""#
        );
    }
}
