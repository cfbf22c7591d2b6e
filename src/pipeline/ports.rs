//! Which end of a new connection is the broker, and what its port promises.

use std::net::SocketAddr;

use ahash::AHashSet;

use crate::limits::pipeline::LISTENERS;
use crate::model::{Segment, Side, TcpFlags};
use crate::mqtt::PLAIN_PORT;
use crate::transport::{self, Context, Port};

const SECURE: [u16; 2] = [8883, 8084];

pub struct Ports {
    named: Vec<u16>,
    /// Listeners on other ports that have accepted a CONNECT.
    learnt: AHashSet<SocketAddr>,
}

impl Ports {
    pub fn new(named: &[u16]) -> Self {
        Self { named: named.iter().copied().chain([PLAIN_PORT]).collect(), learnt: AHashSet::new() }
    }

    pub fn learn(&mut self, listener: SocketAddr) {
        if self.learnt.len() < LISTENERS {
            self.learnt.insert(listener);
        }
    }

    #[inline]
    fn of(&self, address: SocketAddr) -> Port {
        if self.named.contains(&address.port())
            || (!self.learnt.is_empty() && self.learnt.contains(&address))
        {
            Port::Mqtt
        } else if SECURE.contains(&address.port()) {
            Port::SecureMqtt
        } else {
            Port::Other
        }
    }

    /// Who sent the first segment seen of a connection, and its server's port, unless it is not worth following.
    #[inline]
    pub fn admit(
        &self,
        (source, destination): (SocketAddr, SocketAddr),
        segment: &Segment<'_>,
        context: &Context,
    ) -> Option<(Side, Port)> {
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
