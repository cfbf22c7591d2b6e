//! gzip and zlib. Their checksums rule out chance, so they need no content type.

use std::io::Read;

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use crate::limits::payload::DOCUMENT_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zlib,
}

impl Compression {
    /// The one whose header these bytes begin with.
    pub fn of(start: &[u8]) -> Option<Self> {
        match *start {
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            [method, flags, ..]
                if method & 0x8f == 8 && u16::from_be_bytes([method, flags]) % 31 == 0 =>
            {
                Some(Self::Zlib)
            }
            _ => None,
        }
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zlib => "zlib",
        }
    }

    /// Nothing if the payload is damaged, has bytes left over or holds too much.
    pub fn inflate(self, mut payload: &[u8]) -> Option<Vec<u8>> {
        let (mut inflated, limit) = (Vec::new(), DOCUMENT_BYTES as u64 + 1);
        let read = match self {
            Self::Gzip => MultiGzDecoder::new(&mut payload).take(limit).read_to_end(&mut inflated),
            Self::Zlib => ZlibDecoder::new(&mut payload).take(limit).read_to_end(&mut inflated),
        };
        (read.ok()? <= DOCUMENT_BYTES && payload.is_empty()).then_some(inflated)
    }
}
