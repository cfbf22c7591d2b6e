//! Any segments through the whole analysis, with its sessions and rules.
//!
//! Each payload follows six bytes: connection and sender, flags, a step of the sequence number and of the
//! acknowledgement, a step in time, and its length. Steps of zero make an orderly connection.
#![no_main]

mod pace;

use std::collections::HashSet;

use etherparse::PacketBuilder;
use mqttscope::{Event, Finding, Options, Session, Sink, Source, analyze};

/// pcap in microseconds, of raw IP.
const FILE_HEADER: [u32; 6] = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 0xffff, 101];

#[derive(Default)]
struct Watcher {
    frames: u64,
    open: HashSet<u64>,
    opened: u64,
    ip_bytes: usize,
}

impl Sink for Watcher {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        assert_eq!(self.open.insert(session.number), matches!(event, Event::Opened));
        match event {
            Event::Opened => self.opened += 1,
            Event::Traffic(traffic) => {
                assert!(traffic.retransmitted <= traffic.tcp_payload);
                self.ip_bytes += traffic.ip_bytes as usize;
            }
            Event::Packet(sent) => assert!((1..=self.frames).contains(&sent.framed.origin.frame)),
            Event::Released => _ = self.open.remove(&session.number),
            _ => {}
        }
    }

    fn finding(&mut self, _: &Session, finding: &Finding) {
        assert!(!finding.message.is_empty());
    }
}

/// Small steps are exact, and the largest go half way round the sequence space.
fn step(byte: u8) -> u32 {
    let small = i32::from(byte.cast_signed());
    (if small.abs() < 64 { small } else { small << (small.abs() % 25) }).cast_unsigned()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| pace::run(input, target));

fn target(input: &[u8]) -> usize {
    let mut file: Vec<u8> = FILE_HEADER.into_iter().flat_map(u32::to_le_bytes).collect();
    let (mut input, mut watcher, mut ip_bytes) = (input, Watcher::default(), 0);
    let (mut next, mut micros) = ([[u32::MAX - 40, 1000]; 4], 1_750_000_000_000_000_i64);
    while let Some((&[who, flags, seq, ack, wait, len], rest)) = input.split_first_chunk() {
        let payload;
        (payload, input) = rest.split_at(rest.len().min(len.into()));
        let payload = payload.repeat(if flags & 0xc0 == 0xc0 { 20 } else { 1 });
        let (connection, side) = (usize::from(who >> 1 & 3), usize::from(who & 1));
        let ends = [
            ([192, 0, 2, 20 + (who >> 2 & 1)], 20_000 + connection as u16),
            ([192, 0, 2, 1], [1883, 1883, 1883, 7000][connection]),
        ];
        let (from, to, next) = (ends[side], ends[1 - side], &mut next[connection]);
        let seq = next[side].wrapping_add(step(seq));
        let mut header = etherparse::TcpHeader::new(from.1, to.1, seq, u16::MAX);
        header.acknowledgment_number = next[1 - side].wrapping_add(step(ack));
        [header.fin, header.syn, header.rst, header.psh, header.ack] =
            [1, 2, 4, 8, 16].map(|bit| flags & bit != 0);
        // A stray segment leaves its sender's position as it was.
        if flags & 0x20 == 0 {
            next[side] = seq.wrapping_add(payload.len() as u32 + u32::from(flags & 3 != 0));
        }
        let mut frame = Vec::new();
        PacketBuilder::ipv4(from.0, to.0, 64)
            .tcp_header(header)
            .write(&mut frame, &payload)
            .unwrap();
        micros += i64::from(wait.cast_signed()).pow(5);
        let kept = frame.len() - if who & 0xf0 == 0xf0 { payload.len() / 2 } else { 0 };
        let record = [micros / 1_000_000, micros % 1_000_000, kept as i64, frame.len() as i64];
        file.extend(record.into_iter().flat_map(|word| (word as u32).to_le_bytes()));
        file.extend(&frame[..kept]);
        watcher.frames += 1;
        ip_bytes += frame.len();
    }
    let outcome = analyze(Source::Bytes(file), Options::default(), &mut watcher).unwrap();
    assert_eq!((outcome.input.frames, outcome.sessions), (watcher.frames, watcher.opened));
    assert!(watcher.open.is_empty());
    assert!(watcher.ip_bytes <= ip_bytes, "a datagram is counted twice");
    ip_bytes
}
