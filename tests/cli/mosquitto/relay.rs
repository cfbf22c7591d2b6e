//! The relay between Mosquitto and its clients, plain and with TLS on each side.

use std::net::TcpListener;
use std::process::Command;

use tempfile::TempDir;

use super::broker::Broker;
use super::process::{Lines, Process};
use crate::relay::Relay;
use crate::support::Outcome;

const PUBLISHED: [&str; 5] = ["CONNECT", "CONNACK", "PUBLISH", "PUBACK", "DISCONNECT"];

/// Whether `mosquitto_pub` got a message through.
fn publish(relay: &Relay, arguments: &str) -> bool {
    let arguments = format!("-h 127.0.0.1 -p {} -t a -m b -q 1 {arguments}", relay.port);
    Outcome::of(Command::new("mosquitto_pub").args(arguments.split_whitespace())).status == Some(0)
}

/// A broker that demands a client certificate. One certificate, for 127.0.0.1, serves every party.
pub struct SecureBroker {
    pub port: u16,
    pub folder: TempDir,
    _running: (Process, Lines),
}

impl SecureBroker {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        for arguments in [
            "-subj /CN=ca -keyout ca.key -out ca.pem",
            "-subj /CN=leaf -keyout leaf.key -out leaf.pem -CA ca.pem -CAkey ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
        ] {
            let arguments = format!("{new} {arguments}");
            let made = Outcome::of(
                Command::new("openssl").args(arguments.split_whitespace()).current_dir(&folder),
            );
            assert_eq!(made.status, Some(0), "{made:?}");
        }
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        // Started by root, Mosquitto would become a user who cannot read the key.
        let configuration = format!(
            "user root\nlistener {port} 127.0.0.1\nallow_anonymous true\nrequire_certificate true\n\
             cafile ca.pem\ncertfile leaf.pem\nkeyfile leaf.key\n"
        );
        std::fs::write(folder.path().join("conf"), configuration).unwrap();
        let mut process =
            Process::start(Command::new("mosquitto").args(["-c", "conf"]).current_dir(&folder));
        let mut log = process.stderr();
        log.wait_for("running");
        Self { port, folder, _running: (process, log) }
    }

    /// `@` stands for the folder of certificates.
    fn paths(&self, arguments: &str) -> String {
        arguments.replace('@', self.folder.path().to_str().unwrap())
    }

    fn relay(&self, host: &str, arguments: &str) -> Relay {
        Relay::start(&format!("--to mqtts://{host}:{} {}", self.port, self.paths(arguments)))
    }
}

const CLIENT: &str = "--ca @/ca.pem --client-cert @/leaf.pem --client-key @/leaf.key";

#[test]
#[ignore = "needs Mosquitto"]
fn a_plain_conversation_is_relayed() {
    let broker = Broker::start();
    let mut relay = Relay::start(&format!("--to mqtt://127.0.0.1:{}", broker.port));
    assert!(publish(&relay, ""));
    assert_eq!(relay.packets(), PUBLISHED);
}

#[test]
#[ignore = "needs Mosquitto"]
fn tls_towards_the_broker_and_on_both_sides_is_read_in_plain() {
    let broker = SecureBroker::start();
    for (of_relay, of_client) in
        [("--alpn mqtt", ""), ("--cert @/leaf.pem --key @/leaf.key", "--cafile @/ca.pem")]
    {
        let mut relay = broker.relay("127.0.0.1", &format!("{CLIENT} {of_relay}"));
        assert!(publish(&relay, &broker.paths(of_client)));
        assert_eq!(relay.packets(), PUBLISHED);
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn each_failure_of_tls_is_explained() {
    let broker = SecureBroker::start();
    for (host, arguments, expected) in [
        ("127.0.0.1", "", "--ca"),
        ("localhost", CLIENT, "subject alternative name"),
        ("127.0.0.1", "--ca @/ca.pem", "--client-cert"),
        ("127.0.0.1", "--ca @/ca.pem --cert @/leaf.pem --key @/leaf.key", "may not speak TLS"),
    ] {
        let mut relay = broker.relay(host, arguments);
        assert!(!publish(&relay, ""));
        let message = relay.message();
        assert!(message.contains(expected), "{message}");
    }
}
