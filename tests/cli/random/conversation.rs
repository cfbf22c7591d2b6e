//! Random conversations that break no rule of their version.

use fastrand::Rng;
use serde_json::Value;

use super::{author, one_in, pick};
use crate::support::*;

pub struct Sent {
    pub side: Side,
    pub bytes: Vec<u8>,
    /// Fields that the timeline's row must have.
    pub row: Value,
}

pub struct Conversation {
    pub version: Version,
    pub packets: Vec<Sent>,
}

impl Conversation {
    pub fn random(random: &mut Rng) -> Self {
        let version = pick(random, &[V31, V311, V311, V5, V5, V5]);
        Self { version, packets: author::write(random, version) }
    }

    pub fn sent_by(&self, side: Side) -> impl Iterator<Item = &Sent> {
        self.packets.iter().filter(move |sent| sent.side == side)
    }

    /// On the wire as real clients put it: most packets in a write of their own, some together, some in two parts.
    pub fn frames(&self, random: &mut Rng) -> Frames {
        let capture = Capture::new();
        let (client, server) = match one_in(random, 4) {
            true => {
                ("[2001:db8::20]:50000".parse().unwrap(), "[2001:db8::1]:1883".parse().unwrap())
            }
            false => (device_address(0), BROKER),
        };
        let mut connection = capture.without_handshake(client, server);
        for side in [Client, Server] {
            // Often close enough to the top for the sequence numbers to wrap.
            connection.start_at(
                side,
                if random.bool() { u32::MAX - random.u32(..2000) } else { random.u32(..) },
            );
        }
        connection.handshake();
        for write in
            self.packets.chunk_by(|a, b| a.side == b.side && one_in(random, 3)).collect::<Vec<_>>()
        {
            let (side, bytes) = (
                write[0].side,
                write.iter().flat_map(|sent| sent.bytes.clone()).collect::<Vec<_>>(),
            );
            let (first, rest) =
                bytes.split_at(if one_in(random, 8) { random.usize(..bytes.len()) } else { 0 });
            connection.send(side, first).send(side, rest).wait(random.f64() * 0.05);
            if random.bool() {
                connection.ack(side.other());
            }
        }
        connection.close(self.packets.last().unwrap().side);
        capture.frames()
    }
}
