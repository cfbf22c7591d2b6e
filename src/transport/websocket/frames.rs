//! Streams one direction's frames into the next layer.

use super::header::{Header, LONGEST_HEADER, Opcode, find_frame};
use super::inflate::{Failure, Inflater};
use crate::limits::transport::INFLATED_MESSAGE_BYTES;
use crate::model::{Chunk, Gap, GapCause, NoticeKind, Origin, Overhead, Side};
use crate::transport::outlet::Outlet;
use crate::transport::prefix::Match;
use crate::transport::stream::Inner;
use crate::transport::text::quote;

#[derive(Clone, Copy)]
enum Position {
    Header { bytes: [u8; LONGEST_HEADER], len: usize },
    Payload { header: Header, done: u64 },
    Searching,
}

impl Position {
    const BETWEEN_FRAMES: Self = Self::Header { bytes: [0; LONGEST_HEADER], len: 0 };
}

/// How the payload of the message in progress is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Message {
    Plain,
    Compressed,
    Unreadable,
}

/// What is reported once for each direction, however often it happens.
#[derive(Clone, Copy)]
enum Problem {
    TextFrame,
    Masking,
    Framing,
    Compression,
    HistoryMissing,
    TooLong,
}

pub struct Frames {
    side: Side,
    position: Position,
    message: Option<Message>,
    /// The position once came from a search, so a bad header is not the sender's fault for certain.
    guessed: bool,
    /// Whether the upgrade agreed on compression, if the capture has it.
    deflate: Option<bool>,
    inflater: Inflater,
    close_payload: Vec<u8>,
    reported: u8,
}

impl Frames {
    pub fn new(side: Side) -> Self {
        Self {
            side,
            position: Position::BETWEEN_FRAMES,
            message: None,
            guessed: false,
            deflate: None,
            inflater: Inflater::default(),
            close_payload: Vec::new(),
            reported: 0,
        }
    }

    pub fn agree(&mut self, deflate: bool, independent_messages: bool) {
        (self.deflate, self.inflater.independent_messages) = (Some(deflate), independent_messages);
    }

    pub fn data(&mut self, chunk: Chunk<'_>, inner: &mut Inner, out: &mut Outlet<'_>) {
        let Chunk { mut bytes, origin, .. } = chunk;
        while !bytes.is_empty() {
            let place_of_next =
                |len: usize| chunk.place.map(|it| it.without_last(bytes.len() - len));
            let used = match self.position {
                Position::Searching => {
                    let Some(at) = find_frame(bytes, self.side, out.context) else { return };
                    self.position = Position::BETWEEN_FRAMES;
                    at
                }
                Position::Header { bytes: mut start, len: had } => {
                    let taken = bytes.len().min(LONGEST_HEADER - had);
                    start[had..had + taken].copy_from_slice(&bytes[..taken]);
                    match Header::parse(&start[..had + taken]) {
                        Match::Maybe => {
                            self.position = Position::Header { bytes: start, len: had + taken };
                            taken
                        }
                        Match::Yes(header) => {
                            out.used(self.side, place_of_next(header.len - had), header.len, &[]);
                            self.begin(header, origin, inner, out);
                            header.len - had
                        }
                        Match::No => {
                            let text = format!(
                                "no WebSocket frame begins {:02x} {:02x}",
                                start[0], start[1]
                            );
                            self.broken(Problem::Framing, origin, &text, out);
                            self.lose_place(unreadable(origin), inner, out);
                            1
                        }
                    }
                }
                Position::Payload { header, done } => {
                    let part = &bytes[..bytes.len().min((header.payload_len - done) as usize)];
                    let place = place_of_next(part.len());
                    self.payload(header, done, Chunk { bytes: part, place, ..chunk }, inner, out);
                    part.len()
                }
            };
            bytes = &bytes[used..];
        }
    }

    pub fn gap(&mut self, gap: Gap, inner: &mut Inner, out: &mut Outlet<'_>) {
        match (self.position, gap.len.map(u64::from)) {
            (Position::Payload { header, done }, Some(len)) if len <= header.payload_len - done => {
                match self.message {
                    _ if header.opcode.is_control() => self.close_payload.clear(),
                    Some(Message::Plain) => inner.gap(self.side, gap, out),
                    _ => self.abandon_message(gap, inner, out),
                }
                self.advance(header, done + len);
            }
            _ => self.lose_place(gap, inner, out),
        }
    }

    /// The next frame could begin anywhere.
    pub fn start_late(&mut self, out: &mut Outlet<'_>) {
        (self.position, self.message, self.guessed) = (Position::Searching, None, true);
        self.close_payload.clear();
        self.inflater.lose_track(self.side, out);
    }

    /// Frees what decompression holds.
    pub fn finish(&mut self, now: Origin, inner: &mut Inner, out: &mut Outlet<'_>) {
        if self.inflater.is_inside_message() {
            self.abandon_message(unreadable(now), inner, out);
        } else if self.inflater.held_bytes() > 0 {
            self.inflater.lose_track(self.side, out);
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.inflater.held_bytes() + self.close_payload.capacity()
    }

    fn lose_place(&mut self, gap: Gap, inner: &mut Inner, out: &mut Outlet<'_>) {
        self.start_late(out);
        inner.gap(self.side, Gap { len: None, ..gap }, out);
    }

    fn abandon_message(&mut self, gap: Gap, inner: &mut Inner, out: &mut Outlet<'_>) {
        self.message = Some(Message::Unreadable);
        self.inflater.lose_track(self.side, out);
        inner.gap(self.side, Gap { len: None, ..gap }, out);
    }

    fn begin(&mut self, header: Header, origin: Origin, inner: &mut Inner, out: &mut Outlet<'_>) {
        out.overhead(self.side, Overhead::WebSocket, header.len);
        if header.sender() != self.side {
            let text = match self.side {
                Side::Client => "a WebSocket frame from the client is not masked",
                Side::Server => "a WebSocket frame from the broker is masked",
            };
            self.broken(Problem::Masking, origin, text, out);
        }
        if header.opcode == Opcode::Text && self.is_first(Problem::TextFrame) {
            out.notice(
                NoticeKind::TextFrame,
                self.side,
                origin,
                "a WebSocket text frame, where MQTT needs binary",
            );
        }
        match (header.opcode, self.message) {
            (Opcode::Close | Opcode::Heartbeat, _) | (Opcode::Continuation, Some(_)) => {}
            (Opcode::Continuation, None) => {
                self.broken(
                    Problem::Framing,
                    origin,
                    "a WebSocket frame continues a message that never began",
                    out,
                );
                self.message = Some(Message::Plain);
                if self.deflate == Some(true) {
                    self.abandon_message(unreadable(origin), inner, out);
                }
            }
            (Opcode::Text | Opcode::Binary, unfinished) => {
                if unfinished.is_some() {
                    self.broken(
                        Problem::Framing,
                        origin,
                        "a WebSocket message begins inside another",
                        out,
                    );
                }
                if self.inflater.is_inside_message() {
                    self.abandon_message(unreadable(origin), inner, out);
                }
                if header.compressed && self.deflate != Some(true) {
                    self.unannounced_compression(origin, out);
                }
                self.message =
                    Some(if header.compressed { Message::Compressed } else { Message::Plain });
            }
        }
        self.position = Position::Payload { header, done: 0 };
        if header.payload_len == 0 {
            self.payload(
                header,
                0,
                Chunk { bytes: &[], origin, ends_write: false, place: None },
                inner,
                out,
            );
        }
    }

    fn unannounced_compression(&mut self, origin: Origin, out: &mut Outlet<'_>) {
        if self.deflate.is_some() {
            let text =
                "a WebSocket message is compressed, though the upgrade agreed on no compression";
            self.broken(Problem::Compression, origin, text, out);
        } else {
            self.deflate = Some(true);
            out.describe(|wrapping| wrapping.websocket.get_or_insert_default().compressed = true);
        }
    }

    fn payload(
        &mut self,
        header: Header,
        done: u64,
        chunk: Chunk<'_>,
        inner: &mut Inner,
        out: &mut Outlet<'_>,
    ) {
        let Chunk { bytes: part, origin, place, .. } = chunk;
        let ends_frame = done + part.len() as u64 == header.payload_len;
        if header.opcode.is_control() {
            out.overhead(self.side, Overhead::WebSocket, part.len());
            out.used(self.side, place, part.len(), &[]);
            if header.opcode == Opcode::Close {
                self.close(header, done, part, origin, out);
            }
        } else {
            let mut unmasked = std::mem::take(&mut out.context.scratch.unmasked);
            unmasked.clear();
            if header.mask.is_some() {
                header.unmask(done, part, &mut unmasked);
            }
            let bytes = if header.mask.is_some() { &unmasked } else { part };
            let place =
                place.map(|it| it.masked(part.len(), header.mask.unwrap_or_default(), done));
            let chunk = Chunk { bytes, origin, ends_write: ends_frame && header.last, place };
            match self.message {
                Some(Message::Plain) => inner.data(self.side, chunk, out),
                Some(Message::Compressed) => self.inflate(chunk, inner, out),
                Some(Message::Unreadable) | None => {}
            }
            out.context.scratch.unmasked = unmasked;
        }
        self.advance(header, done + part.len() as u64);
    }

    fn advance(&mut self, header: Header, done: u64) {
        if done < header.payload_len {
            self.position = Position::Payload { header, done };
            return;
        }
        self.position = Position::BETWEEN_FRAMES;
        if header.last && !header.opcode.is_control() {
            self.message = None;
        }
    }

    fn inflate(&mut self, chunk: Chunk<'_>, inner: &mut Inner, out: &mut Outlet<'_>) {
        let Err(failure) = self.inflater.take(self.side, chunk, inner, out) else {
            return out.used(self.side, chunk.place, chunk.bytes.len(), &[]);
        };
        let (side, origin) = (self.side, chunk.origin);
        match failure {
            Failure::Corrupt => {
                self.broken(
                    Problem::Compression,
                    origin,
                    "a compressed WebSocket message does not inflate",
                    out,
                );
            }
            Failure::HistoryMissing if self.is_first(Problem::HistoryMissing) => {
                let text =
                    "compressed WebSocket messages refer to earlier ones that could not be read";
                out.notice(NoticeKind::Step, side, origin, text);
            }
            Failure::TooLong if self.is_first(Problem::TooLong) => {
                let text = format!(
                    "a WebSocket message inflates to more than {} MiB; the rest of it is skipped",
                    INFLATED_MESSAGE_BYTES >> 20
                );
                out.notice(NoticeKind::LimitReached, side, origin, text);
            }
            Failure::HistoryMissing | Failure::TooLong => {}
        }
        self.abandon_message(unreadable(origin), inner, out);
    }

    fn close(
        &mut self,
        header: Header,
        done: u64,
        part: &[u8],
        origin: Origin,
        out: &mut Outlet<'_>,
    ) {
        header.unmask(done, part, &mut self.close_payload);
        if self.close_payload.len() as u64 == header.payload_len {
            let text = describe_close(&std::mem::take(&mut self.close_payload));
            out.notice(NoticeKind::Goodbye, self.side, origin, text);
        }
    }

    fn broken(&mut self, problem: Problem, origin: Origin, text: &str, out: &mut Outlet<'_>) {
        if !self.guessed && self.is_first(problem) {
            out.notice(NoticeKind::WebSocketBroken, self.side, origin, text);
        }
    }

    fn is_first(&mut self, problem: Problem) -> bool {
        let bit = 1 << problem as u8;
        let first = self.reported & bit == 0;
        self.reported |= bit;
        first
    }
}

fn unreadable(origin: Origin) -> Gap {
    Gap { len: None, cause: GapCause::Unreadable, origin }
}

fn describe_close(payload: &[u8]) -> String {
    let Some((&code, reason)) = payload.split_first_chunk() else {
        return "WebSocket close".into();
    };
    let code = u16::from_be_bytes(code);
    let meaning = match code {
        1000 => " (normal)",
        1001 => " (going away)",
        1002 => " (protocol error)",
        1003 => " (it cannot take this type of frame)",
        1007 => " (invalid text)",
        1008 => " (against its policy)",
        1009 => " (a message was too big)",
        1011 => " (internal error)",
        1012 => " (restarting)",
        1013 => " (try again later)",
        _ => "",
    };
    let separator = if reason.is_empty() { "" } else { ": " };
    format!("WebSocket close {code}{meaning}{separator}{}", quote(reason))
}
