//! Recordings of real clients and servers through each transport, run through the binary.

mod support;

use std::net::SocketAddr;
use std::time::Duration;

use etherparse::{NetSlice, SlicedPacket, TransportSlice};
use pcap_file::pcap::PcapReader;
use serde_json::Value;
use support::{Capture, CaptureFile, Frame, Frames, V311, hex};

const FOLDER: &str = "captures/transports";
const CONVERSATION: [&str; 7] =
    ["CONNECT", "CONNACK", "SUBSCRIBE", "SUBACK", "PUBLISH", "PUBLISH", "DISCONNECT"];

struct Recording {
    file: CaptureFile,
    /// For every command: its key log, if it has one.
    options: String,
}

impl Recording {
    fn named(name: &str) -> Self {
        let keys = format!("{FOLDER}/{name}.keys");
        let options = if std::path::Path::new(&keys).exists() {
            format!("--keylog {keys}")
        } else {
            String::new()
        };
        Self { file: CaptureFile::at(format!("{FOLDER}/{name}.pcap")), options }
    }

    fn frames(&self) -> Frames {
        let mut reader = PcapReader::new(std::fs::File::open(self.file.path()).unwrap()).unwrap();
        let frames = std::iter::from_fn(|| {
            let packet = reader.next_packet()?.unwrap();
            Some(frame(packet.timestamp(), packet.data()))
        });
        Frames(frames.collect())
    }

    fn damaged(self, damage: impl FnOnce(Frames) -> Frames) -> Self {
        Self { file: damage(self.frames()).save(), ..self }
    }

    fn without_keys(self) -> Self {
        Self { options: String::new(), ..self }
    }

    fn text(&self, command: &str) -> String {
        self.file.text(&format!("{command} {}", self.options))
    }

    fn rows(&self, command: &str) -> Vec<Value> {
        self.file.rows(&format!("{command} {}", self.options))
    }

    fn packets(&self) -> Vec<Value> {
        self.rows("timeline").into_iter().filter(|row| row["kind"] == "packet").collect()
    }

    fn types(&self) -> Vec<Value> {
        self.packets().iter().map(|packet| packet["type"].clone()).collect()
    }

    /// The rules of all findings above a note.
    fn alarms(&self) -> Vec<Value> {
        let findings =
            self.rows("check").into_iter().filter(|finding| finding["severity"] != "note");
        findings
            .map(|finding| finding["rule"].clone())
            .filter(|rule| rule != "cleartext-password")
            .collect()
    }
}

fn frame(time: Duration, ethernet: &[u8]) -> Frame {
    let packet = SlicedPacket::from_ethernet(ethernet).unwrap();
    let (Some(NetSlice::Ipv4(ip)), Some(TransportSlice::Tcp(tcp))) = (packet.net, packet.transport)
    else {
        panic!("the recordings are TCP over IPv4");
    };
    Frame {
        time,
        from: SocketAddr::from((ip.header().source(), tcp.source_port())),
        to: SocketAddr::from((ip.header().destination(), tcp.destination_port())),
        ip_id: ip.header().identification(),
        seq: tcp.sequence_number(),
        ack: tcp.acknowledgment_number(),
        flags: tcp.slice()[13],
        payload: tcp.payload().to_vec(),
        ttl: 64,
        window: u16::MAX,
        snaplen: usize::MAX,
    }
}

/// The number of the first frame that is long enough to hold the client's PUBLISH, after the handshake.
fn publish_frame(frames: &Frames) -> u64 {
    let client = frames.get(1).from;
    let holds_it = |&number: &u64| {
        frames.get(number).from == client && frames.get(number).payload.len() > 1200
    };
    frames.with_payload().into_iter().find(holds_it).unwrap()
}

fn assert_whole_conversation(recording: &Recording) {
    let packets = recording.packets();
    assert_eq!(packets.iter().map(|packet| &packet["type"]).collect::<Vec<_>>(), CONVERSATION);
    assert!(packets[4..6].iter().all(|publish| publish["payload"] == "0123456789".repeat(120)));
    assert_eq!(recording.alarms(), [""; 0]);
}

macro_rules! whole_conversations {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            let recording = Recording::named(&stringify!($name).replace('_', "-"));
            assert_whole_conversation(&recording);
            assert_whole_conversation(&recording.damaged(|frames| frames.resplit(3)));
        }
    )*};
}

whole_conversations! {
    tls12_gcm tls12_chacha20 tls12_ccm tls12_ccm8 tls12_cbc tls12_cbc_encrypt_then_mac
    tls12_psk_ccm8 tls12_psk_cbc tls12_psk_null tls12_max_fragment tls12_resumed tls12_renegotiation
    tls13_gcm tls13_chacha20 tls13_ccm tls13_ccm8 tls13_resumed tls13_retry tls13_key_update
    tls13_early_data tls13_early_data_ignored
    tls12_null tls12_anonymous tls12_client_certificate tls13_client_certificate tls13_post_handshake_auth
    socks5 socks5_tls http_connect http_connect_tls
    websocket websocket_deflate websocket_tls proxy_v1 proxy_v2_tls_websocket
}

#[test]
fn a_resumed_session_opens_with_the_key_of_its_full_handshake() {
    for name in ["tls12-resumed-by-id", "tls12-resumed-by-ticket"] {
        assert_eq!(Recording::named(name).types(), CONVERSATION.repeat(2), "{name}");
    }
}

#[test]
fn a_null_cipher_needs_no_keys() {
    for name in ["tls12-null", "tls12-psk-null"] {
        assert_whole_conversation(&Recording::named(name).without_keys());
    }
}

#[test]
fn a_missing_client_certificate_is_named() {
    for name in ["tls12-no-client-certificate", "tls13-no-client-certificate"] {
        let recording = Recording::named(name);
        let check = recording.text("check --port 8884 --format json");
        assert!(check.contains("wants a client certificate"), "{check}");
    }
}

#[test]
fn without_keys_every_cipher_shows_the_same_conversation() {
    let names = "tls12-gcm tls12-chacha20 tls12-ccm8 tls12-cbc tls12-cbc-encrypt-then-mac tls12-psk-ccm8 tls12-resumed \
        tls12-client-certificate tls13-gcm tls13-ccm8 tls13-resumed tls13-retry tls13-client-certificate socks5-tls";
    for name in names.split_whitespace() {
        let rows = Recording::named(name).file.rows("timeline --port 8884 --port 8885");
        let likely = rows
            .iter()
            .filter_map(|row| row["likely"].as_str())
            .filter(|it| !it.starts_with("TLS"));
        let likely: Vec<_> = likely.collect();
        assert_eq!(likely[..2], CONVERSATION[..2], "{name}");
        assert_eq!(likely[4..], CONVERSATION[4..], "{name}");
    }
}

#[test]
fn a_client_without_a_readable_id_is_named_by_its_certificate() {
    let file = Recording::named("tls12-client-certificate").file;
    assert!(file.text("timeline --port 8884").starts_with("session 1  stranger"));
    assert_eq!(file.rows("sessions --port 8884")[0]["client_subject"], "CN=stranger");
}

#[test]
fn the_password_for_a_proxy_is_masked_until_asked_for() {
    for (name, secret) in [("socks5", "hunter2"), ("http-connect", "Z2F0ZTpodW50ZXIy")] {
        let recording = Recording::named(name);
        for command in ["timeline", "timeline --hex", "timeline --format json", "check"] {
            assert!(!recording.text(command).contains(secret), "{name} {command}");
        }
        assert!(recording.text("timeline --show-secrets").contains(secret), "{name}");
    }
}

#[test]
fn a_lost_frame_costs_only_its_packet() {
    for name in ["tls12-gcm", "tls12-cbc", "tls12-renegotiation", "tls13-key-update", "websocket"] {
        let recording = Recording::named(name).damaged(|frames| {
            let lost = publish_frame(&frames);
            frames.drop_frame(lost)
        });
        assert_eq!(recording.types()[3..], ["SUBACK", "PUBLISH", "DISCONNECT"], "{name}");
        assert_eq!(recording.alarms(), [""; 0], "{name}");
    }
}

#[test]
fn a_record_that_fails_authentication_is_not_shown() {
    for name in [
        "tls12-gcm",
        "tls12-ccm8",
        "tls12-cbc",
        "tls12-cbc-encrypt-then-mac",
        "tls12-psk-null",
        "tls13-chacha20",
    ] {
        let recording = Recording::named(name).damaged(|mut frames| {
            let index = publish_frame(&frames) as usize - 1;
            frames.0[index].payload[600] ^= 1;
            frames
        });
        assert_eq!(recording.types()[3..], ["SUBACK", "PUBLISH", "DISCONNECT"], "{name}");
        assert!(recording.text("timeline").contains("fails authentication"), "{name}");
    }
}

#[test]
fn without_keys_tls_is_a_session_with_a_name_a_version_and_a_hint() {
    for (name, version) in [("tls12-gcm", "TLS 1.2"), ("tls13-retry", "TLS 1.3")] {
        let recording = Recording::named(name).without_keys();
        assert_eq!(
            (recording.rows("sessions").len(), recording.types().len(), recording.alarms().len()),
            (1, 0, 0)
        );
        let timeline = recording.text("timeline");
        assert!(
            ["localhost", version, "--keylog"].iter().all(|words| timeline.contains(words)),
            "{timeline}"
        );
    }
}

#[test]
fn an_empty_key_log_is_named_as_such() {
    let (recording, empty) = (Recording::named("tls12-gcm"), CaptureFile::holding(b""));
    let warns = |options: &str| {
        recording.file.run(&format!("sessions {options}")).stderr.contains("the key log is empty")
    };
    assert!(warns(&format!("--keylog {}", empty.path().display())));
    assert!(!warns(&recording.options));
}

#[test]
fn a_secure_websocket_raises_no_alarm_wherever_the_capture_ends() {
    for count in 1..Recording::named("websocket-tls").frames().0.len() {
        let mut recording = Recording::named("websocket-tls");
        recording = recording.damaged(|all| Frames(all.0.into_iter().take(count).collect()));
        assert_eq!(recording.alarms(), [""; 0], "after {count} frames");
    }
}

#[test]
fn tls_on_another_port_is_no_session_without_keys_or_alpn() {
    let recording = Recording::named("tls12-psk-ccm8").without_keys();
    assert_eq!(
        (recording.rows("sessions").len(), recording.rows("sessions --port 8885").len()),
        (0, 1)
    );
}

#[test]
fn a_rejected_certificate_is_put_in_plain_words() {
    assert!(
        Recording::named("tls13-unknown-ca")
            .text("check --format json")
            .contains("does not trust the authority that signed the broker's")
    );
}

#[test]
fn a_websocket_is_found_after_its_upgrade() {
    let recording = Recording::named("websocket").damaged(|frames| {
        let first = publish_frame(&frames);
        frames.start_at(first)
    });
    assert_eq!(
        (recording.types(), recording.alarms().len()),
        (["PUBLISH", "PUBLISH", "DISCONNECT"].map(Value::from).into(), 0)
    );
}

#[test]
fn credentials_in_the_upgrade_are_masked_until_asked_for() {
    let recording = Recording::named("websocket-deflate");
    for command in
        ["timeline", "timeline --hex", "timeline --format json", "check", "sessions --format json"]
    {
        assert!(!recording.text(command).contains("hunter2"), "{command}");
    }
    assert!(recording.text("timeline --show-secrets").contains("Bearer hunter2"));
}

#[test]
fn no_defect_of_the_capture_raises_an_alarm() {
    for name in [
        "tls12-cbc",
        "tls13-early-data",
        "websocket-deflate",
        "proxy-v2-tls-websocket",
        "socks5",
        "http-connect-tls",
    ] {
        let recording = Recording::named(name);
        let frames = recording.frames();
        let mut defects = Vec::new();
        for number in frames.with_payload() {
            defects.push((format!("without frame {number}"), frames.clone().drop_frame(number)));
            defects.push((format!("from frame {number}"), frames.clone().start_at(number)));
        }
        defects.extend(
            [60, 96, 600].map(|len| (format!("cut at {len}"), frames.clone().snaplen(len))),
        );
        let ends = [frames.get(1).from, frames.get(1).to];
        defects.extend(ends.map(|end| (format!("only from {end}"), frames.clone().only_from(end))));
        // On a port that is named as MQTT, whatever is not understood reaches the MQTT rules.
        let options = format!("{} --port {}", recording.options, ends[1].port());
        for (defect, frames) in defects {
            let damaged = Recording { file: frames.save(), options: options.clone() };
            assert_eq!(damaged.alarms(), [""; 0], "{name} {defect}");
        }
    }
}

#[test]
fn sparkplug_metrics_are_named_from_a_birth_that_the_filter_hides() {
    let fixtures = include_str!("../captures/transports/sparkplug/payloads.tsv");
    let payload =
        |name| hex(fixtures.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim());
    let capture = Capture::new();
    let mut edge = capture.connect();
    edge.client(V311.connect("edge")).server(V311.connack(0));
    edge.client(V311.publish("spBv1.0/plant/NBIRTH/edge", payload("scalars")));
    edge.client(V311.publish("spBv1.0/plant/NDATA/edge", payload("aliases")));
    assert!(
        capture.save().text("timeline --topic spBv1.0/+/NDATA/#").contains("int16=-3, float=21.5")
    );
}
