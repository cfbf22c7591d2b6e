//! The segments of one block of frames, in the form that crosses between threads.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::capture::{Block, Content, KernelCounts};
use crate::model::{Time, prefetch};
use crate::net::Headers;

/// Some segments in capture order. Their payloads stay where they were read.
#[derive(Default)]
pub struct Batch {
    pub(super) block: Block,
    pub(super) found: Found,
    pub(super) has_key_logs: bool,
    pub(super) now: Time,
    pub(super) is_live: bool,
    pub(super) bytes_read: u64,
    /// The kernel's account so far, for an interface.
    pub kernel: Option<KernelCounts>,
}

/// Segments, with offsets in place of their payloads.
#[derive(Default)]
pub(super) struct Found {
    segments: Vec<Stored>,
    /// The payloads that are not in the block, because they came in fragments.
    rebuilt: Vec<u8>,
    hasher: RandomState,
}

/// A segment without its payload.
#[derive(Clone, Copy)]
pub struct Stored {
    pub headers: Headers,
    /// The hash of its connection's key.
    pub hash: u32,
    /// The payload's offset in the block. Offsets past the block's end go on into `rebuilt`.
    start: u32,
    len: u32,
}

impl Found {
    /// Moves everything to `other` in one copy. The analysis thread has `other` in its cache, so filling it
    /// field by field would wait for that core at every cache line.
    pub fn move_to(&mut self, other: &mut Self) {
        other.segments.clone_from(&self.segments);
        other.rebuilt.clone_from(&self.rebuilt);
        self.segments.clear();
        self.rebuilt.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, &headers: &Headers, payload: &[u8], block: &[u8]) {
        let start = payload
            .first()
            .map_or(Some(0), |first| block.element_offset(first))
            .unwrap_or_else(|| {
                self.rebuilt.extend_from_slice(payload);
                block.len() + self.rebuilt.len() - payload.len()
            });
        let hash = self.hasher.hash_one(headers.connection_key().0) as u32;
        self.segments.push(Stored {
            headers,
            hash,
            start: start as u32,
            len: payload.len() as u32,
        });
    }
}

impl Batch {
    pub fn block(&self) -> &Block {
        &self.block
    }

    /// The TCP segments.
    #[inline]
    pub fn stored(&self) -> &[Stored] {
        &self.found.segments
    }

    /// The payload of one of them.
    #[inline]
    pub fn payload(&self, stored: &Stored) -> &[u8] {
        let (block, start) = (self.block.bytes(), stored.start as usize);
        let rest = start
            .checked_sub(block.len())
            .map_or_else(|| &block[start..], |at| &self.found.rebuilt[at..]);
        &rest[..stored.len as usize]
    }

    /// Starts to load the first bytes of a segment's payload.
    #[inline]
    pub fn prefetch(&self, stored: &Stored) {
        let start = self.block.bytes().get(stored.start as usize..).filter(|_| stored.len > 0);
        start.and_then(<[u8]>::first_chunk::<128>).into_iter().for_each(prefetch);
    }

    /// TLS key logs that the capture holds. They apply to this batch's segments too.
    pub fn key_logs(&self) -> impl Iterator<Item = &[u8]> {
        let records = if self.has_key_logs { &self.block.records[..] } else { &[] };
        let key_logs = records.iter().filter(|record| record.content == Content::KeyLog);
        key_logs.map(|record| &self.block.bytes()[record.range.clone()])
    }

    /// The time of its first frame of any kind.
    pub fn first_time(&self) -> Option<Time> {
        self.block
            .records
            .iter()
            .find(|record| matches!(record.content, Content::Frame { .. }))
            .map(|record| record.time)
    }

    /// The time of the last frame of any kind, plus the time for which a live source has been idle since.
    /// Before a pipe's first frame it is `Time::default()`.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Whether frames come as they happen, so that someone is waiting to see them. Once true, it stays true.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    /// Bytes read from the files so far, before decompression.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }
}
