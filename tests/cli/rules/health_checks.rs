//! A balancer's health checks are one note, and a client that fails is not taken for one.

use std::net::SocketAddr;

use super::case::{Case, Steps, opening, play};
use crate::support::*;

const PROXY_LOCAL: &[u8] = b"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0";

type Script = fn(&mut Connection) -> &mut Connection;

pub fn cases() -> Vec<Case> {
    vec![opening("note health-check nobody", |c, _, take| {
        c.wait(take.pick(0.1, 20.0)).close(Client)
    })]
}

#[test]
fn it_fires_and_spares_a_client_that_is_stuck() {
    play(cases());
}

/// Plays `script` 20 times from one address, beside a healthy device.
fn checked(script: Script) -> CaptureFile {
    let capture = Capture::new();
    capture.connect().open(V311, "pump").client(V311.disconnect()).close(Client);
    for port in 40_000..40_020 {
        let balancer = SocketAddr::from(([198, 51, 100, 9], port));
        script(&mut capture.without_handshake(balancer, BROKER)).wait(5.0);
    }
    capture.save()
}

#[test]
fn every_kind_is_one_note_and_no_drop() {
    let kinds: [Script; 7] = [
        |c| c.handshake().close(Client),
        |c| c.handshake().reset(Client),
        |c| c.syn().segment(Server, flag::SYN | flag::ACK, &[]).segment(Client, flag::RST, &[]),
        |c| c.handshake().client(PROXY_LOCAL).reset(Client),
        |c| c.handshake().client(PROXY_LOCAL).close(Server),
        |c| c.handshake().client("PROXY UNKNOWN\r\n").close(Client),
        |c| c.handshake().client("PROXY TCP4 198.51.100.9 192.0.2.1 9 1883\r\n").close(Client),
    ];
    for (kind, file) in kinds.map(checked).iter().enumerate() {
        let [note] = &file.findings()[..] else { panic!("{kind}: {:?}", file.findings()) };
        assert!(note["rule"] == "health-check" && note["count"] == 20, "{kind}: {note}");
        assert_eq!(note["facts"]["period_ms"].as_u64().unwrap() / 100, 50);
        assert!(!file.text("check").contains("good order"));
        assert!(!file.text("summary").contains("-closed"));
        assert!(file.rows("sessions --by subnet").iter().all(|it| it["drops"] == 0));
        assert!(file.sessions().iter().all(|it| it["end"] != "connection-failed"));
    }
}

#[test]
fn a_check_that_connects_and_disconnects_is_no_problem() {
    let kinds: [Script; 5] = [
        |c| c.handshake().open(V311, "check").client(V311.disconnect()).reset(Client),
        |c| c.handshake().open(V5, "check").client(V5.disconnect()).close(Server),
        |c| c.handshake().open(V311, "").client(V311.disconnect()).close(Client),
        |c| c.handshake().client(V311.connect("check").and(V311.disconnect())).reset(Client),
        |c| {
            let both = V311.connect("check").and(V311.disconnect());
            c.handshake().client(both).server(V311.connack(0)).reset(Client)
        },
    ];
    for (kind, file) in kinds.map(checked).iter().enumerate() {
        assert_eq!(file.rules(), [""; 0], "{kind}");
        assert!(file.sessions().iter().all(|it| it["end"] == "disconnect"), "{kind}");
    }
    let abrupt = checked(|c| c.handshake().open(V311, "check").reset(Client)).findings();
    assert!(abrupt[0]["details"].as_str().unwrap().contains("have it send DISCONNECT"));
}

#[test]
fn a_failure_is_no_health_check() {
    let failures: [Script; 8] = [
        |c| c.syn().reset(Server),
        |c| c.handshake().close(Server),
        |c| c.handshake().client(V311.connect("a")).close(Client),
        |c| c.handshake().client(&b"\x10"[..]).close(Client),
        |c| c.handshake().lost(Client, V311.connect("a")).close(Client),
        |c| c.handshake().lost(Client, V311.connect("a")).reset(Client),
        |c| c.handshake().client(&b"\x16\x03\x01\x02\x00\x01"[..]).close(Client),
        |c| c.handshake().client("GET / HTTP/1.1\r\n\r\n").close(Server),
    ];
    for (kind, file) in failures.map(checked).iter().enumerate() {
        assert!(!file.rules().contains(&"health-check".to_owned()), "{kind}");
    }
}
