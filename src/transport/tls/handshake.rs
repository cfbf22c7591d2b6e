//! Handshake messages, as far as they matter to an observer.

use super::keylog::Random;
use crate::limits::transport::HELLO_BYTES;
use crate::transport::text::{mentions, quote};

const MESSAGE_HEADER_LEN: usize = 4;
const CLIENT_HELLO: u8 = 1;
const SERVER_HELLO: u8 = 2;
const END_OF_EARLY_DATA: u8 = 5;
const ENCRYPTED_EXTENSIONS: u8 = 8;
const FINISHED: u8 = 20;
const KEY_UPDATE: u8 = 24;

pub const TLS_1_2: u16 = 0x0303;
pub const TLS_1_3: u16 = 0x0304;

pub enum Message {
    ClientHello(ClientHello),
    ServerHello(ServerHello),
    /// The server wants another ClientHello.
    RetryRequest,
    EncryptedExtensions(Extensions),
    /// In TLS 1.3, the sender's next record has a new key.
    LastUnderKey,
}

pub struct ClientHello {
    pub random: Random,
    pub extensions: Extensions,
}

pub struct ServerHello {
    pub random: Random,
    pub version: u16,
    pub suite: u16,
    pub compressed: bool,
    pub extensions: Extensions,
}

#[derive(Default)]
pub struct Extensions {
    pub server_name: Option<String>,
    /// The first protocol that is MQTT, or else the first.
    pub alpn: Option<String>,
    /// The most text that a record may hold.
    pub fragment_len: Option<usize>,
    pub encrypt_then_mac: bool,
    pub early_data: bool,
    version: Option<u16>,
}

impl Message {
    /// The message at the start of `bytes`, if all of it is there and it matters.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        match (fields.number(1)? as u8, fields.vector(3)) {
            (CLIENT_HELLO, body) => ClientHello::parse(body?).map(Self::ClientHello),
            (SERVER_HELLO, body) => {
                ServerHello::parse(body?).map(|hello| match hello.is_retry_request() {
                    true => Self::RetryRequest,
                    false => Self::ServerHello(hello),
                })
            }
            (ENCRYPTED_EXTENSIONS, body) => Extensions::parse(body?).map(Self::EncryptedExtensions),
            (END_OF_EARLY_DATA | FINISHED | KEY_UPDATE, _) => Some(Self::LastUnderKey),
            _ => None,
        }
    }
}

impl ClientHello {
    fn parse(mut body: Fields<'_>) -> Option<Self> {
        let (_version, random) = body.hello_start()?;
        let (_suites, _compression) = (body.vector(2)?, body.vector(1)?);
        Some(Self { random, extensions: Extensions::parse(body)? })
    }
}

impl ServerHello {
    fn parse(mut body: Fields<'_>) -> Option<Self> {
        let (version, random) = body.hello_start()?;
        let (suite, compressed) = (body.number(2)? as u16, body.number(1)? != 0);
        let extensions = Extensions::parse(body)?;
        Some(Self {
            random,
            version: extensions.version.unwrap_or(version),
            suite,
            compressed,
            extensions,
        })
    }

    /// A HelloRetryRequest is a ServerHello with a fixed random (RFC 8446, section 4.1.3).
    fn is_retry_request(&self) -> bool {
        self.random
            .starts_with(&[0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c, 0x02])
    }

    pub fn version_name(&self) -> Option<&'static str> {
        ["SSL 3.0", "1.0", "1.1", "1.2", "1.3"]
            .get(usize::from(self.version.checked_sub(0x0300)?))
            .copied()
    }
}

impl Extensions {
    fn parse(mut rest: Fields<'_>) -> Option<Self> {
        let mut found = Self::default();
        let mut list = if rest.0.is_empty() { rest } else { rest.vector(2)? };
        while !list.0.is_empty() {
            found.read(list.number(2)?, list.vector(2)?);
        }
        Some(found)
    }

    fn read(&mut self, kind: usize, mut body: Fields<'_>) -> Option<()> {
        const SERVER_NAME: usize = 0;
        const MAX_FRAGMENT_LENGTH: usize = 1;
        const ALPN: usize = 16;
        const ENCRYPT_THEN_MAC: usize = 22;
        const RECORD_SIZE_LIMIT: usize = 28;
        const EARLY_DATA: usize = 42;
        const SUPPORTED_VERSIONS: usize = 43;
        match kind {
            SERVER_NAME => {
                let mut names = body.vector(2)?;
                let _name_type = names.number(1)?;
                self.server_name = Some(quote(names.vector(2)?.0));
            }
            ALPN => {
                let mut list = body.vector(2)?;
                let names = std::iter::from_fn(|| list.vector(1).map(|name| name.0));
                self.alpn = names.min_by_key(|name| !mentions(name, "mqtt")).map(quote);
            }
            MAX_FRAGMENT_LENGTH => self.fragment_len = Some(256 << body.number(1)?.min(6)),
            // TLS 1.3 counts the type byte in the limit.
            RECORD_SIZE_LIMIT => self.fragment_len = Some(body.number(2)?.saturating_sub(1)),
            ENCRYPT_THEN_MAC => self.encrypt_then_mac = true,
            EARLY_DATA => self.early_data = true,
            SUPPORTED_VERSIONS => self.version = Some(body.number(2)? as u16),
            _ => {}
        }
        Some(())
    }

    pub fn names_mqtt(&self) -> bool {
        self.alpn.as_ref().is_some_and(|name| mentions(name.as_bytes(), "mqtt"))
    }
}

/// The unread fields of a message.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn number(&mut self, len: usize) -> Option<usize> {
        Some(self.0.split_off(..len)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }

    /// A field that begins with its own length.
    fn vector(&mut self, prefix_len: usize) -> Option<Self> {
        let len = self.number(prefix_len)?;
        self.0.split_off(..len).map(Self)
    }

    fn hello_start(&mut self) -> Option<(u16, Random)> {
        let version = self.number(2).filter(|version| version >> 8 == 3)? as u16;
        let random = self.0.split_off(..size_of::<Random>())?.try_into().ok()?;
        let _session_id = self.vector(1)?;
        Some((version, random))
    }
}

/// Joins one direction's messages across records. Only the header is kept of those that do not matter.
#[derive(Default)]
pub struct Messages {
    kept: Vec<u8>,
    to_come: usize,
}

impl Messages {
    /// Reads from `bytes` up to the end of the next message that matters.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Option<Message> {
        loop {
            while self.kept.len() < MESSAGE_HEADER_LEN {
                self.kept.push(*bytes.split_off_first()?);
                self.to_come = Fields(&self.kept[1..]).number(3).unwrap_or(0);
            }
            let body = bytes.split_off(..self.to_come.min(bytes.len()))?;
            let wanted = matches!(self.kept[0], CLIENT_HELLO | SERVER_HELLO | ENCRYPTED_EXTENSIONS);
            if wanted && self.kept.len() + self.to_come <= HELLO_BYTES {
                self.kept.extend_from_slice(body);
            }
            self.to_come -= body.len();
            if self.to_come > 0 {
                return None;
            }
            if let Some(message) = Message::parse(&std::mem::take(&mut self.kept)) {
                return Some(message);
            }
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.kept.capacity()
    }
}
