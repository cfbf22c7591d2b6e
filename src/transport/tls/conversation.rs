//! Follows a connection's records: the handshake, then the application data, which goes to the next layer.

use super::alert;
use super::cipher::Opened;
use super::handshake::{ClientHello, Message, Messages};
use super::keylog::Random;
use super::negotiation::Negotiation;
use super::opener::Opener;
use super::records::{Content, HEADER_LEN, Header, LONGEST_BODY, Piece, Record};
use super::trouble::Trouble;
use crate::limits::transport::EARLY_DATA_BYTES;
use crate::model::{BySide, Chunk, Gap, GapCause, NoticeKind, Origin, Overhead, Side};
use crate::transport::detect::Place;
use crate::transport::held::{Event, Held};
use crate::transport::layer::Inner;
use crate::transport::outlet::Outlet;

/// A key update, the longest record that TLS 1.3 commonly slips in between application data.
const KEY_UPDATE_LEN: usize = 5;

#[derive(Default)]
struct Direction {
    messages: Messages,
    opener: Option<Opener>,
    /// Records of every type are encrypted, as in TLS 1.2 after ChangeCipherSpec.
    all_encrypted: bool,
    /// No record has opened since a gap, so one that fails may be no record at all.
    adrift: bool,
    /// Records went unread that may have been only the handshake, so no gap has been reported.
    unread_start: bool,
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

pub struct Conversation {
    negotiation: Negotiation,
    directions: BySide<Direction>,
    early: EarlyData,
    trouble: Trouble,
    decrypted: bool,
    pub inner: Inner,
}

impl Conversation {
    pub fn new(inside: Place) -> Self {
        Self {
            negotiation: Negotiation::default(),
            directions: BySide::default(),
            early: EarlyData::Settled,
            trouble: Trouble::default(),
            decrypted: false,
            inner: Inner::new(inside),
        }
    }

    pub fn client_random(&self) -> Option<&Random> {
        self.negotiation.client_random()
    }

    pub fn take(&mut self, side: Side, piece: Piece<'_>, out: &mut Outlet<'_>) {
        match piece {
            Piece::Whole(record) => self.record(side, record, out),
            Piece::Holed(start, gap) => self.holed(side, start, gap, out),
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
        for side in Side::BOTH {
            if let Some(opener) = &self.directions[side].opener {
                self.trouble.explain(side, opener, out);
            }
        }
        self.inner.layer.finish(out);
    }

    pub fn held_bytes(&self) -> usize {
        let early = if let EarlyData::Offered(held) = &self.early { held.held_bytes() } else { 0 };
        let messages: usize =
            self.directions.0.iter().map(|direction| direction.messages.held_bytes()).sum();
        early + messages + self.inner.layer.held_bytes()
    }

    fn record(&mut self, side: Side, record: Record<'_>, out: &mut Outlet<'_>) {
        let content = record.header.content;
        if let (Side::Client, Content::Application, EarlyData::Offered(held)) =
            (side, content, &mut self.early)
        {
            held.push(
                side,
                Event::Data(Chunk { bytes: record.bytes, origin: record.origin, ends_write: true }),
            );
            if held.held_bytes() > EARLY_DATA_BYTES {
                self.settle_early_data(None, out);
            }
        } else if self.is_encrypted(side, content) {
            self.encrypted(side, record, out);
            if side == Side::Server && !self.decrypted {
                self.settle_early_data(None, out);
            }
        } else {
            out.overhead(side, Overhead::TlsHandshake, record.bytes.len());
            self.control(side, content, record.body(), record.origin, out);
        }
    }

    fn is_encrypted(&mut self, side: Side, content: Content) -> bool {
        let direction = &mut self.directions[side];
        if content == Content::Application {
            // ChangeCipherSpec may have fallen into a gap.
            direction.all_encrypted =
                direction.opener.as_ref().is_some_and(|opener| !opener.protection().tls13)
                    || direction.all_encrypted;
        }
        content == Content::Application || direction.all_encrypted
    }

    fn encrypted(&mut self, side: Side, record: Record<'_>, out: &mut Outlet<'_>) {
        let mut plaintext = std::mem::take(&mut out.context.scratch.plaintext);
        plaintext.resize(LONGEST_BODY, 0);
        let opener = self.directions[side].opener.as_mut();
        match opener.and_then(|opener| opener.open(record, &out.context.keys, &mut plaintext)) {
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
            out.describe(|wrapping| wrapping.tls.get_or_insert_default().decrypted = true);
        }
        if side == Side::Client {
            self.early = EarlyData::Settled;
        }
        self.trouble.opened(side, out);
        let direction = &mut self.directions[side];
        let Some(opener) = &direction.opener else { return };
        direction.adrift = false;
        direction.padded |= opener.protection().unpadded_len(record.header) != Some(text.len());
        if std::mem::take(&mut direction.unread_start)
            && !opener.is_in_handshake()
            && !opener.is_at_start()
        {
            self.inner.gap(side, Gap { len: None, cause: GapCause::Unreadable, origin }, out);
        }
        if opened.content == Content::Application {
            direction.carried_data = true;
            out.overhead(side, Overhead::TlsRecord, record.bytes.len() - text.len());
            let ends_write = text.len() < self.negotiation.full_record_len();
            self.inner.data(side, Chunk { bytes: text, origin, ends_write }, out);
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
        match header.content {
            Content::Application => out.overhead(side, Overhead::TlsRecord, HEADER_LEN),
            _ => out.overhead(side, Overhead::TlsHandshake, record.bytes.len()),
        }
        if header.content == Content::Alert {
            self.control(side, Content::Alert, &[], origin, out);
        }
        let direction = &self.directions[side];
        match &direction.opener {
            Some(opener) if direction.adrift && opener.is_proven() => {
                if opener.has_given_up() {
                    let text =
                        |_: &_| "too many TLS records are missing to find the place again".into();
                    self.trouble.lasting(NoticeKind::TlsUnreadable, side, origin, out, text);
                }
            }
            Some(opener) => self.trouble.failed(side, origin, opener, out),
            None => self.trouble.lasting(NoticeKind::TlsUnreadable, side, origin, out, |_| {
                self.negotiation.obstacle()
            }),
        }
        self.unread(side, header, Gap { len: None, cause: GapCause::Unreadable, origin }, out);
    }

    fn holed(&mut self, side: Side, start: Record<'_>, gap: Gap, out: &mut Outlet<'_>) {
        let content = start.header.content;
        if content == Content::Application {
            self.settle_early_data(None, out);
        }
        if self.is_encrypted(side, content) {
            self.directions[side].opener.iter_mut().for_each(Opener::miss_record);
        } else if content == Content::Handshake {
            // Some servers put their hello in one record with the certificates, where a hole is likelier.
            self.control(side, content, start.body(), start.origin, out);
        }
        self.unread(side, start.header, gap, out);
    }

    /// One record's text is not to be had.
    fn unread(&mut self, side: Side, header: Header, gap: Gap, out: &mut Outlet<'_>) {
        let direction = &mut self.directions[side];
        direction.messages = Messages::default();
        if header.content != Content::Application {
            return;
        }
        // Where the last record left the handshake unfinished, this one held no MQTT.
        let in_handshake = direction.opener.as_ref().is_some_and(Opener::is_in_handshake);
        if in_handshake
            && !direction.adrift
            && !std::mem::replace(&mut direction.unread_start, true)
        {
            return;
        }
        // A wrong length would misframe all that follows, so give one only where it is safe.
        let steady = direction.carried_data && !direction.padded && !direction.adrift;
        let protection = direction.opener.as_ref().filter(|_| steady).map(Opener::protection);
        let len = protection.and_then(|protection| {
            protection.unpadded_len(header).filter(|&len| !protection.tls13 || len > KEY_UPDATE_LEN)
        });
        self.hide(side, Gap { len: len.map(|len| len as u32), ..gap }, out);
    }

    fn lost(&mut self, side: Side, gap: Gap, out: &mut Outlet<'_>) {
        self.settle_early_data(None, out);
        let direction = &mut self.directions[side];
        (direction.adrift, direction.messages) = (true, Messages::default());
        if let Some(opener) = &mut direction.opener {
            opener.miss_bytes(gap.len);
        }
        self.hide(side, Gap { len: None, ..gap }, out);
    }

    fn hide(&mut self, side: Side, gap: Gap, out: &mut Outlet<'_>) {
        if self.decrypted {
            self.inner.gap(side, gap, out);
        } else {
            self.directions[side].unread_start = true;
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
                let (kind, words) = alert::describe(text);
                out.notice(kind, side, origin, words);
            }
            Content::Handshake => {
                while let Some(message) = self.directions[side].messages.next(&mut text) {
                    self.message(side, message, origin, out);
                }
            }
            Content::ChangeCipherSpec if self.negotiation.is_before_tls13() => {
                let direction = &mut self.directions[side];
                direction.all_encrypted = true;
                direction.opener = self.negotiation.opener(side, false);
            }
            Content::ChangeCipherSpec | Content::Application | Content::Heartbeat => {}
        }
    }

    fn message(&mut self, side: Side, message: Message, origin: Origin, out: &mut Outlet<'_>) {
        match (side, message) {
            (Side::Client, Message::ClientHello(hello)) => self.client_hello(hello, origin, out),
            (Side::Server, Message::ServerHello(hello)) => {
                self.negotiation.server_hello(hello, origin, out);
                self.make_openers();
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
            (_, Message::LastUnderKey) => {
                if let Some(opener) = &mut self.directions[side].opener {
                    opener.advance(&out.context.keys);
                }
            }
            _ => {}
        }
    }

    fn client_hello(&mut self, hello: ClientHello, origin: Origin, out: &mut Outlet<'_>) {
        if hello.extensions.early_data {
            self.early = EarlyData::Offered(Box::default());
        }
        self.negotiation.client_hello(hello, origin, out);
        self.make_openers();
    }

    /// Once both hellos are in. A renegotiation leaves the old keys in use until ChangeCipherSpec.
    fn make_openers(&mut self) {
        for side in Side::BOTH {
            let direction = &mut self.directions[side];
            if direction.opener.is_none() {
                direction.opener = self.negotiation.opener(side, false);
            }
        }
    }

    /// `accepted` is the server's answer, if it could be read.
    fn settle_early_data(&mut self, accepted: Option<bool>, out: &mut Outlet<'_>) {
        let EarlyData::Offered(held) = &mut self.early else { return };
        let held = std::mem::take(&mut **held);
        self.early = if accepted == Some(false) { EarlyData::Ignored } else { EarlyData::Settled };
        if accepted == Some(true) {
            self.directions[Side::Client].opener = self.negotiation.opener(Side::Client, true);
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
