//! The secrets of an NSS key log.

use std::fmt;

use hashbrown::HashMap;

use crate::limits::transport::{RESUMABLE_SESSIONS, SECRETS};
use crate::model::Side;
use crate::model::digest;

/// The 32 bytes of a hello that make a connection unique.
pub type Random = [u8; 32];

/// Which of a connection's secrets a line holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Label {
    Master,
    ClientEarly,
    ClientHandshake,
    ServerHandshake,
    ClientTraffic,
    ServerTraffic,
}

impl Label {
    const ALL: [Self; 6] = [
        Self::Master,
        Self::ClientEarly,
        Self::ClientHandshake,
        Self::ServerHandshake,
        Self::ClientTraffic,
        Self::ServerTraffic,
    ];

    /// The TLS 1.3 secret of the application data that `side` sends.
    pub const fn traffic(side: Side) -> Self {
        match side {
            Side::Client => Self::ClientTraffic,
            Side::Server => Self::ServerTraffic,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Master => "CLIENT_RANDOM",
            Self::ClientEarly => "CLIENT_EARLY_TRAFFIC_SECRET",
            Self::ClientHandshake => "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
            Self::ServerHandshake => "SERVER_HANDSHAKE_TRAFFIC_SECRET",
            Self::ClientTraffic => "CLIENT_TRAFFIC_SECRET_0",
            Self::ServerTraffic => "SERVER_TRAFFIC_SECRET_0",
        }
    }
}

/// A secret as long as a SHA-256 or SHA-384 hash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Secret {
    Short([u8; 32]),
    Long([u8; 48]),
}

impl Secret {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(bytes) => bytes,
            Self::Long(bytes) => bytes,
        }
    }
}

/// What one piece of a key log held.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyLogReport {
    /// How many lines gave a secret.
    pub keys: usize,
    /// The first thing that was wrong. Other lines are used all the same.
    pub problem: Option<KeyLogProblem>,
}

/// Why a key log, or a line of it, is of no use. Lines count from 1 within the piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyLogProblem {
    /// It is a PEM private key.
    PrivateKey,
    /// It is another kind of PEM file.
    Certificate,
    /// It is UTF-16, as Windows PowerShell writes.
    Utf16,
    /// The line stops before the end of its secret.
    CutShort(usize),
    /// The line is not a label and two hexadecimal numbers.
    NotAKey(usize),
    /// It holds more secrets than are kept.
    TooMany,
}

/// A clause that follows the file's name and a colon.
impl fmt::Display for KeyLogProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NEEDED: &str = "a key log is written by the client or the broker as it connects, \
                              with lines that begin CLIENT_RANDOM or CLIENT_TRAFFIC_SECRET_0";
        match self {
            Self::PrivateKey => write!(f, "it looks like a PEM private key; {NEEDED}"),
            Self::Certificate => write!(f, "it looks like a PEM certificate; {NEEDED}"),
            Self::Utf16 => write!(f, "it is UTF-16 text; save it as UTF-8 or ASCII"),
            Self::CutShort(line) => write!(f, "line {line} is cut short"),
            Self::NotAKey(line) => {
                write!(f, "line {line} is not of the form LABEL CLIENT-RANDOM SECRET, in hex")
            }
            Self::TooMany => write!(f, "only the first {SECRETS} secrets are kept"),
        }
    }
}

/// The hash of a session id or a ticket. A collision only gives a key that opens nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SessionKey(u64);

impl SessionKey {
    /// Nothing for an empty id or ticket, which names no session.
    pub fn of(bytes: &[u8]) -> Option<Self> {
        (!bytes.is_empty()).then(|| Self(digest(bytes)))
    }
}

/// Every secret that has been added.
#[derive(Default)]
pub struct KeyLog {
    secrets: HashMap<(Random, Label), Secret>,
    /// The master secrets of TLS 1.2 sessions that a later connection may resume.
    resumable: HashMap<SessionKey, Secret>,
}

impl KeyLog {
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    pub fn get(&self, client_random: &Random, label: Label) -> Option<Secret> {
        self.secrets.get(&(*client_random, label)).copied()
    }

    /// Whether it has any secret of a connection.
    pub fn knows(&self, client_random: &Random) -> bool {
        Label::ALL.into_iter().any(|label| self.get(client_random, label).is_some())
    }

    /// Whether it has the secrets that a connection logs last.
    pub fn is_complete(&self, client_random: &Random) -> bool {
        let has = |label| self.get(client_random, label).is_some();
        has(Label::Master) || (has(Label::ClientTraffic) && has(Label::ServerTraffic))
    }

    pub fn remember_session(&mut self, session: SessionKey, master: Secret) {
        if self.resumable.len() < RESUMABLE_SESSIONS {
            self.resumable.insert(session, master);
        }
    }

    /// Keeps the master secret of a connection that resumed a session, which not every library logs.
    pub fn remember_master(&mut self, client_random: Random, master: Secret) {
        if self.secrets.len() < SECRETS {
            self.secrets.insert((client_random, Label::Master), master);
        }
    }

    /// The secrets of one connection, as a key log has them.
    pub fn lines(&self, client_random: &Random) -> String {
        let line = |label: Label| {
            let secret = hex::encode(self.get(client_random, label)?.bytes());
            Some(format!("{} {} {secret}\n", label.name(), hex::encode(client_random)))
        };
        Label::ALL.into_iter().filter_map(line).collect()
    }

    pub fn master_of(&self, session: SessionKey) -> Option<Secret> {
        self.resumable.get(&session).copied()
    }

    pub fn add(&mut self, text: &[u8]) -> KeyLogReport {
        let mut report = KeyLogReport::default();
        let text = String::from_utf8_lossy(text);
        for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
            match self.add_line(line.trim_start_matches('\u{feff}'), number) {
                Ok(keys) => report.keys += keys,
                Err(problem) => _ = report.problem.get_or_insert(problem),
            }
        }
        report
    }

    fn add_line(&mut self, line: &str, number: usize) -> Result<usize, KeyLogProblem> {
        let mut words = line.split_whitespace();
        let Some(first) = words.next().filter(|word| !word.starts_with('#')) else { return Ok(0) };
        let Some(label) =
            Label::ALL.into_iter().find(|label| label.name().eq_ignore_ascii_case(first))
        else {
            return other_line(line, number).map_or(Ok(0), Err);
        };
        let (random, secret) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
        if !is_hex(random) || !is_hex(secret) {
            return Err(KeyLogProblem::NotAKey(number));
        }
        let short = || unhex(secret).filter(|_| label != Label::Master).map(Secret::Short);
        match (unhex(random), unhex(secret).map(Secret::Long).or_else(short)) {
            (Some(_), Some(_)) if self.secrets.len() >= SECRETS => Err(KeyLogProblem::TooMany),
            (Some(random), Some(secret)) => {
                self.secrets.insert((random, label), secret);
                Ok(1)
            }
            (_, None) if secret.len() < 96 => Err(KeyLogProblem::CutShort(number)),
            _ => Err(KeyLogProblem::NotAKey(number)),
        }
    }
}

/// What is wrong with a line that has none of our labels. Libraries log other secrets too.
fn other_line(line: &str, number: usize) -> Option<KeyLogProblem> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["-----BEGIN", ..] if line.contains("PRIVATE KEY") => Some(KeyLogProblem::PrivateKey),
        ["-----BEGIN", ..] => Some(KeyLogProblem::Certificate),
        _ if line.starts_with("\u{fffd}\u{fffd}") && line.contains('\0') => {
            Some(KeyLogProblem::Utf16)
        }
        [_, id, secret] if id.len() >= 16 && is_hex(id) && is_hex(secret) => None,
        [start] if Label::ALL.iter().any(|label| label.name().starts_with(start)) => {
            Some(KeyLogProblem::CutShort(number))
        }
        _ => Some(KeyLogProblem::NotAKey(number)),
    }
}

fn is_hex(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn unhex<const N: usize>(word: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(word, &mut bytes).ok().map(|()| bytes)
}
