//! The relay, between sockets of the test's own.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, ChildStderr, Stdio};
use std::thread;
use std::time::Duration;

use crate::support::*;

const CONNECT: &[u8] = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01a";
const CONNACK: &[u8] = b"\x20\x02\x00\x00";

/// Killed when dropped.
pub struct Relay {
    child: Child,
    stderr: BufReader<ChildStderr>,
    pub port: u16,
    /// What it said before it listened.
    warnings: String,
}

impl Relay {
    pub fn start(arguments: &str) -> Self {
        let mut command =
            mqttscope(&format!("timeline --format json --listen 0 --duration 100s {arguments}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut relay = Self {
            stderr: BufReader::new(child.stderr.take().unwrap()),
            child,
            port: 0,
            warnings: String::new(),
        };
        let mut line = relay.message();
        while !line.is_empty() && !line.starts_with("note:") {
            relay.warnings += &line;
            line = relay.message();
        }
        let port =
            line.strip_prefix("note: listening on 127.0.0.1:").and_then(|it| it.split(',').next());
        relay.port = port.expect(&line).parse().unwrap();
        relay
    }

    /// The next line on standard error.
    pub fn message(&mut self) -> String {
        let mut line = String::new();
        self.stderr.read_line(&mut line).unwrap();
        line
    }

    /// The types of the packets that it shows, up to DISCONNECT.
    pub fn packets(&mut self) -> Vec<String> {
        let mut kinds = Vec::new();
        for line in BufReader::new(self.child.stdout.as_mut().unwrap()).lines() {
            let row = &json_lines(&line.unwrap())[0];
            kinds.extend(
                (row["kind"] == "packet").then(|| row["type"].as_str().unwrap().to_owned()),
            );
            if row["type"] == "DISCONNECT" {
                break;
            }
        }
        kinds
    }

    fn device(&self) -> TcpStream {
        patient(TcpStream::connect(("127.0.0.1", self.port)).unwrap())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn patient(socket: TcpStream) -> TcpStream {
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    socket
}

fn mock(arguments: &str) -> (TcpListener, Relay) {
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let relay = Relay::start(&format!("--to mqtt://{} {arguments}", broker.local_addr().unwrap()));
    (broker, relay)
}

fn pair(broker: &TcpListener, relay: &Relay) -> (TcpStream, TcpStream) {
    (relay.device(), patient(broker.accept().unwrap().0))
}

fn pass(from: &mut TcpStream, to: &mut TcpStream, bytes: &[u8]) {
    from.write_all(bytes).unwrap();
    let mut received = vec![0; bytes.len()];
    to.read_exact(&mut received).unwrap();
    assert_eq!(received, bytes);
}

#[test]
fn a_malformed_packet_is_forwarded_shown_and_saved() {
    let folder = tempfile::tempdir().unwrap();
    let saved = folder.path().join("relay.pcapng");
    let (listener, mut relay) = mock(&format!("--write {}", saved.display()));
    let (mut device, mut broker) = pair(&listener, &relay);
    pass(&mut device, &mut broker, CONNECT);
    pass(&mut broker, &mut device, CONNACK);
    pass(&mut device, &mut broker, b"\x80\x06\x00\x01\x00\x01#\x00");
    pass(&mut device, &mut broker, b"\xe0\x00");
    assert_eq!(relay.packets(), ["CONNECT", "CONNACK", "SUBSCRIBE", "DISCONNECT"]);
    let saved = CaptureFile::at(saved);
    assert_eq!(saved.accusations()[0]["rule"], "reserved-flags");
    let session = &saved.sessions()[0];
    assert_eq!(session["client"], device.local_addr().unwrap().to_string());
    assert_eq!(session["server"], listener.local_addr().unwrap().to_string());
    assert!(session["ip_bytes"].is_null());
}

#[test]
fn a_restart_saves_beside_the_earlier_file() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = ["a.pcapng", "a_2.pcapng"].map(|name| folder.path().join(name));
    std::fs::write(&first, "earlier").unwrap();
    let (listener, mut relay) = mock(&format!("--write {}", first.display()));
    let (mut device, mut broker) = pair(&listener, &relay);
    pass(&mut device, &mut broker, &[CONNECT, b"\xe0\x00"].concat());
    assert_eq!(relay.packets(), ["CONNECT", "DISCONNECT"]);
    assert!(relay.warnings.contains("a_2.pcapng"), "{}", relay.warnings);
    assert_eq!(CaptureFile::at(second).packets().len(), 2);
    assert_eq!(std::fs::read(first).unwrap(), b"earlier");
}

#[test]
fn a_half_close_leaves_the_other_direction_open() {
    let (listener, relay) = mock("");
    let (mut device, mut broker) = pair(&listener, &relay);
    pass(&mut device, &mut broker, CONNECT);
    device.shutdown(Shutdown::Write).unwrap();
    assert_eq!(broker.read(&mut [0]).unwrap(), 0);
    pass(&mut broker, &mut device, CONNACK);
    drop(broker);
    assert_eq!(device.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_reset_stays_a_reset() {
    let (listener, relay) = mock("");
    let (mut device, broker) = pair(&listener, &relay);
    device.write_all(CONNECT).unwrap();
    // Closing with bytes unread sends a RST.
    broker.peek(&mut [0]).unwrap();
    drop(broker);
    assert_eq!(device.read(&mut [0]).unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[test]
fn bytes_flow_while_nobody_reads_the_output() {
    let (listener, relay) = mock("");
    let (mut device, mut broker) = pair(&listener, &relay);
    let publish = [&b"\x30\x7f\x00\x01t"[..], &[b'x'; 124]].concat();
    let sent = [CONNECT, &publish.repeat(100_000)].concat();
    let mut received = vec![0; sent.len()];
    thread::scope(|scope| {
        scope.spawn(|| device.write_all(&sent).unwrap());
        broker.read_exact(&mut received).unwrap();
    });
    assert!(received == sent);
}

#[test]
fn a_thousand_connections_are_held_at_once() {
    rlimit::increase_nofile_limit(4096).unwrap();
    let (listener, relay) = mock("");
    let mut pairs: Vec<_> = (0..1000).map(|_| pair(&listener, &relay)).collect();
    pairs.iter_mut().for_each(|(device, broker)| pass(device, broker, CONNECT));
}

#[test]
fn an_address_that_is_not_allowed_never_reaches_the_broker() {
    let (listener, mut relay) = mock("--allow 127.0.0.2");
    assert_eq!(relay.device().read(&mut [0]).unwrap(), 0);
    assert!(relay.message().contains("127.0.0.1 was turned away"));
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn unsafe_or_senseless_options_are_refused_before_it_listens() {
    let broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let to = broker.local_addr().unwrap();
    for (arguments, expected) in [
        (
            format!("--listen 0.0.0.0:0 --to mqtts://{to} --client-cert c.pem --client-key k.pem"),
            "--allow",
        ),
        (format!("--listen 0 --to mqtt://{to} --ca ca.pem"), "mqtts://"),
        (format!("--listen 0 --to mqtts://{to} --ca Cargo.toml"), "no certificate"),
        (format!("--listen {to} --to mqtt://{to}"), "cannot listen"),
        ("--listen 0".to_owned(), "--to"),
        (format!("--listen 0 --to mqtt://{to} --metrics {to}"), "cannot serve"),
        (format!("--listen 0 --to mqtt://{to} --disk-budget 1MB"), "--write"),
        (format!("--listen 0 --to mqtt://{to} --write a --rotate-time 1h"), "--disk-budget"),
        (
            format!("--listen 0 --to mqtt://{to} --write a --disk-budget 1MB --rotate-size 1MB"),
            "two files",
        ),
        ("captures/first-look.pcap --metrics 0".to_owned(), "--metrics"),
    ] {
        let outcome = Outcome::of(&mut mqttscope(&arguments));
        assert!(outcome.status == Some(2) && outcome.stderr.contains(expected), "{outcome:?}");
    }
}
