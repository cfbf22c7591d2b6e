//! Whatever a tap does to a fleet that has no trouble, it gets no warning and no error.

mod programs;
mod tcp;

use std::time::Duration;

use fastrand::Rng;

use crate::random::{for_these_seeds_too, one_in, pick};
use crate::support::*;

type Damage = fn(&mut Rng, Frames) -> Frames;

fn loss(random: &mut Rng, frames: Frames) -> Frames {
    let odds = pick(random, &[3, 10, 50]);
    frames.keep(|_| !one_in(random, odds))
}

fn pause(random: &mut Rng, frames: Frames) -> Frames {
    let from = frames.0.get(random.usize(..=frames.0.len())).map_or(Duration::ZERO, |it| it.time);
    let paused = from..from + Duration::from_secs(pick(random, &[1, 8, 45, 100]));
    frames.keep(|frame| !paused.contains(&frame.time))
}

fn late_start(random: &mut Rng, frames: Frames) -> Frames {
    let first = random.usize(..=frames.0.len() / 2);
    frames.start_at(first as u64 + 1)
}

fn snap_length(random: &mut Rng, frames: Frames) -> Frames {
    frames.snaplen(pick(random, &[54, 58, 68, 96, 256]))
}

fn one_direction(random: &mut Rng, frames: Frames) -> Frames {
    let from_broker = random.bool();
    frames.keep(|frame| (frame.from == BROKER) == from_broker)
}

/// As Wireshark saves it through the display filter `mqtt`.
fn only_payload(_: &mut Rng, frames: Frames) -> Frames {
    frames.keep(|frame| !frame.payload.is_empty())
}

/// Each frame, and 20 µs later what `second` makes of it.
fn twice(frames: Frames, second: impl Fn(&mut Frame)) -> Frames {
    let both = |frame: Frame| {
        let mut copy = Frame { time: frame.time + Duration::from_micros(20), ..frame.clone() };
        second(&mut copy);
        [frame, copy]
    };
    Frames(frames.0.into_iter().flat_map(both).collect())
}

fn copies(_: &mut Rng, frames: Frames) -> Frames {
    twice(frames, |_| {})
}

/// Both sides of a source NAT. Each frame passes them in the order of its travel.
fn nat(_: &mut Rng, frames: Frames) -> Frames {
    let mut frames = twice(frames, |_| {});
    for pair in frames.0.chunks_mut(2) {
        let address = if pair[0].from == BROKER { &mut pair[0].to } else { &mut pair[1].from };
        address.set_ip([100, 64, 0, 1].into());
    }
    frames
}

/// Moves each frame's time, and sorts by that unless the tap only stamps them wrongly.
fn restamp(mut frames: Frames, sorts: bool, mut later: impl FnMut(&Frame) -> Duration) -> Frames {
    frames.0.iter_mut().for_each(|frame| frame.time += later(frame));
    if sorts {
        frames.0.sort_by_key(|frame| frame.time);
    }
    frames
}

fn jitter(random: &mut Rng, frames: Frames) -> Frames {
    let (sorts, most) = (random.bool(), pick(random, &[100, 3000]));
    restamp(frames, sorts, |_| Duration::from_micros(random.u64(..most)))
}

fn skew(random: &mut Rng, frames: Frames) -> Frames {
    let (broker_is_late, skew) =
        (random.bool(), Duration::from_millis(pick(random, &[1, 100, 700, 2000])));
    restamp(frames, !one_in(random, 4), |frame| {
        if (frame.from == BROKER) == broker_is_late { skew } else { Duration::ZERO }
    })
}

/// In the order in which they come about, from the network to the saved file.
const DAMAGES: [(&str, Damage); 10] = [
    ("NAT", nat),
    ("copies", copies),
    ("jitter", jitter),
    ("skew", skew),
    ("loss", loss),
    ("pause", pause),
    ("late start", late_start),
    ("snap length", snap_length),
    ("one direction", one_direction),
    ("only payload", only_payload),
];

fn assert_quiet(frames: Frames, damages: &[&str]) {
    let file = frames.save();
    let mut alarms = file.findings().into_iter().filter(|row| row["severity"] != "note");
    if let Some(row) = alarms.next() {
        panic!("{damages:?}: {} in frame {}: {}", row["rule"], row["frame"], row["message"]);
    }
}

#[test]
fn a_whole_capture_gets_no_finding_at_all() {
    // With seed 238, segments cross delayed ACKs on a slow path.
    for_these_seeds_too(&[238], 30, |random| {
        let file = programs::frames(random).save();
        assert!(file.packets().len() > 2);
        assert_eq!(file.rules(), [""; 0]);
    });
}

#[test]
fn one_defect_of_the_capture_raises_no_alarm() {
    // With seed 209, the broker's frames alone look like a restart. With 525, messages that follow PUBACK look like
    // late answers. With 1229, early answers seem to wait for an ACK. With 1992, an early delivery seems rewritten.
    for_these_seeds_too(&[209, 525, 1055, 1091, 1229, 1373, 1992], 20, |random| {
        let frames = programs::frames(random);
        DAMAGES
            .iter()
            .for_each(|(name, damage)| assert_quiet(damage(random, frames.clone()), &[name]));
    });
}

#[test]
fn several_defects_together_raise_no_alarm() {
    // With seeds 2349, 2614 and 2689, the two sides of a NAT begin with different packets. With 4210, an ACK crosses
    // a hole. With 12266, DISCONNECT looks like the end of a large write.
    for_these_seeds_too(
        &[2349, 2614, 2689, 3502, 4210, 11324, 12266, 14718, 26011, 29969, 30149],
        200,
        |random| {
            let frames = programs::frames(random);
            let chosen: Vec<_> = DAMAGES.into_iter().filter(|_| one_in(random, 4)).collect();
            let frames = chosen.iter().fold(frames, |frames, (_, damage)| damage(random, frames));
            assert_quiet(frames, &chosen.iter().map(|(name, _)| *name).collect::<Vec<_>>());
        },
    );
}
