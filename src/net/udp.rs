//! What UDP can tell someone who expected MQTT: MQTT-SN, QUIC and DNS.

use std::collections::BTreeMap;
use std::fmt;

use etherparse::UdpHeaderSlice;

use super::dns::{FailedLookup, Lookups};
use super::frame::Frame;
use super::layer::Path;
use crate::limits::net::UNREAD_PORTS;
use crate::model::Time;

const DNS_PORT: u16 = 53;
/// Where gateways listen by default.
const MQTT_SN_PORTS: [u16; 4] = [1883, 1884, 1885, 10_000];
const MQTT_OVER_QUIC_PORT: u16 = 14_567;

/// A protocol over UDP that is, or may carry, MQTT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UdpProtocol {
    /// MQTT for sensor networks.
    MqttSn,
    /// It is encrypted, so what it carries is unknown.
    Quic,
}

impl fmt::Display for UdpProtocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MqttSn => "MQTT-SN",
            Self::Quic => "QUIC",
        })
    }
}

/// The traffic of one UDP server port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unread {
    /// What it speaks.
    pub protocol: UdpProtocol,
    /// The server's port.
    pub port: u16,
    /// Its frames, from the first that showed the protocol.
    pub frames: u64,
}

#[derive(Default)]
pub struct Udp {
    lookups: Lookups,
    unread: BTreeMap<u16, Unread>,
}

impl Udp {
    /// Takes a datagram that is no tunnel, from its UDP header on.
    pub fn datagram(&mut self, bytes: &[u8], path: &Path, frame: &Frame<'_>) {
        let Ok(header) = UdpHeaderSlice::from_slice(bytes) else { return };
        let (from, to) = (header.source_port(), header.destination_port());
        let payload = &bytes[header.slice().len()..];
        if from == DNS_PORT || to == DNS_PORT {
            return self.lookups.message(payload, path.datagram.hosts.addresses(), frame);
        }
        for port in [to, from] {
            if let Some(known) = self.unread.get_mut(&port) {
                known.frames += 1;
                return;
            }
        }
        let len = payload.len() + path.missing as usize;
        let found = mqtt_sn_port(payload, len, [from, to]).map(|port| (UdpProtocol::MqttSn, port));
        let found = found.or_else(|| Some((UdpProtocol::Quic, quic_port(payload, [from, to])?)));
        if let Some((protocol, port)) = found.filter(|_| self.unread.len() < UNREAD_PORTS) {
            self.unread.insert(port, Unread { protocol, port, frames: 1 });
        }
    }

    /// What was found by `end`, the time of the last frame.
    pub fn finish(self, end: Time) -> (Vec<FailedLookup>, Vec<Unread>) {
        (self.lookups.failed(end), self.unread.into_values().collect())
    }
}

/// The gateway's port, if a payload of `len` bytes is an MQTT-SN message.
///
/// Many protocols begin with a length and a type, so on an unusual port only a message with a name in it counts.
fn mqtt_sn_port(payload: &[u8], len: usize, [from, to]: [u16; 2]) -> Option<u16> {
    const CONNECT: u8 = 0x04;
    const REGISTER: u8 = 0x0a;
    const PUBLISH: u8 = 0x0c;
    const SUBSCRIBE: u8 = 0x12;
    let (declared, message) = match payload {
        [1, high, low, message @ ..] => (u16::from_be_bytes([*high, *low]), message),
        [short, message @ ..] => ((*short).into(), message),
        [] => return None,
    };
    if usize::from(declared) != len {
        return None;
    }
    let is_name = |name: &[u8]| !name.is_empty() && name.iter().all(u8::is_ascii_graphic);
    match message {
        // Only the flags for a will and a clean session may be set. The protocol id is 1.
        [CONNECT, flags, 1, _, _, client_id @ ..] if flags & !0x0c == 0 && is_name(client_id) => {
            Some(to)
        }
        [REGISTER, 0, 0, _, _, topic @ ..] if is_name(topic) && topic.contains(&b'/') => Some(to),
        // SEARCHGW and CONNACK; REGACK and PUBACK; PINGREQ, PINGRESP and DISCONNECT.
        [0x01 | 0x05, _]
        | [0x0b | 0x0d, _, _, _, _, 0..=3]
        | [0x16..=0x18]
        | [CONNECT | PUBLISH | SUBSCRIBE | REGISTER, _, _, _, _, ..] => {
            [to, from].into_iter().find(|port| MQTT_SN_PORTS.contains(port))
        }
        _ => None,
    }
}

/// The server's port, if the payload is a QUIC packet. Only a long header proves that, by its version.
fn quic_port(payload: &[u8], [from, to]: [u16; 2]) -> Option<u16> {
    const VERSION_1: u32 = 1;
    const VERSION_2: u32 = 0x6b33_43cf;
    const FIRST_DRAFT: u32 = 0xff00_0016;
    const LAST_DRAFT: u32 = 0xff00_0022;
    const LONGEST_ID: u8 = 20;
    /// A packet needs this much for its header protection.
    const SHORTEST_PACKET: usize = 21;
    let usual = [to, from].into_iter().find(|&port| port == MQTT_OVER_QUIC_PORT);
    match *payload {
        _ if payload.len() < SHORTEST_PACKET => None,
        [0xc0..=0xff, v0, v1, v2, v3, id_len @ ..=LONGEST_ID, ref rest @ ..] => {
            let is_quic = matches!(
                u32::from_be_bytes([v0, v1, v2, v3]),
                VERSION_1 | VERSION_2 | FIRST_DRAFT..=LAST_DRAFT
            ) && rest.get(usize::from(id_len)).is_none_or(|&len| len <= LONGEST_ID);
            is_quic.then(|| usual.unwrap_or(from.min(to)))
        }
        // A short header, on the port that brokers use, unless that is the client's.
        [0x40..=0x7f, ..] => usual.filter(|&port| port == from.min(to)),
        _ => None,
    }
}
