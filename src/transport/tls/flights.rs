//! Follows the encrypted handshake of TLS 1.3 by the sizes of its records.
//!
//! They all call themselves application data, but keep to an order:
//!
//! ```text
//! client   hello                 [Certificate [CertificateVerify]] Finished   data
//! server          hello, flight                                     [tickets]       data
//! ```

use super::negotiation::Negotiation;
use super::sizes::JDK_PADDING;
use crate::model::{ClientAuth, EncryptedRecord, Origin, RecordKind, Seq, SizeRange};

// The sizes of messages, with their headers.
pub const ALERT: u32 = 2;
const END_OF_EARLY_DATA: u32 = 4;
const EMPTY_CERTIFICATE: u32 = 8;
const FINISHED_SHA256: u32 = 36;
const FINISHED_SHA384: u32 = 52;
const SHORTEST_CERTIFICATE: u32 = 150;
/// A ticket that is only a number to look up. A CONNACK can be as long.
const SHORTEST_TICKET: u32 = 33;
/// Longer than a CONNACK of MQTT 5 with an assigned client id and a broker's usual limits.
const UNMISTAKABLE_TICKET: u32 = 80;
/// A server's tickets differ by no more than a block of padding.
const TICKET_SPREAD: u32 = 16;

/// What a client sends next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ClientStep {
    /// The first record after its hello, at which it had acknowledged this much.
    Flight(Seq),
    /// More of its certificate, after a record of the greatest length.
    MoreCertificate,
    /// CertificateVerify or Finished, unless they shared a record with the certificate.
    Finished,
    #[default]
    Data,
}

/// What a client's record shows.
pub struct Reading {
    /// Anything but `Handshake` at [`ClientStep::Finished`] is provisional: it is handshake if Finished follows.
    pub kind: RecordKind,
    pub auth: Option<ClientAuth>,
    /// It ends with Finished.
    pub is_finished: bool,
    pub is_padded_by_jdk: bool,
}

impl ClientStep {
    /// `follows_provisional` says that the record before this one is provisional.
    pub fn read(
        &mut self,
        record: &EncryptedRecord,
        follows_provisional: bool,
        negotiation: &Negotiation,
    ) -> Reading {
        let size = record.size;
        let finished = match negotiation.protection() {
            Some(protection) => [4 + protection.suite.hash.output_len() as u32; 2],
            None => [FINISHED_SHA256, FINISHED_SHA384],
        };
        let is_finished_with = |extra: u32| finished.iter().any(|len| size.allows(len + extra));
        let is_full = size.max as usize >= negotiation.full_record_len();
        let after_certificate = if is_full { Self::MoreCertificate } else { Self::Finished };
        let handshake = Reading {
            kind: RecordKind::Handshake,
            auth: None,
            is_finished: false,
            is_padded_by_jdk: false,
        };
        let data = Reading { kind: data_or_alert(size), ..handshake };
        let (next, reading) = match *self {
            Self::Data => (Self::Data, data),
            // Early data leaves before the server has answered.
            Self::Flight(heard) if record.origin.heard == heard => (*self, data),
            Self::MoreCertificate => (after_certificate, handshake),
            _ if is_finished_with(0) => (Self::Data, Reading { is_finished: true, ..handshake }),
            Self::Finished if !follows_provisional && is_certificate_verify(size) => (*self, data),
            Self::Finished => (Self::Data, data),
            Self::Flight(_) if size.exact() == Some(END_OF_EARLY_DATA) => (*self, handshake),
            Self::Flight(_) if size.exact() == Some(EMPTY_CERTIFICATE) => {
                (Self::Finished, Reading { auth: Some(ClientAuth::Empty), ..handshake })
            }
            Self::Flight(_) if size.max < FINISHED_SHA256 => {
                // Padding makes an empty certificate look like an alert.
                let next = if size.allows(EMPTY_CERTIFICATE) { Self::Finished } else { Self::Data };
                (next, Reading { kind: RecordKind::Alert, ..handshake })
            }
            Self::Flight(_) if size.min >= SHORTEST_CERTIFICATE => {
                (after_certificate, Reading { auth: Some(ClientAuth::Sent), ..handshake })
            }
            Self::Flight(_) => {
                let both = is_finished_with(EMPTY_CERTIFICATE + JDK_PADDING);
                let auth =
                    (both || is_finished_with(EMPTY_CERTIFICATE)).then_some(ClientAuth::Empty);
                let is_padded_by_jdk = both || is_finished_with(JDK_PADDING);
                (Self::Data, Reading { auth, is_finished: true, is_padded_by_jdk, ..handshake })
            }
        };
        *self = next;
        reading
    }
}

/// The client's first data, before which a broker has nothing to say.
#[derive(Clone, Copy, Default)]
pub enum FirstData {
    #[default]
    Unknown,
    Awaited,
    Sent(Origin),
}

/// What a server sends next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ServerStep {
    /// The rest of the flight that began with its hello, at which it had acknowledged this much.
    Flight(Seq),
    /// More tickets, after one of this size.
    Tickets(u32),
    #[default]
    Data,
}

impl ServerStep {
    pub fn read(
        &mut self,
        record: &EncryptedRecord,
        client: ClientStep,
        first_data: FirstData,
    ) -> RecordKind {
        let EncryptedRecord { size, origin, .. } = *record;
        let sends_early_data =
            matches!((client, first_data), (ClientStep::Flight(_), FirstData::Sent(_)));
        let looks_like_ticket = match *self {
            Self::Data => return data_or_alert(size),
            _ if size.exact() == Some(ALERT) => return RecordKind::Alert,
            Self::Flight(heard)
                if origin.heard - heard < FINISHED_SHA256 as i32 || sends_early_data =>
            {
                return RecordKind::Handshake;
            }
            Self::Flight(_) => size.min >= UNMISTAKABLE_TICKET,
            Self::Tickets(latest) => latest.abs_diff(size.max) <= TICKET_SPREAD,
        };
        let is_unasked = match first_data {
            FirstData::Unknown => false,
            FirstData::Awaited => true,
            FirstData::Sent(data) => !origin.had_heard(&data),
        };
        if size.max >= SHORTEST_TICKET && (is_unasked || looks_like_ticket) {
            *self = Self::Tickets(size.max);
            return RecordKind::Ticket;
        }
        *self = Self::Data;
        data_or_alert(size)
    }
}

fn data_or_alert(size: SizeRange) -> RecordKind {
    if size.allows(ALERT) { RecordKind::DataOrAlert } else { RecordKind::Data }
}

/// Whether it fits a signature of Ed25519, Ed448, ECDSA on a NIST curve, or RSA of 1024 to 4096 bits.
fn is_certificate_verify(size: SizeRange) -> bool {
    const HEADERS: u32 = 8;
    [64, 69, 70, 71, 72, 101, 102, 103, 104, 114, 128, 137, 138, 139, 256, 384, 512]
        .into_iter()
        .any(|signature| size.allows(HEADERS + signature))
}
