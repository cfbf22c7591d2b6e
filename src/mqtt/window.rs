//! Consecutive bytes of a stream, with the segments that they came in.

use crate::model::{Chunk, Origin};

/// Where one chunk ends.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub end: usize,
    pub origin: Origin,
    pub ends_write: bool,
}

impl Mark {
    pub fn of(chunk: &Chunk<'_>, end: usize) -> Self {
        Self { end, origin: chunk.origin, ends_write: chunk.ends_write }
    }
}

/// Bytes from the middle of the first packet that are not held.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hole {
    pub at: usize,
    pub len: usize,
    /// How many of them are in no captured datagram.
    pub missed: usize,
    /// The length of the last chunk that was left out.
    pub last: usize,
    /// The capture lacks some of them. Otherwise they were only left out to save memory.
    pub lost: bool,
}

/// Bytes that begin where a packet should. Offsets count held bytes, and so skip the hole.
#[derive(Clone, Copy, Debug)]
pub struct Window<'a> {
    pub bytes: &'a [u8],
    /// Of every chunk that has a byte here.
    pub marks: &'a [Mark],
    /// Where `bytes` begins among the ends of `marks`.
    pub base: usize,
    pub hole: Hole,
    /// A write began at the first byte.
    pub opens_write: bool,
}

impl<'a> Window<'a> {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The bytes before the hole.
    #[inline]
    pub fn head(&self) -> &'a [u8] {
        if self.hole.len == 0 { self.bytes } else { &self.bytes[..self.hole.at] }
    }

    /// The offset at which the first `size` bytes of the stream end, if they are all here.
    #[inline]
    pub fn end_of(&self, size: usize) -> Option<usize> {
        size.checked_sub(self.hole.len)
            .filter(|&end| end <= self.len() && (self.hole.len == 0 || end >= self.hole.at))
    }

    /// What follows the first `count` bytes, and the hole.
    #[inline]
    pub fn after(&self, count: usize) -> Self {
        let base = self.base + count;
        let (mut marks, mut opens_write) = (self.marks, count == 0 && self.opens_write);
        while let [first, rest @ ..] = marks
            && first.end <= base
        {
            opens_write = first.end == base && first.ends_write;
            marks = rest;
        }
        Self { bytes: &self.bytes[count..], marks, base, hole: Hole::default(), opens_write }
    }

    /// The segment with the byte at `offset`, or the last one.
    #[inline]
    pub fn origin_at(&self, offset: usize) -> Origin {
        let index = self.marks.partition_point(|mark| mark.end <= self.base + offset);
        self.marks.get(index).or(self.marks.last()).map(|mark| mark.origin).unwrap_or_default()
    }

    /// The segment in which the first `end` bytes end.
    #[inline]
    pub fn origin_before(&self, end: usize) -> Origin {
        let through_hole =
            self.marks.iter().rfind(|mark| self.hole.len > 0 && mark.end == self.base + end);
        through_hole.map_or_else(|| self.origin_at(end.saturating_sub(1)), |mark| mark.origin)
    }

    /// The offsets at which a write ended.
    pub fn write_ends(&self) -> impl Iterator<Item = usize> + use<'a> {
        let base = self.base;
        self.marks.iter().filter(|mark| mark.ends_write).map(move |mark| mark.end - base)
    }

    pub fn ends_write_at(&self, offset: usize) -> bool {
        let later = &self.marks[self.marks.partition_point(|mark| mark.end < self.base + offset)..];
        later.iter().take_while(|mark| mark.end == self.base + offset).any(|mark| mark.ends_write)
    }

    /// Whether a write ended inside the first `end` bytes.
    #[inline]
    pub fn splits_write_before(&self, end: usize) -> bool {
        self.marks.iter().take_while(|mark| mark.end < self.base + end).any(|mark| mark.ends_write)
    }

    /// The length of the last chunk.
    pub fn last_chunk_len(&self) -> Option<usize> {
        if self.hole.len > 0 && self.hole.at == self.len() {
            return Some(self.hole.last).filter(|_| !self.hole.lost);
        }
        let start = self.marks.iter().nth_back(1).map_or(self.base, |mark| mark.end);
        Some(self.base + self.len() - start).filter(|&len| len > 0)
    }
}

/// Why a decision is wanted, from least to most pressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// More bytes may come at any moment.
    Open,
    /// The peer has spoken, or a moment has passed: whatever is wrong here will get no more evidence.
    Paused,
    /// The sender has been silent for longer than a packet takes.
    Stalled,
    /// And for so long that someone who is watching should be told.
    Abandoned,
    /// The capture has a gap or ends here, so the sender's silence means nothing.
    Interrupted,
    /// The peer ended the connection, perhaps before the sender could finish.
    Dropped,
    /// The sender ended the connection, or had long been silent when it ended.
    Finished,
}

impl Urgency {
    /// Whether no more bytes can continue these.
    pub fn is_final(self) -> bool {
        self >= Self::Interrupted
    }

    /// Whether the sender had the time to write more, and did not.
    pub fn sender_stopped(self) -> bool {
        matches!(self, Self::Stalled | Self::Abandoned | Self::Dropped | Self::Finished)
    }
}
