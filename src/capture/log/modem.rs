//! The socket commands of modems, and their replies. Vendors differ in the names, and agree on the shape:
//!
//! ```text
//! AT+QISENDEX=0,"c000"     AT+USOWR=0,2,"c000"     AT+CSOSEND=0,4,c000     AT+CIPSEND=2
//! +QIURC: "recv",0,2       +USORD: 0,2,"d000"      +CSONMI: 0,4,d000       +IPD,2:d000
//! ```
//!
//! Where the data is not an argument, it is on the next lines.

use super::spelling::{Cause, Doubt, Shape, Spelling, is_decimal, is_hex};
use crate::model::Side;

const SENDS: &[&str] = &["SEND", "SOWR", "SOSD", "SECWR", "TCPSND", "WRITE"];
const RECEIVES: &[&str] = &[
    "RECV", "RECEIVE", "RCV", "RXGET", "IRD", "SORD", "SECRD", "SORF", "NMI", "IPD", "RING",
    "RTCP", "READ",
];

/// A command or a reply.
#[derive(Debug, Default)]
pub struct Modem {
    /// Nothing, if it moves no data.
    pub sender: Option<Side>,
    pub socket: Option<u32>,
    pub data: Option<Spelling>,
}

pub fn parse(line: &str) -> Option<Modem> {
    let (name_at, is_command) = line.match_indices(['+', '#', '^', '%']).find_map(|(at, _)| {
        let before = &line[..at];
        let is_command = before.ends_with("AT") || before.ends_with("at");
        let is_reply = !before.ends_with(char::is_alphanumeric)
            && line[at + 1..].bytes().take(3).filter(u8::is_ascii_uppercase).count() == 3;
        (is_command || is_reply).then_some((at + 1, is_command))
    })?;
    let name_len = line[name_at..].bytes().take_while(u8::is_ascii_alphanumeric).count();
    let (name, rest) = line[name_at..].split_at(name_len);
    if !is_command && !rest.starts_with([':', ',']) {
        return None;
    }
    let name = name.to_ascii_uppercase();
    let is_one_of = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let sender = match () {
        // A modem's own MQTT client shows topics and payloads, and no packets.
        () if is_one_of(&["MQTT", "QMT", "HTTP", "CFG"]) => None,
        () if is_one_of(SENDS) => is_command.then_some(Side::Client),
        () => (is_one_of(RECEIVES) || rest.contains("\"recv\"") || rest.contains("\"rtcp\""))
            .then_some(Side::Server),
    };
    if sender.is_none() {
        return Some(Modem::default());
    }

    // A logger may show the line's end as escapes.
    let rest = rest.split(['\\', '<']).next()?;
    let arguments: Vec<_> =
        rest.split([',', ':', '=']).map(str::trim).filter(|it| !it.is_empty()).collect();
    let data_at = (0..arguments.len()).rfind(|&at| is_data(&arguments[..=at], is_command, sender));
    let numbers: Vec<u32> = arguments[..data_at.unwrap_or(arguments.len())]
        .iter()
        .filter_map(|it| it.parse().ok())
        .collect();
    // A lone number is a length, and SIMCom's first is a mode.
    let has_socket =
        (numbers.len() > 1 || is_command && data_at.is_some()) && !name.contains("RXGET");
    let data = data_at.map(|at| {
        let digits = arguments[at].trim_matches('"');
        let start = digits.as_ptr() as usize - line.as_ptr() as usize;
        let bytes = hex::decode(digits.replace(' ', ""));
        let doubt = bytes.is_err().then(|| Doubt {
            at: start,
            cause: Cause::OddDigits,
            len: Some(digits.len().div_ceil(2)),
        });
        Spelling {
            start,
            bytes: bytes.unwrap_or_default(),
            address: None,
            shape: Shape::Code,
            doubt,
        }
    });
    Some(Modem { sender, socket: numbers.first().copied().filter(|_| has_socket), data })
}

/// Whether the last of these arguments is data, and not a length, a port or the like.
fn is_data(arguments: &[&str], is_command: bool, sender: Option<Side>) -> bool {
    let [before @ .., last] = arguments else { return false };
    let digits = last.trim_matches('"');
    let is_length = |it: &&str| {
        it.parse().is_ok_and(|len: usize| len == digits.len() || len == digits.len() / 2)
    };
    let is_counted = before.last().is_some_and(is_length)
        && digits.len().is_multiple_of(2)
        && (before.len() > 1 || !is_command);
    let is_request = is_command && sender == Some(Side::Server);
    digits.split(' ').all(is_hex)
        && !is_request
        && (digits.len() < last.len() || !is_decimal(digits) || digits.len() > 5 || is_counted)
}
