//! Healthy packets that are cut into many writes, and faulty ones that share a write. Neither may set off
//! the search for causes more than the same packets do otherwise.

use std::time::Duration;

use super::{LONG_KEEP_ALIVE, reading};
use crate::network::{Network, Transport};
use crate::support::{Client, Encode, V311};

const SPACING: Duration = Duration::from_millis(10);

/// A gateway sends a million readings, a thousand at a time.
pub fn small(network: &mut Network, transport: Transport, scale: usize) {
    let mut link = network.connect(transport, V311, "gateway", LONG_KEEP_ALIVE);
    for write in 0..1000 * scale {
        let publish = |sensor| {
            V311.publish(format!("plant/sensor-{sensor}"), reading(&mut network.random, write))
                .bytes()
        };
        let packets: Vec<_> = (0..1000).map(publish).collect();
        network.batch(&mut link, Client, &packets);
        network.wait(SPACING);
    }
}

/// A gateway sends 100 MB as arrays of 50 to 300 kB of JSON.
pub fn large(network: &mut Network, transport: Transport, scale: usize) {
    let mut link = network.connect(transport, V311, "gateway", LONG_KEEP_ALIVE);
    for _ in 0..600 * scale {
        let count = network.random.usize(1000..6000);
        let readings: Vec<_> =
            (0..count).map(|number| reading(&mut network.random, number)).collect();
        let publish = V311.publish("plant/history", format!("[{}]", readings.join(",")));
        network.batch(&mut link, Client, &[publish.bytes()]);
        network.wait(SPACING);
    }
}

/// Three devices each send 30,000 packets with one fault: identifier 0, DUP at QoS 0, or a topic in Latin-1.
pub fn faulty(network: &mut Network, per_segment: usize, scale: usize) {
    for device in 0..3 {
        let mut link =
            network.connect(Transport::Tcp, V311, &format!("device-{device}"), LONG_KEEP_ALIVE);
        for write in 0..30_000 * scale / per_segment {
            let payload = reading(&mut network.random, write);
            let packet = match device {
                0 => V311.publish("plant/temp", payload).qos(1, 0),
                1 => V311.publish("plant/temp", payload).dup(),
                _ => V311.publish(b"k\xfcche/temp", payload),
            };
            network.batch(&mut link, Client, &vec![packet.bytes(); per_segment]);
            network.wait(SPACING * per_segment as u32);
        }
    }
}
