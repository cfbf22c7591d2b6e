//! One direction of permessage-deflate.

use flate2::{Decompress, FlushDecompress, Status};

use crate::limits::transport::INFLATED_MESSAGE_BYTES;
use crate::model::{Chunk, Overhead, Side};
use crate::transport::outlet::Outlet;
use crate::transport::stream::Inner;

/// How far back a message can refer.
const WINDOW: usize = 32 * 1024;
/// The sender leaves these bytes off the end of each message.
const TRAILER: &[u8] = &[0, 0, 0xff, 0xff];
/// What zlib allocates for a stream: its tables and its window.
const STREAM_BYTES: usize = 48 * 1024;

/// Why the rest of a message cannot be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    Corrupt,
    /// It may only refer to a message that was not read.
    HistoryMissing,
    TooLong,
}

/// Between messages it keeps only their text, which for a quiet device is far less than a zlib stream.
#[derive(Default)]
pub struct Inflater {
    /// The sender compresses each message by itself.
    pub independent_messages: bool,
    history: Vec<u8>,
    history_incomplete: bool,
    stream: Option<Box<Decompress>>,
    /// The message had a final block, so its remaining bytes mean nothing.
    ended: bool,
    /// The message's bytes so far.
    wire_len: usize,
    inflated_len: usize,
}

impl Inflater {
    /// Inflates part of a message into `inner`. `chunk.ends_write` marks the last part, which may be empty.
    pub fn take(
        &mut self,
        side: Side,
        chunk: Chunk<'_>,
        inner: &mut Inner,
        out: &mut Outlet<'_>,
    ) -> Result<(), Failure> {
        let mut stream = self.stream.take().unwrap_or_else(|| self.begin(out));
        let mut text = std::mem::take(&mut out.context.scratch.inflated);
        text.clear();
        text.reserve(WINDOW);
        self.wire_len += chunk.bytes.len();
        let parts = [chunk.bytes, if chunk.ends_write { TRAILER } else { &[] }];
        let result = parts.into_iter().try_for_each(|mut input| {
            while !self.ended {
                let before = stream.total_in();
                let status = stream.decompress_vec(input, &mut text, FlushDecompress::None);
                self.ended = status.map_err(|_| self.blame())? == Status::StreamEnd;
                input = &input[(stream.total_in() - before) as usize..];
                if text.len() < text.capacity() {
                    break;
                }
                self.hand_on(side, Chunk { bytes: &text, ends_write: false, ..chunk }, inner, out);
                text.clear();
                if self.inflated_len > INFLATED_MESSAGE_BYTES {
                    return Err(Failure::TooLong);
                }
            }
            Ok(())
        });
        if result.is_ok() {
            self.hand_on(side, Chunk { bytes: &text, ..chunk }, inner, out);
        }
        out.context.scratch.inflated = text;
        if result.is_ok() && !chunk.ends_write {
            self.stream = Some(stream);
            return result;
        }
        out.context.scratch.deflate_stream = Some(stream);
        match result {
            Ok(()) => {
                out.overhead(
                    side,
                    Overhead::WebSocket,
                    self.wire_len.saturating_sub(self.inflated_len),
                );
                self.end_message(side, out);
            }
            Err(_) => self.lose_track(side, out),
        }
        result
    }

    /// Some of the sender's compressed bytes will not be read.
    pub fn lose_track(&mut self, side: Side, out: &mut Outlet<'_>) {
        (self.history, self.history_incomplete, self.stream) = (Vec::new(), true, None);
        self.end_message(side, out);
    }

    pub fn is_inside_message(&self) -> bool {
        self.stream.is_some()
    }

    pub fn held_bytes(&self) -> usize {
        self.history.capacity() + if self.is_inside_message() { STREAM_BYTES } else { 0 }
    }

    fn begin(&mut self, out: &mut Outlet<'_>) -> Box<Decompress> {
        let spare = out.context.scratch.deflate_stream.take();
        let mut stream = spare.unwrap_or_else(|| Box::new(Decompress::new(false)));
        stream.reset(false);
        if !self.history.is_empty() {
            self.history_incomplete |= stream.set_dictionary(&self.history).is_err();
        }
        stream
    }

    fn blame(&self) -> Failure {
        if self.history_incomplete && !self.independent_messages {
            Failure::HistoryMissing
        } else {
            Failure::Corrupt
        }
    }

    fn hand_on(&mut self, side: Side, chunk: Chunk<'_>, inner: &mut Inner, out: &mut Outlet<'_>) {
        self.inflated_len += chunk.bytes.len();
        if !self.independent_messages {
            // Trimming only at twice the window keeps the copying rare.
            let recent = &chunk.bytes[chunk.bytes.len().saturating_sub(WINDOW)..];
            if self.history.len() + recent.len() > 2 * WINDOW {
                self.history.drain(..self.history.len() + recent.len() - WINDOW);
            }
            self.history.extend_from_slice(recent);
        }
        inner.data(side, Chunk { place: None, ..chunk }, out);
    }

    fn end_message(&mut self, side: Side, out: &mut Outlet<'_>) {
        out.overhead(
            side,
            Overhead::SavedByCompression,
            self.inflated_len.saturating_sub(self.wire_len),
        );
        (self.wire_len, self.inflated_len, self.ended) = (0, 0, false);
    }
}
