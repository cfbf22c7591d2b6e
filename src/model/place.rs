//! Where unwrapped bytes lie in the TCP stream, so that secrets can be overwritten there.

use std::ops::Range;

use super::segment::Seq;

/// Where some bytes end in the TCP stream, and how they are written there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The sequence number after the last of them.
    pub end: Seq,
    /// WebSocket's masking key, turned so that a byte's sequence number modulo 4 is its index. Otherwise zeros.
    pub key: [u8; 4],
}

impl Place {
    pub const fn plain(end: Seq) -> Self {
        Self { end, key: [0; 4] }
    }

    /// The place of the same bytes without the last `count`.
    pub fn without_last(self, count: usize) -> Self {
        Self { end: self.end + (count as u32).wrapping_neg(), ..self }
    }

    /// The place of `len` bytes that are masked with `key`, beginning `offset` bytes into their frame's payload.
    pub fn masked(self, len: usize, mut key: [u8; 4], offset: u64) -> Self {
        let start = self.without_last(len).end.0;
        key.rotate_left(((offset as u32).wrapping_sub(start) % 4) as usize);
        Self { key, ..self }
    }
}

/// What a layer around MQTT has read.
#[derive(Clone, Copy, Debug)]
pub enum LayerPart<'a> {
    /// Bytes that it has used up, with the secrets among them. Inside another layer they may have no place.
    Bytes { place: Option<Place>, len: usize, secrets: &'a [Range<usize>] },
    /// TLS begins with this sequence number.
    TlsStart(Seq),
    /// The random of a client's hello, by which a key log names the connection.
    ClientRandom([u8; 32]),
}
