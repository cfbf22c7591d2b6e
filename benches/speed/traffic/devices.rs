//! Devices that publish to a broker.

use std::time::Duration;

use super::{packet_id, publish_flow, reading, version_of};
use crate::network::{Link, Network, Transport};
use crate::support::{Client, Encode, PINGREQ, V5, V311, Version};

const KEEP_ALIVE: u16 = 60;

/// Devices that stay connected and each send a reading every ten seconds.
#[derive(Clone, Copy)]
pub struct Fleet {
    pub devices: usize,
    pub rounds: usize,
    pub transport: Transport,
    /// The share of the readings that the device encodes wrongly.
    pub faults: f64,
}

impl Fleet {
    pub const STANDARD: Self =
        Self { devices: 10_000, rounds: 30, transport: Transport::Tcp, faults: 0.0 };

    /// A larger scale makes it last longer.
    pub fn run(self, network: &mut Network, scale: usize) {
        let spacing = Duration::from_secs(10) / self.devices as u32;
        let mut links = connect_all(network, self.transport, self.devices, spacing);
        for round in 0..self.rounds * scale {
            for (device, link) in links.iter_mut().enumerate() {
                let topic = format!("site/{}/device-{device}/telemetry", device / 100);
                let payload = reading(&mut network.random, round);
                let flow = if network.random.f64() < self.faults {
                    vec![mistake(version_of(device), &topic, &payload, device)]
                } else {
                    let qos = [0, 0, 0, 0, 0, 1, 1, 1, 1, 2][network.random.usize(..10)];
                    publish_flow(version_of(device), &topic, payload, qos, packet_id(round))
                };
                network.exchange(link, Client, flow);
                network.wait(spacing);
            }
        }
    }
}

fn connect_all(
    network: &mut Network,
    transport: Transport,
    devices: usize,
    spacing: Duration,
) -> Vec<Link> {
    let connect = |device| {
        network.wait(spacing);
        network.connect(transport, version_of(device), &format!("device-{device}"), KEEP_ALIVE)
    };
    (0..devices).map(connect).collect()
}

/// A PUBLISH with the one bug of this device's firmware.
fn mistake(version: Version, topic: &str, payload: &str, device: usize) -> Vec<u8> {
    let mut bytes = version.publish(topic, payload).bytes();
    match device % 8 {
        0 => bytes[1] += 2,                     // counts the fixed header
        1 => bytes[1] -= 1,                     // one byte short
        2 => bytes.swap(2, 3),                  // little-endian topic length
        3 => bytes[0] |= 0x02,                  // QoS 1 with no identifier
        4 => bytes.truncate(bytes.len() - 10),  // short write
        5 => bytes.extend(b"\r\n"),             // a modem's line end
        6 => drop(bytes.splice(1..1, PINGREQ)), // another thread's ping
        _ => bytes = if version == V5 { V311 } else { V5 }.publish(topic, payload).bytes(),
    }
    bytes
}

/// Eight cameras send 330 MB of pictures.
pub fn bulk(network: &mut Network, transport: Transport, scale: usize) {
    const CAMERAS: usize = 8;
    let spacing = Duration::from_millis(100);
    let mut links = connect_all(network, transport, CAMERAS, spacing);
    let (mut left, mut picture) = (330_000_000 * scale, 0);
    while left > 0 {
        let (camera, size) = (picture % CAMERAS, network.random.usize(50_000..=500_000));
        let (topic, payload) = (format!("camera/{camera}/picture"), network.random_bytes(size));
        let flow =
            publish_flow(version_of(camera), &topic, payload, 1, packet_id(picture / CAMERAS));
        network.exchange(&mut links[camera], Client, flow);
        network.wait(spacing);
        (left, picture) = (left.saturating_sub(size), picture + 1);
    }
}

/// 70,000 devices each wake, connect, publish once and leave.
pub fn churn(network: &mut Network, scale: usize) {
    for device in 0..70_000 * scale {
        let version = version_of(device);
        let mut link =
            network.connect(Transport::Tcp, version, &format!("meter-{device}"), KEEP_ALIVE);
        let (topic, payload) =
            (format!("meters/{device}/reading"), reading(&mut network.random, 0));
        network.exchange(
            &mut link,
            Client,
            publish_flow(version, &topic, payload, (device % 2) as u8, 1),
        );
        network.exchange(&mut link, Client, vec![version.disconnect().bytes()]);
        network.close(link);
        network.wait(Duration::from_millis(5));
    }
}

/// A hundred gateways publish to a million topics, once each.
pub fn distinct_topics(network: &mut Network, scale: usize) {
    const GATEWAYS: usize = 100;
    const PER_WRITE: usize = 10;
    let spacing = Duration::from_millis(1);
    let mut links = connect_all(network, Transport::Tcp, GATEWAYS, spacing);
    for write in 0..1_000_000 * scale / PER_WRITE {
        let gateway = write % GATEWAYS;
        let parcels = write * PER_WRITE..(write + 1) * PER_WRITE;
        let publish = |parcel| {
            version_of(gateway)
                .publish(format!("depot/{gateway}/parcel/{parcel}"), "scanned")
                .bytes()
        };
        network.batch(&mut links[gateway], Client, &parcels.map(publish).collect::<Vec<_>>());
        network.wait(spacing);
    }
}
