//! A check that a bound switches off says so, and what lies within the bounds still works.

use super::case::*;
use crate::support::property::*;
use crate::support::*;

fn listen_to_many(c: &mut Connection, v: Version, count: usize) -> &mut Connection {
    (0..count).fold(c, |c, number| c.listen(v, &format!("room/{number}"), 1))
}

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    talk("note limit-reached nobody", |c, v, t| listen_to_many(c, v, t.pick(33, 32)).server(v.publish("room/31", "on"))),
    talk("note limit-reached nobody: | -", |c, v, t| (0..t.pick(1024, 1023)).fold(c.listen(v, "#", 0), |c, number| c.send(Server, v.publish(number.to_string(), "on").retain()))),
    opening("note limit-reached nobody: - |", |c, v, t| (1..t.pick(2200, 9)).fold(c.announce(Server, topic_alias_maximum(9999)), |c, alias| c.send(Client, v.publish("t".repeat(4000), "").with(topic_alias(alias))))),
    talk("note limit-reached nobody: | -", |c, v, t| (1..=t.pick(300, 20)).fold(c, |c, id| c.send(Client, v.publish("a", "on").qos(1, id))).client(v.publish("a", "on").qos(1, 1).dup())),
    talk("note limit-reached nobody", |c, v, t| c.listen(v, &"x".repeat(t.pick(513, 512)), 1)),
    story("note limit-reached nobody: | -", |tap, v, t| (0..t.pick(65, 64)).for_each(|number| _ = tap.connect().open(v, &format!("lamp{number}")).listen(v, "all", 1))),
    story("note limit-reached nobody: | -", |tap, v, t| {
        tap.connect().open(v, "lamp").listen(v, "all", 1);
        (1..=t.pick(129, 128)).fold(tap.connect().open(v, "switch"), |c, id| c.client(v.publish("all", "on").qos(1, id)));
    }),
] }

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
