//! Faults that show only against the rest of a conversation.

use super::case::*;
use super::packets::authenticated;
use crate::support::property::*;
use crate::support::*;

fn message(v: Version, qos: u8, id: u16) -> Packet {
    v.publish("a/b", "on").qos(qos, id)
}

fn other(v: Version, qos: u8, id: u16) -> Packet {
    v.publish("a/b", "off").qos(qos, id)
}

/// Asks for a session that outlives its connection.
pub fn lasting(v: Version) -> Connect {
    let resume = v.connect("pump").resume();
    if v == V5 { resume.with(session_expiry(600)) } else { resume }
}

fn refusal(v: Version) -> Packet {
    v.connack(if v == V5 { 0x87 } else { 5 })
}

/// The side at fault has published, and has been answered as far as PUBREC.
fn received(c: &mut Connection, v: Version, t: Take) -> &mut Connection {
    c.ready(v, t.side).write(t.side, message(v, 2, 1)).write(t.peer(), v.pubrec(1))
}

/// The peer of the side at fault takes packets of 60 bytes at most.
fn small(c: &mut Connection, t: Take) -> &mut Connection {
    c.announce(t.peer(), maximum_packet_size(60))
}

fn words(t: Take) -> Vec<u8> {
    reason_string("x".repeat(t.pick(60, 9)))
}

fn challenged(c: &mut Connection) -> &mut Connection {
    c.client(V5.connect("pump").with(auth_method("m"))).server(V5.auth(0x18).with(auth_method("m")))
}

pub fn cases() -> Vec<Case> {
    [order, identifiers, acknowledgements, limits, deliveries, reactions]
        .into_iter()
        .flat_map(|table| table())
        .collect()
}

#[rustfmt::skip]
fn order() -> Vec<Case> { vec![
    opening("error unexpected-packet client: 3.1.0-1 | -", |c, v, t| c.write_if(!t.faulty, Client, v.connect("pump")).client(message(v, 1, 1)).close(Server)),
    opening("error unexpected-packet client: 3.1.0-1 | 3.1.0-1", |c, v, t| c.write_if(!t.faulty, Client, v.connect("pump")).client(PINGREQ).close(Server)),
    opening("error unexpected-packet client: 3.1.0-1 | 3.1.0-1", |c, v, t| c.write_if(!t.faulty, Client, v.connect("pump")).client(v.subscribe(1, &[("a/b", 0)])).close(Server)),
    talk("error unexpected-packet client: 3.1.0-2 | 3.1.0-2", |c, v, t| c.write_if(t.faulty, Client, v.connect("pump")).close(Server)),
    opening("error unexpected-packet server: 3.2.0-1 3.1.4-4 | 3.2.0-1 3.1.4-5", |c, v, t| c.client(v.connect("pump").resume()).write_if(!t.faulty, Server, v.connack_resumed()).server(message(v, 1, 1))),
    opening("error unexpected-packet server: - | 3.14.0-1", |c, v, t| c.client(v.connect("pump")).write_if(!t.faulty, Server, v.connack(0)).server(v.disconnect())),
    talk("error unexpected-packet server: | 3.2.0-2", |c, v, t| c.write_if(t.faulty, Server, v.connack(0))),
    talk("error unexpected-packet client: 3.14.4-2 3.14.4-1 | 3.14.4-1 3.14.4-2", |c, v, t| c.client(t.pick(v.disconnect().and(PINGREQ), PINGREQ.and(v.disconnect())))),
    talk("error unexpected-packet server: - | 3.14.4-1", |c, v, t| c.client(PINGREQ).write(t.pick(Server, Client), v.disconnect()).server(PINGRESP)),
    opening("error unexpected-packet server request-refused: 3.1.4-5 3.2.2-5 | 3.1.4-6 3.2.2-7", |c, v, t| c.client(v.connect("pump").and(message(v, 1, 1))).server(refusal(v)).write_if(t.faulty, Server, v.puback(1))),
    opening("error unexpected-packet client invalid-connack: - | 3.2.2-4", |c, v, t| c.client(v.connect("pump")).server(v.connack_resumed()).client(t.pick(PINGREQ.bytes(), v.disconnect().bytes()))),

    opening("error invalid-connack server: 3.2.2-1 3.1.2-6 3.1.4-3 | 3.2.2-2 3.1.2-4 3.1.4-4", |c, v, t| c.client(t.pick(v.connect("pump"), v.connect("pump").resume())).server(v.connack_resumed())),
    opening("error invalid-connack server invalid-connect request-refused: 3.1.3-8 | -", |c, v, t| c.client(v.connect("").resume()).server(v.connack(t.pick(0, 2)))),
    // A broker that does not speak this version must say so, whatever the client id.
    opening("error invalid-connack server invalid-connect request-refused: 3.1.3-8 | -", |c, v, t| c.client(v.connect("").resume()).server(v.connack(t.pick(0, 1)))),
    opening("error invalid-connack server: - | 3.2.2-16 3.1.3-7", |c, v, t| c.client(v.connect("")).server(v.connack(0).with(t.pick(vec![], assigned_client_id("a"))))),
    opening("error invalid-connack server: - | 3.1.2-28", |c, v, t| c.client(v.connect("pump").with(request_response_information(t.pick(0, 1)))).server(v.connack(0).with(response_information("r")))),
    opening("error invalid-connack server: - | 3.2.2-12", |c, v, t| c.client(v.connect("pump").will("w", "", t.pick(2, 1))).server(v.connack(0).with(maximum_qos(1)))),
    opening("error invalid-connack server: - | 3.2.2-13", |c, v, t| c.client(v.connect("pump").will("w", "", 0).set_flags(t.pick(0x20, 0))).server(v.connack(0).with(retain_available(0)))),
    talk("error invalid-connack server request-refused: - | 3.2.2-9", |c, v, t| c.client(message(v, 2, 1)).server(v.disconnect().reason(t.pick(0x9b, 0x97)))),
    opening("error invalid-property server: - | 3.1.2-29", |c, v, t| c.announce(Client, request_problem_information(t.pick(0, 1))).client(message(v, 1, 1)).server(v.puback(1).reason(0).with(user("a", "b")))),
    opening("error invalid-property client: - |", |c, v, t| c.announce(Client, session_expiry(t.pick(0, 1))).client(v.disconnect().reason(0).with(session_expiry(9)))),

    talk("error invalid-authentication client: - | 4.12.0-7", |c, v, t| c.write_if(t.faulty, Client, v.auth(0x19).with(auth_method("m")))),
    talk("error invalid-authentication server: - | 4.12.0-6", |c, v, t| c.write_if(t.faulty, Server, v.auth(0x18).with(auth_method("m")))),
    opening("error invalid-authentication server: - | 4.12.0-6", |c, _, t| c.announce(Server, t.pick(auth_method("m"), vec![]))),
    opening("error invalid-authentication server: - | 4.12.0-5", |c, v, t| c.client(v.connect("pump").with(auth_method("m"))).server(v.connack(0).with(t.pick(vec![], auth_method("m"))))),
    opening("error invalid-authentication client: - | 4.12.0-5 4.12.1-1", |c, v, t| authenticated(c).client(v.auth(0x19).with(auth_method(t.pick("n", "m"))))),
    opening("error invalid-authentication client: - | 4.12.0-3", |c, v, t| challenged(c).client(v.auth(t.pick(0x19, 0x18)).with(auth_method("m")))),
    opening("error invalid-authentication server: - | 4.12.0-2", |c, v, t| c.client(v.connect("pump").with(auth_method("m"))).server(v.auth(t.pick(0, 0x18)).with(auth_method("m")))),
    opening("error invalid-authentication client: - | 3.1.2-30", |c, v, t| challenged(c).client(t.pick(PINGREQ.bytes(), v.disconnect().bytes()))),
] }

#[rustfmt::skip]
fn identifiers() -> Vec<Case> { vec![
    talk("error packet-id-in-use client: 2.3.1-2 2.3.1-3 4.3.2-1 | 2.2.1-3 4.3.2-1 4.3.2-3", |c, v, t| c.client(message(v, 1, 1)).write_if(!t.faulty, Server, v.puback(1)).client(other(v, 1, 1))),
    talk("error packet-id-in-use server: 2.3.1-4 | 2.2.1-4", |c, v, t| c.ready(v, Server).server(message(v, 1, 1)).server(other(v, 1, t.pick(1, 2)))),
    talk("error packet-id-in-use either: 4.3.3-1 | 4.3.3-1 4.3.3-5", |c, v, t| received(c, v, t).write(t.side, v.pubrel(1)).write_if(!t.faulty, t.peer(), v.pubcomp(1)).write(t.side, other(v, 2, 1))),
    talk("error packet-id-in-use client: 2.3.1-2 | 2.2.1-3", |c, v, t| c.client(message(v, 1, 1)).client(v.subscribe(t.pick(1, 2), &[("c", 0)]))),
    talk("error packet-id-in-use client: 2.3.1-2 | 2.2.1-3", |c, v, t| c.client(v.subscribe(1, &[("a", 0)])).client(v.subscribe(t.pick(1, 2), &[("b", 0), ("c", 0)])).server(v.suback(1, &[0]))),

    talk("error invalid-retry either: 3.3.1-1 4.3.2-1 | 3.3.1-1 4.3.2-1 4.4.0-1", |c, v, t| c.ready(v, t.side).write(t.side, message(v, 1, 1)).write(t.side, message(v, 1, t.pick(1, 2)))),
    talk("error invalid-retry either: - | 4.4.0-1", |c, v, t| c.ready(v, t.side).write(t.side, message(v, 1, 1)).write(t.side, message(v, 1, t.pick(1, 2)).dup())),
    talk("error invalid-retry either: - | 4.4.0-1", |c, v, t| received(c, v, t).write(t.side, v.pubrel(1).bytes().repeat(t.pick(2, 1)))),
    talk("error invalid-retry client: - | 4.4.0-1 2.2.1-3", |c, v, t| c.client(v.subscribe(1, &[("a", 0)])).client(v.subscribe(t.pick(1, 2), &[("a", 0)]))),
    opening("warning invalid-retry client: - | 4.4.0-1", |c, v, t| c.client(v.connect("pump").and(message(v, 1, 1))).server(v.connack(0)).write_if(t.faulty, Client, message(v, 1, 1).dup())),
    talk("error invalid-retry either: 4.3.3-1 | 4.3.3-6", |c, v, t| received(c, v, t).write(t.side, v.pubrel(1)).write_if(t.faulty, t.side, message(v, 2, 1).dup())),
    talk("error invalid-retry either: 4.3.3-1 | 4.3.3-6", |c, v, t| received(c, v, t).write(t.side, v.pubrel(1)).write_if(t.faulty, t.side, message(v, 2, 1))),
    talk("error invalid-retry either request-refused: - | 4.4.0-2", |c, v, t| c.ready(v, t.side).write(t.side, message(v, 1, 1)).write(t.peer(), v.puback(1).reason(0x97)).write(t.side, t.pick(message(v, 1, 1).dup(), message(v, 1, 1)))),
    talk("error invalid-retry client: 4.6.0-1 | -", |c, v, t| t.pick([2, 1], [1, 2]).into_iter().fold(c.client(message(v, 1, 1).and(message(v, 1, 2))), |c, id| c.client(message(v, 1, id).dup()))),
    story("error invalid-retry client: 4.6.0-1 | 4.6.0-1", |tap, v, t| {
        tap.connect().client(lasting(v)).server(v.connack(0)).client(message(v, 1, 1).and(other(v, 1, 2))).reset(Client);
        let resent = [message(v, 1, 1).dup(), other(v, 1, 2).dup()];
        tap.connect().client(lasting(v)).server(v.connack_resumed()).client(resent[t.pick(1, 0)].and(resent[t.pick(0, 1)].clone()));
    }),
    story("warning invalid-retry client: 3.3.1-1 | 3.3.1-1", |tap, v, t| {
        tap.connect().client(lasting(v)).server(v.connack(0)).client(message(v, 1, 1)).reset(Client);
        tap.connect().client(lasting(v)).server(v.connack_resumed()).client(t.pick(message(v, 1, 1), message(v, 1, 1).dup()));
    }),
    talk("warning invalid-retry client: 4.3.2-1 | 4.3.2-2 4.3.3-2 3.2.2-5", |c, v, t| c.client(t.pick(message(v, 1, 1).dup(), message(v, 1, 1)))),
    talk("warning invalid-retry server: 3.3.1-3 | 3.3.1-3", |c, v, t| c.ready(v, Server).server(t.pick(message(v, 1, 1).dup(), message(v, 1, 1)))),
] }

#[rustfmt::skip]
fn acknowledgements() -> Vec<Case> { vec![
    talk("error unexpected-ack either: 2.3.1-6 4.3.2-2 | 2.2.1-5 4.3.2-4", |c, v, t| c.ready(v, t.peer()).write(t.peer(), message(v, 1, 1)).write(t.side, v.puback(t.pick(256, 1)))),
    talk("error unexpected-ack either: 3.3.4-1 | 3.3.4-1", |c, v, t| c.ready(v, t.peer()).write(t.peer(), t.pick(v.publish("a", ""), message(v, 1, 1))).write(t.side, v.puback(1))),
    talk("error unexpected-ack either: 2.3.1-6 4.3.3-2 | 2.2.1-5 4.3.3-8", |c, v, t| c.ready(v, t.peer()).write(t.peer(), message(v, 2, 1)).write(t.side, v.pubrec(t.pick(2, 1)))),
    talk("error unexpected-ack either: 2.3.1-6 4.3.3-1 | 2.2.1-5 4.3.3-4", |c, v, t| received(c, v, t).write(t.side, v.pubrel(t.pick(2, 1)))),
    talk("error unexpected-ack either: 4.3.3-2 | 2.2.1-5 4.3.3-11", |c, v, t| received(c, v, Take { side: t.peer(), ..t }).write(t.peer(), v.pubrel(1)).write(t.side, v.pubcomp(t.pick(2, 1)))),
    talk("error unexpected-ack either: 3.3.4-1 4.3.3-2 | 3.3.4-1 4.3.3-8", |c, v, t| c.ready(v, t.peer()).write(t.peer(), message(v, t.pick(2, 1), 1)).write(t.side, v.puback(1)).write(t.peer(), other(v, 1, 1))),
    talk("error unexpected-ack either: 3.3.4-1 4.3.2-2 | 3.3.4-1 4.3.2-4", |c, v, t| c.ready(v, t.peer()).write(t.peer(), message(v, t.pick(1, 2), 1)).write(t.side, v.pubrec(1)).write(t.peer(), v.pubrel(1))),
    talk("error unexpected-ack either: 4.3.3-1 | 4.3.3-3", |c, v, t| c.ready(v, t.side).write(t.side, message(v, 2, 1)).write_if(!t.faulty, t.peer(), v.pubrec(1)).write(t.side, v.pubrel(1))),
    talk("error unexpected-ack client: 3.1.2-6 | 3.1.2-4 3.2.2-5", |c, v, t| c.write_if(t.faulty, Client, v.pubrel(7))),
    talk("error unexpected-ack server: 2.3.1-7 3.8.4-2 | 2.2.1-6 3.8.4-2", |c, v, t| c.client(v.subscribe(1, &[("a", 0)])).server(v.suback(t.pick(2, 1), &[0]))),
    talk("error unexpected-ack server: 3.8.4-4 | 3.8.4-5", |c, v, t| c.client(v.subscribe(1, &[("a", 0), ("b", 0)])).server(v.suback(1, &[0, 0]).bytes().repeat(t.pick(2, 1)))),
    talk("error unexpected-ack server: 3.10.4-4 3.10.4-6 | 3.10.4-5 3.10.4-6", |c, v, t| c.client(v.unsubscribe(1, &["a"])).server(v.unsuback(t.pick(2, 1), &[0][..usize::from(v == V5)]))),
    talk("error unexpected-ack client: 4.6.0-2 | 4.6.0-2", |c, v, t| c.ready(v, Server).server(message(v, 1, 1).and(other(v, 1, 2))).client(v.puback(t.pick(2, 1)).and(v.puback(t.pick(1, 2))))),
    talk("error unexpected-ack client: 4.6.0-3 | 4.6.0-3", |c, v, t| c.ready(v, Server).server(message(v, 2, 1).and(other(v, 2, 2))).client(v.pubrec(t.pick(2, 1)).and(v.pubrec(t.pick(1, 2))))),
    talk("error unexpected-ack client: 4.6.0-4 | 4.6.0-4", |c, v, t| c.client(message(v, 2, 1).and(other(v, 2, 2))).server(v.pubrec(1).and(v.pubrec(2))).client(v.pubrel(t.pick(2, 1)).and(v.pubrel(t.pick(1, 2))))),
    talk("error unexpected-ack server: 3.8.4-5 | 3.8.4-6", |c, v, t| c.client(v.subscribe(1, &[("a", 0)])).server(v.suback(1, t.pick(&[0, 0], &[0])))),
    talk("error unexpected-ack server: - | 3.11.3-1 3.11.3-2", |c, v, t| c.client(v.unsubscribe(1, &["a", "b"])).server(v.unsuback(1, t.pick(&[0], &[0, 0])))),
    talk("warning unexpected-ack server: 3.9.3-1 | 3.9.3-1", |c, v, t| c.client(v.subscribe(1, &[("a", 1)])).server(v.suback(1, &[t.pick(2, 0)]))),
    talk("warning unexpected-ack server: - | 3.10.4-1", |c, v, t| c.listen(v, "a", 0).client(v.unsubscribe(1, &[t.pick("a", "b")])).server(v.unsuback(1, &[0x11]))),
    talk("warning unexpected-ack server", |c, _, t| c.write_if(!t.faulty, Client, PINGREQ).server(PINGRESP)),
] }

#[rustfmt::skip]
fn limits() -> Vec<Case> { vec![
    opening("error limit-exceeded client: - | 3.2.2-15", |c, v, t| small(c, t).client(v.publish("a", "x".repeat(t.pick(55, 54))))),
    opening("error limit-exceeded server: - | 3.1.2-24", |c, v, t| small(c, t).ready(v, Server).server(v.publish("a", "x".repeat(t.pick(55, 54))))),
    opening("error limit-exceeded server: - | 3.2.2-19 3.2.2-20", |c, v, t| c.client(v.connect("pump").with(maximum_packet_size(60))).server(v.connack(0).with(words(t)))),
    opening("error limit-exceeded either: - | 3.4.2-2 3.4.2-3", |c, v, t| small(c, t).ready(v, t.peer()).write(t.peer(), message(v, 1, 1)).write(t.side, v.puback(1).reason(0).with(words(t)))),
    opening("error limit-exceeded either: - | 3.5.2-2 3.5.2-3", |c, v, t| small(c, t).ready(v, t.peer()).write(t.peer(), message(v, 2, 1)).write(t.side, v.pubrec(1).reason(0).with(words(t)))),
    opening("error limit-exceeded either: - | 3.6.2-2 3.6.2-3", |c, v, t| received(small(c, t), v, t).write(t.side, v.pubrel(1).reason(0).with(words(t)))),
    opening("error limit-exceeded either: - | 3.7.2-2 3.7.2-3", |c, v, t| small(c, t).write(t.side, v.pubcomp(1).reason(0x92).with(words(t)))),
    opening("error limit-exceeded server: - | 3.9.2-1 3.9.2-2", |c, v, t| small(c, t).client(v.subscribe(1, &[("a", 0)])).server(v.suback(1, &[0]).with(words(t)))),
    opening("error limit-exceeded server: - | 3.11.2-1 3.11.2-2", |c, v, t| small(c, t).client(v.unsubscribe(1, &["a"])).server(v.unsuback(1, &[0]).with(words(t)))),
    opening("error limit-exceeded either: - | 3.14.2-3 3.14.2-4", |c, v, t| small(c, t).write(t.side, v.disconnect().reason(0).with(words(t)))),
    opening("error limit-exceeded server: - | 3.15.2-2 3.15.2-3", |c, v, t| c.client(v.connect("pump").with(auth_method("m")).with(maximum_packet_size(60))).server(v.auth(0x18).with(auth_method("m")).with(words(t)))),
    opening("error limit-exceeded client: - | 3.3.4-7 4.9.0-1 4.9.0-2", |c, v, t| c.announce(Server, receive_maximum(1)).client(message(v, 1, 1)).write_if(!t.faulty, Server, v.puback(1)).client(other(v, 1, 2))),
    opening("error limit-exceeded server: - | 3.3.4-9", |c, v, t| received(c.announce(Client, receive_maximum(t.pick(1, 2))), v, t).server(other(v, 1, 2))),
    opening("error limit-exceeded client: - | 3.3.2-9 3.2.2-17", |c, v, t| c.announce(Server, topic_alias_maximum(4)).client(v.publish("a", "").with(topic_alias(t.pick(5, 4))))),
    opening("error limit-exceeded server: - | 3.3.2-11 3.1.2-26", |c, v, t| c.announce(Client, topic_alias_maximum(4)).ready(v, Server).server(v.publish("a", "").with(topic_alias(t.pick(5, 4))))),
    opening("error limit-exceeded client: - | 3.2.2-18", |c, v, t| c.announce(t.pick(Client, Server), topic_alias_maximum(4)).client(v.publish("a", "").with(topic_alias(1)))),
    opening("error limit-exceeded server: - | 3.1.2-27", |c, v, t| c.announce(t.pick(Server, Client), topic_alias_maximum(4)).ready(v, Server).server(v.publish("a", "").with(topic_alias(1)))),
    opening("error limit-exceeded client: - | 3.2.2-11", |c, v, t| c.announce(Server, maximum_qos(1)).client(message(v, t.pick(2, 1), 1))),
    opening("error limit-exceeded client: - | 3.2.2-14", |c, v, t| c.announce(Server, retain_available(t.pick(0, 1))).client(v.publish("a", "x").retain())),
    opening("error limit-exceeded client: - |", |c, v, t| c.announce(Server, wildcards_available(0)).client(v.subscribe(1, &[(t.pick("a/+", "a"), 0)]))),
    opening("error limit-exceeded client: - |", |c, v, t| c.announce(Server, shared_subscriptions_available(0)).client(v.subscribe(1, &[(t.pick("$share/g/a", "a"), 0)]))),
    opening("error limit-exceeded client: - |", |c, v, t| c.announce(Server, subscription_ids_available(t.pick(0, 1))).client(v.subscribe(1, &[("a", 0)]).with(subscription_id(1)))),
    opening("warning limit-exceeded client: - | 3.2.2-11", |c, v, t| c.client(v.connect("pump")).unanswered(Server, v.connack(0).with(maximum_qos(1)), 0).send(Client, message(v, t.pick(2, 1), 1))),
    opening("error unknown-topic-alias either: - | 3.3.2-7", |c, v, t| c.announce(t.peer(), topic_alias_maximum(4)).ready(v, t.side).write(t.side, v.publish("a", "").with(topic_alias(t.pick(2, 1)))).write(t.side, v.publish("", "").with(topic_alias(1)))),
    opening("error invalid-reason-code server limit-exceeded: - | 3.3.2-12", |c, v, t| c.announce(Server, topic_alias_maximum(4)).client(v.publish("a", "").with(topic_alias(t.pick(4, 5)))).server(v.disconnect().reason(0x94))),
    opening("error invalid-reason-code client limit-exceeded: - | 3.3.2-10", |c, v, t| c.announce(Client, topic_alias_maximum(4)).ready(v, Server).server(v.publish("a", "").with(topic_alias(t.pick(4, 5)))).client(v.disconnect().reason(0x94))),
] }

#[rustfmt::skip]
fn deliveries() -> Vec<Case> { vec![
    talk("note unexpected-delivery server: 3.3.2-3 4.7.3-4 | 3.3.2-3 4.7.3-4", |c, v, t| c.listen(v, "a/#", 0).server(v.publish(t.pick("A", "a"), "on"))),
    talk("warning unexpected-delivery server: 3.8.4-6 3.8.4-3 | 3.8.4-8 3.8.4-3", |c, v, t| c.client(v.subscribe(1, &[("a/b", 2)])).server(v.suback(1, &[t.pick(1, 2)])).server(message(v, 2, 1))),
    talk("warning unexpected-delivery server: - | 4.8.2-3", |c, v, t| c.listen(v, "$share/g/a/+", t.pick(0, 1)).server(message(v, 1, 1))),
    talk("error unexpected-delivery server: 3.3.1-9 | 3.3.1-12", |c, v, t| c.listen(v, "a", 0).server(v.publish("a", "1").retain()).server(t.pick(v.publish("a", "2").retain(), v.publish("a", "2")))),
    talk("warning unexpected-delivery server: 3.3.1-9 | 3.3.1-12", |c, v, t| c.listen(v, "a", 0).server(v.publish("a", "1").retain().bytes().repeat(t.pick(2, 1)))),
    talk("error unexpected-delivery server: - | 3.3.1-10", |c, v, t| c.listen(v, "a/b", 0x11).server(message(v, 1, 1).retain()).listen(v, "a/b", t.pick(0x11, 1)).server(message(v, 1, 2).retain())),
    talk("warning unexpected-delivery server: - | 3.3.1-11", |c, v, t| c.listen(v, "a", t.pick(0x20, 0x28)).server(v.publish("a", "1").retain())),
    talk("error unexpected-delivery server: 3.3.1-11 | 3.3.1-7", |c, v, t| c.listen(v, "a", 0).server(v.publish("a", t.pick("", "1")).retain())),
    opening("error unexpected-delivery server: 3.3.1-11 | -", |c, v, t| c.client(v.connect("pump").resume().level(t.pick(4, 0x84))).server(v.connack_resumed()).server(v.publish("a", "").retain())),
    talk("error unexpected-delivery server: - | 3.3.4-3 3.3.4-5", |c, v, t| c.client(v.subscribe(1, &[("a", 0)]).with(subscription_id(7))).server(v.suback(1, &[0])).server(v.publish("a", "").with(subscription_id(t.pick(8, 7))))),
    talk("warning unexpected-delivery server: - | 3.3.4-3 3.3.4-4", |c, v, t| c.client(v.subscribe(1, &[("a", 0)]).with(subscription_id(7))).server(v.suback(1, &[0])).server(v.publish("a", "").with(t.pick(vec![], subscription_id(7))))),
] }

#[rustfmt::skip]
fn reactions() -> Vec<Case> { vec![
    opening("error violation-ignored server invalid-connect: 3.1.4-1 | 3.1.4-1", |c, v, t| c.client(v.connect("pump").set_flags(1)).write_if(t.faulty, Server, v.connack(0)).close(Server)),
    opening("error violation-ignored server invalid-connect request-refused: 3.1.4-1 | -", |c, v, t| c.client(v.connect("pump").set_flags(1)).write_if(t.faulty, Server, refusal(v)).close(Server)),
    opening("warning violation-ignored server invalid-connect request-refused: 3.1.2-2 | -", |c, v, t| c.client(v.connect("pump").level(6)).server(v.connack(t.pick(0, 1)))),
    talk("error violation-ignored server reserved-flags: 2.2.2-2 4.8.0-1 | -", |c, v, t| c.client(v.subscribe(1, &[("a", 0)]).first_byte(0x80)).write_if(t.faulty, Server, v.suback(1, &[0]))),
    talk("error violation-ignored server invalid-topic: 4.8.0-1 | -", |c, v, t| c.client(v.publish("a/#", "on")).client(PINGREQ).write_if(t.faulty, Server, PINGRESP)),
    talk("error violation-ignored either invalid-topic: 4.8.0-1 | -", |c, v, t| c.ready(v, t.peer()).write(t.peer(), message(v, 1, 1).and(v.publish("a/#", "on").qos(1, 2))).write(t.side, v.puback(1)).write_if(t.faulty, t.side, v.puback(2))),
    talk("warning violation-ignored server invalid-topic: - | 4.13.1-1", |c, v, t| c.client(v.publish("a/#", "on").qos(1, 1)).write_if(t.faulty, Server, v.puback(1))),

    opening("warning unanswered server: 3.1.4-4 | 3.1.4-5", |c, v, t| c.client(v.connect("pump")).wait(t.pick(35.0, 25.0)).server(v.connack(0))),
    talk("warning unanswered server: 3.8.4-1 | 3.8.4-1", |c, v, t| c.client(v.subscribe(1, &[("a", 0)])).wait(t.pick(35.0, 25.0)).ping()),
    talk("warning unanswered server: 3.10.4-4 3.10.4-5 | 3.10.4-4", |c, v, t| c.client(v.unsubscribe(1, &["a"])).wait(t.pick(35.0, 25.0)).ping()),
    talk("warning unanswered server: 3.12.4-1 | 3.12.4-1", |c, _, t| c.client(PINGREQ).wait(t.pick(35.0, 25.0)).close(Client)),
    talk("warning unanswered server: 3.3.4-1 3.3.5-2 | 3.3.4-1 4.3.2-4", |c, v, t| c.client(message(v, 1, 1)).wait(t.pick(35.0, 25.0)).ping()),
    talk("warning unanswered client: 4.5.0-2 | 4.5.0-2", |c, v, t| c.ready(v, Server).server(message(v, 1, 1)).wait(t.pick(35.0, 25.0)).ping()),
    talk("warning unanswered either: 4.3.3-1 | 4.3.3-4", |c, v, t| received(c, v, t).wait(t.pick(35.0, 25.0)).ping()),
    talk("warning unanswered server: 4.3.3-2 | 4.3.3-11", |c, v, t| received(c, v, Take { side: Client, ..t }).client(v.pubrel(1)).wait(t.pick(35.0, 25.0)).ping()),

    talk("warning left-open client: 3.14.4-1 | 3.14.4-2 4.13.2-1 4.12.1-2", |c, v, t| c.client(v.disconnect()).wait(t.pick(15.0, 5.0)).close(Server)),
    opening("warning left-open server request-refused: 3.2.2-5 3.1.3-9 | 3.2.2-7 3.1.4-2 3.1.3-8 4.12.0-1 4.12.0-4 3.1.2-2", |c, v, t| c.client(v.connect("pump")).server(refusal(v)).wait(t.pick(15.0, 5.0)).close(Client)),
    talk("warning left-open server keep-alive-exceeded: 3.1.2-24 | 3.1.2-22 3.2.2-22", |c, v, t| c.ready(v, Server).wait(t.pick(200.0, 100.0)).server(v.publish("a", "on"))),
] }

#[test]
fn packets_come_in_order() {
    play(order());
}

#[test]
fn identifiers_are_free_and_retries_marked() {
    play(identifiers());
}

#[test]
fn acknowledgements_match_their_requests() {
    play(acknowledgements());
}

#[test]
fn announced_limits_bind_the_peer() {
    play(limits());
}

#[test]
fn deliveries_fit_the_subscriptions() {
    play(deliveries());
}

#[test]
fn each_side_answers_or_hangs_up() {
    play(reactions());
}
