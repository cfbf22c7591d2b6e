//! Wireshark's exported PDUs: a list of tags, and then a frame or what was inside TCP or TLS.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use hashbrown::HashMap;

use super::block::{Block, Content};
use super::log::opens_connect;
use super::wire::{self, Wire};
use crate::limits::capture::EXPORTED_CONNECTIONS;
use crate::model::{Provenance, Side, Time};
use crate::mqtt::PLAIN_PORT;

pub const LINK: u16 = 252;
const ETHERNET: u16 = 1;

const END_OF_TAGS: u16 = 0;
const PROTOCOL: u16 = 12;
const SOURCE: [u16; 2] = [20, 22];
const DESTINATION: [u16; 2] = [21, 23];
const PORT_TYPE: u16 = 24;
const SOURCE_PORT: u16 = 25;
const DESTINATION_PORT: u16 = 26;
const TCP: u32 = 2;

struct Pdu<'a> {
    protocol: &'a [u8],
    is_over_tcp: bool,
    source: SocketAddr,
    destination: SocketAddr,
    bytes: &'a [u8],
}

impl<'a> Pdu<'a> {
    fn parse(mut rest: &'a [u8]) -> Option<Self> {
        let unknown = SocketAddr::from((Ipv4Addr::UNSPECIFIED, PLAIN_PORT));
        let mut pdu = Self {
            protocol: &[],
            is_over_tcp: false,
            source: unknown,
            destination: unknown,
            bytes: &[],
        };
        loop {
            let [tag, len] =
                [rest.split_off(..2)?, rest.split_off(..2)?].map(|it| number(it) as u16);
            let value = rest.split_off(..len.into())?;
            match tag {
                END_OF_TAGS => return Some(Self { bytes: rest, ..pdu }),
                PROTOCOL => pdu.protocol = value.split(|&byte| byte == 0).next()?,
                PORT_TYPE => pdu.is_over_tcp = number(value) == TCP,
                SOURCE_PORT => pdu.source.set_port(number(value) as u16),
                DESTINATION_PORT => pdu.destination.set_port(number(value) as u16),
                _ if SOURCE.contains(&tag) => pdu.source.set_ip(address(value)?),
                _ if DESTINATION.contains(&tag) => pdu.destination.set_ip(address(value)?),
                _ => {}
            }
        }
    }

    /// Its link type, if it is a whole frame.
    fn link(&self) -> Option<u16> {
        match self.protocol {
            b"ip" | b"ipv6" => Some(wire::LINK),
            [b'e', b't', b'h', ..] => Some(ETHERNET),
            _ => None,
        }
    }
}

fn number(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte))
}

fn address(bytes: &[u8]) -> Option<IpAddr> {
    <[u8; 4]>::try_from(bytes)
        .map(IpAddr::from)
        .or(<[u8; 16]>::try_from(bytes).map(IpAddr::from))
        .ok()
}

/// Turns each PDU into a frame.
#[derive(Default)]
pub struct Exported {
    /// By their two ends, the lesser first. Which of them is the client is found out later.
    wires: HashMap<(SocketAddr, SocketAddr), Wire>,
    connections: u32,
    spare: Block,
    /// The number of the latest record.
    number: u64,
}

impl Exported {
    pub fn convert(&mut self, block: &mut Block) {
        let read = std::mem::replace(block, std::mem::take(&mut self.spare));
        block.clear();
        for record in &read.records {
            let (time, bytes) = (record.time, &read.bytes()[record.range.clone()]);
            if record.content != Content::KeyLog {
                self.number += 1;
            }
            match record.content {
                Content::Frame { link: LINK, interface, wire_len } => {
                    let cut = (wire_len as usize).saturating_sub(bytes.len());
                    self.pdu(bytes, cut, interface, time, block);
                }
                content => block.push(time, content, bytes),
            }
        }
        self.spare = read;
    }

    fn pdu(&mut self, bytes: &[u8], cut: usize, interface: u16, time: Time, block: &mut Block) {
        let Some(pdu) = Pdu::parse(bytes).filter(|pdu| !pdu.bytes.is_empty()) else {
            return block.push(time, Content::Event, &[]);
        };
        if let Some(link) = pdu.link() {
            let wire_len = (pdu.bytes.len() + cut) as u32;
            return block.push(time, Content::Frame { link, interface, wire_len }, pdu.bytes);
        }
        // An export at the layer of TCP or TLS has those protocols' own PDUs too.
        if !pdu.is_over_tcp || pdu.protocol == b"tcp" {
            return block.push(time, Content::Event, &[]);
        }
        if self.wires.len() >= EXPORTED_CONNECTIONS {
            self.wires.clear();
        }
        let ends = (pdu.source.min(pdu.destination), pdu.source.max(pdu.destination));
        let side = if pdu.source == ends.0 { Side::Client } else { Side::Server };
        if opens_connect(pdu.bytes) {
            self.wires.remove(&ends);
        }
        let wire = self.wires.entry(ends).or_insert_with(|| {
            self.connections = self.connections.wrapping_add(1);
            Wire::new(self.connections, ends.0, ends.1, Provenance::Export)
        });
        let first = block.records.len();
        wire.send(side, pdu.bytes, true, time, block);
        if cut > 0 {
            wire.lose(side, cut, time, block);
        }
        if block.records.len() > first + 1 {
            block.number_from(first, self.number);
        }
    }
}
