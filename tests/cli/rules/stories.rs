//! Why connections drop and messages go missing, as different taps and networks show it.

use std::net::SocketAddr;

use super::case::*;
use crate::support::property::*;
use crate::support::*;

/// A new connection from one of the devices.
pub fn dial(tap: &Capture, device: usize) -> Connection {
    let address = SocketAddr::new(device_address(device).ip(), 30_000 + tap.frame_count() as u16);
    tap.connect_between(address, BROKER)
}

/// Connections take the id `pump` from each other, `period` seconds apart, and `evict` ends the older one.
pub fn rivalry(
    tap: &Capture,
    v: Version,
    devices: &[usize],
    period: f64,
    evict: impl Fn(&mut Connection),
) {
    let mut holder: Option<Connection> = None;
    for &device in devices {
        let mut next = dial(tap, device);
        next.client(v.connect("pump").keep_alive(600));
        holder.iter_mut().for_each(&evict);
        next.server(v.connack(0)).wait(period);
        holder = Some(next);
    }
}

/// A client keeps its session over `count` connections, which `attempt` plays from CONNACK on.
pub fn attempts(tap: &Capture, v: Version, count: u16, attempt: impl Fn(&mut Connection, u16)) {
    for number in 0..count {
        let mut c = dial(tap, 0);
        c.client(v.connect("camera").resume()).server(if number == 0 {
            v.connack(0)
        } else {
            v.connack_resumed()
        });
        attempt(&mut c, number);
        tap.wait(5.0);
    }
}

/// The message with which an attempt opens: sent for the first time, or again.
pub fn photo(v: Version, attempt: u16, size: usize) -> Packet {
    let photo = v.publish("camera/photo", vec![b'x'; size]).qos(1, 1);
    if attempt == 0 { photo } else { photo.dup() }
}

/// A device subscribes, and is sent a retained message.
fn settings(tap: &Capture, v: Version, qos: u8) -> Connection {
    let message = v.publish("settings", "{}").retain();
    let mut c = dial(tap, 0);
    c.open(v, "lamp").listen(v, "#", qos);
    c.server(if qos == 0 { message } else { message.qos(qos, 1) });
    c
}

/// Publishes one message from a connection of its own, and has it acknowledged.
pub fn publish(tap: &Capture, v: Version, topic: &str) {
    let mut c = dial(tap, 9);
    c.open(v, "switch").client(v.publish(topic, "on").qos(1, 1)).server(v.puback(1));
    c.client(v.disconnect()).close(Client);
}

/// Shows that the broker forwards messages.
fn forward(tap: &Capture, v: Version) {
    let mut c = dial(tap, 8);
    c.open(v, "echo")
        .listen(v, "echo", 0)
        .client(v.publish("echo", "1"))
        .server(v.publish("echo", "1"));
    c.client(v.disconnect()).close(Client);
}

/// A subscriber whose first connection is lost.
pub fn subscribed_once(tap: &Capture, v: Version) {
    dial(tap, 0).open(v, "lamp").listen(v, "hall/light", 1).wait(20.0).reset(Client).wait(3.0);
}

/// Three connections, each of which `die`s after the silence that it is given.
pub fn idlers(tap: &Capture, v: Version, silences: [f64; 3], die: impl Fn(&mut Connection)) {
    for silence in silences {
        die(dial(tap, 0)
            .client(v.connect("meter").keep_alive(900))
            .server(v.connack(0))
            .wait(silence));
    }
}

pub fn cases() -> Vec<Case> {
    [silences, reconnects, messages].into_iter().flat_map(|table| table()).collect()
}

#[rustfmt::skip]
fn silences() -> Vec<Case> { vec![
    talk("warning keep-alive-exceeded client: 3.1.2-23 | 3.1.2-20", |c, _, t| c.wait(t.pick(90.2, 50.0)).close(Server)),
    talk("warning keep-alive-exceeded client", |c, _, t| c.wait(t.pick(91.0, 61.0)).reset(Server)),
    talk("warning keep-alive-exceeded client", |c, _, t| c.wait(t.pick(100.0, 62.0)).ping()),
    talk("warning keep-alive-exceeded client: - |", |c, v, t| c.wait(90.0).write_if(t.faulty, Server, v.disconnect().reason(0x8d)).close(Client)),
    opening("warning keep-alive-exceeded client", |c, v, t| c.client(v.connect("pump").keep_alive(t.pick(3, 0))).server(v.connack(0)).wait(4.2).fin(Server)),
    opening("warning keep-alive-exceeded client: - | 3.1.2-21 3.2.2-21", |c, _, t| c.announce(Server, server_keep_alive(t.pick(10, 30))).wait(15.0).close(Server)),
    story("warning keep-alive-exceeded client: - |", |tap, v, t| _ = tap.without_handshake(device_address(0), BROKER).client(v.publish("a", "on").with(user("a", "b"))).wait(90.0).server(v.disconnect().reason(t.pick(0x8d, 0))).close(Server)),

    talk("warning reply-lost nobody", |c, _, t| if t.faulty { c.client(PINGREQ).unanswered(Server, PINGRESP, 2) } else { c.ping() }.wait(20.0).reset(Client)),
    talk("warning reply-lost nobody", |c, _, t| c.client(PINGREQ).unanswered(Server, PINGRESP, t.pick(2, 0)).wait(t.pick(40.0, 0.1)).fin(Server)),

    story("warning idle-drop nobody", |tap, v, t| idlers(tap, v, t.pick([300.0, 301.0, 299.0], [300.0, 100.0, 500.0]), |c| _ = c.reset(Server))),
    story("warning idle-drop nobody", |tap, v, t| idlers(tap, v, t.pick([600.0; 3], [600.0, 600.0, 60.0]), |c| _ = c.send(Client, PINGREQ).reset(Server))),
    story("warning idle-drop nobody fixed-lifetime", |tap, v, t| idlers(tap, v, [600.0; 3], |c| _ = if t.faulty { c.unanswered(Client, PINGREQ, 6) } else { c.ping() }.fin(Client))),
    story("warning idle-drop nobody", |tap, v, t| idlers(tap, v, [120.0; 3], |c| _ = c.write_if(!t.faulty, Client, v.disconnect()).close(Server))),

    story("warning connection-failed nobody", |tap, _, t| _ = tap.without_handshake(device_address(0), BROKER).syn().segment(Server, flag::ACK | t.pick(flag::RST, flag::SYN), &[]).ack(Client)),
] }

#[rustfmt::skip]
fn reconnects() -> Vec<Case> { vec![
    // Two devices, against one that has rebooted or has lost its link.
    story("warning client-id-conflict nobody: 3.1.4-2 | 3.1.4-3", |tap, v, t| rivalry(tap, v, &[0, 1], 5.0, |c| _ = if t.faulty { c.close(Server) } else { c.fin(Server) })),
    story("warning client-id-conflict nobody", |tap, v, t| rivalry(tap, v, &[0; 4], 30.0, |c| _ = if t.faulty { c.close(Server) } else { c.fin(Server).reset(Client) })),
    story("warning client-id-conflict nobody", |tap, v, t| rivalry(tap, v, t.pick(&[0, 1, 0], &[0, 1, 2]), 20.0, |c| _ = c.reset(Server))),
    story("warning client-id-conflict nobody", |tap, v, t| rivalry(tap, v, t.pick(&[0, 1, 0, 1], &[0, 1, 0]), 200.0, |c| _ = c.reset(Server))),
    story("warning client-id-conflict nobody", |tap, v, t| rivalry(tap, v, &[0; 4], t.pick(2.0, 45.0), |c| _ = c.reset(Server))),
    story("warning client-id-conflict nobody", |tap, v, t| rivalry(tap, v, &[0, 1].repeat(t.pick(6, 0)), 1.0, |c| _ = c.close(Server))),
    story("warning client-id-conflict nobody: - |", |tap, v, t| attempts(tap, v, t.pick(2, 1), |c, _| _ = c.wait(3.0).server(v.disconnect().reason(0x8e)).close(Server))),
    story("note connection-replaced nobody", |tap, v, t| {
        let mut dead = dial(tap, 0);
        dead.open(v, "pump").wait(30.0);
        dial(tap, 0).open(v, t.pick("pump", "fan"));
        dead.fin(Server).reset(Client);
    }),

    story("warning reconnect-loop nobody", |tap, v, t| attempts(tap, v, t.pick(5, 4), |c, _| _ = c.close(Server))),
    story("warning reconnect-loop nobody", |tap, v, t| attempts(tap, v, 6, |c, _| _ = c.write_if(!t.faulty, Client, v.disconnect()).close(Client))),
    story("note reconnect-loop nobody request-refused", |tap, v, t| (0..6).for_each(|_| _ = dial(tap, 0).client(v.connect("pump")).server(v.connack(if v == V5 { 0x86 } else { 4 })).close(Server).wait(t.pick(2.0, 300.0)))),
    story("warning reconnect-loop nobody", |tap, v, t| (0..6).for_each(|number| _ = dial(tap, 0).open(v, &format!("pump{}", t.pick(0, number))).reset(Client))),
    story("warning reconnect-loop nobody: | -", |tap, v, t| {
        let mut overlapping: Vec<_> = (0..6).map(|_| dial(tap, 0)).collect();
        overlapping.iter_mut().for_each(|c| _ = c.open(v, "").wait(1.0).close(Client));
        (0..t.pick(6, 0)).for_each(|_| _ = dial(tap, 0).open(v, "").close(Client));
    }),

    story("warning poison-message client closed-on-packet", |tap, v, t| attempts(tap, v, 2, |c, n| _ = c.client(photo(v, n, 3000)).write_if(!t.faulty, Server, v.puback(1)).close(Server))),
    story("warning poison-message client closed-on-packet", |tap, v, t| attempts(tap, v, 3, |c, n| _ = c.client(photo(v, n, 90)).wait(t.pick(3.0, 20.0)).reset(Server))),
    story("warning poison-message client closed-on-packet", |tap, v, t| attempts(tap, v, 2, |c, n| _ = c.client(photo(v, n, 90).and(v.publish("camera/uptime", n.to_string()))).close(t.pick(Server, Client)))),
    story("warning poison-message client closed-on-packet", |tap, v, t| attempts(tap, v, t.pick(2, 1), |c, n| _ = c.client(&photo(v, n, 90_000).bytes()[..2 * MSS]).reset(Server))),
    story("warning poison-message client request-refused: - |", |tap, v, t| attempts(tap, v, t.pick(2, 1), |c, n| _ = c.client(photo(v, n, 3000)).server(v.disconnect().reason(0x95)).close(Client))),
    story("warning poison-message client closed-on-packet", |tap, v, t| attempts(tap, v, 3, |c, n| _ = c.client(v.publish("camera/boot", t.pick(0, n).to_string())).close(Server))),
    story("warning poison-message server closed-on-packet", |tap, v, t| attempts(tap, v, t.pick(2, 1), |c, n| _ = c.ready(v, Server).server(photo(v, n, 3000)).reset(Client))),
    // A retained message, against a device that reads it and sleeps, and against a later message.
    story("warning poison-message server", |tap, v, t| (0..3).for_each(|_| _ = settings(tap, v, 0).close(Client).wait(t.pick(2.0, 60.0)))),
    story("warning poison-message server", |tap, v, t| (0..3).for_each(|n| _ = settings(tap, v, 0).write_if(!t.faulty, Server, v.publish("time", n.to_string())).close(Client))),
    // A device that crashes, against one that lives and does not acknowledge.
    story("warning poison-message server keep-alive-exceeded unanswered", |tap, v, t| (0..3).for_each(|_| _ = settings(tap, v, 1).wait(90.0).fin(Server).segment(Client, flag::ACK | t.pick(flag::RST, flag::FIN), &[]).ack(Server))),
    story("warning poison-message server", |tap, v, t| {
        let mut dead = settings(tap, v, 1);
        for _ in 0..t.pick(3, 2) {
            tap.wait(8.0);
            std::mem::replace(&mut dead, settings(tap, v, 1)).fin(Server).reset(Client);
        }
    }),
    // A new id for every attempt, against several clients that are dropped together.
    story("warning poison-message client closed-on-packet", |tap, v, t| {
        let attempt = |n| { let mut c = dial(tap, 0); c.open(v, &format!("camera{n}")).client(photo(v, 0, 3000)); c };
        let all: Box<dyn Iterator<Item = Connection>> = if t.faulty { Box::new((0..3).map(attempt)) } else { Box::new([0, 1, 2].map(attempt).into_iter()) };
        all.for_each(|mut c| _ = c.reset(Server).wait(1.0));
    }),

    story("error unknown-topic-alias client: - | 3.3.2-7", |tap, v, t| for topic in ["a", t.pick("", "a")] {
        dial(tap, 0).announce(Server, topic_alias_maximum(4)).client(v.publish(topic, "on").with(topic_alias(1))).reset(Client);
    }),
] }

#[rustfmt::skip]
fn messages() -> Vec<Case> { vec![
    story("warning subscription-lost client", |tap, v, t| {
        subscribed_once(tap, v);
        let mut lamp = dial(tap, 0);
        lamp.open(v, "lamp").wait(1.0).write_if(!t.faulty, Client, v.subscribe(1, &[("hall/fan", 1)])).write_if(!t.faulty, Server, v.suback(1, &[1]));
        publish(tap, v, "hall/light");
        lamp.wait(5.0).ping();
    }),
    // From a new address, with no publisher in the capture.
    story("warning subscription-lost client", |tap, v, t| {
        subscribed_once(tap, v);
        dial(tap, 1).client(v.connect("lamp").resume()).server(t.pick(v.connack(0), v.connack_resumed())).wait(30.0).ping();
    }),
    story("warning subscription-lost client", |tap, v, t| {
        subscribed_once(tap, v);
        dial(tap, 0).client(v.connect("lamp")).write_if(!t.faulty, Client, v.subscribe(1, &[("hall/light", 1)])).server(v.connack(0))
            .write_if(!t.faulty, Server, v.suback(1, &[1])).wait(50.0).ping().wait(50.0).ping();
    }),
    story("warning subscription-lost client", |tap, v, t| {
        subscribed_once(tap, v);
        dial(tap, 0).open(v, "lamp").wait(t.pick(40.0, 1.0)).client(v.disconnect()).close(Client);
    }),
    // No later segment confirms that it has not subscribed.
    story("note subscription-lost client", |tap, v, t| {
        subscribed_once(tap, v);
        dial(tap, 0).open(v, "lamp").wait(t.pick(3.0, 0.2));
        publish(tap, v, "hall/light");
    }),

    story("warning undelivered nobody: 4.5.0-1 | 4.5.0-1", |tap, v, t| {
        forward(tap, v);
        let mut lamp = dial(tap, 0);
        lamp.open(v, "lamp").listen(v, "hall/+", 0);
        publish(tap, v, "hall/light");
        lamp.wait(4.0).write_if(!t.faulty, Server, v.publish("hall/light", "on")).wait(20.0).ping();
    }),
    story("warning undelivered nobody: - |", |tap, v, t| {
        forward(tap, v);
        let mut lamp = dial(tap, 0);
        lamp.announce(Client, receive_maximum(1)).listen(v, "hall/#", 1).server(v.publish("hall", "up").qos(1, 1));
        publish(tap, v, "hall/light");
        lamp.wait(t.pick(15.0, 0.5)).client(v.disconnect()).close(Client);
    }),
    story("warning undelivered nobody", |tap, v, t| {
        forward(tap, v);
        let mut lamp = dial(tap, 0);
        lamp.open(v, "lamp").listen(v, t.pick("hall/light", "$share/g/hall/light"), 1);
        publish(tap, v, "hall/light");
        lamp.wait(20.0).ping();
    }),
    // A broker may keep a message at QoS 2 until it is released.
    story("warning undelivered nobody", |tap, v, t| {
        forward(tap, v);
        let (mut lamp, mut switch) = (dial(tap, 0), dial(tap, 1));
        lamp.open(v, "lamp").listen(v, "hall/light", 0);
        switch.open(v, "switch").client(v.publish("hall/light", "on").qos(2, 1)).server(v.pubrec(1));
        switch.write_if(t.faulty, Client, v.pubrel(1)).write_if(t.faulty, Server, v.pubcomp(1)).reset(Client);
        lamp.wait(20.0).ping();
    }),
    // The listener is not seen to forward anything.
    story("note undelivered nobody", |tap, v, t| {
        let mut lamp = dial(tap, 0);
        lamp.open(v, "lamp").listen(v, t.pick("hall/light", "hall/fan"), 1);
        publish(tap, v, "hall/light");
        lamp.wait(20.0).ping();
    }),
    // No segment of the subscriber follows the message.
    story("note undelivered nobody", |tap, v, t| {
        forward(tap, v);
        dial(tap, 0).open(v, "lamp").listen(v, "hall/light", 1);
        publish(tap, v, "hall/light");
        tap.wait(t.pick(20.0, 0.5));
        dial(tap, 1).open(v, "fan");
    }),
    story("note late-delivery nobody", |tap, v, t| {
        let mut lamp = dial(tap, 0);
        lamp.open(v, "lamp").listen(v, "hall/light", 0);
        publish(tap, v, "hall/light");
        lamp.wait(t.pick(40.0, 4.0)).server(v.publish("hall/light", "on"));
    }),
    // The capture ends at once, and only the order tells.
    overtaken("hall/light", 0.0),
    overtaken("hall/fan", 1.2),
    // A subscriber whose link is dead is owed nothing more.
    story("warning undelivered nobody link-lost", |tap, v, t| {
        forward(tap, v);
        let mut lamp = dial(tap, 0);
        lamp.open(v, "lamp").listen(v, "hall/#", 0);
        _ = if t.faulty { lamp.server(v.publish("hall", "up")) } else { lamp.unanswered(Server, v.publish("hall", "up"), 4) };
        publish(tap, v, "hall/light");
        lamp.wait(30.0).reset(Server);
    }),
    story("warning undelivered nobody", |tap, v, t| {
        forward(tap, v);
        let mut lamp = dial(tap, 0);
        lamp.open(v, "lamp").listen(v, "hall/light", 1).client(v.unsubscribe(2, &[t.pick("hall/fan", "hall/light")]));
        publish(tap, v, "hall/light");
        lamp.server(v.unsuback(2, &[0][..usize::from(v == V5)])).wait(20.0).ping();
    }),
    talk("warning undelivered nobody: - |", |c, v, t| c.listen(v, "b", 0).client(v.publish("b", "1")).server(v.publish("b", "1")).listen(v, "a", t.pick(1, 5)).client(v.publish("a", "on").qos(1, 1)).server(v.puback(1)).wait(20.0).ping()),
    talk("warning undelivered nobody: - |", |c, v, t| c.listen(v, "b", 0).client(v.publish("b", "1")).server(v.publish("b", "1")).listen(v, "a", 1).client(v.publish("a", "on").qos(1, 1).with(t.pick(vec![], message_expiry(1)))).server(v.puback(1)).wait(20.0).ping()),

    near_miss("hall/light", "Hall/light", "hall/lights"),
    near_miss("hall/+/kw", "/hall/east/kw", "/hall/east"),
    near_miss("/hall/light", "hall/light/", "hall"),
    near_miss("$share/g/hall/light", "/hall/light", "hall/light"),
    near_miss("hall/#", "hall /light", "hallway/light"),
    story("warning topic-near-miss nobody", |tap, v, t| {
        dial(tap, 0).open(v, "lamp").listen(v, "hall/light", 0);
        dial(tap, 1).open(v, "logger").listen(v, t.pick("#", "Hall/light"), 0);
        publish(tap, v, "Hall/light");
    }),

    opening("warning request-refused nobody", |c, v, t| c.client(v.connect("pump")).server(v.connack(t.pick(if v == V5 { 0x87 } else { 5 }, 0))).close(Server)),
    talk("warning request-refused nobody", |c, v, t| c.client(v.subscribe(1, &[("a", 1), ("b", 1)])).server(v.suback(1, &[1, t.pick(0x80, 0)]))),
    opening("warning request-refused nobody: - | 3.2.2-10", |c, v, t| c.announce(Server, maximum_qos(0)).client(v.subscribe(1, &[("a", 1)])).server(v.suback(1, &[t.pick(0x80, 0)]))),
    talk("warning request-refused nobody: - |", |c, v, t| c.client(v.unsubscribe(1, &["a"])).server(v.unsuback(1, &[t.pick(0x87, 0x11)]))),
    talk("warning request-refused nobody: - |", |c, v, t| c.client(v.publish("a", "on").qos(2, 1)).server(v.pubrec(1).reason(t.pick(0x87, 0x10)))),
    talk("warning request-refused nobody: - |", |c, v, t| c.server(v.disconnect().reason(t.pick(0x97, 0))).close(Server)),
    opening("warning cleartext-password client", |c, v, t| c.client(t.pick(v.connect("pump").username("u").password("secret"), v.connect("pump")))),
] }

/// Only the second of two messages is forwarded. In the near miss, the first may still be on its way.
#[track_caller]
fn overtaken(second: &'static str, pause: f64) -> Case {
    story("warning undelivered nobody", move |tap, v, t| {
        let (second, pause) = t.pick((second, pause), ("hall/fan", 0.0));
        let (mut lamp, mut switch) = (dial(tap, 0), dial(tap, 1));
        lamp.open(v, "lamp").listen(v, "hall/+", 0);
        switch.open(v, "switch").client(v.publish("hall/light", "on").qos(1, 1));
        switch.server(v.puback(1)).wait(pause);
        switch.client(v.publish(second, "off").qos(1, 2)).server(v.puback(2));
        lamp.server(v.publish(second, "off"));
    })
}

#[track_caller]
fn near_miss(filter: &'static str, near: &'static str, far: &'static str) -> Case {
    story("warning topic-near-miss nobody", move |tap, v, t| {
        dial(tap, 0).open(v, "lamp").listen(v, filter, 1);
        publish(tap, v, t.pick(near, far));
    })
}

#[test]
fn silences_are_explained() {
    play(silences());
}

#[test]
fn reconnects_are_explained() {
    play(reconnects());
}

#[test]
fn missing_messages_are_explained() {
    play(messages());
}
