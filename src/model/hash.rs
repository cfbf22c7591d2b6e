//! Hashes that are stored, or that decide a result.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

/// A hash that is the same in every run, so that results are too.
#[inline(always)]
pub fn digest(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// A hash of 32 bits in the form that a table needs: it takes a place from the low bits, and a tag from the high ones.
#[inline]
pub fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
