//! Reads bytes as people paste them: from a serial log, from source code, or from a dump with offsets.

use std::fmt;

/// Text that cannot be read as bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable {
    /// From 1.
    pub line: usize,
    pub problem: String,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.problem)
    }
}

impl std::error::Error for Unreadable {}

type Read<T> = Result<T, String>;

/// The bytes that a text spells out, in any of the usual ways.
pub fn parse(text: &str) -> Result<Vec<u8>, Unreadable> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let is_dump = text
        .lines()
        .find_map(|line| {
            after_offset(line).filter(|(offset, _)| offset.trim_matches(['0', 'x', ':']).is_empty())
        })
        .is_some()
        || text
            .lines()
            .any(|line| after_offset(line).is_some_and(|(offset, _)| offset.ends_with(':')));
    if is_dump {
        each_line(&text, dump_line)
    } else if text.contains("\\x") {
        each_line(&text, string_literals)
    } else if let Some(items) = array_items(&text) {
        let is_hex = |item: &str| {
            item.len() <= 2
                && is_digits(item)
                && (item.len() == 2 && item.starts_with('0') || item.contains(char::is_alphabetic))
        };
        let bare_hex = items.split([',', '\n']).map(str::trim).any(is_hex);
        each_line(&items, |line| array_line(line, bare_hex))
    } else {
        let spaced = text.lines().any(|line| {
            line.split_whitespace().filter(|word| word.len() == 2 && is_digits(word)).count() >= 4
        });
        each_line(&text, |line| log_line(line, spaced))
    }
}

fn each_line(text: &str, read: impl Fn(&str) -> Read<Vec<u8>>) -> Result<Vec<u8>, Unreadable> {
    let lines = text
        .lines()
        .enumerate()
        .map(|(index, line)| read(line).map_err(|problem| Unreadable { line: index + 1, problem }));
    Ok(lines.collect::<Result<Vec<_>, _>>()?.concat())
}

fn is_digits(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// One digit, or pairs of them.
fn digits(word: &str) -> Option<Vec<u8>> {
    let pairs = (0..word.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&word[at..word.len().min(at + 2)], 16).ok());
    (is_digits(word) && (word.len() == 1 || word.len().is_multiple_of(2)))
        .then(|| pairs.collect())?
}

fn not_hex(word: &str) -> String {
    match is_digits(word) {
        true => format!("`{word}` has an odd number of digits"),
        false => format!("`{word}` is not hexadecimal"),
    }
}

/// The offset that opens a line of a dump, and the rest.
fn after_offset(line: &str) -> Option<(&str, &str)> {
    let (offset, rest) = line.trim_start().split_once(char::is_whitespace)?;
    let number = offset.trim_start_matches("0x").trim_end_matches(':');
    (number.len() >= 4
        && is_digits(number)
        && rest.split_whitespace().next().is_some_and(is_digits))
    .then_some((offset, rest))
}

/// A line from xxd, `hexdump -C`, od, tcpdump or Wireshark: an offset, bytes, and perhaps the same as text.
fn dump_line(line: &str) -> Read<Vec<u8>> {
    if line.trim() == "*" {
        return Err("`*` stands for lines that were left out: dump again with -v".to_owned());
    }
    let Some((offset, mut rest)) = after_offset(line) else { return Ok(Vec::new()) };
    if offset.len() == 7
        && !offset.ends_with(':')
        && rest.split_whitespace().next().is_some_and(|word| word.len() >= 4)
    {
        return Err(
            "plain hexdump and od print words with their bytes swapped: use `hexdump -C` or xxd"
                .to_owned(),
        );
    }
    let mut bytes = Vec::new();
    while let Some(word) = rest.split_whitespace().next() {
        // The column of text may itself look like digits. It is known by showing the bytes before it.
        let apart = rest.starts_with("  ") || rest.starts_with('\t') || !is_digits(word);
        if !bytes.is_empty()
            && apart
            && (shows(rest, &bytes)
                || (!is_digits(word) && (word.len() != 2 || rest.starts_with("   "))))
        {
            break;
        }
        bytes.extend(digits(word).ok_or_else(|| not_hex(word))?);
        rest = &rest.trim_start()[word.len()..];
    }
    Ok(bytes)
}

fn shows(column: &str, bytes: &[u8]) -> bool {
    let expected = bytes
        .iter()
        .filter(|&&byte| byte != b' ')
        .map(|&byte| if byte.is_ascii_graphic() { char::from(byte) } else { '.' });
    column
        .chars()
        .filter(|c| !c.is_whitespace())
        .map(|c| if c == '·' { '.' } else { c })
        .eq(expected)
}

/// The strings on a line of C or Python, or the line itself if it has escapes and no quotes.
fn string_literals(line: &str) -> Read<Vec<u8>> {
    let quoted = line
        .find(['"', '\''])
        .is_some_and(|quote| line.find('\\').is_none_or(|escape| quote < escape));
    let mut closer = (!quoted && line.contains("\\x")).then_some('\n');
    let (mut rest, mut bytes) = (line.trim(), Vec::new());
    while let Some(c) = rest.chars().next() {
        let mut taken = c.len_utf8();
        match closer {
            None if rest.starts_with("//") || rest.starts_with("/*") || c == '#' => break,
            None => closer = Some(c).filter(|c| matches!(c, '"' | '\'')),
            Some(quote) if c == quote => closer = None,
            Some('\n') if c == ' ' && rest[1..].starts_with('\\') => {}
            Some(_) if c == '\\' => {
                let (byte, len) = escape(rest)?;
                bytes.push(byte);
                taken = len;
            }
            Some(_) => bytes.extend_from_slice(&rest.as_bytes()[..taken]),
        }
        rest = &rest[taken..];
    }
    Ok(bytes)
}

/// The byte of the escape that opens `text`, and the escape's length.
fn escape(text: &str) -> Read<(u8, usize)> {
    let hex =
        text.strip_prefix("\\x").and_then(|rest| digits(rest.get(..2)?)).map(|byte| (byte[0], 4));
    let named = || match text.as_bytes().get(1)? {
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        b'0' if !text[2..].starts_with(|c: char| c.is_digit(8)) => Some(0),
        &same @ (b'\\' | b'\'' | b'"') => Some(same),
        _ => None,
    };
    hex.or_else(|| Some((named()?, 2))).ok_or_else(|| {
        format!("`{}` is not an escape for one byte", text.chars().take(4).collect::<String>())
    })
}

/// The text with everything blanked but the items of its arrays, if it has any. Lines keep their numbers.
fn array_items(text: &str) -> Option<String> {
    let (mut items, mut rest, mut start) = (String::new(), text, None);
    while let Some(c) = rest.chars().next() {
        let until = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let (taken, kept) = match c {
            '/' if rest.starts_with("/*") => (until("*/"), false),
            '/' | '#' if c == '#' || rest.starts_with("//") => (until("\n"), false),
            '\'' if start.is_some() && rest.get(2..3) == Some("'") => {
                items.push_str(&format!("0x{:02x}", rest.as_bytes()[1]));
                (3, false)
            }
            '{' | '[' => {
                start = Some(items.len());
                (1, false)
            }
            '}' | ']' => {
                // With no comma it is an array's size, or a log's time stamp.
                match start.take().filter(|&start| {
                    items[start..].matches(',').count() == 0 || items[start..].contains(':')
                }) {
                    Some(start) => items.truncate(start),
                    None => items.push(','),
                }
                (1, false)
            }
            _ => (c.len_utf8(), start.is_some()),
        };
        items.extend(rest[..taken].chars().filter(|&c| kept || c == '\n'));
        rest = &rest[taken..];
    }
    items
        .contains(|c: char| c.is_ascii_digit())
        .then_some(items)
        .filter(|items| items.contains(','))
}

/// Items as C has them, where a number with no `0x` is decimal unless others show that it is not.
fn array_line(line: &str, bare_hex: bool) -> Read<Vec<u8>> {
    let byte = |item: &str| {
        let number = item
            .rsplit(')')
            .next()
            .unwrap_or(item)
            .trim()
            .trim_end_matches(['u', 'U'])
            .to_ascii_lowercase();
        let (radix, number) = match (
            number.strip_prefix("0x"),
            number.strip_prefix("0b").filter(|bits| bits.len() > 2),
        ) {
            (Some(hex), _) => (16, hex),
            (_, Some(bits)) => (2, bits),
            _ => (if bare_hex { 16 } else { 10 }, &*number),
        };
        // Java's bytes are signed.
        let value =
            i16::from_str_radix(number, radix).ok().filter(|value| (-128..256).contains(value));
        value.map(|value| value as u8).ok_or_else(|| format!("`{item}` is not a byte"))
    };
    line.split(',').map(str::trim).filter(|item| !item.is_empty()).map(byte).collect()
}

/// The bytes of one word such as `1015`, `0x10,`, `10:15:00` or `10h`.
fn word_bytes(word: &str) -> Option<Vec<u8>> {
    let parts = word
        .trim_matches(['"', '\'', '<', '>', '[', ']'])
        .split([',', ';', ':', '-'])
        .filter(|part| !part.is_empty());
    let bare = |part: &str| {
        digits(
            part.trim_start_matches("0x")
                .trim_start_matches("0X")
                .trim_start_matches('$')
                .trim_end_matches(['h', 'H']),
        )
    };
    let bytes = parts.map(bare).collect::<Option<Vec<_>>>()?.concat();
    (!bytes.is_empty() && !word.ends_with(':')).then_some(bytes)
}

/// The longest run of bytes on a line that may also have a time stamp, a label and remarks.
/// `spaced` says that the log writes its bytes apart, so that a lone number among words is none of them.
fn log_line(line: &str, spaced: bool) -> Read<Vec<u8>> {
    let line = line
        .split("//")
        .next()
        .and_then(|code| code.split(" #").next())
        .filter(|code| !code.starts_with('#'))
        .unwrap_or_default();
    // A label may touch its first byte, as in `TX:10` or `data=10`.
    let split_label =
        |word| match str::rsplit_once(word, '=').or_else(|| str::split_once(word, ':')) {
            Some((label, value))
                if word_bytes(word).is_none()
                    && !value.is_empty()
                    && !is_count(label)
                    && !label.contains(|c: char| c.is_ascii_digit()) =>
            {
                vec![":", value]
            }
            _ => vec![word],
        };
    let words: Vec<&str> = line.split_whitespace().flat_map(split_label).collect();
    let read = |index: usize| {
        let (word, next) = (words[index], words.get(index + 1));
        let is_stamp = next.is_some()
            && index < 2
            && word.len() <= 12
            && word.matches([':', '-']).count() == 2;
        let is_bracketed = word.starts_with('[')
            && word.ends_with(']')
            && next.is_some_and(|next| !next.starts_with('['));
        let counts = next.is_some_and(|next| next.starts_with("byte"))
            || (index > 0 && is_count(words[index - 1]));
        word_bytes(word).filter(|_| !is_stamp && !is_bracketed && !counts)
    };
    let read: Vec<_> = (0..words.len()).map(read).collect();
    for (index, word) in words.iter().enumerate().filter(|&(index, _)| read[index].is_none()) {
        let is_byte =
            |at: Option<usize>| at.and_then(|at| read.get(at)).is_some_and(Option::is_some);
        let (before, after) = (is_byte(index.checked_sub(1)), is_byte(Some(index + 1)));
        let has_digit = word.contains(|c: char| c.is_ascii_digit());
        let mistyped = word.len() <= 4
            && word.chars().all(char::is_alphanumeric)
            && (before || (after && index == 0 && has_digit))
            && (has_digit || after);
        if mistyped
            || (words.len() == 1 && has_digit && word.chars().all(char::is_alphanumeric))
            || (is_digits(word) && word.len() > 12)
        {
            return Err(not_hex(word));
        }
    }
    let runs = read
        .split(Option::is_none)
        .filter(|run| run.len() == words.len() || run.len() >= 2 || !spaced);
    let longest = runs
        .map(|run| run.iter().flatten().flatten().copied().collect::<Vec<_>>())
        .max_by_key(Vec::len)
        .unwrap_or_default();
    Ok(if longest.len() >= 2 || words.len() == 1 { longest } else { Vec::new() })
}

fn is_count(label: &str) -> bool {
    let label = label.trim_matches(|c: char| !c.is_alphabetic());
    ["len", "length", "size", "port"].iter().any(|word| label.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONNECT: &[u8] = b"\x10\x15\x00\x04MQTT\x04\x02\x00\x3c\x00\x09demo-a1b2";

    #[test]
    fn every_usual_form_gives_the_same_bytes() {
        let forms = [
            "10 15 00 04 4D 51 54 54 04 02 00 3C 00 09 64 65 6D 6F 2D 61 31 62 32",
            "\u{feff}101500044d5154540402003c\r\n000964656d6f2d61316232\r\n",
            "10:15:00:04:4d:51:54:54:04:02:00:3c:00:09:64:65:6d:6f:2d:61:31:62:32",
            "10-15-00-04-4D-51-54-54-04-02-00-3C-00-09-64-65-6D-6F-2D-61-31-62-32",
            "1015 0004 4d51 5454 0402 003c 0009 6465 6d6f 2d61 3162 32",
            "12:00:01.123 -> 10 15 0 4 4D 51 54 54 4 2 0 3C 0 9 64 65 6D 6F 2D 61 31 62 32",
            "Connecting to 10.0.0.1 port 1883\n[1234] TX 23 bytes: 10 15 00 04 4D 51 54 54 04 02 00 3C\n\
             12:00:01 I (77) mqtt: 00 09 64 65 6D 6F 2D 61 31 62 32 (done)\nOK",
            "TX:101500044d5154540402003c000964656d6f2d61316232 len=23",
            "uint8_t p[23] = { // CONNECT, {not this}\n 0x10, 21, 0, 0x4, 'M', 'Q', 'T', 'T', /* level, 4 */ 4, 0b00000010,\n\
             0, (uint8_t)60, 0x00, 0x09, 0x64, 0x65, 0x6d, 0x6f, '-', 0x61, 0x31, 0x62, 0x32u,\n};",
            "0x10, 0x15, 0x00, 0x04, 0x4d, 0x51, 0x54, 0x54, 0x04, 0x02, 0x00, 0x3c, // header\n\
             0x00,0x09,0x64,0x65,0x6d,0x6f,0x2d,0x61,0x31,0x62,0x32",
            r"bytearray(b'\x10\x15\x00\x04MQTT\x04\x02\x00<\x00\tdemo-a1b2')",
            "\"\\x10\\x15\\x00\\x04\\x4d\\x51\\x54\\x54\\x04\\x02\\x00\\x3c\" \\\n\"\\x00\\x09\" \"demo-a1b2\";",
            "00000000: 1015 0004 4d51 5454 0402 003c 0009 6465  ....MQTT...<..de\n\
             00000010: 6d6f 2d61 3162 32                        mo-a1b2",
            "00000000  10 15 00 04 4d 51 54 54  04 02 00 3c 00 09 64 65  |....MQTT...<..de|\n\
             00000010  6d 6f 2d 61 31 62 32                              |mo-a1b2|\n00000017",
            "0000   10 15 00 04 4d 51 54 54 04 02 00 3c 00 09 64 65   ....MQTT...<..de\n\
             0010   6d 6f 2d   mo-\n0013   61 31 62 32   a1b2",
        ];
        for form in forms {
            assert_eq!(parse(form).as_deref(), Ok(CONNECT), "{form}");
        }
    }

    #[test]
    fn doubt_is_an_error_that_names_its_cause() {
        let problem = |text| parse(text).unwrap_err().to_string();
        assert_eq!(problem("e0 00\n10 15 O0 04"), "line 2: `O0` is not hexadecimal");
        assert_eq!(problem("e0000"), "line 1: `e0000` has an odd number of digits");
        assert_eq!(problem("{0x10, 0x100}"), "line 1: `0x100` is not a byte");
        assert!(problem("0000000 1510 0400").contains("bytes swapped"));
    }
}
