//! Captures made to exhaust a reader's memory or time.

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use etherparse::{IpNumber, Ipv4Header};
use flate2::Compression;
use flate2::write::DeflateEncoder;

use crate::network::{Network, Transport};
use crate::support::*;
use crate::websocket;

/// The largest Remaining Length.
const LONGEST: usize = 268_435_455;
const ETHERNET_HEADER: usize = 14;

/// A PUBLISH of the largest size, up to its payload.
fn longest_publish_header() -> Vec<u8> {
    [0x30].and(varint(LONGEST)).and(string("big"))
}

fn longest_publish() -> Vec<u8> {
    V311.publish("big", vec![0; LONGEST - string("big").len()]).bytes()
}

/// A short, ordinary session, to damage frame by frame.
fn ordinary_session(publishes: usize) -> Vec<Frame> {
    let capture = Capture::new();
    let mut connection = capture.connect();
    connection.client(V311.connect("ordinary")).server(V311.connack(0));
    for count in 0..publishes {
        connection.client(V311.publish("count", count.to_string()));
    }
    capture.frames().0
}

pub fn syn_flood(network: &mut Network, scale: usize) {
    for number in 0..2_000_000 * scale {
        network.capture.without_handshake(device_address(number), BROKER).syn();
    }
}

/// A million segments, each behind a hole that is never filled or acknowledged.
pub fn holes(network: &mut Network, connections: usize, scale: usize) {
    let open = |number| {
        let mut connection = network.capture.without_handshake(device_address(number), BROKER);
        connection
            .start_at(Client, 0)
            .handshake()
            .client(V311.connect(format!("sieve-{number}")))
            .server(V311.connack(0));
        connection
    };
    let mut connections: Vec<Connection> = (0..connections).map(open).collect();
    let publish = V311.publish("sieve", [b'x'; 90]).bytes();
    for hole in 1..=1_000_000 * scale / connections.len() {
        for connection in &mut connections {
            connection.start_at(Client, (hole * 2 * publish.len()) as u32).send(Client, &publish);
        }
    }
}

/// 10,000 clients each announce 256 MB and send 20 kB of it.
pub fn declared_lengths(network: &mut Network, scale: usize) {
    for number in 0..10_000 * scale {
        let mut link = network.connect(Transport::Tcp, V311, &format!("boaster-{number}"), 60);
        let start = longest_publish_header().and(network.random_bytes(20_000));
        network.exchange(&mut link, Client, vec![start]);
        network.wait(Duration::from_millis(1));
    }
}

pub fn huge_publish(network: &mut Network, scale: usize) {
    let mut link = network.connect(Transport::Tcp, V311, "huge", 60);
    for _ in 0..scale {
        network.exchange(&mut link, Client, vec![longest_publish()]);
        network.wait(Duration::from_secs(1));
    }
}

/// 4 GB of frames full of zeros, which compress to almost nothing.
pub fn zeros(network: &mut Network, scale: usize) {
    let frame = vec![0; 1 << 16];
    for _ in 0..(1 << 16) * scale {
        network.write_ethernet(Duration::ZERO, &frame);
    }
}

/// Sixteen WebSocket messages that each inflate a thousandfold, to the largest PUBLISH.
pub fn deflate_bomb(network: &mut Network, scale: usize) {
    let mut link = network.open(SocketAddr::new(BROKER.ip(), websocket::PORT));
    let extension = "Sec-WebSocket-Extensions: permessage-deflate; client_no_context_takeover\r\n";
    network.take_turns(&mut link, Client, websocket::upgrade(extension));
    let mut message = |side, packet: &[u8]| {
        websocket::message(side, websocket::COMPRESSED_BINARY, deflate(packet), &mut network.random)
    };
    let opening = vec![
        message(Client, &V311.connect("bomb").bytes()),
        message(Server, &V311.connack(0).bytes()),
    ];
    let bomb = message(Client, &longest_publish());
    network.exchange(&mut link, Client, opening);
    for _ in 0..16 * scale {
        network.exchange(&mut link, Client, vec![bomb.clone()]);
    }
}

/// As RFC 7692 has it: flushed, less the four bytes that every flush ends in.
fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.flush()).unwrap();
    let flushed = encoder.get_ref();
    flushed[..flushed.len() - 4].to_vec()
}

/// Frames inside IP in IP, from one layer deep to the 3,000 that a datagram can hold.
pub fn nested_tunnels(network: &mut Network, scale: usize) {
    for (number, frame) in ordinary_session(3000 * scale).iter().enumerate() {
        let plain = frame.ethernet();
        let (link, datagram) = plain.split_at(ETHERNET_HEADER);
        let mut bytes = link.to_vec();
        for inner_layers in (0..=number % 3000).rev() {
            let length = (inner_layers * Ipv4Header::MIN_LEN + datagram.len()) as u16;
            let header =
                Ipv4Header::new(length, 64, IpNumber::IPV4, [198, 51, 100, 1], [198, 51, 100, 2])
                    .unwrap();
            header.write(&mut bytes).unwrap();
        }
        network.write_ethernet(frame.time, &bytes.and(datagram));
    }
}

/// A session whose clock leaps to any time from 1970 to 2106, every hundred frames.
pub fn clock_jumps(network: &mut Network, scale: usize) {
    for frames in ordinary_session(50_000 * scale).chunks(100) {
        let time = Duration::from_secs(network.random.u32(..).into());
        frames.iter().for_each(|frame| network.write_ethernet(time, &frame.ethernet()));
    }
}
