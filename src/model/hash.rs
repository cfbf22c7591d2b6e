//! Hashes that are stored in 32 bits.

/// The form that a hash table needs: it takes a place from the low bits, and a tag from the high ones.
#[inline]
pub fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
