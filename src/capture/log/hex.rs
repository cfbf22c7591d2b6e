//! Bytes in hex among other words, with or without the address and the text column of a dump.

use super::label::{direction_of, is_unit, names_count, names_other_value};
use super::spelling::{Cause, Doubt, Shape, Spelling, is_decimal, is_hex};

/// "MQTT" in decimal.
const DECIMAL_NAME: &[u8] = &[0x77, 0x81, 0x84, 0x84];
/// An odd number of digits is no id or serial number from this length on.
const LONG_WORD: usize = 13;
const WIDEST_ROW: usize = 64;

#[derive(Clone, Copy)]
struct Word<'a> {
    at: usize,
    /// What stands between it and the word before.
    gap: &'a str,
    text: &'a str,
    /// The line behind it.
    rest: &'a str,
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",;=()[]{}<>'\"`|".contains(c)
}

/// The word that begins at `from` or later.
fn word_at(line: &str, from: usize) -> Option<Word<'_>> {
    let at = from + line[from..].find(|c| !is_separator(c))?;
    let mut text = line[at..].split(is_separator).next()?;
    // A label may touch its first byte, as in `TX:10`, and an ellipsis its last.
    if let Some((label, _)) =
        text.split_once(':').filter(|(label, _)| label.len() > 2 || !is_hex(label))
    {
        text = &text[..=label.len()];
    } else if let Some(bytes) = text.strip_suffix("...").filter(|bytes| !bytes.is_empty()) {
        text = bytes;
    }
    Some(Word { at, gap: &line[from..at], text, rest: &line[at + text.len()..] })
}

impl<'a> Word<'a> {
    fn next(self, line: &'a str) -> Option<Self> {
        word_at(line, self.at + self.text.len())
    }

    /// Whether it may go on a run of bytes: no bracket comes between, unless each byte has its own.
    fn follows_on(self) -> bool {
        let mut brackets = self.gap.chars().filter(|c| !c.is_whitespace() && !",;'\"".contains(*c));
        matches!(
            [(); 3].map(|()| brackets.next()),
            [None, ..] | [Some(']'), Some('['), None] | [Some('>'), Some('<'), None]
        )
    }

    fn is_comment(self) -> bool {
        self.text.starts_with("//")
            || self.text.starts_with("/*")
            || self.text == "#"
            || (self.at == 0 && self.text.starts_with('#'))
    }

    /// The C of `S->C`.
    fn names_client(self) -> bool {
        self.text.eq_ignore_ascii_case("c")
            && (self.gap == ">" || self.rest.starts_with(['<', '>']))
    }

    /// A number that counts or numbers something: `(21)`, `len=21`, `21 bytes`.
    fn is_figure(self, before: &str, line: &str) -> bool {
        let is_bracketed =
            self.gap.trim_end().ends_with(['(', '[']) && self.rest.starts_with([')', ']']);
        is_decimal(self.text)
            && (names_count(before)
                || self.next(line).is_some_and(|next| is_unit(next.text))
                || (is_bracketed
                    && !(self.text.len() == 2
                        && self.rest[1..].trim_start().starts_with('[')
                        && before.is_empty())))
    }

    /// Its value, if it is the offset or buffer address that opens a row of a dump.
    fn address(self, line: &str) -> Option<u64> {
        let digits = self.text.trim_start_matches("0x").trim_end_matches(':');
        let value =
            u64::from_str_radix(digits, 16).ok().filter(|_| digits.len() >= 4 && is_hex(digits))?;
        let next =
            self.next(line).filter(|next| is_hex(next.text) && next.gap.trim().is_empty())?;
        let is_marked = digits.len() < self.text.len() && sign_extended(digits).is_none();
        let is_apart = next.gap != " "
            || digits.len() >= 6 && digits.starts_with("00")
            || digits.starts_with('0') && value % 16 == 0;
        let is_row =
            next.text.len() == 2 && is_apart || digits.len() == 7 && digits.starts_with("00");
        (is_marked || is_row).then_some(value)
    }
}

/// A byte that was printed from a signed `char`.
fn sign_extended(digits: &str) -> Option<u8> {
    match u32::from_str_radix(digits, 16).ok()? {
        value @ 0xffff_ff80.. => Some(value as u8),
        _ => None,
    }
}

/// Appends the bytes of a word such as `1015`, `0x4`, `10h` or `10:15:00`. Says whether it is such a word.
fn push_word(word: &str, bytes: &mut Vec<u8>) -> bool {
    let (before, is_joined) = (bytes.len(), word.contains([':', '-']));
    let is_bytes = word.split([':', '-']).all(|part| {
        let bare = part.strip_prefix("0x").or(part.strip_prefix("0X")).or(part.strip_prefix('$'));
        let digits =
            bare.or(part.strip_suffix(['h', 'H']).filter(|it| it.len() == 2)).unwrap_or(part);
        if !is_hex(digits) || (is_joined && digits.len() > 2) {
            false
        } else if let Some(byte) = u8::from_str_radix(digits, 16)
            .ok()
            .filter(|_| digits.len() <= 2)
            .or_else(|| sign_extended(digits))
        {
            bytes.push(byte);
            true
        } else {
            let at = bytes.len();
            bytes.resize(at + digits.len() / 2, 0);
            hex::decode_to_slice(digits, &mut bytes[at..]).is_ok()
        }
    });
    if !is_bytes {
        bytes.truncate(before);
    }
    is_bytes
}

/// Whether the `rest` of a line is its bytes as text, which may itself look like hex or code.
fn is_text_column(rest: &str, bytes: &[u8]) -> bool {
    let is_telling = |byte: &u8| byte.is_ascii_graphic() && !matches!(byte, b'.' | b'|');
    matches!(rest.as_bytes(), [b' ', b'|' | b' ', ..] | [b'\t', ..])
        && bytes.len() <= WIDEST_ROW
        && rest.bytes().filter(is_telling).eq(bytes.iter().copied().filter(is_telling))
        && !rest.trim_start().is_empty()
}

/// Reads the bytes from `first` on. Also gives the word behind them, unless the line is used up.
fn run<'a>(line: &'a str, first: Word<'a>) -> (Spelling, Option<Word<'a>>) {
    let mut run = Spelling { start: first.at, address: first.address(line), ..Spelling::default() };
    let (mut next, mut words) =
        (if run.address.is_some() { first.next(line) } else { Some(first) }, 0);
    if first.text.len() == 7
        && run.address.is_some()
        && is_hex(first.text)
        && next.is_some_and(|it| it.text.len() >= 4)
    {
        run.doubt = Some(Doubt { at: first.at, cause: Cause::SwappedWords, len: None });
        return (run, None);
    }
    while let Some(word) = next {
        if words > 0 && !word.follows_on() {
            break;
        }
        let is_prose = word.text.len() > 2
            && word.text.len() < 8
            && word.text.bytes().all(|it| it.is_ascii_lowercase())
            && run.address.is_none()
            && first.text.len() != word.text.len();
        let is_count = words > 0 && word.next(line).is_some_and(|it| is_unit(it.text));
        if is_prose || is_count || !push_word(word.text, &mut run.bytes) {
            run.doubt = doubt(line, word, words > 0);
            break;
        }
        (next, words) = (word.next(line), words + 1);
        if is_text_column(word.rest, &run.bytes) {
            (run.shape, next) = (Shape::Row, None);
        }
    }
    let is_in_sentence =
        next.is_some_and(|it| it.follows_on() && !it.is_comment()) && run.bytes.len() < 4;
    if run.address.is_some() {
        run.shape = Shape::Row;
    } else if is_in_sentence && run.bytes.len() == 1 && run.doubt.is_none() {
        run.bytes.clear();
    } else if run.shape != Shape::Row
        && (words == 1 && is_decimal(first.text) || is_in_sentence)
        && run.doubt.is_none()
    {
        run.shape = Shape::Number;
    }
    if run.bytes.windows(4).any(|it| it == DECIMAL_NAME) && run.bytes.first() == Some(&0x16) {
        run.bytes.clear();
        run.doubt = Some(Doubt { at: first.at, cause: Cause::Decimal, len: None });
    }
    let is_over = run.doubt.is_some() || run.address.is_some();
    (run, next.filter(|_| !is_over))
}

/// What is wrong with a word that is no bytes, if it was meant to be.
fn doubt(line: &str, word: Word<'_>, follows_bytes: bool) -> Option<Doubt> {
    let doubt = |cause, len| Some(Doubt { at: word.at, cause, len });
    let text = word.text;
    if follows_bytes && matches!(text, "..." | "…") && word.gap.len() <= 1 {
        return doubt(Cause::Shortened, None);
    }
    let digits = text.bytes().filter(u8::is_ascii_hexdigit).count();
    if digits + 2 >= text.len()
        && !is_decimal(text)
        && text.chars().all(char::is_alphanumeric)
        && (text.len() >= LONG_WORD
            || text == line.trim() && is_hex(text) && text.contains(char::is_numeric))
    {
        let cause = if digits == text.len() { Cause::OddDigits } else { Cause::NotHex };
        return doubt(cause, Some(text.len().div_ceil(2)));
    }
    let is_short = text.len() <= 4 && text.chars().all(char::is_alphanumeric);
    let has_digit = text.contains(char::is_numeric);
    if !is_short
        || word.gap.len() > 2
        || !(follows_bytes || word.at == 0 && has_digit && text.len() == 2)
    {
        return None;
    }
    let later = std::iter::successors(word.next(line), |word| word.next(line));
    let bytes_behind = later
        .take_while(|it| {
            it.follows_on() && it.text.len() <= 4 && is_hex(it.text.trim_start_matches("0x"))
        })
        .count();
    let is_mistyped = if has_digit {
        bytes_behind > 0 || follows_bytes && word.rest.trim().is_empty()
    } else {
        bytes_behind > 0 && text.len() <= 2
    };
    (is_mistyped && direction_of(text).is_none())
        .then(|| doubt(Cause::NotHex, Some(1 + bytes_behind)))?
}

/// The run of hex on a line that is likeliest to be its bytes.
pub fn parse(line: &str) -> Option<Spelling> {
    let rank = |run: &Spelling| match run.shape {
        Shape::Number => 0,
        _ => run.bytes.len() + run.doubt.map_or(0, |doubt| doubt.len.unwrap_or(1)),
    };
    let (mut best, mut before, mut next) = (None::<Spelling>, "", word_at(line, 0));
    while let Some(word) = next.filter(|word| !word.is_comment()) {
        next = word.next(line);
        if word.is_figure(before, line) || word.names_client() {
            before = word.text;
            continue;
        }
        let (run, behind) = run(line, word);
        if run.bytes.is_empty() && run.doubt.is_none() {
            // A lone word before the direction is a time or a device's id.
            let is_lone = |run: &mut Spelling| {
                line[run.start..word.at].split_whitespace().count() <= 2 && run.bytes.len() <= 8
            };
            if direction_of(word.text).is_some() && next.is_some() {
                best.take_if(is_lone);
            }
            before = word.text;
            continue;
        }
        if !names_other_value(before) && best.as_ref().is_none_or(|best| rank(&run) >= rank(best)) {
            best = Some(run);
        }
        (before, next) = ("", behind);
    }
    best
}
