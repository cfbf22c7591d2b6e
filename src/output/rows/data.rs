//! Bytes that may be text or binary, such as a payload.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::PAD;

use super::field::{Field, Key};
use super::value::{Value, push_csv_inside_quotes, push_json_string};
use crate::output::escape;
use crate::output::out::Buffer;

/// Longer data is written in pieces, so that it is never in memory twice.
/// A multiple of three, so that only the last piece of base64 is padded.
const PIECE: usize = 48 << 10;
const BASE64_SUFFIX: &[u8] = b"_base64";

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static BASE64: LazyLock<base64::engine::Simd> =
    LazyLock::new(|| base64::engine::Simd::standard(PAD));
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static BASE64: LazyLock<base64::engine::GeneralPurpose> =
    LazyLock::new(|| base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, PAD));

/// Written under its key if it is UTF-8, and else under `KEY_base64`.
pub struct Data<'a>(pub &'a [u8]);

impl Field for Data<'_> {
    const COLUMNS: usize = 2;

    fn push_header(key: Key<'_>, out: &mut Vec<u8>) {
        for suffix in [&[], BASE64_SUFFIX] {
            key.push(out);
            out.extend_from_slice(suffix);
            out.push(b',');
        }
    }

    fn push_cells(&self, out: &mut impl Buffer) {
        match simdutf8::compat::from_utf8(self.0) {
            Ok(text) => {
                push_csv_text(out, text);
                out.bytes().push(b',');
            }
            Err(_) => {
                out.bytes().push(b',');
                // Base64 that opens with `+` would be a formula to a spreadsheet.
                out.bytes().extend((self.0[0] >> 2 == 62).then_some(b'\''));
                push_base64(out, self.0);
            }
        }
        out.bytes().push(b',');
    }

    #[inline(always)]
    fn push_members(&self, key: Key<'_>, out: &mut impl Buffer) {
        out.bytes().push(b'"');
        key.push(out.bytes());
        match simdutf8::compat::from_utf8(self.0) {
            Ok(text) => {
                out.bytes().extend_from_slice(b"\":");
                push_json_text(out, text);
            }
            Err(_) => {
                out.bytes().extend_from_slice(BASE64_SUFFIX);
                out.bytes().extend_from_slice(b"\":\"");
                push_base64(out, self.0);
                out.bytes().push(b'"');
            }
        }
        out.bytes().push(b',');
    }
}

fn push_json_text(out: &mut impl Buffer, text: &str) {
    if text.len() <= PIECE {
        return push_json_string(out.bytes(), text);
    }
    out.bytes().push(b'"');
    push_pieces(out, text, |out, piece| {
        let opening_quote = out.len();
        push_json_string(out, piece);
        out.pop();
        out.remove(opening_quote);
    });
    out.bytes().push(b'"');
}

fn push_csv_text(out: &mut impl Buffer, text: &str) {
    if text.len() <= PIECE {
        return text.as_bytes().push_csv(out.bytes());
    }
    out.bytes().push(b'"');
    out.bytes().extend(escape::is_formula(text.as_bytes()).then_some(b'\''));
    push_pieces(out, text, |out, piece| {
        push_csv_inside_quotes(out, escape::visible(piece.as_bytes()).as_bytes());
    });
    out.bytes().push(b'"');
}

fn push_pieces(out: &mut impl Buffer, mut text: &str, push: impl Fn(&mut Vec<u8>, &str)) {
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE));
        push(out.bytes(), piece);
        out.spill();
        text = rest;
    }
}

fn push_base64(out: &mut impl Buffer, data: &[u8]) {
    for piece in data.chunks(PIECE) {
        let bytes = out.bytes();
        let start = bytes.len();
        bytes.resize(start + piece.len().div_ceil(3) * 4, 0);
        _ = BASE64.encode_slice(piece, &mut bytes[start..]);
        out.spill();
    }
}
