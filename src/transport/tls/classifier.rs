//! Tells what an encrypted record probably holds, from its size and its place.
//!
//! TLS 1.2 shows each record's type. TLS 1.3 calls them all application data, but keeps to an order:
//!
//! ```text
//! client   hello                 [Certificate [CertificateVerify]] Finished   data
//! server          hello, flight                                     [tickets]       data
//! ```

use super::handshake::{CLIENT_HELLO, SERVER_HELLO};
use super::negotiation::Negotiation;
use super::records::{Content, HEADER_LEN, Header, LONGEST_BODY, Record};
use super::sizes::{JDK_PADDING, Sizes};
use crate::model::{
    BySide, ClientAuth, EncryptedRecord, Gap, GapCause, Handshake, Origin, Overhead, RecordKind,
    Seq, Side, SizeRange,
};
use crate::transport::outlet::Outlet;

// The sizes of messages, with their headers.
const ALERT: u32 = 2;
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

/// What a TLS 1.3 client sends next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ClientStep {
    /// The first record after its hello, at which it had acknowledged this much.
    Flight(Seq),
    /// More of its certificate, after a record of the greatest length.
    MoreCertificate,
    /// CertificateVerify or Finished, unless they shared a record with the certificate.
    Finished,
    #[default]
    Data,
}

/// What a TLS 1.3 server sends next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum ServerStep {
    /// The rest of the flight that began with a hello, at which it had acknowledged this much.
    Flight(Seq),
    /// Tickets, and the size of the latest.
    Tickets(Option<u32>),
    #[default]
    Data,
}

/// The client's first data, before which a broker has nothing to say.
#[derive(Clone, Copy, Default)]
enum FirstData {
    #[default]
    Unknown,
    Awaited,
    Sent(Origin),
}

#[derive(Default)]
pub struct Classifier {
    sizes: Sizes,
    handshake: Handshake,
    /// A record showed that this is not TLS 1.3, which matters where the server's hello is cut.
    shows_tls12: bool,
    changed_cipher: BySide<bool>,
    client: ClientStep,
    server: ServerStep,
    first_data: FirstData,
    /// A client's record that is part of the handshake if Finished follows it, and else what it says.
    held: Option<(EncryptedRecord, usize)>,
    /// The client's latest record may be a ping, and the server has sent nothing since.
    pinged: bool,
    /// The side's latest record was of the handshake.
    in_handshake: BySide<bool>,
    has_seen_header: bool,
    /// The latest frame with bytes outside any record, and how many.
    latest_loss: (u64, u32),
}

impl Classifier {
    /// Takes a record that is not encrypted, or the start of one.
    pub fn cleartext(&mut self, side: Side, record: Record<'_>, out: &mut Outlet<'_>) {
        (self.has_seen_header, self.in_handshake[side]) = (true, true);
        let heard = record.origin.heard;
        match (record.header.content, side, record.body().first()) {
            (Content::Handshake, ..) if self.changed_cipher[side] && self.shows_tls12 => {}
            (Content::Handshake, Side::Client, Some(&CLIENT_HELLO)) => {
                (self.client, self.first_data) = (ClientStep::Flight(heard), FirstData::Awaited);
                self.reach(Handshake::HelloSent, out);
            }
            (Content::Handshake, Side::Server, Some(&SERVER_HELLO)) => {
                self.server = ServerStep::Flight(heard);
                self.reach(Handshake::Answered, out);
            }
            (Content::Handshake, ..) => {
                self.shows_tls12 |= self.client != ClientStep::Flight(heard)
            }
            (Content::ChangeCipherSpec, ..) => self.changed_cipher[side] = true,
            _ => {}
        }
    }

    /// Takes an encrypted record, or the start of one.
    pub fn encrypted(
        &mut self,
        side: Side,
        record: Record<'_>,
        negotiation: &Negotiation,
        out: &mut Outlet<'_>,
    ) {
        self.has_seen_header = true;
        self.shows_tls12 |= record.header.content != Content::Application;
        let seen = record.bytes.len();
        let record =
            self.classify(side, record.header, record.body(), record.origin, negotiation, out);
        // Only what is in the capture may be counted as overhead.
        let countable = if seen == record.wire_len as usize { seen } else { 0 };
        if side == Side::Client
            && self.client == ClientStep::Finished
            && record.kind != RecordKind::Handshake
        {
            self.held = Some((record, countable));
        } else {
            self.report(side, record, countable, out);
        }
    }

    /// Takes bytes whose records cannot be counted.
    pub fn lost(&mut self, side: Side, gap: Gap, negotiation: &Negotiation, out: &mut Outlet<'_>) {
        let (origin, len) = (gap.origin, gap.len.unwrap_or(u32::MAX));
        let (frame, earlier) = std::mem::replace(&mut self.latest_loss, (origin.frame, len));
        let earlier = (frame == origin.frame).then_some(earlier);
        if !self.has_seen_header && gap.cause == GapCause::Cut {
            // The snap length leaves no record's header, so each segment is taken for one record.
            let len =
                (len.saturating_add(earlier.unwrap_or(0)) as usize).saturating_sub(HEADER_LEN);
            let header = Header { content: Content::Application, len: len.min(LONGEST_BODY) };
            let record = self.classify(side, header, &[], origin, negotiation, out);
            return self.report(side, record, 0, out);
        }
        let too_short_to_matter = !self.has_seen_header && (len as usize) < HEADER_LEN;
        if len == 0 || earlier.is_some() || too_short_to_matter {
            return;
        }
        let was_captured = gap.cause != GapCause::Missed;
        let is_handshake = match (side, self.server) {
            (Side::Server, ServerStep::Flight(heard)) if origin.heard == heard => true,
            (Side::Client, _) if self.client == ClientStep::Flight(origin.heard) => true,
            // What follows the client's Finished in one segment is its first data.
            (Side::Client, _) if self.client == ClientStep::Data => false,
            _ => was_captured && self.in_handshake[side],
        };
        self.release(out);
        match side {
            Side::Client if !is_handshake => {
                (self.client, self.first_data) = (ClientStep::Data, FirstData::Unknown)
            }
            Side::Client if self.client != ClientStep::Flight(origin.heard) => {
                self.client = ClientStep::Finished
            }
            Side::Client | Side::Server => {}
        }
        let kind = if is_handshake { RecordKind::Handshake } else { RecordKind::Unknown };
        let size = SizeRange { min: 0, max: len };
        self.report(
            side,
            EncryptedRecord { kind, size, wire_len: gap.len.unwrap_or(0), origin },
            0,
            out,
        );
    }

    /// The handshake is known to be over.
    pub fn finished(&mut self, out: &mut Outlet<'_>) {
        self.client = ClientStep::Data;
        if self.handshake != Handshake::Unseen {
            self.reach(Handshake::Finished, out);
        }
    }

    /// Reports the held record as what it says, since no Finished has followed it.
    pub fn release(&mut self, out: &mut Outlet<'_>) {
        if let Some((record, countable)) = self.held.take() {
            self.client = ClientStep::Data;
            self.report(Side::Client, record, countable, out);
        }
    }

    fn classify(
        &mut self,
        side: Side,
        header: Header,
        body: &[u8],
        origin: Origin,
        negotiation: &Negotiation,
        out: &mut Outlet<'_>,
    ) -> EncryptedRecord {
        let began = self.handshake != Handshake::Unseen;
        let tls13 =
            negotiation.is_tls13().or((self.shows_tls12 || began).then_some(!self.shows_tls12));
        let size =
            self.sizes.plaintext(side, header.len as u32, body, negotiation.protection(), tls13);
        let wire_len = (HEADER_LEN + header.len) as u32;
        let mut record = EncryptedRecord { kind: RecordKind::Data, size, wire_len, origin };
        record.kind = match (header.content, side) {
            (Content::Alert, _) => RecordKind::Alert,
            (Content::Application, _) if tls13 == Some(false) => RecordKind::Data,
            (Content::Application, Side::Client) => self.client_kind(&record, negotiation, out),
            (Content::Application, Side::Server) => self.server_kind(&mut record, out),
            _ => {
                if self.changed_cipher.0 == [true; 2] {
                    self.finished(out);
                }
                RecordKind::Handshake
            }
        };
        record
    }

    fn client_kind(
        &mut self,
        record: &EncryptedRecord,
        negotiation: &Negotiation,
        out: &mut Outlet<'_>,
    ) -> RecordKind {
        let size = record.size;
        let finished = match negotiation.protection() {
            Some(protection) => [4 + protection.suite.hash.output_len() as u32; 2],
            None => [FINISHED_SHA256, FINISHED_SHA384],
        };
        let is_finished_after = |extra: u32| finished.iter().any(|len| size.allows(len + extra));
        let is_full = size.max as usize >= negotiation.full_record_len();
        match self.client {
            ClientStep::Data => data_or_alert(size),
            // Early data leaves before the server has answered.
            ClientStep::Flight(heard) if record.origin.heard == heard => RecordKind::Data,
            ClientStep::MoreCertificate if is_full => RecordKind::Handshake,
            ClientStep::MoreCertificate => {
                self.client = ClientStep::Finished;
                RecordKind::Handshake
            }
            ClientStep::Finished if is_finished_after(0) => {
                if let Some((held, countable)) = self.held.take() {
                    if held.kind == RecordKind::Alert {
                        authenticates(ClientAuth::Empty, out);
                    }
                    self.report(
                        Side::Client,
                        EncryptedRecord { kind: RecordKind::Handshake, ..held },
                        countable,
                        out,
                    );
                }
                self.finished(out);
                RecordKind::Handshake
            }
            ClientStep::Finished => {
                if self.held.is_some() || !is_certificate_verify(size) {
                    self.release(out);
                    self.client = ClientStep::Data;
                }
                data_or_alert(size)
            }
            ClientStep::Flight(_) if size.exact() == Some(END_OF_EARLY_DATA) => {
                RecordKind::Handshake
            }
            ClientStep::Flight(_) if size.exact() == Some(EMPTY_CERTIFICATE) => {
                authenticates(ClientAuth::Empty, out);
                self.client = ClientStep::Finished;
                RecordKind::Handshake
            }
            ClientStep::Flight(_) if size.max < FINISHED_SHA256 => {
                // Padding makes an empty certificate look the same.
                let padded = size.allows(EMPTY_CERTIFICATE);
                self.client = if padded { ClientStep::Finished } else { ClientStep::Data };
                RecordKind::Alert
            }
            ClientStep::Flight(_) if size.min >= SHORTEST_CERTIFICATE => {
                authenticates(ClientAuth::Sent, out);
                self.client =
                    if is_full { ClientStep::MoreCertificate } else { ClientStep::Finished };
                RecordKind::Handshake
            }
            ClientStep::Flight(_) => {
                if !is_finished_after(0) {
                    if is_finished_after(EMPTY_CERTIFICATE)
                        || is_finished_after(EMPTY_CERTIFICATE + JDK_PADDING)
                    {
                        authenticates(ClientAuth::Empty, out);
                    }
                    if is_finished_after(JDK_PADDING)
                        || is_finished_after(EMPTY_CERTIFICATE + JDK_PADDING)
                    {
                        self.sizes.learn_jdk_padding(Side::Client);
                    }
                }
                self.finished(out);
                RecordKind::Handshake
            }
        }
    }

    fn server_kind(&mut self, record: &mut EncryptedRecord, out: &mut Outlet<'_>) -> RecordKind {
        let (size, origin) = (record.size, record.origin);
        if self.held.is_some_and(|(held, _)| origin.had_heard(&held.origin)) {
            self.release(out);
        }
        let latest_ticket = match self.server {
            ServerStep::Data => {
                if self.pinged
                    && size.exact() == Some(ALERT + JDK_PADDING)
                    && self.sizes.learn_jdk_padding(Side::Server)
                {
                    record.size = SizeRange { min: ALERT, max: ALERT };
                }
                return data_or_alert(record.size);
            }
            _ if size.exact() == Some(ALERT) => return RecordKind::Alert,
            ServerStep::Flight(heard) => {
                let sends_early_data = matches!(
                    (self.client, self.first_data),
                    (ClientStep::Flight(_), FirstData::Sent(_))
                );
                if origin.heard - heard < FINISHED_SHA256 as i32 || sends_early_data {
                    return RecordKind::Handshake;
                }
                None
            }
            ServerStep::Tickets(latest) => latest,
        };
        let unasked = match self.first_data {
            FirstData::Unknown => false,
            FirstData::Awaited => true,
            FirstData::Sent(data) => !origin.had_heard(&data),
        };
        let is_ticket = size.max >= SHORTEST_TICKET
            && (unasked
                || latest_ticket.map_or(size.min >= UNMISTAKABLE_TICKET, |latest| {
                    latest.abs_diff(size.max) <= TICKET_SPREAD
                }));
        if is_ticket {
            self.server = ServerStep::Tickets(Some(size.max));
            return RecordKind::Ticket;
        }
        self.server = ServerStep::Data;
        data_or_alert(size)
    }

    /// `countable` is the record's length if the capture holds all of it, and else 0.
    fn report(
        &mut self,
        side: Side,
        record: EncryptedRecord,
        countable: usize,
        out: &mut Outlet<'_>,
    ) {
        let is_data = matches!(record.kind, RecordKind::Data | RecordKind::DataOrAlert);
        self.in_handshake[side] = record.kind == RecordKind::Handshake;
        self.pinged = side == Side::Client && record.size.exact() == Some(ALERT);
        if is_data {
            out.overhead(
                side,
                Overhead::TlsRecord,
                countable.saturating_sub(record.size.max as usize),
            );
            if let (Side::Client, FirstData::Awaited) = (side, self.first_data) {
                self.first_data = FirstData::Sent(record.origin);
            }
            let is_early = self.client == ClientStep::Flight(record.origin.heard);
            if !is_early && self.handshake != Handshake::Unseen {
                self.reach(Handshake::Finished, out);
            }
        } else {
            out.overhead(side, Overhead::TlsHandshake, countable);
        }
        out.encrypted(side, record);
    }

    fn reach(&mut self, step: Handshake, out: &mut Outlet<'_>) {
        if self.handshake < step {
            self.handshake = step;
            out.describe_tls(|tls| tls.handshake = step);
        }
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

fn authenticates(how: ClientAuth, out: &mut Outlet<'_>) {
    out.describe_tls(|tls| tls.client_auth = Some(how));
}
