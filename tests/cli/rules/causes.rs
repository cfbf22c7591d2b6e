//! One plain case of each mistake in an encoder, beside the packet that was meant.

use super::case::*;
use crate::support::*;

const READING: &str = r#"{"temperature":21.5}"#;

fn reading(v: Version) -> Vec<u8> {
    v.publish("farm/air", READING).bytes()
}

/// The packet with `change` added to its byte `at`.
fn bumped(packet: impl Encode, at: usize, change: i8) -> Vec<u8> {
    let mut bytes = packet.bytes();
    bytes[at] = bytes[at].wrapping_add_signed(change);
    bytes
}

/// Sends three messages, and a ping to show where the last one ends.
fn thrice(c: &mut Connection, message: impl Fn(u16) -> Vec<u8>) -> &mut Connection {
    (1..=3).fold(c, |c, number| c.client(message(number))).ping()
}

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    talk("error remaining-length-encoding client", |c, v, t| {
        let sound = v.publish("farm/air", "x".repeat(150)).bytes();
        thrice(c, |_| t.pick(sound[..2].to_vec().and(&sound[3..]), sound.clone()))
    }),
    talk("error remaining-length-includes-header client", |c, v, t| thrice(c, |_| bumped(reading(v), 1, t.pick(2, 0)))),
    talk("error remaining-length-mismatch client", |c, v, t| thrice(c, |_| bumped(reading(v), 1, t.pick(-5, 0)))),
    talk("error length-in-characters client", |c, v, t| thrice(c, |_| bumped(v.publish("farm/air", r#"{"unit":"温度"}"#), 1, t.pick(-4, 0)))),
    talk("error string-length-mismatch client", |c, v, t| thrice(c, |_| bumped(bumped(reading(v), 2, t.pick(8, 0)), 3, t.pick(-8, 0)))),
    talk("error missing-packet-id client: 2.3.1-1 | 2.2.1-3", |c, v, t| {
        let sound = v.subscribe(1, &[("farm/#", 1)]).bytes();
        c.client(t.pick(raw_packet(0x82, &sound[4..]), sound)).close(Server)
    }),
    talk("warning packet-id-on-qos0 client: 2.3.1-5 | -", |c, v, t| thrice(c, |id| t.pick(v.publish("farm/air", READING).qos(0, id).bytes(), reading(v)))),
    talk("error reserved-flags client: 2.2.2-1 | 2.1.3-1", |c, _, t| c.client([t.pick(0xc1, 0xc0), 0]).close(Server)),
    talk("error missing-property-length client: - | 2.2.2-1", |c, v, t| thrice(c, |_| reading(t.pick(V311, v)))),
    talk("error unexpected-property-length client: | -", |c, v, t| c.client(t.pick(V5, v).subscribe(1, &[("farm/#", 1)])).close(Server)),
    talk("error short-write client", |c, v, t| thrice(c.client(&reading(v)[..t.pick(20, reading(v).len())]), |_| reading(v))),
    talk("error interleaved-write client", |c, v, t| {
        let whole = reading(v);
        c.client(&whole[..12]).write_if(t.faulty, Client, PINGREQ).client(&whole[12..]).client(&whole).close(Client)
    }),
    talk("error stray-bytes client", |c, v, t| thrice(c, |_| reading(v).and(t.pick("\r\n", "")))),
    talk("warning unfinished-packet client", |c, v, t| c.client(&reading(v)[..20]).write_if(!t.faulty, Client, &reading(v)[20..]).wait(40.0).close(Server)),
    opening("error wrong-protocol client", |c, v, t| c.client(t.pick(::hex::encode(v.connect("pump").bytes()).into_bytes(), v.connect("pump").bytes())).close(Server)),
] }

#[test]
fn each_mistake_is_named() {
    play(cases());
}
