use super::kit::*;
use crate::model::NoticeKind::*;
use crate::model::Side::{self, Client, Server};
use crate::transport::Port;

type Talk = &'static [(Side, &'static [u8])];

pub const SOCKS4: Talk =
    &[(Client, b"\x04\x01\x07\x5b\0\0\0\x01me\0broker\0"), (Server, b"\0\x5a\0\0\0\0\0\0")];
pub const SOCKS5: Talk = &[
    (Client, b"\x05\x02\0\x02"),
    (Server, b"\x05\x02"),
    (Client, b"\x01\x02me\x07hunter2"),
    (Server, b"\x01\0"),
    (Client, b"\x05\x01\0\x03\x06broker\x07\x5b"),
    (Server, b"\x05\0\0\x01\0\0\0\0\0\0"),
];
pub const HTTP_CONNECT: Talk = &[
    (Client, b"CONNECT broker:1883 HTTP/1.1\r\n\r\n"),
    (Server, b"HTTP/1.1 407 Who are you\r\nContent-Length: 4\r\n\r\nbody"),
    (Client, b"CONNECT broker:1883 HTTP/1.1\r\nProxy-Authorization: Basic hunter2\r\n\r\n"),
    (Server, b"HTTP/1.1 200 OK\r\n\r\n"),
];

fn after(talk: &[(Side, &[u8])]) -> Wire {
    let mut wire = Wire::new(Port::Other, true);
    talk.iter().for_each(|(side, bytes)| _ = wire.send(*side, bytes));
    wire
}

#[test]
fn a_tunnel_names_its_target_and_hides_its_password() {
    for talk in [SOCKS4, SOCKS5, HTTP_CONNECT] {
        let mut wire = after(talk);
        let seen = wire.send(Client, CONNECT).send(Server, CONNACK).finish();
        assert_eq!(seen.wrapping.tunnel.as_ref().unwrap().target, "broker:1883");
        assert!(!format!("{seen:?}").contains("hunter2"));
    }
}

#[test]
fn a_refusal_is_reported_if_the_target_is_a_broker() {
    let refusal: (_, &[u8]) = (Server, b"\x05\x05\0\x01\0\0\0\0\0\0");
    for (talk, words) in
        [([&SOCKS5[..5], &[refusal]].concat(), "refused"), (HTTP_CONNECT[..2].to_vec(), "407")]
    {
        let mut wire = after(&talk);
        let (kind, text) = wire.finish().notices.last().unwrap();
        assert!(*kind == TunnelRefused && text.contains(words), "{text}");
    }
}

#[test]
fn tls_in_a_tunnel_to_a_named_port_is_a_session() {
    let mut wire = Wire::new(Port::Other, true);
    wire.context.name_ports(&[443]);
    wire.send(Client, b"CONNECT broker:443 HTTP/1.1\r\n\r\n").send(Server, HTTP_CONNECT[3].1);
    assert!(wire.send(Client, &client_hello("")).send(Server, &server_hello()).seen.recognised);
}

#[test]
fn other_traffic_through_a_known_proxy_is_foreign() {
    let mut wire = Wire::new(Port::Mqtt, true);
    wire.send(Client, b"CONNECT web:443 HTTP/1.1\r\n\r\n").send(Server, HTTP_CONNECT[3].1);
    assert!(wire.send(Client, &client_hello("h2")).transport.is_foreign());
}

#[test]
fn losing_part_of_the_talk_with_the_proxy_costs_no_mqtt_and_shows_no_password() {
    for lost in 0..SOCKS5.len() {
        let mut wire = after(&SOCKS5[..lost]);
        wire.lose(SOCKS5[lost].0, SOCKS5[lost].1.len());
        SOCKS5[lost + 1..].iter().for_each(|(side, bytes)| _ = wire.send(*side, bytes));
        let seen = wire.send(Client, CONNECT).send(Server, CONNACK).finish();
        assert_eq!(seen.bytes.0, [CONNECT, CONNACK], "without message {lost}");
    }
}
