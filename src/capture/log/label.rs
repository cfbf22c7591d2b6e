//! The words and arrows before a line's bytes.

use super::spelling::is_decimal;
use crate::model::Side;
use crate::mqtt::PacketType;

const OUT: &[&str] = &[
    "tx",
    "txd",
    "send",
    "sends",
    "sent",
    "snd",
    "sending",
    "write",
    "writes",
    "wrote",
    "writing",
    "written",
    "transmit",
    "transmitted",
    "transmitting",
    "outgoing",
    "outbound",
    "uplink",
];
const IN: &[&str] = &[
    "rx",
    "rxd",
    "recv",
    "recvd",
    "rcv",
    "rcvd",
    "receive",
    "received",
    "receiving",
    "read",
    "reading",
    "got",
    "incoming",
    "inbound",
    "downlink",
];
/// These give a direction only as a label's last word, since sentences use them too.
const OUT_AT_END: &[&str] = &["out", "client", "device"];
const IN_AT_END: &[&str] = &["in", "server", "broker"];
/// Words that any label of MQTT bytes may have.
const COMMON: &[&str] = &[
    "mqtt", "data", "buf", "buffer", "hex", "dump", "raw", "packet", "pkt", "frame", "msg",
    "message", "header", "payload", "body", "byte", "bytes", "len", "length", "size",
];
/// A number behind one of these is a count of bytes.
const COUNTS: &[&str] = &["len", "length", "size"];
/// What follows one of these is something else in hex.
const OTHER_VALUES: &[&str] = &["mac", "bssid", "crc", "key", "addr", "address", "port", "hash"];

fn is_in(words: &[&str], word: &str) -> bool {
    words.iter().any(|it| it.eq_ignore_ascii_case(word))
}

/// Who sent the bytes, if the log's writer is the client.
pub fn direction_of(word: &str) -> Option<Side> {
    // Wireshark names the arrays of a stream after their senders.
    match word.get(..5) {
        Some("peer0") => Some(Side::Client),
        Some("peer1") => Some(Side::Server),
        _ => words(word).filter_map(|word| side_in(OUT, IN, word)).last(),
    }
}

fn side_in(client: &[&str], server: &[&str], word: &str) -> Option<Side> {
    (is_in(client, word).then_some(Side::Client)).or(is_in(server, word).then_some(Side::Server))
}

pub fn names_count(word: &str) -> bool {
    words(word).last().is_some_and(|word| is_in(COUNTS, word))
}

pub fn names_other_value(word: &str) -> bool {
    words(word).last().is_some_and(|word| is_in(OTHER_VALUES, word))
}

pub fn is_unit(word: &str) -> bool {
    is_in(&["byte", "bytes", "octets"], word)
}

/// The runs of letters, with `camelCase` taken apart.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        text = text.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let is_end = |pair: &[u8]| {
            !pair[1].is_ascii_alphabetic()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        let len = text.as_bytes().windows(2).position(is_end).map_or(text.len(), |at| at + 1);
        let word;
        (word, text) = text.split_at(len);
        Some(word).filter(|word| !word.is_empty())
    })
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Label<'a>(pub &'a str);

impl<'a> Label<'a> {
    /// Who sent the bytes, if the log's writer is the client. The last word that says so counts, or else the last arrow.
    pub fn direction(self) -> Option<Side> {
        let by_word = self.0.split_whitespace().filter_map(direction_of).next_back();
        let by_last_word = || side_in(OUT_AT_END, IN_AT_END, words(self.0).last()?);
        by_word.or_else(|| self.arrow()).or_else(by_last_word)
    }

    fn arrow(self) -> Option<Side> {
        let (at, head) = self.0.rmatch_indices(['<', '>', '←', '→']).next()?;
        let (before, after) = (&self.0[..at], &self.0[at + head.len()..]);
        let points_right = matches!(head, ">" | "→");
        let is_bracket = match points_right {
            true => before.rsplit_once('<').is_some_and(|(_, inside)| !inside.contains('>')),
            false => after.is_empty() && !before.ends_with('<') || after.starts_with("Buffer"),
        };
        let from_broker =
            words(before).last().is_some_and(|it| is_in(&["s", "server", "broker"], it));
        (!is_bracket).then_some(if points_right != from_broker {
            Side::Client
        } else {
            Side::Server
        })
    }

    /// How many bytes it announces: `23 bytes`, `len=23` or `TX (23)`.
    pub fn count(self) -> Option<usize> {
        let mut before = "";
        let mut tokens = self
            .0
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|it| !it.is_empty())
            .peekable();
        while let Some(token) = tokens.next() {
            let is_bracketed = || {
                let at = token.as_ptr() as usize - self.0.as_ptr() as usize;
                self.0[..at].trim_end().ends_with(['(', '['])
            };
            if is_decimal(token)
                && (names_count(before)
                    || tokens.peek().is_some_and(|next| is_unit(next))
                    || (direction_of(before).is_some() && is_bracketed()))
            {
                return token.parse().ok();
            }
            before = token;
        }
        None
    }

    /// The words that tell this part of a program from others, such as `modbus` and `i2c`.
    pub fn tags(self) -> impl Iterator<Item = &'a str> {
        let is_bus = |it: &&str| matches!(it.as_bytes(), [b'A'..=b'z', b'0'..=b'9', b'A'..=b'z']);
        let buses = self.0.split(|c: char| !c.is_ascii_alphanumeric()).filter(is_bus);
        words(self.0).filter(|word| word.len() > 2 && !is_common(word)).chain(buses)
    }

    /// Whether it reads as an introduction to bytes.
    pub fn introduces_bytes(self) -> bool {
        words(self.0).filter(|word| word.len() > 1).last().is_none_or(is_common)
    }

    /// `RX: 20` is a byte, and `received: 20` is a count.
    pub fn introduces_one_byte(self) -> bool {
        let last = words(self.0).filter(|word| word.len() > 1).last();
        last.is_none_or(|word| is_in(&["tx", "rx", "out", "in", "byte", "data"], word))
    }

    pub fn has_words(self) -> bool {
        words(self.0).any(|word| word.len() > 1)
    }

    /// Whether it says nothing that `heading` does not.
    pub fn repeats(self, heading: Label<'_>) -> bool {
        self.tags().all(|tag| heading.tags().any(|word| word == tag))
    }
}

fn is_common(word: &str) -> bool {
    [OUT, IN, OUT_AT_END, IN_AT_END, COMMON].iter().any(|words| is_in(words, word))
        || PacketType::ALL.iter().any(|kind| kind.name().eq_ignore_ascii_case(word))
}
