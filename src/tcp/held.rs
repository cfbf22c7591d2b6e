//! Segments that wait their turn: behind a hole, or for the peer's bytes that they acknowledge.

use std::collections::VecDeque;

use crate::model::{Origin, Seq};

/// A stretch of one direction's stream.
#[derive(Clone, Copy, Debug)]
pub struct Piece<B> {
    pub seq: Seq,
    /// Its length on the wire. The capture may have cut `bytes` shorter.
    pub len: u32,
    pub bytes: B,
    pub origin: Origin,
    pub ends_write: bool,
    /// A FIN follows it.
    pub fin: bool,
}

impl<B: AsRef<[u8]>> Piece<B> {
    pub fn end(&self) -> Seq {
        self.seq + self.len
    }

    /// The `len` bytes after the first `skip`.
    #[inline]
    pub fn part(&self, skip: u32, len: u32) -> Piece<&[u8]> {
        let bytes = self.bytes.as_ref().get(skip as usize..).unwrap_or_default();
        let is_last = skip + len == self.len;
        Piece {
            seq: self.seq + skip,
            len,
            bytes: &bytes[..bytes.len().min(len as usize)],
            origin: self.origin,
            ends_write: self.ends_write && is_last,
            fin: self.fin && is_last,
        }
    }
}

/// Pieces in order, none overlapping another.
#[derive(Default)]
pub struct Held {
    pieces: VecDeque<Piece<Box<[u8]>>>,
    bytes: usize,
}

impl Held {
    /// Holds what is new in `piece`, and returns how much that is. Where copies differ, the first stands.
    pub fn insert(&mut self, piece: Piece<&[u8]>) -> u32 {
        let mut index =
            self.pieces.partition_point(|held| held.len > 0 && held.end() - piece.seq <= 0);
        let (mut at, mut new) = (0, 0);
        while at < piece.len {
            let next =
                self.pieces.get(index).map(|held| (held.seq - piece.seq, held.end() - piece.seq));
            let (free_until, resume) = next.map_or((piece.len, piece.len), |(start, end)| {
                (piece.len.min(start.max(0).unsigned_abs()), end.max(0).unsigned_abs())
            });
            if at < free_until {
                self.put(index, Piece { fin: false, ..piece.part(at, free_until - at) });
                new += free_until - at;
                index += 1;
            }
            at = resume.max(free_until);
            index += 1;
        }
        if piece.fin
            && self.pieces.back().is_none_or(|last| !last.fin && last.end() - piece.end() <= 0)
        {
            self.put(self.pieces.len(), piece.part(piece.len, 0));
        }
        new
    }

    fn put(&mut self, index: usize, piece: Piece<&[u8]>) {
        let Piece { seq, len, bytes, origin, ends_write, fin } = piece;
        self.bytes += bytes.len();
        self.pieces.insert(index, Piece { seq, len, bytes: bytes.into(), origin, ends_write, fin });
    }

    pub fn front(&self) -> Option<&Piece<Box<[u8]>>> {
        self.pieces.front()
    }

    pub fn pop(&mut self) -> Option<Piece<Box<[u8]>>> {
        self.pieces.pop_front().inspect(|piece| self.bytes -= piece.bytes.len())
    }

    pub fn count(&self) -> usize {
        self.pieces.len()
    }

    pub fn heap_size(&self) -> usize {
        self.bytes + self.pieces.capacity() * size_of::<Piece<Box<[u8]>>>()
    }
}
