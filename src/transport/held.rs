//! Bytes and gaps kept back in the order they came, to be played again.

use crate::model::{BySide, Chunk, Gap, Origin, Place, Side};

/// The next thing in one direction of a stream.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    Data(Chunk<'a>),
    Gap(Gap),
}

impl Event<'_> {
    pub fn origin(&self) -> Origin {
        match self {
            Self::Data(chunk) => chunk.origin,
            Self::Gap(gap) => gap.origin,
        }
    }
}

/// What one side sent before its first gap.
#[derive(Clone, Copy, Default)]
pub struct Start<'a> {
    pub bytes: &'a [u8],
    /// A gap follows, so it will not grow.
    pub cut: bool,
}

enum Entry {
    Data { len: usize, origin: Origin, ends_write: bool, place: Option<Place> },
    Gap(Gap),
}

/// Events of both directions.
#[derive(Default)]
pub struct Held {
    entries: Vec<(Side, Entry)>,
    bytes: BySide<Vec<u8>>,
    first_gap: BySide<Option<usize>>,
}

impl Held {
    pub fn push(&mut self, side: Side, event: Event<'_>) {
        let entry = match event {
            Event::Data(Chunk { bytes, origin, ends_write, place }) => {
                self.bytes[side].extend_from_slice(bytes);
                Entry::Data { len: bytes.len(), origin, ends_write, place }
            }
            Event::Gap(gap) => {
                self.first_gap[side].get_or_insert(self.bytes[side].len());
                Entry::Gap(gap)
            }
        };
        self.entries.push((side, entry));
    }

    pub fn start(&self, side: Side) -> Start<'_> {
        let (bytes, gap) = (&self.bytes[side], self.first_gap[side]);
        Start { bytes: &bytes[..gap.unwrap_or(bytes.len())], cut: gap.is_some() }
    }

    pub fn events(&self) -> impl Iterator<Item = (Side, Event<'_>)> {
        let mut unread = BySide(Side::BOTH.map(|side| self.bytes[side].as_slice()));
        self.entries.iter().map(move |(side, entry)| match *entry {
            Entry::Data { len, origin, ends_write, place } => {
                let (bytes, rest) = unread[*side].split_at(len);
                unread[*side] = rest;
                (*side, Event::Data(Chunk { bytes, origin, ends_write, place }))
            }
            Entry::Gap(gap) => (*side, Event::Gap(gap)),
        })
    }

    pub fn held_bytes(&self) -> usize {
        let bytes: usize = self.bytes.0.iter().map(Vec::capacity).sum();
        bytes + self.entries.capacity() * size_of::<(Side, Entry)>()
    }
}
