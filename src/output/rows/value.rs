//! One value of a row, in JSON and in CSV.

use std::io::{self, Write};
use std::net::SocketAddr;

use serde::{Serialize, Serializer as _};

use crate::model::{Elapsed, Time, all_bytes};
use crate::output::escape::{self, is_dangerous, is_plain};
use crate::output::units::{push_address, push_number, push_padded, push_time};

/// What fills one cell of CSV.
pub trait Value {
    /// Appends it without quotes or escapes.
    fn push_bare(&self, out: &mut Vec<u8>);

    #[inline(always)]
    fn push_json(&self, out: &mut Vec<u8>) {
        self.push_bare(out);
    }

    #[inline(always)]
    fn push_csv(&self, out: &mut Vec<u8>) {
        self.push_bare(out);
    }
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Value for $type {
            #[inline(always)]
            fn push_bare(&self, out: &mut Vec<u8>) {
                push_number(out, *self);
            }
        }
    )*};
}
numbers!(u8 u16 u32 u64 usize i64);

/// Strings that we word ourselves, and that need no escaping.
macro_rules! strings {
    ($($type:ty => $push:expr,)*) => {$(
        impl Value for $type {
            #[inline(always)]
            fn push_bare(&self, out: &mut Vec<u8>) {
                $push(out, *self);
            }

            #[inline(always)]
            fn push_json(&self, out: &mut Vec<u8>) {
                out.push(b'"');
                self.push_bare(out);
                out.push(b'"');
            }
        }
    )*};
}
strings! {
    &'static str => push_name,
    SocketAddr => push_address,
}

#[inline(always)]
fn push_name(out: &mut Vec<u8>, name: &str) {
    debug_assert!(name.bytes().all(needs_no_escape), "pass a sentence as bytes: {name}");
    out.extend_from_slice(name.as_bytes());
}

/// Text that may come from the capture.
macro_rules! texts {
    ($($type:ty),*) => {$(
        impl Value for $type {
            fn push_bare(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(self.as_ref());
            }

            fn push_json(&self, out: &mut Vec<u8>) {
                push_json_text(out, self.as_ref());
            }

            fn push_csv(&self, out: &mut Vec<u8>) {
                push_csv_text(out, self.as_ref());
            }
        }
    )*};
}
texts!(&[u8], &String, String);

impl Value for bool {
    #[inline(always)]
    fn push_bare(&self, out: &mut Vec<u8>) {
        if *self { out.extend_from_slice(b"true") } else { out.extend_from_slice(b"false") }
    }
}

/// Null in JSON and empty in CSV, if it is unknown.
impl Value for Time {
    #[inline(always)]
    fn push_bare(&self, out: &mut Vec<u8>) {
        self.known().into_iter().for_each(|time| push_time(out, time));
    }

    #[inline(always)]
    fn push_json(&self, out: &mut Vec<u8>) {
        let Some(time) = self.known() else { return out.extend_from_slice(b"null") };
        out.push(b'"');
        push_time(out, time);
        out.push(b'"');
    }
}

/// In milliseconds, to the microsecond.
impl Value for Elapsed {
    fn push_bare(&self, out: &mut Vec<u8>) {
        let micros = (self.0.max(0).unsigned_abs() + 500) / 1000;
        push_number(out, micros / 1000);
        out.push(b'.');
        push_padded(out, micros % 1000, 3, b'0');
    }
}

/// Null in JSON and empty in CSV, if it is absent.
impl<T: Value> Value for Option<T> {
    fn push_bare(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|value| value.push_bare(out));
    }

    #[inline(always)]
    fn push_json(&self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.push_json(out),
            None => out.extend_from_slice(b"null"),
        }
    }

    #[inline(always)]
    fn push_csv(&self, out: &mut Vec<u8>) {
        if let Some(value) = self {
            value.push_csv(out);
        }
    }
}

/// An array in JSON, and separated by spaces in CSV.
pub struct List<T>(pub Vec<T>);

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

impl<T: Value> Value for List<T> {
    fn push_bare(&self, out: &mut Vec<u8>) {
        for (index, value) in self.0.iter().enumerate() {
            out.extend((index > 0).then_some(b' '));
            value.push_bare(out);
        }
    }

    fn push_json(&self, out: &mut Vec<u8>) {
        out.push(b'[');
        for (index, value) in self.0.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            value.push_json(out);
        }
        out.push(b']');
    }

    fn push_csv(&self, out: &mut Vec<u8>) {
        push_csv_quoted(out, self);
    }
}

/// Anything that serde can write, such as a nested object. A cell of CSV holds its JSON text.
pub struct Json<T>(pub T);

impl<T: Serialize> Value for Json<T> {
    fn push_bare(&self, out: &mut Vec<u8>) {
        _ = self.0.serialize(&mut serde_json::Serializer::with_formatter(out, Printable));
    }

    fn push_csv(&self, out: &mut Vec<u8>) {
        push_csv_quoted(out, self);
    }
}

const fn needs_no_escape(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\')
}

fn push_json_text(out: &mut Vec<u8>, text: &[u8]) {
    if all_bytes(text, needs_no_escape) {
        out.push(b'"');
        out.extend_from_slice(text);
        out.push(b'"');
    } else {
        push_json_string(out, &escape::faithful(text));
    }
}

/// Appends a value whose bare form may need quotes.
fn push_csv_quoted(out: &mut Vec<u8>, value: &impl Value) {
    let mut text = Vec::new();
    value.push_bare(&mut text);
    push_csv_text(out, &text);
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

pub fn push_json_string(out: &mut Vec<u8>, text: &str) {
    if is_plain(text.as_bytes()) {
        out.push(b'"');
        push_escaping(out, text.as_bytes(), b'\\');
        out.push(b'"');
    } else {
        _ = serde_json::Serializer::with_formatter(out, Printable).serialize_str(text);
    }
}

/// Appends text, with `escape` before each quote and each `escape`.
///
/// A payload of JSON has a quote every few bytes, and serde_json and csv-core call `memcpy` for each run between two.
#[inline(always)]
fn push_escaping(out: &mut Vec<u8>, text: &[u8], escape: u8) {
    let (start, mut len) = (out.len(), 0);
    out.resize(start + 2 * text.len(), escape);
    let escaped = &mut out[start..];
    for &byte in text {
        if byte == b'"' || byte == escape {
            // As a branch, this does not make each store wait for the test of the byte before.
            std::hint::cold_path();
            len += 1;
        }
        escaped[len] = byte;
        len += 1;
    }
    out.truncate(start + len);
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

pub fn push_csv_inside_quotes(out: &mut Vec<u8>, text: &[u8]) {
    push_escaping(out, text, b'"');
}

#[cfg(test)]
mod tests {
    use super::*;

    fn both(value: impl Value) -> [String; 2] {
        let (mut json, mut csv) = (Vec::new(), Vec::new());
        value.push_json(&mut json);
        value.push_csv(&mut csv);
        [json, csv].map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn captured_text_stays_text() {
        assert_eq!(both(b"=cmd(\"x\")".as_slice()), [r#""=cmd(\"x\")""#, r#""'=cmd(""x"")""#]);
        assert_eq!(
            both("\x1b\u{9b}\u{e9}".as_bytes()),
            ["\"\\u001b\\u009b\u{e9}\"", "\\x1b\\u{9b}\u{e9}"]
        );
    }

    #[test]
    fn quotes_are_escaped_wherever_they_stand() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..300 {
            let text: String =
                (0..len).filter_map(|_| random.choice(['"', '"', '\\', 'a'])).collect();
            let [json, csv] = both(format!("\"{text}").as_bytes());
            assert_eq!(json, serde_json::to_string(&format!("\"{text}")).unwrap());
            assert_eq!(csv, format!("\"\"\"{}\"", text.replace('"', "\"\"")));
        }
    }

    #[test]
    fn values_have_one_form_in_each_format() {
        assert_eq!(both(Elapsed(44_012_400)), ["44.012", "44.012"]);
        assert_eq!(both(None::<u64>), ["null", ""]);
        assert_eq!(both(List(vec!["a", "b"])), [r#"["a","b"]"#, "a b"]);
        assert_eq!(both("192.0.2.1:1883".parse::<SocketAddr>().unwrap())[0], r#""192.0.2.1:1883""#);
    }
}
