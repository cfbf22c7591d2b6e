//! What a capture's frames were, for telling someone who expected MQTT.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::dns::FailedLookup;
use super::frame::Kind;
use super::tcp::Headers;
use super::udp::Unread;
use crate::limits::net::{LAYERS, PARTIAL_DATAGRAMS, PORTS_NAMED, TUNNELS_PER_ADDRESS};
use crate::model::TcpFlags;

const KINDS: [(Kind, &str); Kind::Other as usize + 1] = [
    (Kind::Tcp, "TCP"),
    (Kind::Udp, "UDP"),
    (Kind::Icmp, "ICMP"),
    (Kind::Arp, "ARP"),
    (Kind::Vpn, "encrypted by IPsec or MACsec"),
    (Kind::WifiEncrypted, "encrypted 802.11"),
    (Kind::WifiControl, "802.11 without data"),
    (Kind::Duplicate, "seen twice"),
    (Kind::Fragment, "fragmented IP"),
    (Kind::Damaged, "with cut or damaged headers"),
    (Kind::TooDeep, "nested too deeply"),
    (Kind::UnsupportedLink, "of an unsupported link type"),
    (Kind::Event, "not network traffic"),
    (Kind::Other, "other"),
];

/// Counts of frames. It displays as `12 frames: 8 TCP (ports 80, 443), 4 UDP`.
#[derive(Clone, Default)]
pub struct Census {
    /// Frames that lost TCP payload or headers to the snap length.
    pub cut: u64,
    /// IP fragments whose datagram never became whole.
    pub dropped_fragments: u64,
    /// Frames by link type, for the types that cannot be read.
    pub unsupported_links: BTreeMap<u16, u64>,
    /// DNS look-ups of an address that failed and did not succeed later, the most often tried first.
    pub failed_lookups: Vec<FailedLookup>,
    /// Traffic over UDP that is or may be MQTT, and is not read.
    pub unread: Vec<Unread>,
    /// TLS that is in no session because its port was not named: each server port and its IP bytes, largest first.
    pub other_tls: Vec<(u16, u64)>,
    /// Fragmented datagrams, and tunnelled connections, that were dropped to make room for others.
    pub(super) crowded_out_datagrams: u64,
    pub(super) crowded_out_tunnels: u64,
    kinds: [u64; KINDS.len()],
    ports: Ports,
}

/// Tables by TCP port. Their pages cost nothing until a port in them is used.
#[derive(Clone)]
struct Ports {
    segments: Vec<u64>,
    /// A bit for each port that a SYN has shown to be a server's.
    listening: Vec<u8>,
}

impl Default for Ports {
    fn default() -> Self {
        Self { segments: vec![0; 1 << 16], listening: vec![0; 1 << 13] }
    }
}

impl Census {
    /// All frames.
    pub fn frames(&self) -> u64 {
        self.kinds.iter().sum()
    }

    /// The frames of one kind.
    pub(crate) fn of(&self, kind: Kind) -> u64 {
        self.kinds[kind as usize]
    }

    /// A sentence for each bound that cost frames.
    pub(crate) fn limits_reached(&self) -> impl Iterator<Item = String> {
        let limits = [
            (
                self.of(Kind::TooDeep),
                LAYERS.into(),
                "tags, tunnels and extension headers in a frame",
                "frames not read",
            ),
            (
                self.crowded_out_datagrams,
                PARTIAL_DATAGRAMS,
                "datagrams that wait for fragments",
                "datagrams dropped",
            ),
            (
                self.crowded_out_tunnels,
                TUNNELS_PER_ADDRESS,
                "tunnels with the same addresses",
                "connections that may be split",
            ),
        ];
        limits.into_iter().filter(|&(count, ..)| count > 0).map(|(count, limit, what, cost)| {
            format!("reached the limit of {limit} {what}; {cost}: {count}")
        })
    }

    /// Every TCP server port, busiest first. Without a handshake, the lower port is taken for the server's.
    pub fn server_ports(&self) -> Vec<u16> {
        let segments = |port: u16| self.ports.segments[usize::from(port)];
        let mut ports: Vec<u16> = (0..=u16::MAX).filter(|&port| segments(port) > 0).collect();
        ports.sort_by_key(|&port| Reverse(segments(port)));
        ports
    }

    pub(super) fn count(&mut self, kind: Kind) {
        self.kinds[kind as usize] += 1;
    }

    #[inline(always)]
    pub(super) fn note(&mut self, headers: &Headers, payload: &[u8]) {
        self.cut += u64::from(headers.payload_len as usize > payload.len());
        let Ports { segments, listening } = &mut self.ports;
        let [from, to] = headers.ports().map(usize::from);
        if headers.flags().has(TcpFlags::SYN) {
            let server = if headers.flags().has(TcpFlags::ACK) { from } else { to };
            listening[server / 8] |= 1 << (server % 8);
        }
        let listens = |port: usize| listening[port / 8] >> (port % 8) & 1 == 1;
        let (low, high) = (from.min(to), from.max(to));
        segments[if listens(high) && !listens(low) { high } else { low }] += 1;
    }

    fn write_ports(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ports = self.server_ports();
        let named: Vec<String> = ports.iter().take(PORTS_NAMED).map(u16::to_string).collect();
        write!(f, " (port{} {}", plural(ports.len() as u64), named.join(", "))?;
        match ports.len() - named.len() {
            0 => f.write_str(")"),
            more => write!(f, " and {more} more)"),
        }
    }
}

fn plural(count: u64) -> &'static str {
    if count == 1 { "" } else { "s" }
}

impl fmt::Display for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} frame{}", self.frames(), plural(self.frames()))?;
        for (index, &(kind, name)) in
            KINDS.iter().filter(|(kind, _)| self.of(*kind) > 0).enumerate()
        {
            write!(f, "{} {} {name}", if index == 0 { ':' } else { ',' }, self.of(kind))?;
            if kind == Kind::Tcp {
                self.write_ports(f)?;
            }
        }
        if self.cut > 0 {
            write!(f, "; {} cut by the snap length", self.cut)?;
        }
        if self.dropped_fragments > 0 {
            write!(
                f,
                "; {} fragment{} never completed",
                self.dropped_fragments,
                plural(self.dropped_fragments)
            )?;
        }
        Ok(())
    }
}

impl fmt::Debug for Census {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
