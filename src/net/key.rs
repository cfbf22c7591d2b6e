//! What tells one connection from another.

use std::hash::{BuildHasher, Hasher};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ahash::RandomState;

/// What both directions of a connection have in common: two addresses, two ports and the tunnel.
///
/// Separate words compare in line. An array would call `memcmp`, which took 2% of the benchmark's churn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConnectionKey {
    low_halves: (u64, u64),
    ports_and_tunnel: u64,
    high_halves: (u64, u64),
}

impl ConnectionKey {
    /// The key, and whether the source is the end that the key lists first.
    #[inline(always)]
    fn new(
        source: ([u64; 2], u16),
        destination: ([u64; 2], u16),
        is_v6: bool,
        tunnel: u32,
    ) -> (Self, bool) {
        let order = |([low, high], port): ([u64; 2], u16)| (low, high, port);
        let forward = order(source) <= order(destination);
        let (first, second) = if forward { (source, destination) } else { (destination, source) };
        let ports_and_tunnel =
            u64::from(first.1) << 48 | u64::from(second.1) << 32 | u64::from(tunnel);
        // IPv4 addresses take their IPv4-mapped form, so that they equal no IPv6 address.
        let mapped = if is_v6 { 0 } else { 0xffff << 32 };
        let low_halves = (first.0[0] | mapped, second.0[0] | mapped);
        (Self { low_halves, ports_and_tunnel, high_halves: (first.0[1], second.0[1]) }, forward)
    }

    pub fn hash(&self, state: &RandomState) -> u32 {
        let mut hasher = state.build_hasher();
        for (first, second) in [self.low_halves, self.high_halves] {
            hasher.write_u128(u128::from(first) << 64 | u128::from(second));
        }
        hasher.write_u64(self.ports_and_tunnel);
        hasher.finish() as u32
    }
}

/// A source and a destination, as whole words: `IpAddr` is unaligned, and copying it stalls the processor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hosts {
    source: [u64; 2],
    destination: [u64; 2],
    is_v6: bool,
}

impl Hosts {
    pub fn new(source: u128, destination: u128, is_v6: bool) -> Self {
        let words = |bits: u128| [bits as u64, (bits >> 64) as u64];
        Self { source: words(source), destination: words(destination), is_v6 }
    }

    #[inline(always)]
    pub fn connection_key(
        &self,
        [source, destination]: [u16; 2],
        tunnel: u32,
    ) -> (ConnectionKey, bool) {
        ConnectionKey::new(
            (self.source, source),
            (self.destination, destination),
            self.is_v6,
            tunnel,
        )
    }

    /// The source and the destination.
    pub fn addresses(&self) -> (IpAddr, IpAddr) {
        let address = |[low, high]: [u64; 2]| match self.is_v6 {
            true => Ipv6Addr::from_bits(u128::from(high) << 64 | u128::from(low)).into(),
            false => Ipv4Addr::from_bits(low as u32).into(),
        };
        (address(self.source), address(self.destination))
    }

    /// The two addresses, the same in both directions.
    pub fn unordered(&self) -> ([u64; 2], [u64; 2]) {
        (self.source.min(self.destination), self.source.max(self.destination))
    }
}
