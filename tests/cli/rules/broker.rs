//! Brokers that hang up, go away or freeze, and how their effects are ranked.

use super::case::*;
use super::stories::{attempts, dial};
use crate::support::*;

fn reading(v: Version, id: u16) -> Packet {
    v.publish("site/power", format!("{id} kW")).qos(1, id)
}

/// Devices that have connected one after the other, and been answered for a while.
fn busy_fleet(tap: &Capture, v: Version, count: usize) -> Vec<Connection> {
    let connect = |number| {
        let mut c = dial(tap, number);
        c.open(v, &format!("meter{number}")).wait(0.3);
        c
    };
    let mut fleet: Vec<_> = (0..count).map(connect).collect();
    for id in 1..=6 {
        fleet.iter_mut().for_each(|c| _ = c.client(reading(v, id)).server(v.puback(id)).wait(0.1));
    }
    fleet
}

fn refused(tap: &Capture, device: usize) {
    let address = (device_address(device).ip(), 30_000 + tap.frame_count() as u16).into();
    tap.without_handshake(address, BROKER).syn().reset(Server).wait(1.0);
}

/// The broker dies just after one device has sent something new, and is back after four refusals.
fn crash(tap: &Capture, v: Version) {
    let mut fleet = busy_fleet(tap, v, 4);
    fleet[0].client(v.publish("site/state", "up").retain());
    fleet.iter_mut().for_each(|c| _ = c.close(Server));
    (0..4).for_each(|device| refused(tap, device));
    busy_fleet(tap, v, 4);
}

/// Each device sends a message, and has it answered after `seconds`.
fn freeze(fleet: &mut [Connection], v: Version, seconds: f64) {
    fleet.iter_mut().for_each(|c| _ = c.client(reading(v, 7)));
    fleet[0].wait(seconds);
    fleet.iter_mut().for_each(|c| _ = c.server(v.puback(7)));
}

fn chat(c: &mut Connection, v: Version, seconds: f64) -> &mut Connection {
    (1..=4).fold(c, |c, id| c.wait(seconds / 4.0).client(reading(v, id)).server(v.puback(id)))
}

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    opening("warning connect-dropped nobody", |c, v, t| c.client(v.connect("pump")).close(t.pick(Server, Client))),
    opening("warning connect-dropped nobody", |c, _, t| c.wait(t.pick(0.1, 30.0)).close(Server)),

    talk("warning closed-on-packet nobody", |c, v, t| chat(c, v, 4.0).client(t.pick(reading(v, 5).retain(), reading(v, 5))).close(Server)),
    talk("warning closed-on-packet nobody", |c, v, t| c.client(v.publish("a", "x".repeat(5000))).wait(t.pick(1.0, 4.0)).reset(Server)),
    talk("warning closed-on-packet nobody", |c, v, t| c.client(v.subscribe(1, &[("a", 0); 9])).write_if(!t.faulty, Server, v.suback(1, &[0; 9])).close(Server)),
    // The FIN's acknowledgement number shows that the packet had not arrived.
    talk("warning closed-on-packet nobody", |c, v, t| if t.faulty { c.client(reading(v, 1)) } else { c.unanswered(Client, reading(v, 1), 0) }.close(Server)),
    talk("warning closed-on-packet nobody", |c, v, t| c.ready(v, Server).server(v.publish("a", "x".repeat(t.pick(5000, 50))).qos(1, 1)).close(Client)),

    story("warning fixed-lifetime server", |tap, v, t| attempts(tap, v, 3, |c, n| _ = chat(c, v, t.pick(100.0, 70.0 + 20.0 * f64::from(n))).wait(5.0).close(Server))),
    story("warning fixed-lifetime client", |tap, v, t| attempts(tap, v, 3, |c, _| _ = c.wait(60.0).write_if(!t.faulty, Client, v.disconnect()).close(Client))),

    story("warning broker-outage server", |tap, v, t| if t.faulty { crash(tap, v) } else { busy_fleet(tap, v, 4); }),
    story("warning broker-outage server connection-failed", |tap, v, t| {
        let mut fleet = busy_fleet(tap, v, 2);
        fleet[0].close(Server);
        refused(tap, 0);
        _ = if t.faulty { fleet[1].reset(Server) } else { fleet[1].ping() };
        busy_fleet(tap, v, 1);
    }),
    story("warning broker-outage server", |tap, v, t| {
        busy_fleet(tap, v, 6)[..t.pick(6, 3)].iter_mut().for_each(|c| _ = c.close(Server));
        tap.wait(1.5);
        busy_fleet(tap, v, 1);
    }),

    story("warning broker-stall server", |tap, v, t| freeze(&mut busy_fleet(tap, v, 3), v, t.pick(4.0, 1.0))),
    story("warning broker-stall server", |tap, v, t| freeze(&mut busy_fleet(tap, v, 1), v, t.pick(40.0, 1.0))),
    // One client waits while another is answered.
    story("warning broker-stall server", |tap, v, t| {
        let mut fleet = busy_fleet(tap, v, 2);
        fleet[0].client(reading(v, 7));
        (0..6).for_each(|_| _ = if t.faulty { fleet[1].wait(1.0) } else { fleet[1].wait(1.0).ping() });
        fleet[0].server(v.puback(7));
    }),
    // Its only client gives up.
    story("warning broker-stall server", |tap, v, t| _ = busy_fleet(tap, v, 1)[0].client(PINGREQ).wait(t.pick(10.0, 1.0)).close(Client)),
    // It never comes back.
    story("warning broker-stall server", |tap, v, t| {
        let mut fleet = busy_fleet(tap, v, 3);
        fleet.iter_mut().for_each(|c| _ = c.client(PINGREQ));
        tap.wait(t.pick(8.0, 1.0));
        fleet.iter_mut().for_each(|c| _ = c.close(Client));
    }),
] }

#[test]
fn each_failure_of_a_broker_is_named() {
    play(cases());
}

#[test]
fn an_outage_is_told_once_and_absorbs_its_effects() {
    let tap = Capture::new();
    crash(&tap, V311);
    let file = tap.save();
    let (notes, graver): (Vec<_>, Vec<_>) =
        file.findings().into_iter().partition(|row| row["severity"] == "note");
    assert!(graver.len() == 1 && graver[0]["facts"]["clients"] == 4, "{}", summary(&graver));
    assert_eq!(graver[0]["facts"]["duration_ms"].as_i64().unwrap() / 1000, 4);
    assert!(
        notes.len() == 5 && notes.iter().all(|row| row["explained_by"] == "broker-outage"),
        "{}",
        summary(&notes)
    );
    assert!(file.text("check").contains("It explains connection-failed (4 times)"));
}

#[test]
fn a_stall_shows_where_no_packet_can_be_read() {
    let tap = Capture::new();
    freeze(&mut busy_fleet(&tap, V311, 3), V311, 6.0);
    let found = tap.frames().snaplen(54).save().findings();
    let stall = found.iter().find(|row| row["rule"] == "broker-stall").unwrap();
    assert_eq!((&stall["inferred"], &stall["facts"]["clients"]), (&true.into(), &3.into()));
}

#[test]
fn a_dropped_connect_is_told_by_what_accepted_ones_lack() {
    for (accepted_qos, clue) in [(1, Some("has a will at QoS 2")), (2, None)] {
        let tap = Capture::new();
        let connect = |id, qos| V311.connect(id).will("state", "gone", qos);
        dial(&tap, 0).client(connect("pump", accepted_qos)).server(V311.connack(0));
        dial(&tap, 1).client(connect("fan", 2)).close(Server);
        assert_eq!(tap.save().findings()[0]["facts"]["stands_out"].as_str(), clue);
    }
}

#[test]
fn the_problem_that_hurts_most_leads_and_names_what_its_victims_share() {
    let tap = Capture::new();
    dial(&tap, 0)
        .client(V311.connect("old").username("u").password("secret"))
        .server(V311.connack(0));
    dial(&tap, 1).open(V311, "odd").client(V311.publish("a/#", "on")).close(Server);
    for number in 0..3 {
        dial(&tap, 2)
            .client(V311.connect(format!("guest{number}")))
            .server(V311.connack(5))
            .close(Server);
    }
    let text = tap.save().text("check").split_whitespace().collect::<Vec<_>>().join(" ");
    let place = |rule: &str| text.find(&format!("[{rule}]")).unwrap();
    assert!(
        ["request-refused", "invalid-topic", "cleartext-password"].map(place).is_sorted(),
        "{text}"
    );
    assert!(
        text.contains("All 3 connections come from 192.0.2.22, and others are spared."),
        "{text}"
    );
    assert!(text.ends_with("mqttscope explain request-refused"), "{text}");
}

#[test]
fn a_breach_in_the_wake_of_a_failure_follows_it_unless_it_recurs() {
    for (breaches, leader) in [(1, "warning[link-lost]"), (2, "error[unexpected-ack]")] {
        let tap = Capture::new();
        dial(&tap, 0).open(V311, "pump").unanswered(Client, PINGREQ, 6).reset(Client);
        for _ in 0..breaches {
            dial(&tap, 0)
                .open(V311, "pump")
                .client(V311.pubrel(9))
                .client(V311.disconnect())
                .close(Client);
        }
        let text = tap.save().text("check");
        assert!(text.starts_with(leader), "{text}");
    }
}

#[test]
fn each_of_two_causes_of_one_rule_explains_only_its_own_effects() {
    let tap = Capture::new();
    for _ in 0..12 {
        for (device, id, code) in [(0, "pump", 4), (1, "fan", 5)] {
            dial(&tap, device).client(V311.connect(id)).server(V311.connack(code)).close(Server);
        }
        tap.wait(2.0);
    }
    let text = tap.save().text("check");
    let problems: Vec<_> = text.split("\n\n").filter(|it| it.starts_with("warning")).collect();
    assert_eq!(problems.len(), 2, "{text}");
    for (problem, other) in problems.into_iter().zip(["fan", "pump"]) {
        assert!(
            problem.contains("It explains reconnect-loop") && !problem.contains(other),
            "{text}"
        );
    }
}

#[test]
fn nothing_is_wrong_only_if_every_connection_ended_well() {
    for (says_goodbye, words) in [(true, "Nothing wrong"), (false, "1 client-closed")] {
        let tap = Capture::new();
        tap.connect()
            .open(V311, "pump")
            .write_if(says_goodbye, Client, V311.disconnect())
            .close(Client);
        let text = tap.save().text("check");
        assert!(text.contains(words) && text.contains("Nothing wrong") == says_goodbye, "{text}");
    }
}

#[test]
fn a_client_whose_disconnect_is_cut_off_has_no_fixed_lifetime() {
    let tap = Capture::new();
    attempts(&tap, V311, 4, |c, _| _ = chat(c, V311, 20.0).client(V311.disconnect()).close(Server));
    assert!(!tap.frames().snaplen(54).save().rules().contains(&"fixed-lifetime".to_owned()));
}

#[test]
fn a_hang_up_leads_a_loop_only_if_it_ends_most_of_its_connections() {
    for (dropped, leader) in [(1, "warning[reconnect-loop]"), (5, "warning[connect-dropped]")] {
        let tap = Capture::new();
        for number in 0..7 {
            let mut c = dial(&tap, 0);
            c.client(V311.connect("pump")).write_if(number >= dropped, Server, V311.connack(0));
            c.wait(1.0).close(Server).wait(1.0);
        }
        let text = tap.save().text("check");
        assert!(text.starts_with(leader), "{text}");
    }
}
