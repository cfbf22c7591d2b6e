//! Findings about TLS, WebSocket and the capture itself.

use super::case::*;
use crate::support::*;

/// A recording, with the key log of another one if that is named.
fn recording(name: &str, keys: Option<&str>) -> (CaptureFile, String) {
    let options =
        keys.map_or(String::new(), |keys| format!("--keylog captures/transports/{keys}.keys"));
    (CaptureFile::at(format!("captures/transports/{name}.pcap")), options)
}

const PROTOCOL: &str = "Sec-WebSocket-Protocol: mqtt\r\n";

fn upgrade<'c>(
    c: &'c mut Connection,
    offered: &str,
    status: &str,
    chosen: &str,
) -> &'c mut Connection {
    let switch = "Upgrade: websocket\r\nConnection: Upgrade\r\n";
    c.client(format!("GET /mqtt HTTP/1.1\r\nHost: broker\r\n{switch}{offered}\r\n"))
        .server(format!("HTTP/1.1 {status}\r\n{switch}{chosen}\r\n"))
}

/// One frame. A client's is masked with zeros.
fn frame(first_byte: u8, side: Side, payload: impl Encode) -> Vec<u8> {
    let (len, masked) = (payload.bytes().len() as u8, side == Client);
    [first_byte, len | u8::from(masked) << 7].and(vec![0; if masked { 4 } else { 0 }]).and(payload)
}

fn open(c: &mut Connection, v: Version) -> &mut Connection {
    c.client(frame(0x82, Client, v.connect("pump"))).server(frame(0x82, Server, v.connack(0)))
}

#[test]
fn a_greeting_that_the_capture_ends_on_is_not_the_wrong_protocol() {
    for (port, hangs_up, is_wrong) in
        [(9001, false, false), (9001, true, true), (1883, false, true)]
    {
        let tap = Capture::new();
        let mut c = tap.connect_between(device_address(0), (BROKER.ip(), port).into());
        c.client(format!("GET /mqtt HTTP/1.1\r\nUpgrade: websocket\r\n{PROTOCOL}\r\n"));
        if hangs_up {
            c.close(Server);
        }
        let found = tap.save().rows("check --port 9001");
        let rules: Vec<_> = found.iter().map(|row| &row["rule"]).collect();
        assert_eq!(rules, ["wrong-protocol"][..is_wrong.into()], "port {port}");
    }
}

#[test]
fn an_answer_to_the_upgrade_that_the_capture_lacks_was_no_refusal() {
    let tap = Capture::new();
    let mut c = tap.connect();
    let answer = upgrade(&mut c, PROTOCOL, "101 OK", PROTOCOL).last_write_frame();
    open(&mut c, V311).client(frame(0x82, Client, V311.publish("plant/temp", "21")));
    c.server(frame(0x82, Server, V311.publish("plant/mode", "on")));
    let late = tap.frames().drop_frame(answer).start_at(4);
    let mut skewed = late.clone();
    skewed.0.sort_by_key(|frame| frame.from != BROKER);
    for frames in [late, skewed] {
        let findings = frames.save().findings();
        assert!(findings.iter().all(|row| row["severity"] == "note"), "{findings:?}");
    }
}

#[test]
fn a_broken_frame_explains_why_connections_end_at_one_age() {
    let tap = Capture::new();
    for _ in 0..4 {
        let mut c = tap.connect();
        open(upgrade(&mut c, PROTOCOL, "101 OK", PROTOCOL), V311).wait(20.0);
        let unmasked_pong = frame(0x8a, Server, "x");
        c.server(frame(0x89, Server, "x")).client(unmasked_pong).close(Server);
    }
    let findings = tap.save().findings();
    let mut alarms = findings.iter().filter(|row| row["severity"] != "note").peekable();
    assert!(
        alarms.peek().is_some() && alarms.all(|it| it["rule"] == "websocket-error"),
        "{findings:?}"
    );
}

fn damaged(v: Version, damage: impl Fn(Frames, u64) -> Frames) -> (CaptureFile, String) {
    let tap = Capture::new();
    let mut c = tap.connect();
    let frame = c.open(v, "pump").client(v.publish("a", "x".repeat(200))).last_write_frame();
    c.ping().client(v.disconnect()).close(Client);
    (damage(tap.frames(), frame).save(), String::new())
}

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    of_file("warning tls-alert nobody: | -", |_, t| t.pick(recording("tls13-unknown-ca", Some("tls13-unknown-ca")), recording("tls13-gcm", Some("tls13-gcm")))),
    of_file("note tls-unreadable nobody: | -", |_, t| recording("tls13-gcm", Some(t.pick("tls13-ccm", "tls13-gcm")))),

    opening("error websocket-error client: 6.0.0-1 | 6.0.0-1", |c, v, t| open(upgrade(c, PROTOCOL, "101 OK", PROTOCOL), v).client(frame(t.pick(0x81, 0x82), Client, PINGREQ))),
    opening("error websocket-error server: 6.0.0-1 | 6.0.0-1", |c, v, t| open(upgrade(c, PROTOCOL, "101 OK", PROTOCOL), v).server(frame(t.pick(0x81, 0x89), Server, "hello"))),
    opening("error websocket-error client: 6.0.0-1 | 6.0.0-1", |c, v, t| upgrade(c, PROTOCOL, "101 OK", PROTOCOL).client(frame(t.pick(0x81, 0x82), Client, v.connect("pump")))),
    opening("error websocket-error client: 6.0.0-3 | 6.0.0-3", |c, v, t| open(upgrade(c, t.pick("", PROTOCOL), "101 OK", t.pick("", PROTOCOL)), v)),
    opening("error websocket-error server: 6.0.0-4 | 6.0.0-4", |c, v, t| open(upgrade(c, PROTOCOL, "101 OK", t.pick("", PROTOCOL)), v)),
    opening("warning websocket-error nobody", |c, _, t| upgrade(c, PROTOCOL, t.pick("403 Forbidden", "101 OK"), PROTOCOL).close(Server)),
    opening("warning websocket-error client", |c, v, t| open(upgrade(c, PROTOCOL, "101 OK", PROTOCOL), v).client(frame(t.pick(0x85, 0x82), Client, PINGREQ))),

    of_file("note capture-gap nobody", |v, t| damaged(v, |frames, frame| frames.drop_frame(frame + t.pick(0, 1)))),
    of_file("note capture-gap nobody", |v, t| damaged(v, |frames, _| frames.snaplen(t.pick(100, 300)))),
] }

#[test]
fn each_layer_tells_its_trouble() {
    play(cases());
}

#[test]
fn a_session_without_keys_gets_a_verdict_and_no_blame() {
    let (file, _) = recording("tls12-gcm", None);
    let ends: Vec<_> = file.sessions().iter().map(|row| row["end"].clone()).collect();
    assert!(!ends.is_empty() && ends.iter().all(|end| end == "disconnect"), "{ends:?}");
    assert!(file.findings().iter().all(|row| row["severity"] == "note"));
}
