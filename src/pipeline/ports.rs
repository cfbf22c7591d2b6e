//! Which end of a new connection is the broker, and what its port promises.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::SocketAddr;

use hashbrown::HashSet;

use crate::limits::pipeline::LISTENERS;
use crate::model::{Provenance, Segment, Side, TcpFlags, TcpOptions};
use crate::transport::{self, Context, Port};

pub struct Ports {
    named: Vec<u16>,
    /// Listeners on other ports that have accepted a CONNECT.
    learnt: HashSet<SocketAddr>,
}

impl Ports {
    pub fn new(named: &[u16]) -> Self {
        Self { named: named.to_vec(), learnt: HashSet::new() }
    }

    /// Returns whether there was room to remember it.
    pub fn learn(&mut self, listener: SocketAddr) -> bool {
        if self.learnt.len() < LISTENERS {
            self.learnt.insert(listener);
        }
        self.learnt.contains(&listener)
    }

    fn of(&self, address: SocketAddr) -> Port {
        match Port::of(address.port(), &self.named) {
            Port::Other | Port::SecureMqtt if self.learnt.contains(&address) => Port::Mqtt,
            port => port,
        }
    }

    /// Who sent the first segment seen of a connection, and its server's port, unless it is not worth following.
    pub fn admit(
        &self,
        (source, destination): (SocketAddr, SocketAddr),
        segment: &Segment<'_>,
        context: &Context,
    ) -> Option<(Side, Port)> {
        // The relay's frames are plain, whatever the broker's port.
        if let TcpOptions::MadeUp(Provenance::Relay, sender) = segment.options {
            return Some((sender, Port::Mqtt));
        }
        let (source, destination) = (self.of(source), self.of(destination));
        let sender = match (segment.flags.has(TcpFlags::SYN), source, destination) {
            (true, ..) if segment.flags.has(TcpFlags::ACK) => Side::Server,
            (true, ..) => Side::Client,
            (_, Port::Other, Port::Other) if segment.payload.is_empty() => return None,
            (_, Port::Other, Port::Other) => {
                transport::opening(Port::Other, segment.payload, context)?
            }
            (_, _, Port::Other) => Side::Server,
            _ => Side::Client,
        };
        Some((sender, if sender == Side::Client { destination } else { source }))
    }
}

/// The IP bytes of TLS that is in no session, by server port.
#[derive(Default)]
pub struct OtherTls(BTreeMap<u16, u64>);

impl OtherTls {
    pub fn add(&mut self, server_port: u16, ip_bytes: u64) {
        *self.0.entry(server_port).or_default() += ip_bytes;
    }

    /// Counts a segment of a connection that nobody follows, if its port has shown TLS.
    /// Without a handshake, the lower port is taken for the server's.
    pub fn count(&mut self, [from, to]: [u16; 2], segment: &Segment<'_>) {
        let known = [from.min(to), from.max(to)].into_iter().find(|port| self.0.contains_key(port));
        if let Some(port) = known.or_else(|| is_tls(segment).then_some(from.min(to))) {
            self.add(port, segment.ip_len.into());
        }
    }

    /// The largest first.
    pub fn by_port(&self) -> Vec<(u16, u64)> {
        let mut ports: Vec<_> = self.0.iter().map(|(&port, &bytes)| (port, bytes)).collect();
        ports.sort_by_key(|&(_, bytes)| Reverse(bytes));
        ports
    }
}

/// Whether a segment begins with the header of a TLS record: a type, a version, and a length of up to 18 kB.
pub fn is_tls(segment: &Segment<'_>) -> bool {
    matches!(segment.payload, [20..=23, 3, 1..=3, ..=0x48, _, ..])
}
