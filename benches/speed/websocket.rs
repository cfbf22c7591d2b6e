//! The sending half of WebSocket (RFC 6455).

use base64::prelude::*;
use fastrand::Rng;
use sha1::{Digest, Sha1};

use crate::support::{Client, Encode, Side};

pub const PORT: u16 = 8080;

/// First bytes of a whole message.
pub const BINARY: u8 = 0x82;
pub const COMPRESSED_BINARY: u8 = 0xc2;

/// The request and the response, each with `extra_headers`.
pub fn upgrade(extra_headers: &str) -> [Vec<u8>; 2] {
    let key = BASE64_STANDARD.encode(b"mqttscope bench.");
    let accept =
        BASE64_STANDARD.encode(Sha1::digest(format!("{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11")));
    [
        format!("GET /mqtt HTTP/1.1\r\nHost: broker.example\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: {key}"),
        format!("HTTP/1.1 101 Switching Protocols\r\nSec-WebSocket-Accept: {accept}"),
    ]
    .map(|start| {
        let common = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Protocol: mqtt";
        format!("{start}\r\n{common}\r\n{extra_headers}\r\n").into_bytes()
    })
}

pub fn message(sender: Side, first_byte: u8, mut payload: Vec<u8>, random: &mut Rng) -> Vec<u8> {
    let mut header = match payload.len() {
        length @ ..126 => vec![first_byte, length as u8],
        length @ ..65_536 => [first_byte, 126].and((length as u16).to_be_bytes()),
        length => [first_byte, 127].and((length as u64).to_be_bytes()),
    };
    if sender == Client {
        let mask = random.u32(..).to_be_bytes();
        header[1] |= 0x80;
        header.extend(mask);
        payload.iter_mut().zip(mask.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
    }
    header.and(payload)
}
