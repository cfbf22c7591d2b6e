//! Finds the arguments of modem commands that went into the connection instead of to the modem.

use std::ops::Range;

/// Parts of the names of commands whose first argument is a secret, even if it is a number.
const PIN_COMMANDS: [&str; 4] = ["PIN", "PW", "PASS", "KEY"];
/// Parts of the names of commands that log in to a broker, an access point or a mobile network.
const LOGIN_COMMANDS: [&str; 10] =
    ["CONN", "USER", "AUTH", "JAP", "CSTT", "CSGP", "SMCONF", "UMQTT", "MCONFIG", "SISS"];
/// A socket's number, a length or a port has no more digits than this.
const LONGEST_NUMBER: usize = 5;

/// A command that sets something, such as `AT+CWJAP="net","secret"`.
pub struct Command<'a> {
    pub start: usize,
    name: &'a [u8],
    /// Its arguments after any leading numbers. Some vendors use no quotes, so this runs to the end of the line.
    pub secret: Range<usize>,
}

impl Command<'_> {
    pub fn is_login(&self) -> bool {
        !self.secret.is_empty()
            && (is_named(self.name, &PIN_COMMANDS) || is_named(self.name, &LOGIN_COMMANDS))
    }
}

fn is_named(name: &[u8], parts: &[&str]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_uppercase();
    parts.iter().any(|part| name.contains(part))
}

/// The commands in `bytes`, and the modem's answers, which may repeat their arguments.
pub fn commands(bytes: &[u8]) -> impl Iterator<Item = Command<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let mut prefixes = (at..bytes.len()).filter(|&at| is_prefix(bytes[at]));
        let command = prefixes.find_map(|prefix| command_at(bytes, prefix))?;
        at = command.secret.end;
        Some(command)
    })
}

/// Whether bytes end with the first letters of a command, so that its arguments may come next.
pub fn ends_before_arguments(bytes: &[u8]) -> bool {
    let before_name =
        &bytes[..bytes.len() - bytes.iter().rev().take_while(|byte| is_letter(byte)).count()];
    matches!(before_name, [.., b'A' | b'a', b'T' | b't', prefix] if is_prefix(*prefix))
        || bytes.trim_ascii_start().eq_ignore_ascii_case(b"A")
}

/// What follows `AT` in the standard's commands and in those of vendors.
fn is_prefix(byte: u8) -> bool {
    matches!(byte, b'+' | b'#' | b'^' | b'%' | b'$' | b'*' | b'&' | b'!' | b'@')
}

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn command_at(bytes: &[u8], prefix: usize) -> Option<Command<'_>> {
    let start = match bytes[..prefix] {
        // A correction of a packet's flags changes the first letter.
        [.., b'A' | b'a', b'T' | b't'] | [_, b'T' | b't'] => prefix - 2,
        // An answer, or a second command on a line.
        [] | [.., b'\r' | b'\n' | b';'] => prefix,
        _ => return None,
    };
    let name =
        &bytes[prefix + 1..][..bytes[prefix + 1..].iter().take_while(|it| is_letter(it)).count()];
    let mut from = prefix + 1 + name.len();
    if name.len() < 2 || !matches!(bytes.get(from), Some(b'=' | b':')) {
        return None;
    }
    from += 1;
    let end = memchr::memchr2(b'\r', b'\n', &bytes[from..]).map_or(bytes.len(), |len| from + len);
    if !is_named(name, &PIN_COMMANDS) {
        let is_number = |argument: &&[u8]| {
            let digits = argument.strip_suffix(b",").unwrap_or(argument).trim_ascii();
            digits.len() <= LONGEST_NUMBER && digits.iter().all(u8::is_ascii_digit)
        };
        let arguments = bytes[from..end].split_inclusive(|&byte| byte == b',');
        from += arguments.take_while(is_number).map(<[u8]>::len).sum::<usize>();
    }
    Some(Command { start, name, secret: from..end })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_secret_from_the_first_that_is_no_number() {
        for (text, secret, is_login) in [
            ("AT+QMTCONN=0,\"id\",\"ann\",\"p\\\"w\"\r\n", "\"id\",\"ann\",\"p\\\"w\"", true),
            ("\r\nat#mqconn=1,id,ann,1234\r", "id,ann,1234", true),
            ("AT^SISS=0,passwd,\"cut of", "passwd,\"cut of", true),
            ("AT+CPIN=1234\r", "1234", true),
            ("AT+CMEE;+CWJAP_DEF=\"net\",\"pw\"", "\"net\",\"pw\"", true),
            ("+CGAUTH: 1,1,\"ann\",\"pw\"\r\nOK", "\"ann\",\"pw\"", true),
            ("AT+CIPSTART=\"TCP\",\"broker\",1883\r\n", "\"TCP\",\"broker\",1883", false),
            ("AT+CIPSEND=0,1460\r\n", "", false),
        ] {
            let read: Vec<_> = commands(text.as_bytes())
                .map(|it| (&text[it.secret.clone()], it.is_login()))
                .collect();
            assert_eq!(read, [(secret, is_login)], "{text}");
        }
        assert_eq!(commands(b"AT+CIPSEND\r\n{\"heat\":21}").count(), 0);
    }
}
