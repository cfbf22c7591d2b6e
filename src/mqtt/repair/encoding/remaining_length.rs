//! The table of mistakes in Remaining Length. To add one, write its hypothesis and give it a row.

use crate::mqtt::repair::shape::{self, surplus_bytes};
use crate::mqtt::{FieldName, Header, Mistake, Packet, byte_count, hex, varint};

/// A length that is kept in 16 bits comes out too low by a multiple of this.
pub const OVERFLOW_16: usize = 1 << 16;
/// And one that is kept in a byte, by a multiple of this.
pub const OVERFLOW_8: usize = 1 << 8;

/// A Remaining Length that is wrong, beside the packet that it belongs to.
pub struct Lengths<'a> {
    /// The bytes that stand for it.
    pub written: &'a [u8],
    /// Their value, if they are a variable byte integer.
    pub declared: Option<usize>,
    /// The length of the body as it was sent.
    pub sent: usize,
    pub meant: &'a Packet<'a>,
    /// As much of the payload as is held.
    pub payload: &'a [u8],
}

pub struct LengthHypothesis {
    pub mistake: Mistake,
    /// The written value follows from the right one, so that fitting at all is evidence.
    pub exact: bool,
    pub fits: fn(&Lengths<'_>) -> bool,
    pub describe: fn(&Lengths<'_>) -> String,
}

/// The first that fits is taken.
pub static LENGTH_HYPOTHESES: [&LengthHypothesis; 6] = [
    &PLAIN_INTEGER,
    &OTHER_ENCODING,
    &INCLUDES_HEADER,
    &COUNTS_CHARACTERS,
    &OVERFLOWED,
    &MISCOUNTED,
];

static PLAIN_INTEGER: LengthHypothesis = LengthHypothesis {
    mistake: Mistake::LengthEncoding,
    exact: true,
    fits: |&Lengths { written, sent, .. }| match *written {
        [low_bits] => [sent % 128, sent % OVERFLOW_8].contains(&low_bits.into()),
        _ => plain_values(written).contains(&sent),
    },
    describe: |it| match it.written.len() {
        1 => misencoded(it, "one plain byte"),
        width => misencoded(it, &format!("a {}-bit integer", 8 * width)),
    },
};

static OTHER_ENCODING: LengthHypothesis = LengthHypothesis {
    mistake: Mistake::LengthEncoding,
    exact: false,
    fits: |it| it.declared.is_none(),
    describe: |it| misencoded(it, &hex(it.written)),
};

static INCLUDES_HEADER: LengthHypothesis = LengthHypothesis {
    mistake: Mistake::LengthIncludesHeader,
    exact: true,
    fits: |it| {
        [1, it.written.len(), varint(it.sent).len()]
            .iter()
            .any(|width| it.declared == Some(it.sent + 1 + width))
    },
    describe: |it| format!("{}: it counts the fixed header too", mismatch(it)),
};

static COUNTS_CHARACTERS: LengthHypothesis = LengthHypothesis {
    mistake: Mistake::LengthInCharacters,
    exact: true,
    fits: |it| {
        it.declared
            .and_then(|declared| it.sent.checked_sub(declared))
            .is_some_and(|short| is_surplus(it, short))
    },
    describe: |it| format!("{}: it counts characters, not bytes", mismatch(it)),
};

static OVERFLOWED: LengthHypothesis = LengthHypothesis {
    mistake: Mistake::LengthMismatch,
    exact: true,
    fits: |it| [OVERFLOW_8, OVERFLOW_16].iter().any(|range| it.declared == Some(it.sent % range)),
    describe: |it| {
        format!(
            "{}: it overflowed {} bits",
            mismatch(it),
            if it.sent < OVERFLOW_16 { 8 } else { 16 }
        )
    },
};

static MISCOUNTED: LengthHypothesis = LengthHypothesis {
    mistake: Mistake::LengthMismatch,
    exact: false,
    fits: |_| true,
    describe: mismatch,
};

/// The bytes read as a plain integer, either way round.
pub fn plain_values(bytes: &[u8]) -> [usize; 2] {
    let push = |value: usize, &byte: &u8| value << 8 | usize::from(byte);
    [bytes.iter().fold(0, push), bytes.iter().rev().fold(0, push)]
}

/// Whether the packet's strings, its payload or both have `short` more bytes than characters.
fn is_surplus(lengths: &Lengths<'_>, short: usize) -> bool {
    let surplus = |bytes| shape::text(bytes).map_or([0; 2], |_| surplus_bytes(bytes));
    let mut strings = [0; 2];
    lengths.meant.each_field(|field| {
        if let Some(bytes) = field.value.bytes().filter(|_| field.name != FieldName::Payload) {
            strings = [0, 1].map(|way| strings[way] + surplus(bytes)[way]);
        }
    });
    let payload = surplus(lengths.payload);
    (0..2).any(|way| [strings[way], payload[way], strings[way] + payload[way]].contains(&short))
}

fn right_length(lengths: &Lengths<'_>) -> usize {
    Header::parse(lengths.meant.bytes).map_or(0, |header| header.remaining)
}

fn misencoded(lengths: &Lengths<'_>, form: &str) -> String {
    let (kind, right) = (lengths.meant.kind, right_length(lengths));
    format!(
        "{kind} writes its Remaining Length, {right}, as {form} instead of a variable byte integer"
    )
}

fn mismatch(lengths: &Lengths<'_>) -> String {
    let (kind, declared) = (lengths.meant.kind, lengths.declared.unwrap_or(0));
    format!(
        "{kind} has Remaining Length {declared}, but the rest of the packet is {}",
        byte_count(right_length(lengths))
    )
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::*;
    use crate::mqtt::testing::*;
    use crate::mqtt::{Mistake, varint};

    #[track_caller]
    fn assert_named(size: usize, length: fn(usize) -> Vec<u8>, mistake: Mistake, words: &str) {
        let body = [string("plant/log"), format!(r#"{{"é":"{}"}}"#, "x".repeat(size - 20)).into()]
            .concat();
        let heard = Stream::v311()
            .write([vec![0x30], length(body.len()), body].concat())
            .sound_packets()
            .finish();
        assert_eq!((heard.mistakes(), heard.packets.len()), (vec![mistake], 1 + SOUND_PACKETS));
        assert!(heard.message().contains(words), "{}", heard.message());
    }

    #[test]
    fn a_plain_integer() {
        assert_named(200, |len| vec![len as u8], LengthEncoding, "200, as one plain byte");
        assert_named(
            300,
            |len| (len as u16).to_be_bytes().into(),
            LengthEncoding,
            "a 16-bit integer",
        );
        assert_named(
            300,
            |len| (len as u32).to_be_bytes().into(),
            LengthEncoding,
            "a 32-bit integer",
        );
    }

    #[test]
    fn another_encoding_is_not_called_an_integer() {
        // The bit that says "more follows" is left out.
        assert_named(
            300,
            |len| vec![len as u8 & 0x7f, (len >> 7) as u8],
            LengthEncoding,
            "300, as 2c 02 instead",
        );
    }

    #[test]
    fn a_length_that_includes_the_header() {
        assert_named(40, |len| varint(len + 2), LengthIncludesHeader, "counts the fixed header");
    }

    #[test]
    fn a_length_in_characters() {
        assert_named(40, |len| varint(len - 1), LengthInCharacters, "counts characters");
    }

    #[test]
    fn a_length_that_overflowed() {
        assert_named(700, |len| varint(len % 256), LengthMismatch, "overflowed 8 bits");
        assert_named(70_000, |len| varint(len % 65_536), LengthMismatch, "overflowed 16 bits");
    }

    #[test]
    fn any_other_length() {
        assert_named(
            40,
            |len| varint(len - 3),
            LengthMismatch,
            "37, but the rest of the packet is 40 bytes",
        );
    }
}
