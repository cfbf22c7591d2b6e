//! Bytes as source code and debuggers write them: strings with escapes, and lists.

use super::spelling::{Cause, Doubt, Shape, Spelling, is_decimal, is_hex};

/// The strings on a line of C or Python, or the rest of the line if its escapes have no quotes around them.
pub fn string(line: &str) -> Option<Spelling> {
    let escape_at = line.find("\\x")?;
    let quote_at = line[..escape_at].find(['"', '\'']);
    let start =
        quote_at.unwrap_or_else(|| line[..escape_at].rfind([' ', ':', '=']).map_or(0, |at| at + 1));
    Some(strings_from(line, start, quote_at.is_none().then_some('\n')))
}

/// The strings from `start` on. `closer` ends the one that is already open there, if any is.
fn strings_from(line: &str, start: usize, mut closer: Option<char>) -> Spelling {
    let (mut rest, mut bytes, mut doubt) = (line[start..].trim_end(), Vec::new(), None);
    let end = start + rest.len();
    while let Some(c) = rest.chars().next() {
        let mut taken = c.len_utf8();
        match closer {
            None if rest.starts_with("//") || rest.starts_with("/*") || c == '#' => break,
            None => closer = Some(c).filter(|c| matches!(c, '"' | '\'')),
            Some(quote) if c == quote => closer = None,
            Some('\n') if c == ' ' && rest[1..].starts_with('\\') => {}
            Some(_) if c == '\\' => {
                let Some((byte, len)) = escape(rest) else {
                    doubt =
                        Some(Doubt { at: end - rest.len(), cause: Cause::BadEscape, len: None });
                    break;
                };
                bytes.push(byte);
                taken = len;
            }
            Some(_) => bytes.extend_from_slice(&rest.as_bytes()[..taken]),
        }
        rest = &rest[taken..];
    }
    Spelling { start, bytes, address: None, shape: Shape::Code, doubt }
}

/// A line of nothing but strings without `\x`, which may go on one that has some.
pub fn plain_string(line: &str) -> Option<Spelling> {
    let start = line.find(|c: char| !c.is_whitespace()).filter(|&at| {
        line[at..].starts_with(['"', '\''])
            || line[at..].starts_with("b'")
            || line[at..].starts_with("b\"")
    })?;
    Some(Spelling { shape: Shape::MoreItems, ..strings_from(line, start, None) })
}

/// The byte of the escape that opens `text`, and the escape's length.
fn escape(text: &str) -> Option<(u8, usize)> {
    let byte = match text.as_bytes().get(1)? {
        b'x' => {
            return Some((
                u8::from_str_radix(text.get(2..4).filter(|it| is_hex(it))?, 16).ok()?,
                4,
            ));
        }
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'0' if !text[2..].starts_with(|c: char| c.is_digit(8)) => 0,
        &same @ (b'\\' | b'\'' | b'"') => same,
        _ => return None,
    };
    Some((byte, 2))
}

/// A list that is not closed yet.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenList {
    /// Its numbers are hex even without `0x`.
    is_hex: bool,
}

/// A list in brackets, or more of the one that is `open`. Sets `open` for the next line.
pub fn list(line: &str, open: &mut Option<OpenList>) -> Option<Spelling> {
    let more = open.take().and_then(|list| items(line, 0, list, open));
    if let Some(more) = more {
        return Some(Spelling { shape: Shape::MoreItems, ..more });
    }
    let code = line.split(" //").next()?;
    let openers = code.match_indices(['{', '[', '<']).filter_map(|(at, opener)| match opener {
        "<" => (code[..at].ends_with('<') && code[at + 1..].starts_with(char::is_numeric))
            .then(|| (at - 1, at + 1)),
        _ => Some((at, at + 1)),
    });
    // Each try stops at the next bracket, so a line is read only once.
    openers.into_iter().find_map(|(start, from)| {
        let inside = line[from..].split([']', '}', '>', '[', '{', '<']).next()?;
        let numbers = inside.split_whitespace();
        // Go prints decimal bytes with spaces between them.
        let is_spaced = numbers.clone().all(is_decimal)
            && numbers.clone().count() > 1
            && numbers.clone().any(|it| it.len() != 2)
            && line[from + inside.len()..].starts_with(']');
        let is_unclosed = from + inside.len() == line.len();
        let list = (inside.contains(',') || is_spaced || is_unclosed)
            .then(|| items(line, from, OpenList::default(), open))??;
        Some(Spelling { start, ..list })
    })
}

fn items(
    line: &str,
    from: usize,
    mut list: OpenList,
    open: &mut Option<OpenList>,
) -> Option<Spelling> {
    let (mut rest, mut items) = (&line[from..], Vec::new());
    let is_closed = loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        let through = |end: &str| rest[1..].find(end).map_or(rest.len(), |at| 1 + at + end.len());
        let (len, is_item) = match rest.as_bytes() {
            [] | [b'#', ..] | [b'/', b'/', ..] => break false,
            [b']' | b'}' | b'>', ..] => break true,
            [b'/', b'*', ..] => (through("*/"), false),
            [b'(', ..] => (through(")"), false),
            [b'\'', _, b'\'', ..] => (3, true),
            _ => (
                rest.find(|c: char| c.is_whitespace() || ",]}>".contains(c)).unwrap_or(rest.len()),
                true,
            ),
        };
        items.extend(is_item.then(|| (line.len() - rest.len(), &rest[..len])));
        rest = &rest[len..];
        if is_item
            && items.len() == 1
            && byte(items[0].1, true).or(byte(items[0].1, false)).is_none()
        {
            return None;
        }
    };
    list.is_hex |= items.iter().any(|(_, item)| {
        item.len() <= 2
            && is_hex(item)
            && (item.len() == 2 && item.starts_with('0') || !is_decimal(item))
    });
    let bytes: Vec<u8> = items.iter().map_while(|(_, item)| byte(item, list.is_hex)).collect();
    let doubt = items.get(bytes.len()).map(|&(at, _)| Doubt {
        at,
        cause: Cause::NotByte,
        len: Some(items.len() - bytes.len()),
    });
    // A list of other things, such as JSON, or a sentence.
    if doubt.is_some() && !line[from..].contains("0x") && bytes.len() < 4 {
        return None;
    }
    *open = (!is_closed).then_some(list);
    Some(Spelling { start: from, bytes, address: None, shape: Shape::Code, doubt })
}

/// An item as C has it. Java's bytes are signed.
fn byte(item: &str, is_hex: bool) -> Option<u8> {
    if let [b'\'', byte, b'\''] = item.as_bytes() {
        return Some(*byte);
    }
    let number = item.trim_end_matches("u8").trim_end_matches(['u', 'U']);
    let (radix, digits) = match number.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0b", digits)) if digits.len() > 2 => (2, digits),
        _ => (if is_hex { 16 } else { 10 }, number),
    };
    let value = i64::from_str_radix(digits, radix).ok()?;
    matches!(value, -128..=255 | 0xffff_ff80..=0xffff_ffff).then_some(value as u8)
}

/// Each byte as a character and in brackets, as Adafruit's library prints them: `M [0x4D], Q [0x51],`.
pub fn cells(line: &str) -> Option<Spelling> {
    let cell = |(at, _)| {
        let (digits, _) =
            line.get(at + 3..)?.split_at_checked(2).filter(|(_, rest)| rest.starts_with(']'))?;
        u8::from_str_radix(digits, 16).ok()
    };
    let first = line.find("[0x").filter(|_| line.contains("],"))?;
    let bytes = line.match_indices("[0x").map(cell).collect::<Option<_>>()?;
    let start = line.floor_char_boundary(first.saturating_sub(2));
    Some(Spelling { start, bytes, shape: Shape::Code, ..Spelling::default() })
}
