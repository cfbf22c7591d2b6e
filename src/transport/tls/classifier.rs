//! Tells what an encrypted record probably holds, from its size and its place.
//! TLS 1.2 shows each record's type. For TLS 1.3, `flights` follows the handshake.

use super::flights::{ALERT, ClientStep, FirstData, ServerStep};
use super::handshake::{CLIENT_HELLO, SERVER_HELLO};
use super::negotiation::Negotiation;
use super::records::{Content, HEADER_LEN, Header, LONGEST_BODY, Record};
use super::sizes::{JDK_PADDING, Sizes};
use crate::model::{
    BySide, ClientAuth, EncryptedRecord, Gap, GapCause, Handshake, Origin, Overhead, RecordKind,
    Side, SizeRange,
};
use crate::transport::outlet::Outlet;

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
        let was_captured = gap.cause.has_frames();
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
        let reading = self.client.read(record, self.held.is_some(), negotiation);
        if let Some(auth) = reading.auth {
            out.describe_tls(|tls| tls.client_auth = Some(auth));
        }
        if reading.is_padded_by_jdk {
            self.sizes.learn_jdk_padding(Side::Client);
        }
        if reading.is_finished {
            if let Some((held, countable)) = self.held.take() {
                if held.kind == RecordKind::Alert {
                    out.describe_tls(|tls| tls.client_auth = Some(ClientAuth::Empty));
                }
                self.report(
                    Side::Client,
                    EncryptedRecord { kind: RecordKind::Handshake, ..held },
                    countable,
                    out,
                );
            }
            self.finished(out);
        } else {
            self.release(out);
        }
        reading.kind
    }

    fn server_kind(&mut self, record: &mut EncryptedRecord, out: &mut Outlet<'_>) -> RecordKind {
        if self.held.is_some_and(|(held, _)| record.origin.had_heard(&held.origin)) {
            self.release(out);
        }
        if self.pinged
            && record.size.exact() == Some(ALERT + JDK_PADDING)
            && self.sizes.learn_jdk_padding(Side::Server)
        {
            record.size = SizeRange { min: ALERT, max: ALERT };
        }
        self.server.read(record, self.client, self.first_data)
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
