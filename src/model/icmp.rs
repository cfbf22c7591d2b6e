//! An ICMP error about a TCP segment, as `net` hands it to `tcp`.

use std::fmt;
use std::net::IpAddr;

use super::{Seq, Time};

/// An ICMP or ICMPv6 error that quotes a TCP segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IcmpError {
    /// The frame that holds the error.
    pub frame: u64,
    /// When it was captured.
    pub time: Time,
    /// The router, firewall or host that sent it.
    pub from: IpAddr,
    /// What it says.
    pub kind: IcmpKind,
    /// The sequence number of the segment that it is about.
    pub seq: Seq,
}

/// Why a segment was not delivered. It displays as the error's usual name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IcmpKind {
    /// A router has no route to the network.
    NetworkUnreachable,
    /// The last router got no answer from the host.
    HostUnreachable,
    /// What a firewall's `REJECT` sends by default. A host's own TCP would send RST.
    PortUnreachable,
    /// A firewall or a routing policy forbids it.
    Prohibited,
    /// The datagram is larger than the next link carries.
    TooBig {
        /// That link's MTU. Old routers leave it 0.
        mtu: u32,
    },
    /// Its hop count ran out, as in a routing loop.
    TimeExceeded,
    /// Any other error.
    Other {
        /// The message's type.
        icmp_type: u8,
        /// The message's code.
        code: u8,
    },
}

impl fmt::Display for IcmpKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NetworkUnreachable => f.write_str("network unreachable"),
            Self::HostUnreachable => f.write_str("host unreachable"),
            Self::PortUnreachable => f.write_str("port unreachable"),
            Self::Prohibited => f.write_str("administratively prohibited"),
            Self::TooBig { mtu: 0 } => f.write_str("packet too big"),
            Self::TooBig { mtu } => write!(f, "packet too big for an MTU of {mtu}"),
            Self::TimeExceeded => f.write_str("time to live exceeded"),
            Self::Other { icmp_type, code } => write!(f, "type {icmp_type}, code {code}"),
        }
    }
}
