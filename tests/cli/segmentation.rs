//! However the network cuts, orders and repeats segments, the packets are the same.

use fastrand::Rng;

use crate::random::assertions::assert_decodes_exactly;
use crate::random::{Conversation, for_each_seed, pick};
use crate::support::*;

/// Checks that `disturb`, applied to up to twenty random frames with payload, changes no packet.
fn assert_harmless(disturb: fn(&mut Rng, Frames, u64) -> Frames) {
    for_each_seed(30, |random| {
        let conversation = Conversation::random(random);
        let mut frames = conversation.frames(random);
        for _ in 0..random.u8(1..20) {
            let number = pick(random, &frames.with_payload());
            frames = disturb(random, frames, number);
        }
        assert_decodes_exactly(&conversation, &frames);
    });
}

/// A frame at most `distance` after this one, and before the three that close the connection.
fn soon_after(random: &mut Rng, frames: &Frames, number: u64, distance: u64) -> u64 {
    random.u64(number..=(number + distance).min(frames.0.len() as u64 - 3))
}

fn split(random: &mut Rng, frames: Frames, number: u64) -> Frames {
    match frames.get(number).payload.len() {
        1 => frames,
        length => frames.split(number, random.usize(1..length)),
    }
}

fn reorder(random: &mut Rng, frames: Frames, number: u64) -> Frames {
    let other = soon_after(random, &frames, number, 4);
    frames.swap(number, other)
}

fn repeat(random: &mut Rng, frames: Frames, number: u64) -> Frames {
    let after = soon_after(random, &frames, number, 6);
    if random.bool() { frames.double(number) } else { frames.retransmit(number, after) }
}

/// Part of a segment arrives just before the whole of it.
fn overlap(random: &mut Rng, frames: Frames, number: u64) -> Frames {
    let length = frames.get(number).payload.len();
    let start = random.usize(..length);
    frames.retransmit_part(number, start..random.usize(start + 1..=length), number - 1)
}

#[test]
fn splitting_segments_changes_no_packet() {
    assert_harmless(split);
}

#[test]
fn the_smallest_segments_change_no_packet() {
    for_each_seed(5, |random| {
        let conversation = Conversation::random(random);
        assert_decodes_exactly(
            &conversation,
            &conversation.frames(random).resplit(random.usize(1..4)),
        );
    });
}

#[test]
fn reordering_segments_changes_no_packet() {
    assert_harmless(reorder);
}

#[test]
fn repeating_segments_changes_no_packet() {
    assert_harmless(repeat);
}

#[test]
fn overlapping_segments_change_no_packet() {
    assert_harmless(overlap);
}

#[test]
fn all_disturbances_together_change_no_packet() {
    assert_harmless(|random, frames, number| {
        pick(random, &[split, reorder, repeat, overlap])(random, frames, number)
    });
}

#[test]
fn a_miscounted_connect_in_small_segments_has_one_mistake() {
    let mut connect = V311.connect("pump").username("operator").password("x".repeat(16)).bytes();
    connect[1] -= 6;
    let capture = Capture::new();
    capture.connect().client(connect).close(Server);
    let accusations = capture.frames().resplit(9).save().accusations();
    let rules: Vec<_> = accusations.iter().map(|row| &row["rule"]).collect();
    assert_eq!(rules, ["remaining-length-mismatch"]);
}

#[test]
fn a_next_packet_of_128_bytes_is_not_the_rest_of_the_last() {
    let first = V311.publish("plant/pump", r#"{"rpm":1450}"#).bytes();
    let second = V311.publish("plant/log", "x".repeat(115)).bytes();
    assert_eq!(second.len(), 128);
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("pump")).server(V311.connack(0));
    device.client(&first[..6]).client((&first[6..]).and(&second)).client(PINGREQ).server(PINGRESP);
    let file = capture.save();
    assert_eq!(file.rules(), [""; 0]);
    assert_eq!(file.packets().iter().filter(|row| row["type"] == "PUBLISH").count(), 2);
}
