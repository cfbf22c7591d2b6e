use fastrand::Rng;

use crate::limits::mqtt::KEPT_BYTES;
use crate::mqtt::PacketType::{self, *};
use crate::mqtt::testing::*;
use crate::mqtt::{Cause, FaultKind, Framer, Mistake, Urgency, Version, looks_like_mqtt};

const PINGREQ: [u8; 2] = [0xc0, 0];
const DISCONNECT: [u8; 2] = [0xe0, 0];

fn random_packet(random: &mut Rng) -> Vec<u8> {
    let size = [0, 5, 60, 300, 5_000][random.usize(..5)];
    match random.u8(..6) {
        0 => PINGREQ.into(),
        1 => vec![0x40, 2, 1, random.u8(..)],
        2 => packet(0x82, &[&[0, 1][..], &string("plant/+/state"), &[1]].concat()),
        3 => publish("plant/raw", noise(size, random.u64(..))),
        _ => publish("plant/log", format!(r#"{{"log":"{}"}}"#, "x".repeat(size))),
    }
}

/// Sends the bytes in chunks of random sizes, some of which end a write. Sometimes the peer speaks between them.
fn cut_at_random(mut stream: Stream, mut bytes: &[u8], random: &mut Rng) -> Stream {
    let longest = [3, 40, 1460, 9_000][random.usize(..4)];
    while !bytes.is_empty() {
        let chunk = bytes.split_off(..random.usize(1..=longest).min(bytes.len())).unwrap();
        stream = stream.chunk(chunk, bytes.is_empty() || random.bool());
        if random.u8(..8) == 0 {
            stream = stream.press(Urgency::Paused);
        }
    }
    stream
}

fn kinds(heard: &Heard) -> Vec<PacketType> {
    heard.packets.iter().map(|&(kind, _)| kind).collect()
}

#[test]
fn any_split_of_sound_bytes_gives_the_same_packets() {
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let packets: Vec<_> = (0..12).map(|_| random_packet(random)).collect();
        let heard = cut_at_random(Stream::v311(), &packets.concat(), random).finish();
        let sent: Vec<_> =
            packets.iter().map(|it| (PacketType::of(it[0]).unwrap(), it.len())).collect();
        assert_eq!((heard.causes(), heard.packets), (vec![], sent), "seed {seed}");
    }
}

#[test]
fn every_byte_is_counted_once_whatever_is_wrong() {
    for seed in 0..1_000 {
        let random = &mut Rng::with_seed(seed);
        let mut bytes = Vec::new();
        for _ in 0..6 {
            let mut packet =
                publish("plant/temp", [JSON, "21.5", "door is open"][random.usize(..3)]);
            match random.u8(..8) {
                0 => packet[1] += random.u8(1..5),
                1 => packet[1] -= random.u8(1..5),
                2 => packet.truncate(random.usize(1..packet.len())),
                3 => packet.extend(noise(random.usize(1..9), seed)),
                4 => packet = PINGREQ.into(),
                _ => {}
            }
            bytes.extend(packet);
        }
        // Enough sound packets for any length to be met, so that none is left unfinished.
        let last = publish("after/it", JSON).repeat(6);
        let heard = cut_at_random(Stream::v311(), &bytes, random).write(&last).finish();
        let is_cut = heard.packets.last() != Some(&(Publish, last.len() / 6));
        assert!(is_cut || heard.counted_bytes() == bytes.len() + last.len(), "seed {seed}");
    }
}

#[test]
fn no_damage_makes_it_panic_or_count_too_much() {
    for seed in 0..120 {
        let random = &mut Rng::with_seed(seed);
        let (mut stream, mut sent) =
            (Stream::of([Version::V31, Version::V311, Version::V5][random.usize(..3)]), 0);
        for _ in 0..8 {
            let connect = packet(
                0x10,
                &connect_body(
                    random.u8(3..6),
                    0xc2,
                    &[&string("id"), &string("me"), &string("pw")],
                ),
            );
            let mut bytes = if random.u8(..5) == 0 { connect } else { random_packet(random) };
            for _ in 0..random.u8(..3) {
                let at = random.usize(..bytes.len().min(24));
                match random.u8(..3) {
                    0 => bytes[at] = bytes[at].wrapping_add_signed(random.i8(-3..4)),
                    1 => bytes.insert(at, random.u8(..)),
                    _ if bytes.len() > 1 => _ = bytes.remove(at),
                    _ => {}
                }
            }
            sent += bytes.len();
            stream = match random.u8(..12) {
                0 => stream.gap(bytes.len()),
                1 => stream.write(bytes).press(Urgency::Stalled),
                2 => stream.write(bytes).with(Framer::shed),
                3..6 => stream.chunk(&bytes, random.bool()),
                _ => cut_at_random(stream, &bytes, random),
            };
        }
        assert!(stream.finish().counted_bytes() <= sent, "seed {seed}");
    }
}

#[test]
fn a_tail_that_was_passed_on_is_not_counted_again() {
    let (mut long, next) = (publish("plant/temp", JSON), publish("plant/door", JSON));
    long[1] += 2;
    // The peer speaks when the first packet has just swallowed the header of the second.
    let stream = Stream::v311().write(&long).write(&next[..2]).press(Urgency::Paused);
    let heard = stream.write(&next[2..]).write(&next).write(&next).finish();
    assert_eq!(heard.mistakes(), [Mistake::LengthIncludesHeader]);
    assert_eq!((heard.packets.len(), heard.counted_bytes()), (4, 4 * next.len()));
}

#[test]
fn a_straddling_packet_does_not_make_it_copy_the_next_segment() {
    let stream = publish("plant/temp", JSON).repeat(5_000);
    for cut in 60_000..60_030 {
        let framed = Stream::v311().write(&stream[..cut]).write(&stream[cut..stream.len() - 1]);
        assert!(framed.framer.held_bytes() < KEPT_BYTES, "cut at {cut}");
        assert_eq!(framed.write(b"}").finish().packets.len(), 5_000);
    }
}

#[test]
fn a_long_payload_is_not_held() {
    let picture = publish("camera/picture", noise(500_000, 1));
    let stream = Stream::v311().writes(picture[..400_000].chunks(1448));
    assert!(stream.framer.held_bytes() < 8 * KEPT_BYTES);
    assert_eq!(stream.write(&picture[400_000..]).finish().packets, [(Publish, picture.len())]);
}

#[test]
fn a_gap_inside_a_packet_keeps_the_framing() {
    let long = publish("plant/log", "x".repeat(3_000));
    let heard =
        Stream::v311().write(&long[..100]).gap(2_000).write(&long[2_100..]).write(PINGREQ).finish();
    assert_eq!((kinds(&heard), heard.skipped), (vec![Publish, Pingreq], 0));
}

#[test]
fn a_late_start_skips_to_the_next_packet() {
    let mut stream = Stream::v311();
    stream.framer = Framer::new(false);
    let heard = stream.write(noise(700, 1)).sound_packets().finish();
    assert_eq!((heard.causes(), heard.packets.len(), heard.skipped), (vec![], SOUND_PACKETS, 700));
}

#[test]
fn packets_in_a_payload_whose_start_was_missed_are_not_blamed() {
    let connect = packet(0x10, &connect_body(4, 2, &[&string("inner")]));
    let oddities: [&[u8]; 6] =
        [&[0xd0, 0], &DISCONNECT, &connect, &publish("a/#", "1"), b"\r\n", &publish("a\x01b", "1")];
    let sound = publish("inner/temp", JSON).repeat(100);
    for (odd, segment) in
        oddities.into_iter().flat_map(|odd| [536, 1447, 9_000].map(|size| (odd, size)))
    {
        for payload in [[&sound, odd].concat(), [&sound, odd, &sound].concat()] {
            let stream =
                Stream::v311().write(PINGREQ).gap(1_000).writes(payload[7..].chunks(segment));
            let heard = stream.sound_packets().finish();
            assert_eq!(heard.causes(), [], "{odd:x?} in segments of {segment}");
            assert!(!kinds(&heard).iter().any(|kind| matches!(kind, Connect | Disconnect)));
        }
    }
}

#[test]
fn the_sender_is_blamed_again_once_a_write_has_ended() {
    let heard = Stream::v311().gap(1_000).sound_packets().write(publish("a/#", "1")).finish();
    assert_eq!(heard.causes(), [Cause::Fault(FaultKind::WildcardInTopic)]);
}

#[test]
fn a_last_disconnect_after_a_gap_is_believed() {
    let last = [&publish("plant/temp", JSON).repeat(3), &DISCONNECT[..]].concat();
    let heard = Stream::v311().gap(1_000).write(last).finish();
    assert_eq!(kinds(&heard), [Publish, Publish, Publish, Disconnect]);
}

#[test]
fn each_of_many_faulty_packets_in_a_segment_has_its_own_fault() {
    let id_zero = packet(0x32, &[&string("plant/temp"), &[0, 0][..], JSON.as_bytes()].concat());
    let dup = [&[0x38], &publish("plant/temp", JSON)[1..]].concat();
    for (faulty, fault) in [(id_zero, FaultKind::PacketIdZero), (dup, FaultKind::DupOnQosZero)] {
        for size in [10 * faulty.len(), 1460, 100] {
            let heard = Stream::v311().writes(faulty.repeat(200).chunks(size)).finish();
            assert_eq!(heard.causes(), [Cause::Fault(fault); 200], "segments of {size}");
        }
    }
}

#[test]
fn the_bound_on_the_search_leaves_room_for_a_mistake_in_every_packet() {
    type Spoil = fn(&mut [u8]);
    let mistakes: [(Spoil, _); 3] = [
        (|packet| packet[1] += 2, Mistake::LengthIncludesHeader),
        (|packet| packet[1] -= 1, Mistake::LengthMismatch),
        (|packet| packet.swap(2, 3), Mistake::StringLength),
    ];
    for ((spoil, mistake), payload) in
        mistakes.into_iter().flat_map(|it| [(it, JSON), (it, "21.5")])
    {
        let mut faulty = publish("a/temp", payload);
        spoil(&mut faulty);
        for per_write in [1, 10] {
            let heard =
                Stream::v311().writes(faulty.repeat(600).chunks(per_write * faulty.len())).finish();
            let counts = (heard.packets.len(), heard.diagnoses.len());
            assert_eq!(counts, (600, 600), "{mistake:?} before {payload}, {per_write} to a write");
            assert_eq!(heard.mistakes(), [mistake; 600]);
        }
    }
}

#[test]
fn a_bridge_sets_the_top_bit_of_any_level() {
    let connect = packet(0x10, &connect_body(0x85, 2, &[&[0], &string("bridge")]));
    let heard = Stream::of(Version::V311).write(connect).write([0xe0, 2, 0, 0]).finish();
    assert_eq!((heard.causes(), kinds(&heard)), (vec![], vec![Connect, Disconnect]));
}

#[test]
fn packets_are_told_from_other_bytes() {
    assert!(looks_like_mqtt(&publish("plant/temp", JSON)) && looks_like_mqtt(&PINGREQ));
    assert!(
        !looks_like_mqtt(b"GET / HTTP/1.1\r\n")
            && !looks_like_mqtt(&noise(500, 1))
            && !looks_like_mqtt(&[])
    );
}
