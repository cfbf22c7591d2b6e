//! What can be learnt about TLS, with or without its keys.

use std::fmt;
use std::sync::Arc;

use super::stream::Origin;
use super::time::Time;

/// What a TLS handshake showed. Text in it is captured, so untrusted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tls {
    /// `1.2`, `1.3` and so on, once the server has chosen.
    pub version: Option<&'static str>,
    /// The cipher suite's name.
    pub cipher: Option<&'static str>,
    /// The name that the client asked for.
    pub server_name: Option<String>,
    /// The application protocol that was chosen, or else offered.
    pub alpn: Option<String>,
    /// Whether a key opened its records.
    pub decrypted: bool,
    /// The cipher signs records and does not encrypt them.
    pub null_cipher: bool,
    /// How far the handshake got.
    pub handshake: Handshake,
    /// Whether the client was asked for a certificate. In TLS 1.3 without keys, sizes tell.
    pub client_auth: Option<ClientAuth>,
    /// The broker's certificate and then its issuers, if they could be read.
    pub server_certificates: Arc<[Certificate]>,
    /// The same for the client.
    pub client_certificates: Arc<[Certificate]>,
}

/// The steps of a TLS handshake, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Handshake {
    /// The capture began after it.
    #[default]
    Unseen,
    /// The client sent its hello.
    HelloSent,
    /// The server sent its own.
    Answered,
    /// The client can send data. In TLS 1.3 the server may still reject its certificate.
    Finished,
}

/// What became of the server's request for a client certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    /// The client has not answered.
    Wanted,
    /// The client said that it has none.
    Empty,
    /// The client sent one.
    Sent,
}

/// An X.509 certificate. Its text is captured, so untrusted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    /// Whose it is, such as `CN=pump-7,O=Plant`.
    pub subject: String,
    /// The subject's common name.
    pub common_name: Option<String>,
    /// Who signed it.
    pub issuer: String,
    /// When it becomes valid.
    pub not_before: Time,
    /// When it expires.
    pub not_after: Time,
}

/// The subject, the issuer and the dates.
impl fmt::Display for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [self.not_before, self.not_after].map(|time| {
            jiff::Timestamp::from_nanosecond(time.0.into()).unwrap_or_default().strftime("%F %R")
        });
        let subject = if self.subject.is_empty() { "no subject" } else { &self.subject };
        match self.issuer == self.subject {
            true => write!(f, "{subject}, self-signed")?,
            false => write!(f, "{subject}, issued by {}", self.issuer)?,
        }
        write!(f, ", valid from {from} to {to} UTC")
    }
}

/// A TLS record that no key opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EncryptedRecord {
    /// What its size and its place suggest that it holds.
    pub kind: RecordKind,
    /// Of its plaintext.
    pub size: SizeRange,
    /// Its length in the TCP stream, with its header.
    pub wire_len: u32,
    /// Where it begins.
    pub origin: Origin,
}

/// What an [`EncryptedRecord`] probably holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// Part of the handshake.
    Handshake,
    /// A session ticket, which a TLS 1.3 server sends once it has accepted the client.
    Ticket,
    /// An alert: a goodbye or a complaint.
    Alert,
    /// MQTT.
    Data,
    /// A packet of two bytes, or an alert. TLS 1.3 makes them look the same.
    DataOrAlert,
    /// Any number of records whose headers the capture lacks.
    Unknown,
}

/// A number of bytes that padding or an unknown cipher may leave uncertain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeRange {
    /// The least that it can be.
    pub min: u32,
    /// The most.
    pub max: u32,
}

impl SizeRange {
    /// Whether it can be `size`.
    pub const fn allows(self, size: u32) -> bool {
        self.min <= size && size <= self.max
    }

    /// The size, if it is certain.
    pub fn exact(self) -> Option<u32> {
        (self.min == self.max).then_some(self.min)
    }
}
