//! What a capture misses is never blamed on a device, and never read as a packet that was not sent.

use fastrand::Rng;

use crate::random::assertions::{assert_no_accusation, packets_from};
use crate::random::{Conversation, for_each_seed, one_in, pick};
use crate::support::*;

/// Checks that what survives `damage` was really sent, in this order, and that nobody is accused.
/// So that silence cannot pass, at least `least_percent` of all packets must survive.
fn assert_innocent(least_percent: usize, damage: fn(&mut Rng, Frames) -> Frames) {
    let (mut decoded, mut total) = (0, 0);
    for_each_seed(60, |random| {
        let conversation = Conversation::random(random);
        let frames = conversation.frames(random);
        let file = damage(random, frames).save();
        let rows = file.rows("timeline");
        for side in [Client, Server] {
            let mut sent = conversation.sent_by(side);
            for row in packets_from(&rows, side) {
                let was_sent = sent
                    .any(|sent| sent.row["type"] == row["type"] && sent.row["size"] == row["size"]);
                assert!(was_sent, "invented: {row}");
                decoded += 1;
            }
        }
        total += conversation.packets.len();
        assert_no_accusation(&file);
    });
    assert!(
        decoded * 100 >= total * least_percent,
        "only {decoded} of {total} packets were decoded"
    );
}

fn lose_frames(random: &mut Rng, frames: Frames) -> Frames {
    let odds = pick(random, &[4, 10, 30]);
    frames.keep(|_| !one_in(random, odds))
}

fn cut_frames(random: &mut Rng, frames: Frames) -> Frames {
    frames.snaplen(pick(random, &[68, 80, 96, 128, 256, 1024]))
}

fn start_late(random: &mut Rng, frames: Frames) -> Frames {
    let first = random.u64(1..=frames.0.len().div_ceil(2) as u64);
    frames.start_at(first)
}

fn one_direction(random: &mut Rng, frames: Frames) -> Frames {
    let sender = pick(random, &[frames.get(1).from, frames.get(1).to]);
    frames.only_from(sender)
}

#[test]
fn gaps_accuse_nobody_and_invent_nothing() {
    assert_innocent(65, lose_frames);
}

#[test]
fn a_snaplen_accuses_nobody_and_invents_nothing() {
    assert_innocent(65, cut_frames);
}

#[test]
fn a_late_start_accuses_nobody_and_invents_nothing() {
    assert_innocent(60, start_late);
}

#[test]
fn one_direction_accuses_nobody_and_invents_nothing() {
    assert_innocent(45, one_direction);
}

#[test]
fn two_defects_together_accuse_nobody_and_invent_nothing() {
    assert_innocent(30, |random, frames| {
        let frames = pick(random, &[start_late, one_direction, cut_frames])(random, frames);
        lose_frames(random, frames)
    });
}

#[test]
fn packets_inside_a_payload_stay_there_after_a_loss() {
    let inner = V311.publish("inner", "x".repeat(200)).bytes();
    let outer = V311.publish("outer", [0; 30].and(&inner).and([0; 40])).bytes();
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("relay")).server(V311.connack(0)).client(&outer[..20]);
    let lost = device.client(&outer[20..30]).last_write_frame();
    device.client(&outer[30..40]).client(&inner).client([0; 40]);
    let file = capture.frames().drop_frame(lost).save();
    let topics: Vec<_> =
        file.packets().iter().filter_map(|row| row.get("topic").cloned()).collect();
    assert_eq!(topics, ["outer"]);
    assert_no_accusation(&file);
}

#[test]
fn strings_between_two_losses_are_no_publish() {
    let tag = property::user("serial 0042", "the north field by the old barn");
    let tagged = V5.publish("farm/air", "x".repeat(60)).with(tag).bytes();
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V5.connect("probe")).server(V5.connack(0));
    let before = device.client(&tagged[..18]).last_write_frame();
    let after = device.client(&tagged[18..61]).client(&tagged[61..]).last_write_frame();
    device.client(V5.publish("farm/soil/moisture", r#"{"percent":31}"#));
    let file = capture.frames().drop_frame(after).drop_frame(before).save();
    let topics: Vec<_> =
        file.packets().iter().filter_map(|row| row.get("topic").cloned()).collect();
    assert_eq!(topics, ["farm/soil/moisture"]);
}
