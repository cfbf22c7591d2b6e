//! Faults that one packet shows.

use super::case::*;
use crate::support::property::*;
use crate::support::*;

/// The side at fault sends the packet after CONNACK, and its peer hangs up.
#[track_caller]
fn sent<P: Encode + 'static>(expected: &'static str, packet: fn(Version, Take) -> P) -> Case {
    story(expected, move |tap, v, t| {
        tap.connect().open(v, "pump").ready(v, t.side).write(t.side, packet(v, t)).close(t.peer());
    })
}

/// The same for the answer to a request.
#[track_caller]
fn answer(
    expected: &'static str,
    request: fn(Version) -> Packet,
    packet: fn(Version, Take) -> Packet,
) -> Case {
    story(expected, move |tap, v, t| {
        tap.connect()
            .open(v, "pump")
            .ready(v, t.peer())
            .write(t.peer(), request(v))
            .write(t.side, packet(v, t))
            .close(t.peer());
    })
}

#[track_caller]
fn connect<P: Encode + 'static>(expected: &'static str, packet: fn(Connect, Take) -> P) -> Case {
    story(expected, move |tap, v, t| {
        _ = tap.connect().client(packet(v.connect("pump"), t)).close(Server)
    })
}

#[track_caller]
fn connack<P: Encode + 'static>(expected: &'static str, packet: fn(Version, Take) -> P) -> Case {
    story(expected, move |tap, v, t| {
        _ = tap.connect().client(v.connect("pump")).server(packet(v, t)).close(Client)
    })
}

/// The packet with its last `dropped` bytes replaced, under a true Remaining Length.
fn ending(packet: impl Encode, dropped: usize, with: impl Encode) -> Vec<u8> {
    let bytes = packet.bytes();
    raw_packet(bytes[0], bytes[2..bytes.len() - dropped].to_vec().and(with))
}

fn text(t: Take) -> &'static [u8] {
    t.pick(b"caf\xe9", "café".as_bytes())
}

fn message(v: Version) -> Packet {
    v.publish("a/b", "on")
}

fn subscribe(v: Version) -> Packet {
    v.subscribe(1, &[("a/b", 1)])
}

fn unsubscribe(v: Version) -> Packet {
    v.unsubscribe(1, &["a/b"])
}

/// An exchange at QoS 2 that `publisher` has taken as far as PUBREC.
fn received(c: &mut Connection, v: Version, publisher: Side) -> &mut Connection {
    c.ready(v, publisher)
        .write(publisher, message(v).qos(2, 1))
        .write(publisher.other(), v.pubrec(1))
}

/// A connection that has authenticated with the method `m`.
pub fn authenticated(c: &mut Connection) -> &mut Connection {
    c.client(V5.connect("pump").with(auth_method("m"))).server(V5.connack(0).with(auth_method("m")))
}

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    sent("error malformed-packet either", |v, t| message(v).first_byte(t.pick(0x00, 0x30))),
    sent("error stray-bytes either", |v, t| t.pick(vec![0, 0], message(v).bytes())),
    sent("error malformed-packet client: | -", |_, t| t.pick([0xf0, 0], PINGREQ)),
    sent("error malformed-packet either", |v, t| t.pick(hex("30 ff ff ff ff 7f"), message(v).bytes())),
    sent("error malformed-packet client", |_, t| t.pick(hex("c0 01 07"), hex("c0 00"))),
    sent("error malformed-packet either: 3.3.2-1 | 3.3.2-1", |v, t| t.pick(hex("30 00"), message(v).bytes())),
    sent("error malformed-packet client: 3.8.3-3 | 3.8.3-2", |v, t| ending(subscribe(v), t.pick(1, 0), "")),
    sent("error malformed-packet client: 3.10.3-1 | 3.10.3-1", |v, t| ending(unsubscribe(v), 0, t.pick(&b"\x00"[..], b""))),
    answer("error malformed-packet server: 3.8.4-5 | -", |v| v.subscribe(9, &[("a/b", 1)]), |v, t| v.suback(9, t.pick(&[], &[1]))),
    answer("error malformed-packet server: 3.8.4-5 | 3.8.4-6", subscribe, |v, t| v.suback(1, t.pick(&[], &[1]))),
    answer("error malformed-packet server: - | 3.8.4-6", subscribe, |v, t| v.suback(1, t.pick(&[], &[1])).with(user("k", "v"))),
    answer("error malformed-packet server: - | 3.11.3-1", unsubscribe, |v, t| v.unsuback(1, t.pick(&[], &[0])).with(user("k", "v"))),
    connect("error malformed-packet client: 3.1.3-3 3.1.3-1 | 3.1.3-3 3.1.3-1", |p, t| ending(p, t.pick(6, 0), "")),
    connect("error malformed-packet client: 3.1.2-9 | 3.1.2-9", |p, t| p.set_flags(t.pick(0x04, 0))),
    connect("error malformed-packet client: 3.1.2-9 | 3.1.2-9", |p, t| ending(p.will("w", "gone", 0), t.pick(6, 0), "")),
    connect("error malformed-packet client: 3.1.2-19 | 3.1.2-17", |p, t| p.set_flags(t.pick(0x80, 0))),
    connect("error malformed-packet client cleartext-password: 3.1.2-21 | 3.1.2-19", |p, t| p.username("u").set_flags(t.pick(0x40, 0))),
    connect("error malformed-packet client: 3.1.2-11 3.1.2-18 | 3.1.2-16", |p, t| ending(p, 0, t.pick(string("user"), vec![]))),
    connect("error malformed-packet client cleartext-password: 3.1.2-20 | 3.1.2-18", |p, t| ending(p.username("u"), 0, t.pick(string("secret"), vec![]))),

    sent("error padded-length client: - | 1.5.5-1", |_, t| t.pick(hex("c0 80 00"), hex("c0 00"))),
    sent("error padded-length either: - | 1.5.5-1", |_, t| raw_packet(0x30, string("a").and(t.pick(&[0x80, 0][..], &[0])))),
    sent("warning padded-length client: | -", |_, t| t.pick(hex("c0 80 00"), hex("c0 00"))),

    sent("error reserved-flags client: 3.8.1-1 | 3.8.1-1", |v, t| subscribe(v).first_byte(t.pick(0x80, 0x82))),
    sent("error reserved-flags client: 3.10.1-1 | 3.10.1-1", |v, t| unsubscribe(v).first_byte(t.pick(0xa0, 0xa2))),
    sent("error reserved-flags client: 3.14.1-1 | 3.14.1-1", |v, t| v.disconnect().first_byte(t.pick(0xe2, 0xe0))),
    talk("error reserved-flags either: 3.6.1-1 | 3.6.1-1", |c, v, t| received(c, v, t.side).write(t.side, v.pubrel(1).first_byte(t.pick(0x60, 0x62)))),
    opening("error reserved-flags client: - | 3.15.1-1", |c, v, t| authenticated(c).client(v.auth(0x19).with(auth_method("m")).first_byte(t.pick(0xf1, 0xf0)))),
    connack("error reserved-flags server: 2.2.2-1 | 2.1.3-1", |v, t| v.connack(0).first_byte(t.pick(0x21, 0x20))),
    connect("error reserved-flags client: 2.2.2-1 | 2.1.3-1", |p, t| [t.pick(0x12, 0x10)].and(&p.bytes()[1..])),

    sent("error invalid-string either: 1.5.3-1 3.3.2-1 | 1.5.4-1 3.3.2-1", |v, t| v.publish(text(t), "on")),
    sent("error invalid-string either: 1.5.3-1 | 1.5.4-1", |v, t| v.publish(t.pick(b"a\xed\xa0\x80", b"a\xed\x9f\xbf"), "on")),
    sent("error invalid-string either: 1.5.3-2 4.7.3-2 | 1.5.4-2 4.7.3-2", |v, t| v.publish(t.pick("a\0b", "a b"), "on")),
    sent("error invalid-string either: 1.5.3-2 4.7.3-2 | 1.5.4-2 4.7.3-2", |v, t| v.publish(t.pick("a/b\0", "a/b"), "on")),
    sent("error invalid-string client: 3.8.3-1 4.7.3-2 | 3.8.3-1 4.7.3-2", |v, t| v.subscribe(1, &[(t.pick("a\0b", "ab"), 0)])),
    sent("error invalid-string client: 3.10.3-1 | 3.10.3-1", |v, t| ending(unsubscribe(v), 5, string(text(t)))),
    sent("error invalid-string either: - | 1.5.7-1", |v, t| message(v).with(user("k", text(t)))),
    sent("error invalid-string either: - | 3.3.2-13", |v, t| message(v).with(response_topic(text(t)))),
    sent("error invalid-string either: - | 3.3.2-19", |v, t| message(v).with(content_type(text(t)))),
    sent("warning invalid-string client", |v, t| v.publish(t.pick("a\tb", "a b"), "on")),
    connect("error invalid-string client: 3.1.3-4 | 3.1.3-4", |p, t| ending(p, 6, string(text(t)))),
    connect("error invalid-string client: 3.1.3-10 | 3.1.3-11", |p, t| p.will(text(t), "gone", 0)),
    connect("error invalid-string client cleartext-password: 3.1.3-11 | 3.1.3-12", |p, t| p.username(text(t))),

    sent("error invalid-topic either: 4.7.3-1 | 4.7.3-1", |v, t| v.publish(t.pick("", "/"), "on")),
    sent("error invalid-topic client: 4.7.3-1 | 4.7.3-1", |v, t| v.subscribe(1, &[(t.pick("", "/"), 0)])),
    sent("error invalid-topic client: 4.7.3-1 | 4.7.3-1", |v, t| v.unsubscribe(1, &[t.pick("", "/")])),
    sent("error invalid-topic either: 3.3.2-2 4.7.1-1 | 3.3.2-2 4.7.0-1", |v, t| v.publish(t.pick("a/+", "a/*"), "on")),
    sent("error invalid-topic either: - | 3.3.2-14", |v, t| message(v).with(response_topic(t.pick("a/#", "a/b")))),
    sent("error invalid-topic client: 4.7.1-2 | 4.7.1-1", |v, t| v.subscribe(1, &[(t.pick("a#", "a/#"), 0)])),
    sent("error invalid-topic client: 4.7.1-3 | 4.7.1-2", |v, t| v.unsubscribe(1, &[t.pick("a/+b", "a/+/b")])),
    sent("error invalid-topic client: - | 4.8.2-1", |v, t| v.subscribe(1, &[(t.pick("$share//a", "$share/g/a"), 0)])),
    sent("error invalid-topic client: - | 4.8.2-2", |v, t| v.subscribe(1, &[(t.pick("$share/+/a", "$share/g/+"), 0)])),
    sent("error invalid-topic client: - | 4.8.2-2", |v, t| v.subscribe(1, &[(t.pick("$share/g", "$share"), 0)])),
    connect("error invalid-topic client: 4.7.1-1 | 4.7.0-1", |p, t| p.will(t.pick("w/#", "w"), "gone", 0)),
    connect("error invalid-topic client: 4.7.3-1 | 4.7.3-1", |p, t| p.will(t.pick("", "w"), "gone", 0)),

    sent("error invalid-subscription client: 3.8.3-3 | 3.8.3-2", |v, t| v.subscribe(1, t.pick(&[], &[("a", 0)]))),
    sent("error invalid-subscription client: 3.10.3-2 | 3.10.3-2", |v, t| v.unsubscribe(1, t.pick(&[], &["a"]))),
    sent("error invalid-subscription client: 3-8.3-4 | 3.8.3-5", |v, t| v.subscribe(1, &[("a", t.pick(0x41, 1))])),
    sent("error invalid-subscription client: 3-8.3-4 | -", |v, t| v.subscribe(1, &[("a", t.pick(4, 2))])),
    sent("error invalid-subscription client: - |", |v, t| v.subscribe(1, &[("a", t.pick(0x30, 0x20))])),
    sent("error invalid-subscription client: - | 3.8.3-4", |v, t| v.subscribe(1, &[(t.pick("$share/g/a", "a"), 4)])),

    sent("error invalid-qos either: 3.3.1-4 | 3.3.1-4", |v, t| message(v).qos(t.pick(3, 2), 1)),
    sent("error invalid-qos either: 3.3.1-2 4.3.1-1 | 3.3.1-2 4.3.1-1", |v, t| t.pick(message(v).dup(), message(v))),
    sent("error invalid-qos client: 3-8.3-4 |", |v, t| v.subscribe(1, &[("a", t.pick(3, 2))])),
    connect("error invalid-qos client: 3.1.2-14 | 3.1.2-12", |p, t| p.will("w", "gone", t.pick(3, 2))),

    sent("error packet-id-zero client: 2.3.1-1 | 2.2.1-3", |v, t| message(v).qos(1, t.pick(0, 1))),
    sent("error packet-id-zero server: 2.3.1-1 | 2.2.1-4", |v, t| message(v).qos(2, t.pick(0, 1))),
    sent("error packet-id-zero client: 2.3.1-1 | 2.2.1-3", |v, t| v.subscribe(t.pick(0, 1), &[("a/b", 0)])),
    sent("error packet-id-zero client: 2.3.1-1 | 2.2.1-3", |v, t| v.unsubscribe(t.pick(0, 1), &["a/b"])),
    answer("error packet-id-zero either: 2.3.1-6 | 2.2.1-5", |v| message(v).qos(1, 1), |v, t| v.puback(t.pick(0, 1))),
    answer("error packet-id-zero server: 2.3.1-7 | 2.2.1-6", subscribe, |v, t| v.suback(t.pick(0, 1), &[1])),

    connect("error invalid-connect client: 3.1.2-1 | 3.1.2-1", |p, t| p.bytes()[..4].to_vec().and(t.pick("mqtt", "MQTT")).and(&p.bytes()[8..])),
    connect("error invalid-connect client: 3.1.2-1 | 3.1.2-1", |p, t| raw_packet(0x10, string(t.pick("MQIsdp", "MQTT")).and(&p.bytes()[8..]))),
    connect("error invalid-connect client: 3.1.2-2 | -", |p, t| p.level(t.pick(6, 4))),
    connect("error invalid-connect client: 3.1.2-3 | 3.1.2-3", |p, t| p.set_flags(t.pick(1, 0))),
    connect("error invalid-connect client: 3.1.2-13 3.1.2-11 | 3.1.2-11", |p, t| p.set_flags(t.pick(0x08, 0))),
    connect("error invalid-connect client: 3.1.2-15 | 3.1.2-13", |p, t| t.pick(p.clone(), p.will("w", "", 0)).set_flags(0x20)),
    connect("error invalid-connect client cleartext-password: 3.1.2-22 | -", |p, t| t.pick(p.clone(), p.username("u")).password("")),
    connect("error invalid-connect client: 3.1.3-7 | -", |_, t| t.pick(V311, V5).connect("").resume()),
    connect("error invalid-connect client: | -", |_, t| V31.connect(t.pick("", "a"))),
    connect("warning invalid-connect client: | -", |_, t| V31.connect("x".repeat(t.pick(24, 23)))),

    connack("error invalid-connack server: | 3.2.2-1", |v, t| [0x20, v.connack(0).bytes()[1], t.pick(2, 0)].and(&v.connack(0).bytes()[3..])),
    connack("error invalid-connack server request-refused: 3.2.2-4 | -", |_, t| [0x20, 2, t.pick(1, 0), 5]),
    connack("error invalid-connack server request-refused: - | 3.2.2-6", |_, t| [0x20, 3, t.pick(1, 0), 0x87, 0]),

    connack("error invalid-reason-code server request-refused: 3.2.2-6 | 3.2.2-8", |v, t| v.connack(t.pick(6, 0))),
    answer("error invalid-reason-code either: - | 3.4.2-1", |v| message(v).qos(1, 1), |v, t| v.puback(1).reason(t.pick(0x11, 0x10))),
    answer("error invalid-reason-code either: - | 3.5.2-1", |v| message(v).qos(2, 1), |v, t| v.pubrec(1).reason(t.pick(1, 0))),
    talk("error invalid-reason-code either: - | 3.6.2-1", |c, v, t| received(c, v, t.side).write(t.side, v.pubrel(1).reason(t.pick(0x80, 0)))),
    talk("error invalid-reason-code either: - | 3.7.2-1", |c, v, t| received(c, v, t.peer()).write(t.peer(), v.pubrel(1)).write(t.side, v.pubcomp(1).reason(t.pick(0x10, 0x92)))),
    answer("error invalid-reason-code server: 3.9.3-2 | 3.9.3-2 3.8.4-7", subscribe, |v, t| v.suback(1, &[t.pick(3, 1)])),
    answer("error invalid-reason-code server: - | 3.11.3-2", unsubscribe, |v, t| v.unsuback(1, &[t.pick(1, 0x11)])),
    sent("error invalid-reason-code either: - | 3.14.2-1", |v, t| v.disconnect().reason(t.pick(1, 0))),
    sent("error invalid-reason-code client: - | 3.14.2-1", |v, t| v.disconnect().reason(t.pick(0x8e, 4))),
    sent("error invalid-reason-code server: - | 3.14.2-1", |v, t| v.disconnect().reason(t.pick(4, 0))),
    opening("error invalid-reason-code client: - | 3.15.2-1", |c, v, t| authenticated(c).client(v.auth(t.pick(0x1a, 0x19)).with(auth_method("m")))),

    sent("error invalid-property either: - |", |v, t| message(v).with([t.pick(0x7f, 0x01), 1])),
    sent("error invalid-property either: - |", |v, t| message(v).with(t.pick(session_expiry(9), message_expiry(9)))),
    sent("error invalid-property either: - |", |v, t| message(v).with(t.pick(content_type("a"), user("a", "b")).repeat(2))),
    sent("error invalid-property client: - | 3.3.4-6", |v, t| t.pick(message(v), subscribe(v)).with(subscription_id(1))),
    sent("error invalid-property client: - |", |v, t| subscribe(v).with(subscription_id(t.pick(0, 1)))),
    sent("error invalid-property client: - |", |v, t| subscribe(v).with(subscription_id(1).repeat(t.pick(2, 1)))),
    sent("error invalid-property server: - | 3.14.2-2", |v, t| v.disconnect().reason(0).with(t.pick(session_expiry(9), reason_string("bye")))),
    opening("error invalid-property either: - | 3.3.2-8", |c, v, t| c.announce(t.peer(), topic_alias_maximum(4)).ready(v, t.side).write(t.side, message(v).with(topic_alias(t.pick(0, 1))))),
    connect("error invalid-property client: - | 4.9.0-1", |p, t| p.with(receive_maximum(t.pick(0, 1)))),
    connack("error invalid-property server: - | 4.9.0-1", |v, t| v.connack(0).with(receive_maximum(t.pick(0, 1)))),
    connack("error invalid-property server: - |", |v, t| v.connack(0).with(maximum_qos(t.pick(2, 1)))),
    connack("error invalid-property server: - |", |v, t| v.connack(0).with(retain_available(t.pick(2, 1)))),
    connack("error invalid-property server: - |", |v, t| v.connack(0).with(wildcards_available(t.pick(2, 1)))),
    connack("error invalid-property server: - |", |v, t| v.connack(0).with(subscription_ids_available(t.pick(2, 1)))),
    connack("error invalid-property server: - |", |v, t| v.connack(0).with(shared_subscriptions_available(t.pick(2, 1)))),
    connack("error invalid-property server: - |", |v, t| v.connack(0).with(maximum_packet_size(t.pick(0, 99)))),
    connect("error invalid-property client: - |", |p, t| p.with(request_response_information(t.pick(2, 1)))),
    sent("error invalid-property server: - |", |v, t| message(v).with(t.pick(subscription_id(0), user("a", "b")))),
    connect("error invalid-property client: - |", |p, t| p.with(maximum_packet_size(t.pick(0, 99)))),
    connect("error invalid-property client: - |", |p, t| p.with(request_problem_information(t.pick(2, 1)))),
    connect("error invalid-property client: - |", |p, t| p.will("w", "", 0).will_with(t.pick(session_expiry(9), will_delay(9)))),
    sent("warning invalid-property client: - |", |v, t| message(v).with(payload_format(t.pick(2, 1)))),
    sent("warning invalid-property client: - |", |v, t| message(v).with(message_expiry(9).repeat(t.pick(2, 1)))),

    connect("error invalid-authentication client cleartext-password: - |", |p, t| p.with(auth_data("x")).with(t.pick(vec![], auth_method("m")))),
    opening("error invalid-authentication client cleartext-password: - | 4.12.0-5", |c, v, t| authenticated(c).client(v.auth(0x19).with(t.pick(auth_data("x"), auth_method("m"))))),

    sent("error invalid-payload either: - |", |v, t| v.publish("a", text(t)).with(payload_format(1))),
    connect("error invalid-payload client: - |", |p, t| p.will("w", text(t), 0).will_with(payload_format(1))),

    sent("error wrong-sender client", |_, t| t.pick(PINGRESP, PINGREQ)),
    sent("error wrong-sender server", |v, t| t.pick(subscribe(v), message(v))),
    sent("error wrong-sender server: | -", |v, t| t.pick(v.disconnect(), message(v))),
] }

#[test]
fn each_fault_is_cited() {
    play(cases());
}
