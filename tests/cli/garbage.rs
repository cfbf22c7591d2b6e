//! No input makes the binary panic.

use fastrand::Rng;

use crate::random::{self, Conversation, for_each_seed, mutate, pick};
use crate::support::*;

const COMMANDS: [&str; 7] = [
    "timeline",
    "timeline --hex",
    "timeline --format csv",
    "check",
    "sessions",
    "bandwidth",
    "report -o /dev/null",
];

/// A readable capture, whatever its connections say, is not an input error either.
fn assert_readable(file: &CaptureFile) {
    for command in COMMANDS {
        assert!(!file.text(command).contains('\x1b'), "`{command}` passes on an escape code");
    }
    file.rows("timeline");
    file.rows("check");
}

fn assert_no_panic(outcome: &Outcome) {
    assert!(matches!(outcome.status, Some(0..=2)), "{:?}: {}", outcome.status, outcome.stderr);
}

fn mutated(random: &mut Rng, mut bytes: Vec<u8>, changes: usize) -> Vec<u8> {
    (0..changes).for_each(|_| mutate(random, &mut bytes));
    bytes
}

#[test]
fn random_bytes_on_connections() {
    for_each_seed(5, |random| {
        let capture = Capture::new();
        for number in 0..50 {
            let mut connection = capture.connect();
            if random.bool() {
                let version = pick(random, &[V31, V311, V5]);
                connection
                    .client(version.connect(format!("noise-{number}")))
                    .server(version.connack(0));
            }
            for _ in 0..random.u8(1..10) {
                let (side, body) = (pick(random, &[Client, Server]), random::bytes(random, ..60));
                // A true length gets the bytes past the framer, to the decoder.
                connection.write(
                    side,
                    if random.bool() { raw_packet(random.u8(..), body) } else { body },
                );
            }
        }
        assert_readable(&capture.save());
    });
}

#[test]
fn mutated_conversations() {
    for_each_seed(8, |random| {
        let capture = Capture::new();
        for _ in 0..20 {
            let mut connection = capture.connect();
            for sent in Conversation::random(random).packets {
                let changes = pick(random, &[0, 0, 0, 0, 0, 1, 1, 3]);
                connection.write(sent.side, mutated(random, sent.bytes, changes));
            }
            connection.close(pick(random, &[Client, Server]));
        }
        assert_readable(&capture.save());
    });
}

#[test]
fn mutated_tcp_headers() {
    for_each_seed(15, |random| {
        let mut frames = Conversation::random(random).frames(random);
        for _ in 0..10 {
            let index = random.usize(..frames.0.len());
            let frame = &mut frames.0[index];
            match random.u8(..4) {
                0 => frame.seq ^= 1 << random.u8(..32),
                1 => frame.ack ^= 1 << random.u8(..32),
                2 => frame.flags = random.u8(..32),
                _ => frame.time = std::time::Duration::from_secs(random.u32(..).into()),
            }
        }
        assert_readable(&frames.save());
    });
}

#[test]
fn mutated_files() {
    for_each_seed(100, |random| {
        let mut bytes = Conversation::random(random).frames(random).to_pcap();
        // Changes in place reach further than insertions, which end the file at the next record.
        for _ in 0..random.u8(1..100) {
            let index = random.usize(..bytes.len());
            bytes[index] = random.u8(..);
        }
        let file = CaptureFile::holding(&mutated(random, bytes, 1));
        assert_no_panic(&file.run(pick(random, &COMMANDS)));
    });
}

#[test]
fn mutated_packets_for_decode() {
    for_each_seed(150, |random| {
        let mut packets = Conversation::random(random).packets;
        let (packet, changes) =
            (packets.swap_remove(random.usize(..packets.len())), random.usize(1..4));
        let text = hex::encode(mutated(random, packet.bytes, changes));
        println!("decode {text}");
        assert_no_panic(&Outcome::of(mqttscope("decode").arg(text)));
    });
}
