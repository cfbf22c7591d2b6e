//! Traffic that looks wrong and is legal. None of it may get an error or a cause, whatever the tap does to it.

use super::case::{Steps, summary};
use super::packets::authenticated;
use crate::support::property::*;
use crate::support::*;

type Script = fn(&mut Connection, Version) -> &mut Connection;
type Table = &'static [(&'static str, &'static [Version], Script)];

const BOTH: &[Version] = &[V311, V5];

fn message(v: Version, qos: u8, id: u16) -> Packet {
    v.publish("a/b", "on").qos(qos, id)
}

fn other(v: Version, qos: u8, id: u16) -> Packet {
    v.publish("a/b", "off").qos(qos, id)
}

fn resumed(c: &mut Connection, v: Version) -> &mut Connection {
    c.client(v.connect("pump").resume()).server(v.connack_resumed())
}

fn aliased(topic: &str, alias: u16) -> Packet {
    V5.publish(topic, "on").with(topic_alias(alias))
}

#[rustfmt::skip]
const CONNECTING: Table = &[
    ("packets before CONNACK", BOTH, |c, v| c.client(v.connect("pump").and(v.subscribe(1, &[("a", 0)])).and(message(v, 1, 2)).and(PINGREQ)).server(v.connack(0).and(v.suback(1, &[0])).and(v.puback(2)).and(PINGRESP))),
    ("limits broken before CONNACK", &[V5], |c, v| c.client(v.connect("pump").and(message(v, 2, 1).retain()).and(other(v, 2, 2))).server(v.connack(0).with(maximum_qos(1)).with(retain_available(0)).with(receive_maximum(1)))),
    ("limits that cross a packet", &[V5], |c, v| c.client(v.connect("pump")).unanswered(Server, v.connack(0).with(maximum_packet_size(9)), 0).send(Client, aliased("a/b", 1))),
    ("an old session's packets that cross CONNACK", &[V5], |c, v| c.client(v.connect("pump").resume()).unanswered(Server, v.connack(0), 0).send(Client, v.puback(4).and(v.pubrel(5)))),
    ("an identifier that CONNACK sets free", BOTH, |c, v| c.client(v.connect("pump").resume().and(message(v, 1, 1).dup())).server(v.connack(0)).client(other(v, 1, 1))),
    ("AUTH before CONNACK", &[V5], |c, v| c.client(v.connect("pump").with(auth_method("m"))).server(v.auth(0x18).with(auth_method("m"))).client(v.auth(0x18).with(auth_method("m"))).server(v.connack(0x87))),
    ("a refusal by closing", BOTH, |c, v| c.client(v.connect("pump")).close(Server)),
    ("packets that cross a refusal", &[V311], |c, v| c.client(v.connect("pump")).server(v.connack(5)).client(message(v, 1, 1)).close(Server)),
    ("an empty client id", &[V311], |c, v| c.open(v, "")),
    ("an empty client id", &[V5], |c, v| c.client(v.connect("").resume()).server(v.connack(0).with(assigned_client_id("a")))),
    ("an empty client id refused", &[V5], |c, v| c.client(v.connect("")).server(v.connack(0x85))),
    ("an odd client id", BOTH, |c, v| c.open(v, "a long id / with + signs # and ümlauts")),
    ("binary secrets and wills", BOTH, |c, v| c.client(v.connect("pump").will("w", [0, 0xff], 1).username("u").password([0xff, 0])).server(v.connack(0))),
    ("a lone password", &[V5], |c, v| c.client(v.connect("pump").password("token")).server(v.connack(0))),
    ("an old broker", &[V5], |c, v| c.client(v.connect("pump")).server(V311.connack(1)).close(Server)),
    ("a bridge", &[V31, V311], |c, v| c.client(v.connect("pump").level(0x80 | v as u8)).server(v.connack(0)).listen(v, "#", 0).server(v.publish("a", "1").retain().and(v.publish("a", "2").retain()).and(v.publish("a", "").retain()))),
    ("DUP on other packets", &[V31], |c, v| c.open(v, "pump").client(v.subscribe(1, &[("a", 0)]).and(v.subscribe(1, &[("a", 0)]).first_byte(0x8a))).client(v.unsubscribe(2, &["a"]).first_byte(0xaa)).client(message(v, 2, 3)).server(v.pubrec(3)).client(v.pubrel(3).and(v.pubrel(3).first_byte(0x6a)))),
    ("unused bits and absent credentials", &[V31], |c, v| c.client(v.connect("pump").set_flags(0xc1)).server(hex("20 02 01 00")).client(hex("c2 00"))),
    ("a long CONNECT", &[V5], |c, v| c.client(v.connect("pump").with(user("k", "v".repeat(9000))).with(topic_alias_maximum(4)).with(session_expiry(9))).server(v.connack(0)).ready(v, Server).server(aliased("a", 1)).client(v.disconnect().reason(0).with(session_expiry(5)))),
];

#[rustfmt::skip]
const ENCODING: Table = &[
    ("every length of an answer", &[V5], |c, v| c.open(v, "pump").client(message(v, 2, 1)).server(v.pubrec(1).reason(0x10)).client(v.pubrel(1).reason(0).with("")).server(v.pubcomp(1)).client(v.disconnect().reason(0))),
    ("an empty AUTH", &[V5], |c, v| authenticated(c).client(v.auth(0x19).with(auth_method("m"))).server(hex("f0 00"))),
    ("a padded length", &[V311], |c, v| c.open(v, "pump").client(hex("c0 80 00")).server(PINGRESP)),
    ("discouraged characters", BOTH, |c, v| c.open(v, "pump").client(v.publish("\u{feff}a\u{1}\u{ffff}", "on").qos(1, 1)).server(v.puback(1))),
    ("NUL in a text payload", &[V5], |c, v| c.open(v, "pump").client(v.publish("a", "a\0b").with(payload_format(1)))),
    ("properties that repeat", &[V5], |c, v| resumed(c, v).server(v.publish("a", "on").with(subscription_id(3).repeat(2)).with(user("k", "v").repeat(2)))),
    ("properties that no sentence forbids", &[V5], |c, v| c.open(v, "pump").client(v.publish("a", "on").with(payload_format(2).repeat(2)).with(message_expiry(1).repeat(2))).ping()),
    ("a client's 0x8c", &[V5], |c, v| c.open(v, "pump").client(v.disconnect().reason(0x8c))),
    ("a client's 0x9b", &[V5], |c, v| c.open(v, "pump").client(v.disconnect().reason(0x9b))),
    ("a server's 0x8c", &[V5], |c, v| c.open(v, "pump").server(v.disconnect().reason(0x8c))),
    ("odd topics", BOTH, |c, v| ["/", "a//b", " a b ", "$SYS/x"].into_iter().fold(c.open(v, "pump"), |c, topic| c.client(v.publish(topic, "")))),
    ("$share with no rules", &[V311], |c, v| c.open(v, "pump").listen(v, "$share//a", 0).listen(v, "$share/g", 0)),
    ("aliases", &[V5], |c, v| c.client(v.connect("pump").with(topic_alias_maximum(1))).server(v.connack(0).with(topic_alias_maximum(1))).listen(v, "b", 0).client(aliased("a", 1)).server(aliased("b", 1)).client(aliased("c", 1).and(aliased("", 1))).server(aliased("", 1))),
    ("limits that bind only the peer", &[V5], |c, v| c.announce(Client, maximum_packet_size(9).and(receive_maximum(1))).client(message(v, 1, 1).and(other(v, 1, 2)))),
    ("a long SUBSCRIBE", BOTH, |c, v| c.open(v, "pump").client(v.subscribe(1, &[(&*"x".repeat(900), 0); 30])).server(v.suback(1, &[0; 30]))),
];

#[rustfmt::skip]
const FLOWS: Table = &[
    ("one identifier both ways", BOTH, |c, v| c.open(v, "pump").ready(v, Server).client(message(v, 1, 1)).server(message(v, 1, 1).and(v.puback(1))).client(v.puback(1).and(other(v, 1, 1)))),
    ("a refusal that frees the window", &[V5], |c, v| c.announce(Server, receive_maximum(1)).client(message(v, 2, 1)).server(v.pubrec(1).reason(0x97)).client(other(v, 2, 1).and(v.publish("a", "")))),
    ("a resumed session", BOTH, |c, v| resumed(c, v).client(v.pubrel(3).and(message(v, 1, 4).dup()).and(v.puback(8))).server(v.pubcomp(3).and(v.pubrel(9)).and(v.puback(4)).and(message(v, 2, 1).retain())).client(v.pubcomp(9))),
    ("an old PUBREL beside a full window", &[V5], |c, v| c.client(v.connect("pump").resume()).server(v.connack_resumed().with(receive_maximum(1))).client(v.pubrel(3).and(message(v, 1, 4)))),
    ("an identifier that is not found", &[V5], |c, v| resumed(c, v).client(v.pubrel(3)).server(v.pubcomp(3).reason(0x92))),
    ("DUP with no first copy", BOTH, |c, v| c.open(v, "pump").client(message(v, 1, 1).dup()).server(v.puback(1)).client(message(v, 1, 2))),
    ("retries with two answers", &[V311], |c, v| c.open(v, "pump").client(message(v, 1, 1).and(other(v, 1, 2))).client(message(v, 1, 1).dup().and(other(v, 1, 2).dup()).repeat(2)).server(v.puback(1).and(v.puback(2)).repeat(3))),
    ("a retry that crosses its PUBACK", &[V311], |c, v| c.open(v, "pump").client(message(v, 1, 1)).server(v.puback(1)).client(message(v, 1, 1).dup()).client(other(v, 1, 1)).server(v.puback(1).and(v.puback(1)))),
    ("a retry that crosses its PUBCOMP", &[V311], |c, v| c.open(v, "pump").client(message(v, 2, 1)).server(v.pubrec(1)).client(v.pubrel(1)).server(v.pubcomp(1)).client(v.pubrel(1)).client(other(v, 2, 1)).server(v.pubcomp(1).and(v.pubrec(1)))),
    ("each type in its own order", BOTH, |c, v| c.open(v, "pump").ready(v, Server).server(message(v, 2, 1).and(other(v, 1, 2))).client(v.puback(2).and(v.pubrec(1)))),
    ("a broker's own order", BOTH, |c, v| c.open(v, "pump").client(message(v, 1, 1).and(other(v, 1, 2))).server(v.puback(2).and(v.puback(1)))),
];

#[rustfmt::skip]
const DELIVERIES: Table = &[
    ("before SUBACK and after UNSUBACK", BOTH, |c, v| c.open(v, "pump").client(v.subscribe(1, &[("a/#", 1)])).server(message(v, 1, 1).and(v.suback(1, &[1]))).client(v.unsubscribe(2, &["a/#"])).server(v.unsuback(2, &[0][..usize::from(v == V5)]).and(other(v, 1, 2)))),
    ("the old QoS after a resubscribe", BOTH, |c, v| c.open(v, "pump").listen(v, "a/b", 2).listen(v, "a/b", 0).server(message(v, 2, 1))),
    ("the old identifier after a resubscribe", &[V5], |c, v| [1, 2].into_iter().fold(c.open(v, "pump"), |c, id| c.client(v.subscribe(1, &[("a", 0)]).with(subscription_id(id))).server(v.suback(1, &[0]))).server(v.publish("a", "").with(subscription_id(1)))),
    ("a broker's own subscription", BOTH, |c, v| c.open(v, "pump").server(message(v, 2, 1).retain())),
    ("overlapping filters", BOTH, |c, v| c.open(v, "pump").listen(v, "a/+", 1).listen(v, "a/#", 2).server(message(v, 2, 1).retain().and(message(v, 1, 2).retain()))),
    ("a duplicate at QoS 0", BOTH, |c, v| c.open(v, "pump").listen(v, "a/#", 0).server(v.publish("a", "1").retain().bytes().repeat(2))),
    ("a shared subscription", BOTH, |c, v| c.open(v, "pump").listen(v, "$share/g/a/+", 1).listen(v, "a/b", 0).server(message(v, 1, 1).and(v.publish("a/b", "on")))),
    ("other grants than asked", BOTH, |c, v| c.open(v, "pump").client(v.subscribe(1, &[("a/b", 0), ("c", 2)])).server(v.suback(1, &[1, 0]).and(message(v, 1, 1)))),
    ("asking above Maximum QoS", &[V5], |c, v| c.announce(Server, maximum_qos(0)).client(v.subscribe(1, &[("a", 2)])).server(v.suback(1, &[0]))),
    ("late and repeated replays", BOTH, |c, v| c.open(v, "pump").listen(v, "a/b", 1).listen(v, "a/b", 1).wait(50.0).server(message(v, 1, 1).retain().and(other(v, 1, 2).retain()))),
    ("Retain As Published", &[V5], |c, v| c.open(v, "pump").listen(v, "a", 0x28).server(v.publish("a", "1").retain().and(v.publish("a", "").retain()))),
    ("no delivery", BOTH, |c, v| c.open(v, "pump").listen(v, "a/b", 1).client(message(v, 1, 1)).server(v.puback(1)).wait(50.0).ping()),
];

#[rustfmt::skip]
const TIMING: Table = &[
    ("a late ping", BOTH, |c, v| c.open(v, "pump").wait(60.4).ping().wait(85.0).ping()),
    ("the broker's keep-alive", &[V5], |c, _| c.announce(Server, server_keep_alive(0)).wait(900.0).ping()),
    ("requests pending at the close", BOTH, |c, v| c.open(v, "pump").client(message(v, 2, 1).and(v.subscribe(2, &[("a", 0)]))).wait(50.0).reset(Server)),
    ("packets that cross DISCONNECT", BOTH, |c, v| c.open(v, "pump").ready(v, Server).client(PINGREQ.and(v.disconnect())).server(PINGRESP.and(message(v, 1, 1)))),
    ("packets that cross the broker's DISCONNECT", &[V5], |c, v| c.open(v, "pump").server(v.disconnect().reason(0x8b)).client(message(v, 1, 1).and(v.disconnect()))),
    ("TCP's own retries", BOTH, |c, v| c.open(v, "pump").unanswered(Client, message(v, 1, 1), 3)),
];

/// The capture as it is, from one side, cut short, and with each write missed, or the start, in turn.
fn views(frames: Frames, c: &Connection) -> Vec<(String, Frames)> {
    let mut views =
        vec![("whole".to_owned(), frames.clone()), ("cut".to_owned(), frames.clone().snaplen(70))];
    for side in [Client, Server] {
        views
            .push((format!("from the {}", side.name()), frames.clone().only_from(c.address(side))));
    }
    for number in frames.with_payload().into_iter().take(6) {
        views.push((format!("without frame {number}"), frames.clone().drop_frame(number)));
        views.push((format!("from frame {number}"), frames.clone().start_at(number)));
    }
    views
}

fn assert_legal(table: Table) {
    let mut report = String::new();
    for (name, versions, script) in table {
        for &version in *versions {
            let tap = Capture::new();
            let mut c = tap.connect();
            script(&mut c, version);
            assert!(!tap.save().packets().is_empty(), "{name}");
            for (view, frames) in views(tap.frames(), &c) {
                let accusations = frames.save().accusations();
                if !accusations.is_empty() {
                    report += &format!("{name} in {version:?}, {view}:{}\n", summary(&accusations));
                }
            }
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn ways_to_connect() {
    assert_legal(CONNECTING);
}

#[test]
fn ways_to_encode() {
    assert_legal(ENCODING);
}

#[test]
fn ways_to_acknowledge() {
    assert_legal(FLOWS);
}

#[test]
fn ways_to_deliver() {
    assert_legal(DELIVERIES);
}

#[test]
fn ways_to_be_late() {
    assert_legal(TIMING);
}

#[test]
fn empty_client_ids_never_collide() {
    let tap = Capture::new();
    let mut first = tap.connect();
    first.open(V311, "");
    tap.connect().open(V311, "");
    first.close(Server);
    assert_eq!(tap.save().sessions()[0]["end"], "server-closed");
}
