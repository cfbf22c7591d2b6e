//! A check that a bound switches off says so, and what lies within the bounds still works.

use super::case::*;
use crate::support::property::*;
use crate::support::*;

fn listen_to_many(c: &mut Connection, v: Version, count: usize) -> &mut Connection {
    (0..count).fold(c, |c, number| c.listen(v, &format!("room/{number}/+"), 1))
}

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    talk("note limit-reached nobody: | -", |c, v, t| listen_to_many(c, v, t.pick(513, 512)).server(v.publish("room/31/lamp", "on"))),
    opening("note limit-reached nobody: - |", |c, v, t| (1..t.pick(530, 9)).fold(c.announce(Server, topic_alias_maximum(9999)), |c, alias| c.send(Client, v.publish("t".repeat(64_000), "").with(topic_alias(alias))))),
] }

#[test]
fn an_ordinary_crowd_reaches_no_bound() {
    let tap = Capture::new();
    let mut lamps: Vec<_> = (0..300).map(|_| tap.connect()).collect();
    (0..)
        .zip(&mut lamps)
        .for_each(|(number, c)| _ = c.open(V311, &format!("lamp{number}")).listen(V311, "all", 0));
    (0..2000).fold(&mut lamps[0], |c, number| c.listen(V311, &format!("room/{number}"), 0));
    let mut switch = tap.connect();
    switch.open(V311, "switch").client(V311.publish("all", "on").qos(1, 1)).server(V311.puback(1));
    lamps[..299].iter_mut().for_each(|c| _ = c.server(V311.publish("all", "on")));
    lamps[299].wait(20.0).ping();
    let found = tap.save().findings();
    assert!(found.len() == 1 && found[0]["client_id"] == "lamp299", "{}", summary(&found));
}

#[test]
fn each_bound_is_told() {
    play(cases());
}

#[test]
fn a_refusal_is_found_among_thousands_of_subscriptions_in_flight() {
    let tap = Capture::new();
    let mut c = tap.connect();
    c.open(V5, "hub");
    (1..=3000).for_each(|id| _ = c.send(Client, V5.subscribe(id, &[(&format!("room/{id}"), 1)])));
    (1..=3000).for_each(|id| _ = c.send(Server, V5.suback(id, &[if id == 7 { 0x87 } else { 1 }])));
    let found = tap.save().findings();
    let grave: Vec<_> = found.iter().filter(|row| row["severity"] != "note").collect();
    assert!(
        grave.len() == 1 && grave[0]["message"].as_str().unwrap().contains("room/7"),
        "{}",
        summary(&found)
    );
}

#[test]
fn an_ignored_rule_is_neither_shown_nor_counted() {
    let tap = Capture::new();
    tap.connect().open(V311, "pump").client(V311.publish("a/#", "on")).close(Server);
    let file = tap.save();
    assert_eq!(file.run("check").status, Some(1));
    let ignoring = file.run("check --ignore invalid-topic --format json");
    assert_eq!((ignoring.status, &*ignoring.stdout), (Some(0), ""));
    assert_eq!(file.sessions()[0]["end"], "protocol-error");
}
