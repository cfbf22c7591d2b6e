//! Frames built for tests.

pub const CLIENT: [u8; 4] = [192, 0, 2, 20];
pub const SERVER: [u8; 4] = [192, 0, 2, 1];
pub const SYN: u8 = 0x02;
pub const ACK: u8 = 0x10;

/// A TCP segment between the client's port 50000 and the server's 1883, with 12 bytes of options.
#[derive(Clone, Copy)]
pub struct Tcp<'a> {
    pub from_client: bool,
    pub seq: u32,
    pub ack: u32,
    pub flags: u8,
    pub ip_id: u16,
    pub payload: &'a [u8],
}

pub const HELLO: Tcp =
    Tcp { from_client: true, seq: 100, ack: 900, flags: ACK, ip_id: 7, payload: b"hello, broker" };

impl Tcp<'_> {
    pub fn segment(self) -> Vec<u8> {
        let ports = if self.from_client { [50_000u16, 1883] } else { [1883, 50_000] }
            .map(u16::to_be_bytes)
            .concat();
        let numbers = [self.seq, self.ack].map(u32::to_be_bytes).concat();
        [&ports, &numbers, &[0x80, self.flags, 1, 0, 0, 0, 0, 0][..], &[1; 12], self.payload]
            .concat()
    }

    pub fn ipv4(self) -> Vec<u8> {
        let ends = if self.from_client { [CLIENT, SERVER] } else { [SERVER, CLIENT] };
        ipv4(ends, self.ip_id, 0, 6, &self.segment())
    }

    pub fn ethernet(self) -> Vec<u8> {
        ethernet(0x0800, &self.ipv4())
    }
}

pub fn ipv4(ends: [[u8; 4]; 2], id: u16, fragment: u16, protocol: u8, payload: &[u8]) -> Vec<u8> {
    let fields = [0x4500, 20 + payload.len() as u16, id, fragment].map(u16::to_be_bytes).concat();
    [&fields, &[64, protocol, 0, 0][..], ends.as_flattened(), payload].concat()
}

pub fn ipv6(next_header: u8, payload: &[u8]) -> Vec<u8> {
    let len = (payload.len() as u16).to_be_bytes();
    [&[0x60, 0, 0, 0, len[0], len[1], next_header, 64][..], &[0x20; 16], &[0x21; 16], payload]
        .concat()
}

pub fn ethernet(ether_type: u16, payload: &[u8]) -> Vec<u8> {
    [&[2; 12][..], &ether_type.to_be_bytes(), payload].concat()
}

/// An IPv4 datagram between two tunnel ends.
pub fn outer(protocol: u8, parts: &[&[u8]]) -> Vec<u8> {
    ipv4([[203, 0, 113, 1], [203, 0, 113, 2]], 0, 0, protocol, &parts.concat())
}

/// A UDP datagram between two tunnel ends.
pub fn udp(port: u16, parts: &[&[u8]]) -> Vec<u8> {
    let payload = parts.concat();
    outer(
        17,
        &[&[40_000, port, 8 + payload.len() as u16, 0].map(u16::to_be_bytes).concat(), &payload],
    )
}

pub fn vxlan(network: u8, frame: &[u8]) -> Vec<u8> {
    udp(4789, &[&[8, 0, 0, 0, 0, 0, network, 0], frame])
}

pub fn gtp(endpoint: u8, datagram: &[u8]) -> Vec<u8> {
    udp(2152, &[&[0x30, 0xff, 0, 0, 0, 0, 0, endpoint], datagram])
}

pub fn gre(key: u8, datagram: &[u8]) -> Vec<u8> {
    outer(47, &[&[0x20, 0, 8, 0, 0, 0, 0, key], datagram])
}
