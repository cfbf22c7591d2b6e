//! Writes a payload of any size into a row, a piece at a time, so that it is never in memory twice.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::output::cell::{push_csv_inside_quotes, push_json_string};
use crate::output::{Cell, Out, RowFormat, escape};

/// A multiple of three, so that only the last piece of base64 is padded.
const PIECE: usize = 48 << 10;

#[inline]
pub fn push_text(out: &mut Out, format: RowFormat, mut text: &str) {
    if text.len() <= PIECE {
        return if format == RowFormat::Json {
            push_json_string(&mut out.buffer, text)
        } else {
            Cell::Text(text.as_bytes()).push_csv(&mut out.buffer)
        };
    }
    out.push(if format == RowFormat::Csv && escape::is_formula(text.as_bytes()) {
        "\"'"
    } else {
        "\""
    });
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(PIECE));
        let start = out.buffer.len();
        if format == RowFormat::Json {
            push_json_string(&mut out.buffer, piece);
            out.buffer.pop();
            out.buffer.remove(start);
        } else {
            push_csv_inside_quotes(&mut out.buffer, escape::visible(piece.as_bytes()).as_bytes());
        }
        out.spill();
        text = rest;
    }
    out.push("\"");
}

pub fn push_base64(out: &mut Out, format: RowFormat, data: &[u8]) {
    // Base64 opens with `+` for these, which a spreadsheet takes for a formula.
    let opens_formula = data.first().is_some_and(|first| first >> 2 == 62);
    out.push(match format {
        RowFormat::Json => "\"",
        RowFormat::Csv if opens_formula => "'",
        RowFormat::Csv => "",
    });
    for piece in data.chunks(PIECE) {
        let start = out.buffer.len();
        out.buffer.resize(start + piece.len().div_ceil(3) * 4, 0);
        _ = STANDARD.encode_slice(piece, &mut out.buffer[start..]);
        out.spill();
    }
    out.push(if format == RowFormat::Json { "\"" } else { "" });
}
