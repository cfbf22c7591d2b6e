//! Messages that are lost to a session's end, a will or an access rule, and retained ones that do harm.

use serde_json::Value;

use super::case::*;
use super::stories::{dial, publish};
use crate::support::property::*;
use crate::support::*;

/// The rows of one rule.
pub fn found(tap: &Capture, rule: &str) -> Vec<Value> {
    tap.save().rows("check").into_iter().filter(|row| row["rule"] == rule).collect()
}

pub fn total(rows: &[Value]) -> u64 {
    rows.iter().map(|row| row["count"].as_u64().unwrap()).sum()
}

/// A subscriber comes, is given no session, and leaves.
fn visit(tap: &Capture, v: Version, connect: &Connect, connack: Packet, qos: u8) {
    let mut c = dial(tap, 0);
    c.client(connect.clone()).server(connack).listen(v, "hall/#", qos).wait(1.0);
    c.client(v.disconnect()).close(Client).wait(5.0);
}

/// Two visits, with something in between.
fn absence(tap: &Capture, v: Version, connect: Connect, qos: u8, meanwhile: impl Fn()) {
    visit(tap, v, &connect, v.connack(0), qos);
    meanwhile();
    visit(tap, v, &connect, v.connack(0), qos);
}

/// A subscriber that is seen to be served.
fn panel(tap: &Capture, v: Version, filter: &str) -> Connection {
    let mut c = dial(tap, 1);
    c.open(v, "panel").listen(v, filter, 0).server(v.publish("state/fan", "on")).wait(3.0);
    c
}

fn mortal(v: Version) -> Connect {
    v.connect("pump").will("state/pump", "offline", 0)
}

/// A device with a will connects and `end`s, and the panel waits.
fn death(
    tap: &Capture,
    v: Version,
    connect: Connect,
    end: impl Fn(&mut Connection, &mut Connection),
) {
    let (mut panel, mut pump) = (panel(tap, v, "state/+"), dial(tap, 0));
    end(pump.client(connect).server(v.connack(0)).wait(4.0), &mut panel);
    panel.wait(20.0).ping();
}

/// A device sends alarms and readings with one payload, and only the readings are sure to be forwarded.
fn alarms(tap: &Capture, v: Version, count: u32, period: f64, forwarded: Option<u32>) {
    let (mut panel, mut pump) = (dial(tap, 1), dial(tap, 0));
    panel.client(v.connect("panel").keep_alive(0)).server(v.connack(0)).listen(v, "pump/#", 0);
    pump.client(v.connect("pump").keep_alive(0)).server(v.connack(0));
    let (alarm, reading) = (v.publish("pump/alarm", "1"), v.publish("pump/power", "1"));
    pump.client(reading.clone());
    panel.server(reading.clone());
    for number in 0..count {
        pump.wait(period).client(alarm.clone());
        panel.write_if(forwarded == Some(number), Server, alarm.clone());
        pump.client(reading.clone());
        panel.server(reading.clone());
    }
}

/// A device gets its retained settings and a command, acknowledges, and works for `delay`.
fn obey(tap: &Capture, v: Version, command: &str, delay: f64) -> Connection {
    let mut c = dial(tap, 0);
    c.open(v, "lamp").listen(v, "lamp/#", 1);
    c.server(v.publish("lamp/command", command).retain().qos(1, 1)).client(v.puback(1));
    c.client(v.publish("status", "up")).wait(delay);
    c
}

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    story("warning session-not-kept client", |tap, v, t| absence(tap, v, v.connect("lamp"), 1, || publish(tap, v, t.pick("hall/light", "yard/light")))),
    story("warning session-not-kept client", |tap, v, t| absence(tap, v, v.connect("lamp"), t.pick(2, 0), || publish(tap, v, "hall/light"))),
    story("warning session-not-kept client", |tap, v, t| absence(tap, v, v.connect("lamp"), 1, || {
        let message = v.publish("hall/light", "on").qos(1, 1);
        dial(tap, 2).open(v, "switch").client(t.pick(message.clone(), message.retain())).server(v.puback(1));
    })),
    story("warning session-not-kept client request-refused: - |", |tap, v, t| absence(tap, v, v.connect("lamp"), 1, || {
        dial(tap, 2).open(v, "switch").client(v.publish("hall/light", "on").qos(1, 1)).server(v.puback(1).reason(t.pick(0x10, 0x87)));
    })),
    // It was back meanwhile, on a connection whose start the capture lacks.
    story("warning session-not-kept client", |tap, v, t| absence(tap, v, v.connect("lamp"), 1, || {
        publish(tap, v, "hall/light");
        tap.without_handshake(device_address(t.pick(5, 0)), BROKER).server(v.publish("hall/light", "on")).ping();
    })),
    story("warning session-not-kept server: | -", |tap, v, t| {
        visit(tap, v, &v.connect("lamp").resume(), v.connack(0), 1);
        visit(tap, v, &v.connect("lamp").resume(), t.pick(v.connack(0), v.connack_resumed()), 1);
    }),

    story("warning will-not-published nobody: 3.1.2-8 | 3.1.2-8", |tap, v, t| death(tap, v, mortal(v), |c, panel| {
        c.close(Client);
        panel.write_if(!t.faulty, Server, v.publish("state/pump", "*******"));
    })),
    // The will comes long before the dead connection is over.
    story("warning will-not-published nobody keep-alive-exceeded link-lost idle-drop", |tap, v, t| death(tap, v, mortal(v).keep_alive(4), |c, panel| {
        c.wait(2.0).fin(Server);
        panel.write_if(!t.faulty, Server, v.publish("state/pump", "offline"));
        c.wait(8.0).fin(Client).ack(Server);
    })),
    story("warning will-not-published nobody", |tap, v, t| death(tap, v, mortal(v), |c, _| _ = c.write_if(!t.faulty, Client, v.disconnect()).reset(Client))),
    story("warning will-not-published nobody: - |", |tap, v, t| death(tap, v, mortal(v), |c, _| _ = c.client(v.disconnect().reason(t.pick(4, 0))).close(Client))),
    story("warning will-not-published nobody: - |", |tap, v, t| death(tap, v, mortal(v).will_with(will_delay(t.pick(10, 30))), |c, _| _ = c.close(Client))),
    story("warning will-not-published nobody: - |", |tap, v, t| death(tap, v, mortal(v).will_with(will_delay(5)), |c, _| {
        c.close(Client).wait(2.0);
        dial(tap, 0).open(v, t.pick("fan", "pump"));
    })),
    story("warning will-not-published nobody", |tap, v, t| death(tap, v, mortal(v), |c, _| {
        dial(tap, 0).open(v, t.pick("fan", "pump"));
        c.fin(Server).reset(Client);
    })),
    story("warning will-not-published nobody", |tap, v, t| {
        let mut panel = panel(tap, v, t.pick("state/#", "$share/g/state/#"));
        dial(tap, 0).client(mortal(v)).server(v.connack(0)).close(Client);
        panel.wait(20.0).ping();
    }),
    // Nothing shows that the subscriber was still served.
    story("warning will-not-published nobody", |tap, v, t| {
        let mut panel = panel(tap, v, "state/#");
        dial(tap, 0).client(mortal(v)).server(v.connack(0)).close(Client).wait(20.0);
        _ = if t.faulty { panel.ping() } else { panel.send(Client, PINGREQ).reset(Server) };
    }),

    story("warning undelivered nobody", |tap, v, t| alarms(tap, v, t.pick(3, 2), 1.0, None)),
    story("warning undelivered nobody", |tap, v, t| alarms(tap, v, 6, 400.0, t.pick(None, Some(5)))),

    story("warning poison-message server", |tap, v, t| (0..3).for_each(|n| _ = obey(tap, v, &format!("restart{}", t.pick(0, n)), 5.0).reset(Client).wait(8.0))),
    story("warning poison-message server", |tap, v, t| (0..3).for_each(|_| _ = obey(tap, v, "restart", 5.0).write_if(!t.faulty, Client, v.disconnect()).close(Client).wait(8.0))),
    story("warning poison-message server", |tap, v, t| (0..3).for_each(|_| _ = obey(tap, v, "restart", 5.0).close(Client).wait(t.pick(20.0, 300.0)))),
    story("warning poison-message server", |tap, v, t| t.pick([5.0; 3], [3.0, 25.0, 9.0]).into_iter().for_each(|delay| _ = obey(tap, v, "restart", delay).close(Client))),
    story("warning poison-message server", |tap, v, t| {
        let mut dead = obey(tap, v, "restart", 12.0);
        for _ in 0..t.pick(3, 2) {
            let mut next = dial(tap, 0);
            next.client(v.connect("lamp"));
            dead.fin(Server).reset(Client);
            next.server(v.connack(0)).listen(v, "lamp/#", 1).server(v.publish("lamp/command", "restart").retain().qos(1, 1)).client(v.puback(1)).wait(12.0);
            dead = next;
        }
    }),
    // It says goodbye each time, and used to stay until the command was published.
    story("warning poison-message server", |tap, v, t| {
        dial(tap, 0).open(v, "lamp").listen(v, "lamp/#", 1).wait(t.pick(50.0, 1.0)).server(v.publish("lamp/command", "restart")).wait(3.0).client(v.disconnect()).close(Client);
        (0..2).for_each(|_| _ = obey(tap, v, "restart", 3.0).client(v.disconnect()).close(Client).wait(8.0));
    }),
] }

#[test]
fn lost_messages_are_explained() {
    play(cases());
}

#[test]
fn a_session_that_ends_says_why_and_counts_what_was_missed() {
    let resume = || V5.connect("lamp").resume();
    for (connect, granted, reason, sender) in [
        (V5.connect("lamp").with(session_expiry(60)), vec![], "clean-session", "client"),
        (resume(), vec![], "no-expiry", "client"),
        (resume().with(session_expiry(2)), vec![], "short-expiry", "client"),
        (resume().with(session_expiry(60)), session_expiry(2), "short-expiry", "server"),
        (resume().with(session_expiry(60)), vec![], "lost", "server"),
    ] {
        let tap = Capture::new();
        for missed in [4, 3, 0] {
            visit(&tap, V5, &connect, V5.connack(0).with(&granted), 1);
            (0..missed).for_each(|_| publish(&tap, V5, "hall/light"));
        }
        let rows = found(&tap, "session-not-kept");
        assert_eq!(total(&rows), 7, "{}", summary(&rows));
        assert!(rows.iter().all(|it| it["facts"]["reason"] == reason && it["sender"] == sender));
    }
}

#[test]
fn every_message_on_a_topic_that_never_arrives_is_counted() {
    let mut random = fastrand::Rng::with_seed(12);
    for _ in 0..12 {
        let (tap, count, period) = (Capture::new(), random.u32(3..40), random.u32(1..500));
        alarms(&tap, V311, count, period.into(), None);
        assert_eq!(total(&found(&tap, "undelivered")), u64::from(count), "every {period} s");
    }
}

#[test]
fn a_retained_command_is_named_with_how_to_clear_it() {
    for delay in [0.0, 5.0] {
        let tap = Capture::new();
        for _ in 0..7 {
            let mut c = dial(&tap, 0);
            c.open(V311, "lamp")
                .listen(V311, "#", 0)
                .server(V311.publish("lamp/reboot", "1").retain());
            c.wait(delay).reset(Client).wait(4.0);
        }
        assert_eq!(total(&found(&tap, "poison-message")), 7);
        let text = tap.save().text("check").split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains("empty retained message to `lamp/reboot`"), "{text}");
    }
}

#[test]
fn a_subscriber_that_is_kept_busy_by_others_still_misses_a_message() {
    for (seconds, lost) in [(5.0, 1), (1.5, 0)] {
        let tap = Capture::new();
        let mut panel = dial(&tap, 1);
        panel.open(V311, "panel").listen(V311, "hall/#", 1);
        publish(&tap, V311, "hall/alarm");
        tap.wait(seconds);
        publish(&tap, V311, "hall/light");
        panel.server(V311.publish("hall/light", "on").qos(1, 1)).client(V311.puback(1));
        assert_eq!(total(&found(&tap, "undelivered")), lost);
    }
}
