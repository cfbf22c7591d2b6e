//! Follows a connection's records: the handshake, then the application data, which goes to the next layer.

use super::cipher::Opened;
use super::classifier::Classifier;
use super::decryptor::Decryptor;
use super::failures::Failures;
use super::handshake::{ClientHello, Message, Messages};
use super::negotiation::Negotiation;
use super::records::{Content, HEADER_LEN, Header, LONGEST_BODY, Piece, Record};
use super::{alert, certificates};
use crate::limits::transport::EARLY_DATA_BYTES;
use crate::model::{BySide, Chunk, ClientAuth, Gap, GapCause, NoticeKind, Origin, Overhead, Side};
use crate::transport::held::{Event, Held};
use crate::transport::keylog::Random;
use crate::transport::outlet::Outlet;
use crate::transport::stream::Inner;

/// A key update, the longest record that TLS 1.3 commonly slips in between application data.
const KEY_UPDATE_LEN: usize = 5;

#[derive(Default)]
struct Direction {
    messages: Messages,
    decryptor: Option<Decryptor>,
    /// Records of every type are encrypted, as in TLS 1.2 after ChangeCipherSpec.
    all_encrypted: bool,
    /// No record has opened since a gap, so one that fails may be no record at all.
    after_gap: bool,
    /// Records went unread before the first that opened. They are a gap unless they prove to be the handshake.
    owes_gap: bool,
    carried_data: bool,
    padded: bool,
}

/// Data that the client sent before the server's hello. If the server ignores it the client sends it again,
/// so it is shown only once the server has accepted it.
#[derive(Default)]
enum EarlyData {
    #[default]
    Settled,
    Offered(Box<Held>),
    Ignored,
}

pub struct Decoder {
    negotiation: Negotiation,
    directions: BySide<Direction>,
    early: EarlyData,
    failures: Failures,
    /// Dropped once application data has been decrypted.
    classifier: Option<Box<Classifier>>,
    decrypted: bool,
    pub inner: Inner,
}

impl Decoder {
    pub fn new(inner: Inner) -> Self {
        Self {
            negotiation: Negotiation::default(),
            directions: BySide::default(),
            early: EarlyData::Settled,
            failures: Failures::default(),
            classifier: Some(Box::default()),
            decrypted: false,
            inner,
        }
    }

    pub fn client_random(&self) -> Option<&Random> {
        self.negotiation.client_random()
    }

    pub fn take(&mut self, side: Side, piece: Piece<'_>, out: &mut Outlet<'_>) {
        match piece {
            Piece::Whole(record) => self.record(side, record, out),
            Piece::Truncated(start, gap) => self.truncated(side, start, gap, out),
            Piece::Lost(gap) => self.lost(side, gap, out),
            Piece::Stray(origin) => {
                out.notice(
                    NoticeKind::TlsUnreadable,
                    side,
                    origin,
                    "bytes that are not a TLS record",
                );
                out.reject();
            }
        }
    }

    pub fn finish(&mut self, out: &mut Outlet<'_>) {
        self.settle_early_data(None, out);
        if let Some(classifier) = &mut self.classifier {
            classifier.release(out);
        }
        for side in Side::BOTH {
            if let Some(decryptor) = &self.directions[side].decryptor {
                self.failures.explain(side, decryptor, out);
            }
        }
        self.inner.stream.finish(out);
    }

    pub fn held_bytes(&self) -> usize {
        let early = if let EarlyData::Offered(held) = &self.early { held.held_bytes() } else { 0 };
        let messages: usize =
            self.directions.0.iter().map(|direction| direction.messages.held_bytes()).sum();
        let classifier = self.classifier.as_ref().map_or(0, |_| size_of::<Classifier>());
        early + messages + classifier + self.inner.stream.held_bytes()
    }

    fn record(&mut self, side: Side, record: Record<'_>, out: &mut Outlet<'_>) {
        let content = record.header.content;
        if let (Side::Client, Content::Application, EarlyData::Offered(held)) =
            (side, content, &mut self.early)
        {
            held.push(
                side,
                Event::Data(Chunk {
                    bytes: record.bytes,
                    origin: record.origin,
                    ends_write: true,
                    place: None,
                }),
            );
            if held.held_bytes() > EARLY_DATA_BYTES {
                self.settle_early_data(None, out);
            }
        } else if self.is_encrypted(side, record.header) {
            self.encrypted(side, record, out);
            if side == Side::Server && !self.decrypted {
                self.settle_early_data(None, out);
            }
        } else {
            out.overhead(side, Overhead::TlsHandshake, record.bytes.len());
            self.cleartext(side, record, out);
        }
    }

    fn cleartext(&mut self, side: Side, record: Record<'_>, out: &mut Outlet<'_>) {
        if let Some(classifier) = &mut self.classifier {
            classifier.cleartext(side, record, out);
        }
        self.control(side, record.header.content, record.body(), record.origin, out);
    }

    fn is_encrypted(&mut self, side: Side, Header { content, len }: Header) -> bool {
        let direction = &mut self.directions[side];
        if content == Content::Application {
            // ChangeCipherSpec may have fallen into a gap.
            direction.all_encrypted =
                direction.decryptor.as_ref().is_some_and(|decryptor| !decryptor.protection().tls13)
                    || direction.all_encrypted;
        }
        content == Content::Application
            || direction.all_encrypted
            || (content == Content::Alert && len > 2)
    }

    fn encrypted(&mut self, side: Side, record: Record<'_>, out: &mut Outlet<'_>) {
        let mut plaintext = std::mem::take(&mut out.context.scratch.plaintext);
        plaintext.resize(LONGEST_BODY, 0);
        let decryptor = self.directions[side].decryptor.as_mut();
        match decryptor
            .and_then(|decryptor| decryptor.open(record, &out.context.keys, &mut plaintext))
        {
            Some(opened) => self.opened(side, record, opened, &plaintext[..opened.len], out),
            None => self.unopened(side, record, out),
        }
        out.context.scratch.plaintext = plaintext;
    }

    fn opened(
        &mut self,
        side: Side,
        record: Record<'_>,
        opened: Opened,
        text: &[u8],
        out: &mut Outlet<'_>,
    ) {
        let origin = record.origin;
        if !std::mem::replace(&mut self.decrypted, true) {
            out.describe_tls(|tls| tls.decrypted = true);
        }
        if side == Side::Client {
            self.early = EarlyData::Settled;
        }
        self.failures.opened(side, out);
        let direction = &mut self.directions[side];
        let Some(decryptor) = &direction.decryptor else { return };
        direction.after_gap = false;
        direction.padded |= decryptor.protection().unpadded_len(record.header) != Some(text.len());
        if std::mem::take(&mut direction.owes_gap)
            && !decryptor.is_in_handshake()
            && !decryptor.is_at_start()
        {
            self.inner.gap(side, Gap { len: None, cause: GapCause::Unreadable, origin }, out);
        }
        if opened.content == Content::Application {
            direction.carried_data = true;
            if let Some(mut classifier) = self.classifier.take() {
                classifier.finished(out);
            }
            out.overhead(side, Overhead::TlsRecord, record.bytes.len() - text.len());
            let ends_write = text.len() < self.negotiation.full_record_len();
            self.inner.data(side, Chunk { bytes: text, origin, ends_write, place: None }, out);
        } else {
            out.overhead(side, Overhead::TlsHandshake, record.bytes.len());
            self.control(side, opened.content, text, origin, out);
        }
    }

    fn unopened(&mut self, side: Side, record: Record<'_>, out: &mut Outlet<'_>) {
        let Record { header, origin, .. } = record;
        if let (Side::Client, EarlyData::Ignored) = (side, &self.early) {
            return out.overhead(side, Overhead::TlsHandshake, record.bytes.len());
        }
        match &mut self.classifier {
            Some(classifier) => classifier.encrypted(side, record, &self.negotiation, out),
            None if header.content == Content::Application => {
                out.overhead(side, Overhead::TlsRecord, HEADER_LEN)
            }
            None => out.overhead(side, Overhead::TlsHandshake, record.bytes.len()),
        }
        let direction = &self.directions[side];
        match &direction.decryptor {
            Some(decryptor) if direction.after_gap && decryptor.is_proven() => {
                if decryptor.has_given_up() {
                    let text =
                        |_: &_| "too many TLS records are missing to find the place again".into();
                    self.failures.give_up(NoticeKind::TlsUnreadable, side, origin, out, text);
                }
            }
            Some(decryptor) => self.failures.failed(side, origin, decryptor, out),
            None => self.failures.give_up(NoticeKind::TlsUnreadable, side, origin, out, |_| {
                self.negotiation.why_unreadable()
            }),
        }
        self.unread(side, header, Gap { len: None, cause: GapCause::Unreadable, origin }, out);
    }

    fn truncated(&mut self, side: Side, start: Record<'_>, gap: Gap, out: &mut Outlet<'_>) {
        let content = start.header.content;
        if content == Content::Application {
            self.settle_early_data(None, out);
        }
        if self.is_encrypted(side, start.header) {
            self.directions[side].decryptor.iter_mut().for_each(Decryptor::miss_record);
            if let Some(classifier) = &mut self.classifier {
                classifier.encrypted(side, start, &self.negotiation, out);
            }
        } else if content == Content::Handshake {
            // The start is still read: some servers send the hello and the certificates in one long record.
            self.cleartext(side, start, out);
        }
        self.unread(side, start.header, gap, out);
    }

    /// Reports the gap that a record leaves when it cannot be read.
    fn unread(&mut self, side: Side, header: Header, gap: Gap, out: &mut Outlet<'_>) {
        let direction = &mut self.directions[side];
        direction.messages = Messages::default();
        if header.content != Content::Application {
            return;
        }
        // Where the last record left the handshake unfinished, this one held no MQTT.
        let in_handshake = direction.decryptor.as_ref().is_some_and(Decryptor::is_in_handshake);
        if in_handshake && !direction.after_gap && !std::mem::replace(&mut direction.owes_gap, true)
        {
            return;
        }
        // A wrong length would misframe all that follows, so give one only where it is safe.
        let steady = direction.carried_data && !direction.padded && !direction.after_gap;
        let protection = direction.decryptor.as_ref().filter(|_| steady).map(Decryptor::protection);
        let len = protection.and_then(|protection| {
            protection.unpadded_len(header).filter(|&len| !protection.tls13 || len > KEY_UPDATE_LEN)
        });
        self.hide(side, Gap { len: len.map(|len| len as u32), ..gap }, out);
    }

    fn lost(&mut self, side: Side, gap: Gap, out: &mut Outlet<'_>) {
        self.settle_early_data(None, out);
        if let Some(classifier) = &mut self.classifier {
            classifier.lost(side, gap, &self.negotiation, out);
        }
        let direction = &mut self.directions[side];
        (direction.after_gap, direction.messages) = (true, Messages::default());
        if let Some(decryptor) = &mut direction.decryptor {
            decryptor.miss_bytes(gap.len);
        }
        self.hide(side, Gap { len: None, ..gap }, out);
    }

    fn hide(&mut self, side: Side, gap: Gap, out: &mut Outlet<'_>) {
        if self.decrypted {
            self.inner.gap(side, gap, out);
        } else {
            self.directions[side].owes_gap = true;
        }
    }

    /// The text of any record but application data.
    fn control(
        &mut self,
        side: Side,
        content: Content,
        mut text: &[u8],
        origin: Origin,
        out: &mut Outlet<'_>,
    ) {
        match content {
            Content::Alert => {
                if let (Ok(alert), Some(tls)) = (text.try_into(), &out.wrapping().tls) {
                    out.report(alert::describe(alert, side, origin, tls));
                }
            }
            Content::Handshake => {
                while let Some(message) = self.directions[side].messages.next(&mut text) {
                    self.message(side, message, origin, out);
                }
            }
            Content::ChangeCipherSpec if self.negotiation.is_before_tls13() => {
                let direction = &mut self.directions[side];
                direction.all_encrypted = true;
                direction.decryptor = self.negotiation.decryptor(side, false, &out.context.keys);
                self.negotiation.remember_session(&mut out.context.keys);
            }
            Content::ChangeCipherSpec | Content::Application | Content::Heartbeat => {}
        }
    }

    fn message(&mut self, side: Side, message: Message, origin: Origin, out: &mut Outlet<'_>) {
        match (side, message) {
            (Side::Client, Message::ClientHello(hello)) => self.client_hello(hello, origin, out),
            (Side::Server, Message::ServerHello(hello)) => {
                self.negotiation.server_hello(hello, origin, out);
                self.make_decryptors(out);
                if self.negotiation.is_before_tls13() {
                    self.settle_early_data(Some(false), out);
                }
            }
            (Side::Server, Message::RetryRequest) => {
                out.notice(
                    NoticeKind::Step,
                    side,
                    origin,
                    "TLS retry request: it wants another hello",
                );
                self.settle_early_data(Some(false), out);
            }
            (Side::Server, Message::EncryptedExtensions(extensions)) => {
                let accepted = extensions.early_data;
                self.negotiation.server_extensions(extensions, out);
                self.settle_early_data(Some(accepted), out);
            }
            (_, Message::Certificate(body)) => {
                if let Some(tls13) = self.negotiation.is_tls13() {
                    certificates::report(side, body, tls13, origin, out);
                }
            }
            (Side::Server, Message::CertificateRequest) => {
                out.describe_tls(|tls| tls.client_auth = Some(ClientAuth::Wanted));
                out.notice(NoticeKind::Step, side, origin, "TLS request for a client certificate");
            }
            (Side::Server, Message::ServerHelloDone) => self.negotiation.full_handshake(),
            (Side::Server, Message::NewSessionTicket(ticket)) => {
                self.negotiation.new_ticket(ticket)
            }
            (_, Message::Finished) => self.finished(side, out),
            (_, Message::EndOfEarlyData | Message::KeyUpdate) => {
                if let Some(decryptor) = &mut self.directions[side].decryptor {
                    decryptor.advance(&out.context.keys);
                }
            }
            _ => {}
        }
    }

    /// Only the first Finished changes the key. Authentication after the handshake ends in another.
    fn finished(&mut self, side: Side, out: &mut Outlet<'_>) {
        let Some(decryptor) =
            self.directions[side].decryptor.as_mut().filter(|it| it.is_in_handshake())
        else {
            return;
        };
        decryptor.advance(&out.context.keys);
        if let (Side::Client, Some(classifier)) = (side, &mut self.classifier) {
            classifier.finished(out);
        }
    }

    fn client_hello(&mut self, hello: ClientHello, origin: Origin, out: &mut Outlet<'_>) {
        if hello.extensions.early_data {
            self.early = EarlyData::Offered(Box::default());
        }
        self.negotiation.client_hello(hello, origin, out);
        self.make_decryptors(out);
    }

    /// Does nothing until both hellos are in. A renegotiation leaves the old keys in use until ChangeCipherSpec.
    fn make_decryptors(&mut self, out: &Outlet<'_>) {
        for side in Side::BOTH {
            let direction = &mut self.directions[side];
            if direction.decryptor.is_none() {
                direction.decryptor = self.negotiation.decryptor(side, false, &out.context.keys);
            }
        }
    }

    /// `accepted` is the server's answer, if it could be read.
    fn settle_early_data(&mut self, accepted: Option<bool>, out: &mut Outlet<'_>) {
        let EarlyData::Offered(held) = &mut self.early else { return };
        let held = std::mem::take(&mut **held);
        self.early = if accepted == Some(false) { EarlyData::Ignored } else { EarlyData::Settled };
        if accepted == Some(true) {
            self.directions[Side::Client].decryptor =
                self.negotiation.decryptor(Side::Client, true, &out.context.keys);
        }
        if let (Some(accepted), Some((side, first))) = (accepted, held.events().next()) {
            let fate = if accepted { "accepted" } else { "ignored, so it is not shown" };
            out.notice(
                NoticeKind::Step,
                side,
                first.origin(),
                format!("TLS early data, which the broker {fate}"),
            );
        }
        for (side, event) in held.events() {
            if let Event::Data(chunk) = event
                && let Some(record) = Record::first(chunk.bytes, chunk.origin)
            {
                self.encrypted(side, record, out);
            }
        }
    }
}
