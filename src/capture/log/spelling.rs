//! What every notation of bytes is parsed into.

use std::fmt;

/// The bytes that a part of a line spells out.
#[derive(Debug, Default)]
pub struct Spelling {
    /// Where they begin in the line. What comes before is the label.
    pub start: usize,
    pub bytes: Vec<u8>,
    /// The offset or buffer address before them, in a dump.
    pub address: Option<u64>,
    pub shape: Shape,
    /// What cannot be read behind them.
    pub doubt: Option<Doubt>,
}

/// How easily other text could look the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    /// Words in hex.
    #[default]
    Hex,
    /// A row of a dump, known by its address or its column of text.
    Row,
    /// One word of decimal digits, or a few words in the middle of a sentence.
    Number,
    /// Escapes, or a list in brackets.
    Code,
    /// More items of a list that an earlier line opened.
    MoreItems,
}

/// Text that stands for bytes, and does not say which. It quotes nothing, since a line may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doubt {
    /// The offset in the line.
    pub at: usize,
    pub cause: Cause,
    /// About how many bytes it stands for, if the text tells.
    pub len: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NotHex,
    OddDigits,
    NotByte,
    BadEscape,
    Decimal,
    SwappedWords,
    RepeatedRows,
    Shortened,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotHex => "a word among the bytes is not hexadecimal",
            Self::OddDigits => {
                "the hex has an odd number of digits. Print each byte with two: %02x"
            }
            Self::NotByte => "an item of the list is not a byte",
            Self::BadEscape => "an escape does not stand for one byte",
            Self::Decimal => "the bytes are decimal. Print them in hex, or as a list: [16, 21, 0]",
            Self::SwappedWords => {
                "plain hexdump and od print words with their bytes swapped. Use `hexdump -C` or xxd"
            }
            Self::RepeatedRows => "`*` stands for rows that were left out. Dump again with -v",
            Self::Shortened => "the line shows only some of its bytes",
        })
    }
}

pub fn is_hex(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub fn is_decimal(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}
