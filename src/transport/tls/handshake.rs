//! Handshake messages, as far as they matter to an observer.

use super::suites::Suite;
use crate::limits::transport::HANDSHAKE_MESSAGE_BYTES;
use crate::transport::context::Context;
use crate::transport::keylog::{KeyLog, Random, Secret, SessionKey};
use crate::transport::text::{mentions, quote};

const MESSAGE_HEADER_LEN: usize = 4;
pub const CLIENT_HELLO: u8 = 1;
pub const SERVER_HELLO: u8 = 2;
const NEW_SESSION_TICKET: u8 = 4;
const END_OF_EARLY_DATA: u8 = 5;
const ENCRYPTED_EXTENSIONS: u8 = 8;
const CERTIFICATE: u8 = 11;
const CERTIFICATE_REQUEST: u8 = 13;
const SERVER_HELLO_DONE: u8 = 14;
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
    /// The message's body, whose layout depends on the version.
    Certificate(Vec<u8>),
    CertificateRequest,
    /// Only a full handshake of TLS 1.2 has it.
    ServerHelloDone,
    /// The ticket, if read as TLS 1.2 lays it out.
    NewSessionTicket(Option<SessionKey>),
    EndOfEarlyData,
    Finished,
    KeyUpdate,
}

pub struct ClientHello {
    pub random: Random,
    pub session_id: Option<SessionKey>,
    /// It offers a suite that does not encrypt.
    pub offers_null: bool,
    pub extensions: Extensions,
}

pub struct ServerHello {
    pub random: Random,
    pub session_id: Option<SessionKey>,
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
    pub ticket: Option<SessionKey>,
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
            (CERTIFICATE, body) => Some(Self::Certificate(body?.0.to_vec())),
            (CERTIFICATE_REQUEST, _) => Some(Self::CertificateRequest),
            (SERVER_HELLO_DONE, _) => Some(Self::ServerHelloDone),
            (NEW_SESSION_TICKET, body) => {
                let mut body = body?;
                let _lifetime = body.number(4)?;
                Some(Self::NewSessionTicket(SessionKey::of(body.vector(2)?.0)))
            }
            (END_OF_EARLY_DATA, _) => Some(Self::EndOfEarlyData),
            (FINISHED, _) => Some(Self::Finished),
            (KEY_UPDATE, _) => Some(Self::KeyUpdate),
            _ => None,
        }
    }
}

impl ClientHello {
    fn parse(mut body: Fields<'_>) -> Option<Self> {
        let (_version, random, session_id) = body.hello_start()?;
        let (mut suites, _compression) = (body.vector(2)?, body.vector(1)?);
        let offers_null =
            std::iter::from_fn(|| suites.number(2)).any(|id| Suite::is_null(id as u16));
        Some(Self { random, session_id, offers_null, extensions: Extensions::parse(body)? })
    }

    /// The master secret of the TLS 1.2 session that it asks to resume, if that is known.
    pub fn resumed_master(&self, log: &KeyLog) -> Option<Secret> {
        [self.extensions.ticket, self.session_id].into_iter().find_map(|key| log.master_of(key?))
    }

    /// Whether the records that follow may be readable.
    pub fn may_be_readable(&self, context: &Context) -> bool {
        self.offers_null
            || context.may_have_keys(&self.random)
            || self.resumed_master(&context.keys).is_some()
    }
}

impl ServerHello {
    fn parse(mut body: Fields<'_>) -> Option<Self> {
        let (version, random, session_id) = body.hello_start()?;
        let (suite, compressed) = (body.number(2)? as u16, body.number(1)? != 0);
        let extensions = Extensions::parse(body)?;
        Some(Self {
            random,
            session_id,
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
        const SESSION_TICKET: usize = 35;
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
            SESSION_TICKET => self.ticket = SessionKey::of(body.0),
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
pub struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    fn number(&mut self, len: usize) -> Option<usize> {
        Some(self.0.split_off(..len)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }

    /// A field that begins with its own length.
    pub fn vector(&mut self, prefix_len: usize) -> Option<Self> {
        let len = self.number(prefix_len)?;
        self.0.split_off(..len).map(Self)
    }

    fn hello_start(&mut self) -> Option<(u16, Random, Option<SessionKey>)> {
        let version = self.number(2).filter(|version| version >> 8 == 3)? as u16;
        let random = self.0.split_off(..size_of::<Random>())?.try_into().ok()?;
        Some((version, random, SessionKey::of(self.vector(1)?.0)))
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
            let wanted = matches!(
                self.kept[0],
                CLIENT_HELLO
                    | SERVER_HELLO
                    | ENCRYPTED_EXTENSIONS
                    | CERTIFICATE
                    | NEW_SESSION_TICKET
            );
            if wanted && self.kept.len() + self.to_come <= HANDSHAKE_MESSAGE_BYTES {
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
