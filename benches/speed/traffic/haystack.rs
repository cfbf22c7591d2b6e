//! One MQTT session among 300 MB of web traffic, half of it HTTPS with no keys.

use std::net::SocketAddr;
use std::time::Duration;

use super::{packet_id, publish_flow, reading};
use crate::network::{Network, Transport};
use crate::support::{Client, Encode, MSS, Server, V311};

pub fn haystack(network: &mut Network, scale: usize) {
    let mut needle = network.connect(Transport::Tcp, V311, "needle", 60);
    let (mut left, mut visit) = (300_000_000 * scale, 0_usize);
    while left > 0 {
        left = left.saturating_sub(visit_site(network, visit.is_multiple_of(2)));
        if visit.is_multiple_of(10) {
            let payload = reading(&mut network.random, visit);
            network.exchange(
                &mut needle,
                Client,
                publish_flow(V311, "office/climate", payload, 1, packet_id(visit / 10)),
            );
        }
        network.wait(Duration::from_millis(20));
        visit += 1;
    }
}

/// A browser fetches a few files over one connection. Returns their size.
fn visit_site(network: &mut Network, encrypted: bool) -> usize {
    let site = SocketAddr::from((
        [203, 0, 113, network.random.u8(1..20)],
        if encrypted { 443 } else { 80 },
    ));
    let mut link = network.open(site);
    if encrypted {
        network.start_tls(&mut link, "http/1.1");
    }
    let mut total = 0;
    for file in 0..network.random.usize(1..6) {
        // Most files are small and most bytes are in large ones.
        let size = network.random.usize(500..1000) << network.random.u32(..9);
        let request =
            format!("GET /files/{file} HTTP/1.1\r\nHost: www.example\r\nAccept: */*\r\n\r\n");
        network.take_turns(&mut link, Client, [request.into_bytes()]);
        let head = format!(
            "HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nContent-Length: {size}\r\n\r\n"
        );
        // A window at a time, so that the connections interleave.
        for window in head.and(network.random_bytes(size)).chunks(20 * MSS) {
            network.take_turns(&mut link, Server, [window.to_vec()]);
        }
        total += size;
    }
    network.close(link);
    total
}
