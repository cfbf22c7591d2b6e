//! Sparkplug B's rules of state.

use super::case::*;
use super::messages::found;
use super::stories::dial;
use crate::support::*;

fn field(tag: u8, bytes: impl Encode) -> Vec<u8> {
    [tag << 3 | 2].and(varint(bytes.bytes().len())).and(bytes)
}

fn number(tag: u8, value: usize) -> Vec<u8> {
    [tag << 3].and(varint(value))
}

fn bd_seq(value: usize) -> Vec<u8> {
    field(2, field(1, "bdSeq").and(number(11, value)))
}

fn declare(alias: usize) -> Vec<u8> {
    field(2, field(1, format!("Motor/Speed {alias}")).and(number(2, alias)))
}

fn value(alias: usize) -> Vec<u8> {
    field(2, number(2, alias).and(number(10, 7)))
}

/// A message of the node, or of its one device.
fn message(v: Version, kind: &str, metrics: Vec<u8>, seq: usize) -> Packet {
    let device = if kind.starts_with('D') { "/fan" } else { "" };
    v.publish(format!("spBv1.0/works/{kind}/edge{device}"), metrics.and(number(3, seq)))
}

fn node(tap: &Capture, v: Version, will: Vec<u8>) -> Connection {
    let mut c = dial(tap, 0);
    c.client(v.connect("edge").will("spBv1.0/works/NDEATH/edge", will, 1)).server(v.connack(0));
    c
}

fn born(tap: &Capture, v: Version, seq: usize) -> Connection {
    let mut c = node(tap, v, bd_seq(4));
    c.client(message(v, "NBIRTH", bd_seq(4).and(declare(1)), seq));
    c
}

const RULE: &str = "warning sparkplug-state client";

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    story(RULE, |tap, v, t| _ = node(tap, v, t.pick(number(1, 9), bd_seq(0)))),
    story(RULE, |tap, v, t| _ = node(tap, v, t.pick(b"offline".to_vec(), field(5, "deflated")))),
    story(RULE, |tap, v, t| _ = node(tap, v, bd_seq(4)).client(message(v, "NBIRTH", bd_seq(t.pick(5, 4)), 0))),
    story(RULE, |tap, v, t| _ = node(tap, v, bd_seq(4)).client(message(v, "NBIRTH", t.pick(declare(1), bd_seq(4)), 0))),
    story(RULE, |tap, v, t| _ = born(tap, v, 0).client(v.publish("spBv1.0/works/NDEATH/edge", bd_seq(t.pick(3, 4))))),
    story(RULE, |tap, v, t| for n in [4, t.pick(4, 5)] {
        node(tap, v, bd_seq(n)).client(message(v, "NBIRTH", bd_seq(n), 0)).close(Client);
    }),
    // Without a will, against a bridge with a will of its own.
    story(RULE, |tap, v, t| _ = dial(tap, 0).client(t.pick(v.connect("edge"), v.connect("edge").will("link", "0", 0))).server(v.connack(0)).client(message(v, "NBIRTH", bd_seq(0), 0))),

    story(RULE, |tap, v, t| _ = born(tap, v, 0).client(message(v, "NDATA", value(1), t.pick(2, 1)))),
    story(RULE, |tap, v, t| _ = born(tap, v, 255).client(message(v, "NDATA", value(1), t.pick(256, 0)))),
    story(RULE, |tap, v, t| _ = born(tap, v, 7).client(message(v, t.pick("NDATA", "NBIRTH"), bd_seq(4), 0))),
    story(RULE, |tap, v, t| _ = born(tap, v, 0).client(v.publish(t.pick("spBv1.0/works/NDATA/edge", "spBv1.0/works/NCMD/edge"), value(1)))),

    story(RULE, |tap, v, t| _ = if t.faulty { node(tap, v, bd_seq(4)) } else { tap.without_handshake(device_address(0), BROKER) }.client(message(v, "NDATA", value(1), 1))),
    story(RULE, |tap, v, t| _ = born(tap, v, 0).client(message(v, t.pick("NDATA", "DBIRTH"), declare(2), 1)).client(message(v, "DDATA", value(2), 2))),
    story(RULE, |tap, v, t| _ = born(tap, v, 0).client(message(v, "NDATA", value(t.pick(2, 1)), 1))),
    // A birth of many segments.
    story(RULE, |tap, v, t| {
        let metrics: Vec<_> = (0..2000).flat_map(declare).collect();
        node(tap, v, bd_seq(4)).client(message(v, "NBIRTH", metrics.and(bd_seq(4)), 0)).client(message(v, "NDATA", value(t.pick(2000, 1999)), 1));
    }),
] }

#[test]
fn breaches_of_state_are_found() {
    play(cases());
}

#[test]
fn a_sound_node_stays_quiet_whichever_frame_is_missing() {
    let tap = Capture::new();
    let mut c = born(&tap, V311, 253);
    for (seq, kind) in (254..).zip(["DBIRTH", "DDATA", "NDATA", "DDEATH", "DBIRTH", "DDATA"]) {
        let metrics = if kind == "DBIRTH" { declare(2) } else { value(2) };
        c.client(message(V311, kind, metrics, seq % 256));
    }
    assert!(found(&tap, "sparkplug-state").is_empty());
    for missing in 0..tap.frame_count() as usize {
        let mut frames = tap.frames();
        frames.0.remove(missing);
        let rows = frames.save().rows("check");
        assert!(rows.iter().all(|row| row["severity"] == "note"), "{}", summary(&rows));
    }
}
