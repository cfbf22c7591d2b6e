//! Consecutive bytes of a stream, with the segments that they came in.

use crate::model::{Chunk, Origin};

/// A segment this long may have been cut by TCP, whatever its flags say.
pub const FULL_SEGMENT: usize = 1200;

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

/// Bytes that begin where a packet should. An offset counts only the bytes that are held, not those of the hole.
#[derive(Clone, Copy, Debug)]
pub struct Window<'a> {
    pub bytes: &'a [u8],
    /// One for every chunk that has a byte here.
    pub marks: &'a [Mark],
    /// What to add to an offset to compare it with the end of a mark.
    pub base: usize,
    pub hole: Hole,
    /// A write began at the first byte.
    pub opens_write: bool,
}

impl<'a> Window<'a> {
    /// The bytes of one chunk, which ends at `mark`.
    pub fn of_chunk(bytes: &'a [u8], mark: &'a Mark, opens_write: bool) -> Self {
        Self {
            bytes,
            marks: std::slice::from_ref(mark),
            base: 0,
            hole: Hole::default(),
            opens_write,
        }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The bytes before the hole.
    pub fn head(&self) -> &'a [u8] {
        if self.hole.len == 0 { self.bytes } else { &self.bytes[..self.hole.at] }
    }

    /// The offset at which the first `size` bytes of the stream end, if they are all here.
    pub fn end_of(&self, size: usize) -> Option<usize> {
        size.checked_sub(self.hole.len)
            .filter(|&end| end <= self.len() && (self.hole.len == 0 || end >= self.hole.at))
    }

    /// What follows the first `count` bytes, and the hole.
    #[inline(always)]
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
    pub fn origin_at(&self, offset: usize) -> Origin {
        let index = self.marks.partition_point(|mark| mark.end <= self.base + offset);
        self.marks.get(index).or(self.marks.last()).map(|mark| mark.origin).unwrap_or_default()
    }

    /// The segment in which the first `end` bytes end.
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
    #[inline(always)]
    pub fn splits_write_before(&self, end: usize) -> bool {
        self.marks.iter().take_while(|mark| mark.end < self.base + end).any(|mark| mark.ends_write)
    }

    /// Whether the last chunk ends a write, and is too short for TCP to have cut it there.
    pub fn ends_with_short_write(&self) -> bool {
        let start = self.marks.iter().nth_back(1).map_or(self.base, |mark| mark.end);
        let len = match self.hole {
            hole if hole.len == 0 || hole.at < self.len() => self.base + self.len() - start,
            Hole { lost: false, last, .. } => last,
            _ => 0,
        };
        (1..FULL_SEGMENT).contains(&len) && self.ends_write_at(self.len())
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
    /// It has been silent for so long that a live capture should report it.
    Abandoned,
    /// The capture has a gap or ends here, so the sender's silence means nothing.
    Interrupted,
    /// The peer ended the connection or stopped taking bytes, perhaps before the sender could finish.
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
