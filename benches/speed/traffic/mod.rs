//! What the connections of each capture say.

pub mod cliffs;
pub mod devices;
pub mod haystack;
pub mod hostile;
pub mod subscribers;

use fastrand::Rng;

use crate::support::{Encode, V5, V311, Version};

/// Long enough that a client which only listens needs no ping within a capture.
const LONG_KEEP_ALIVE: u16 = 3600;

/// One device in three speaks MQTT 5.
fn version_of(device: usize) -> Version {
    if device.is_multiple_of(3) { V5 } else { V311 }
}

/// About 50 bytes of JSON.
fn reading(random: &mut Rng, sequence: usize) -> String {
    let (temperature, humidity, battery) =
        (random.f32() * 30.0, random.u8(20..90), 3.0 + random.f32());
    format!(r#"{{"seq":{sequence},"temp":{temperature:.1},"rh":{humidity},"volts":{battery:.2}}}"#)
}

/// The identifier that a counting sender gives to its message with this number.
fn packet_id(message: usize) -> u16 {
    (message % usize::from(u16::MAX)) as u16 + 1
}

/// A PUBLISH and the packets that complete it, which the sides send in turn.
fn publish_flow(
    version: Version,
    topic: &str,
    payload: impl AsRef<[u8]>,
    qos: u8,
    id: u16,
) -> Vec<Vec<u8>> {
    let publish = version.publish(topic, payload);
    let flow = match qos {
        0 => vec![publish],
        1 => vec![publish.qos(1, id), version.puback(id)],
        _ => vec![publish.qos(2, id), version.pubrec(id), version.pubrel(id), version.pubcomp(id)],
    };
    flow.iter().map(Encode::bytes).collect()
}
