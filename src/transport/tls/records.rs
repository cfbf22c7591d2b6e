//! Cuts one direction's bytes into records, and finds the next record after a gap.

use crate::limits::transport::SPARE_RECORD_BUFFERS;
use crate::model::{Chunk, Gap, GapCause, Origin};
use crate::transport::held::Event;
use crate::transport::outlet::Outlet;

pub const HEADER_LEN: usize = 5;
pub const LONGEST_PLAINTEXT: usize = 1 << 14;
pub const LONGEST_BODY: usize = LONGEST_PLAINTEXT + 2048;

/// What a record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    ChangeCipherSpec,
    Alert,
    Handshake,
    Application,
    Heartbeat,
}

impl Content {
    pub fn from_byte(byte: u8) -> Option<Self> {
        Some(match byte {
            20 => Self::ChangeCipherSpec,
            21 => Self::Alert,
            22 => Self::Handshake,
            23 => Self::Application,
            24 => Self::Heartbeat,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub content: Content,
    /// Of the body.
    pub len: usize,
}

impl Header {
    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let &[content, 3, 0..=4, high, low, ..] = bytes else { return None };
        let len = usize::from(u16::from_be_bytes([high, low]));
        (len <= LONGEST_BODY).then_some(Self { content: Content::from_byte(content)?, len })
    }

    fn record_len(self) -> usize {
        HEADER_LEN + self.len
    }
}

/// A record, with its header.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub header: Header,
    pub bytes: &'a [u8],
    pub origin: Origin,
}

impl<'a> Record<'a> {
    /// The record at the start of `bytes`, if all of it is there.
    pub fn first(bytes: &'a [u8], origin: Origin) -> Option<Self> {
        let header = Header::parse(bytes)?;
        Some(Self { header, bytes: bytes.get(..header.record_len())?, origin })
    }

    pub fn body(&self) -> &'a [u8] {
        &self.bytes[HEADER_LEN..]
    }
}

/// The next thing in a stream of records.
pub enum Piece<'a> {
    Whole(Record<'a>),
    /// A record up to the hole in it.
    Truncated(Record<'a>, Gap),
    /// Bytes whose records cannot be counted.
    Lost(Gap),
    /// A record should begin here, and none does.
    Stray(Origin),
}

/// Where the next record could begin, in bytes that begin anywhere.
pub fn find_record(bytes: &[u8]) -> Option<usize> {
    // Away from the start, only the commonest header is distinctive enough.
    let inside = memchr::memchr_iter(23, bytes).filter(|&at| bytes[at..].starts_with(&[23, 3, 3]));
    std::iter::once(0)
        .chain(inside)
        .find(|&at| Header::parse(&bytes[at..]).is_some_and(|header| header.len > 0))
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Alignment {
    #[default]
    Known,
    Searching,
    /// A header was found by searching, and the next has not confirmed it yet.
    Guessed,
}

#[derive(Default)]
pub struct Records {
    alignment: Alignment,
    /// The start of a record that straddles segments.
    partial: Vec<u8>,
    partial_origin: Origin,
    /// What is still to come of a record with a hole.
    to_skip: usize,
}

impl Records {
    /// For a stream that may begin inside a record.
    pub fn late() -> Self {
        Self { alignment: Alignment::Searching, ..Self::default() }
    }

    pub fn take(
        &mut self,
        event: Event<'_>,
        out: &mut Outlet<'_>,
        mut emit: impl FnMut(Piece<'_>, &mut Outlet<'_>),
    ) {
        match event {
            Event::Data(chunk) => self.data(chunk, out, &mut emit),
            Event::Gap(gap) => self.gap(gap, out, &mut emit),
        }
    }

    /// Gives up on the record that has only begun.
    pub fn finish(
        &mut self,
        out: &mut Outlet<'_>,
        mut emit: impl FnMut(Piece<'_>, &mut Outlet<'_>),
    ) {
        if self.partial.len() >= HEADER_LEN {
            let gap =
                Gap { len: Some(0), cause: GapCause::Unreadable, origin: self.partial_origin };
            self.gap(gap, out, &mut emit);
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.partial.capacity()
    }

    fn data(
        &mut self,
        chunk: Chunk<'_>,
        out: &mut Outlet<'_>,
        emit: &mut impl FnMut(Piece<'_>, &mut Outlet<'_>),
    ) {
        let skipped = self.to_skip.min(chunk.bytes.len());
        self.to_skip -= skipped;
        let mut bytes = &chunk.bytes[skipped..];
        while !bytes.is_empty() {
            let trusted = self.alignment == Alignment::Known;
            if self.alignment == Alignment::Searching {
                let found = find_record(bytes);
                let passed = found.unwrap_or(bytes.len());
                if passed > 0 {
                    let gap = Gap {
                        len: Some(passed as u32),
                        cause: GapCause::Unreadable,
                        origin: chunk.origin,
                    };
                    emit(Piece::Lost(gap), out);
                }
                let Some(at) = found else { return };
                (bytes, self.alignment) = (&bytes[at..], Alignment::Guessed);
            } else if self.partial.is_empty() && Header::parse(bytes).is_some() {
                self.alignment = Alignment::Known;
            }
            if self.partial.is_empty() {
                if let Some(record) = Record::first(bytes, chunk.origin) {
                    bytes = &bytes[record.bytes.len()..];
                    emit(Piece::Whole(record), out);
                    continue;
                }
                self.partial = out.context.scratch.record_buffers.pop().unwrap_or_default();
                self.partial_origin = chunk.origin;
            }
            if !self.fill(HEADER_LEN, &mut bytes) {
                return;
            }
            match Header::parse(&self.partial) {
                Some(header) if !self.fill(header.record_len(), &mut bytes) => return,
                Some(header) => {
                    let origin = Origin { sent: chunk.origin.sent, ..self.partial_origin };
                    emit(Piece::Whole(Record { header, bytes: &self.partial, origin }), out);
                }
                None => {
                    self.alignment = Alignment::Searching;
                    if trusted {
                        emit(Piece::Stray(self.partial_origin), out);
                    }
                    emit(
                        Piece::Lost(Gap {
                            len: Some(0),
                            cause: GapCause::Unreadable,
                            origin: chunk.origin,
                        }),
                        out,
                    );
                }
            }
            self.recycle(out);
        }
    }

    /// Moves bytes into the partial record until it is `len` long, and says whether it is.
    fn fill(&mut self, len: usize, bytes: &mut &[u8]) -> bool {
        let (taken, rest) = bytes.split_at(len.saturating_sub(self.partial.len()).min(bytes.len()));
        self.partial.extend_from_slice(taken);
        *bytes = rest;
        self.partial.len() >= len
    }

    fn gap(
        &mut self,
        gap: Gap,
        out: &mut Outlet<'_>,
        emit: &mut impl FnMut(Piece<'_>, &mut Outlet<'_>),
    ) {
        if let Some(header) = Header::parse(&self.partial) {
            self.to_skip = header.record_len() - self.partial.len();
            let start = Record { header, bytes: &self.partial, origin: self.partial_origin };
            emit(Piece::Truncated(start, gap), out);
        }
        self.recycle(out);
        match gap.len.and_then(|len| self.to_skip.checked_sub(len as usize)) {
            Some(left) => self.to_skip = left,
            None => {
                (self.to_skip, self.alignment) = (0, Alignment::Searching);
                emit(Piece::Lost(gap), out);
            }
        }
    }

    /// Lets other connections use the buffer, so that an idle one holds none.
    fn recycle(&mut self, out: &mut Outlet<'_>) {
        let mut buffer = std::mem::take(&mut self.partial);
        let spare = &mut out.context.scratch.record_buffers;
        if buffer.capacity() > 0 && spare.len() < SPARE_RECORD_BUFFERS {
            buffer.clear();
            spare.push(buffer);
        }
    }
}
