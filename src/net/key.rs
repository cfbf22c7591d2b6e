//! What tells one connection from another.

use std::hash::{Hash, Hasher};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// What both directions of a connection have in common: two addresses, two ports and the tunnel.
///
/// Separate words compare in line. An array would call `memcmp`, which took 2% of the benchmark's churn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConnectionKey {
    low_halves: (u64, u64),
    ports_and_tunnel: u64,
    high_halves: (u64, u64),
}

impl Hash for ConnectionKey {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        for (first, second) in [self.low_halves, self.high_halves] {
            hasher.write_u128(u128::from(first) << 64 | u128::from(second));
        }
        hasher.write_u64(self.ports_and_tunnel);
    }
}

impl ConnectionKey {
    /// Tells apart equal addresses in different tunnels. It is 0 outside any.
    pub(super) fn tunnel(&self) -> u32 {
        self.ports_and_tunnel as u32
    }

    pub(super) fn set_tunnel(&mut self, tunnel: u32) {
        self.ports_and_tunnel ^= u64::from(self.tunnel() ^ tunnel);
    }

    /// The source and the destination of one direction.
    pub(super) fn hosts(&self, forward: bool, is_v6: bool) -> Hosts {
        let (first, second) =
            ([self.low_halves.0, self.high_halves.0], [self.low_halves.1, self.high_halves.1]);
        let (source, destination) = if forward { (first, second) } else { (second, first) };
        Hosts { source, destination, is_v6 }
    }
}

/// A source and a destination, as whole words: `IpAddr` is unaligned, and copying it stalls the processor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hosts {
    source: [u64; 2],
    destination: [u64; 2],
    pub is_v6: bool,
}

impl Hosts {
    /// IPv4 addresses take their IPv4-mapped form, so that they equal no IPv6 address.
    pub fn v4(source: Ipv4Addr, destination: Ipv4Addr) -> Self {
        let words = |address: Ipv4Addr| [0xffff << 32 | u64::from(address.to_bits()), 0];
        Self { source: words(source), destination: words(destination), is_v6: false }
    }

    pub fn v6(source: Ipv6Addr, destination: Ipv6Addr) -> Self {
        let words = |bits: u128| [bits as u64, (bits >> 64) as u64];
        Self {
            source: words(source.to_bits()),
            destination: words(destination.to_bits()),
            is_v6: true,
        }
    }

    /// The key outside any tunnel, and whether the source is the end that the key lists first.
    #[inline(always)]
    pub fn connection_key(&self, ports: [u16; 2]) -> (ConnectionKey, bool) {
        let end = |[low, high]: [u64; 2], port| (low, high, port);
        let (source, destination) = (end(self.source, ports[0]), end(self.destination, ports[1]));
        let forward = source <= destination;
        let (first, second) = if forward { (source, destination) } else { (destination, source) };
        let key = ConnectionKey {
            low_halves: (first.0, second.0),
            ports_and_tunnel: u64::from(first.2) << 48 | u64::from(second.2) << 32,
            high_halves: (first.1, second.1),
        };
        (key, forward)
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
