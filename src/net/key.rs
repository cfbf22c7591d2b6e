//! What tells one connection from another.

use std::hash::{BuildHasher, Hasher};

use ahash::RandomState;

/// What both directions of a connection have in common: two addresses as halves, then the ports and the tunnel.
#[derive(Clone, Copy, Debug, Eq)]
pub struct FlowKey([u64; 5]);

impl FlowKey {
    /// The key, and whether the source is the end that the key lists first.
    #[inline]
    pub(super) fn new(
        source: ([u64; 2], u16),
        destination: ([u64; 2], u16),
        is_v6: bool,
        tunnel: u32,
    ) -> (Self, bool) {
        let order = |([low, high], port): ([u64; 2], u16)| (low, high, port);
        let forward = order(source) <= order(destination);
        let (first, second) = if forward { (source, destination) } else { (destination, source) };
        let rest = u64::from(first.1) << 48 | u64::from(second.1) << 32 | u64::from(tunnel);
        // As IPv6 maps them, so that they are no addresses of its own.
        let mapped = if is_v6 { 0 } else { 0xffff << 32 };
        (Self([first.0[0] | mapped, second.0[0] | mapped, rest, first.0[1], second.0[1]]), forward)
    }

    #[inline]
    pub fn hash(&self, state: &RandomState) -> u32 {
        let mut hasher = state.build_hasher();
        let [first, second, rest, first_high, second_high] = self.0.map(u128::from);
        hasher.write_u128(first << 64 | second);
        hasher.write_u128(first_high << 64 | second_high);
        hasher.write_u64(rest as u64);
        hasher.finish() as u32
    }
}

impl PartialEq for FlowKey {
    /// The derived one calls `memcmp`.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).fold(0, |differs, (ours, theirs)| differs | ours ^ theirs) == 0
    }
}
