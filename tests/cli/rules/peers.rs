//! Peers that resend too soon, read too little, or guess.

use super::case::*;
use super::messages::{found, total};
use super::stories::dial;
use crate::support::*;

fn reading(v: Version, id: u16) -> Packet {
    v.publish("a", id.to_string()).qos(1, id)
}

/// Three messages are each sent twice, and get `answers`.
fn resend(c: &mut Connection, v: Version, side: Side, answers: u32) -> &mut Connection {
    for id in 1..=3 {
        c.write(side, reading(v, id)).wait(1.0).write(side, reading(v, id).dup());
        (0..answers).for_each(|_| _ = c.write(side.other(), v.puback(id)));
    }
    c
}

/// Three messages in one segment, of which the first is answered.
fn burst(c: &mut Connection, v: Version, sender: Side) -> &mut Connection {
    let all = reading(v, 1).and(reading(v, 2)).and(reading(v, 3));
    c.ready(v, sender).write(sender, all).write(sender.other(), v.puback(1))
}

fn log_in(tap: &Capture, v: Version, [id, user, password]: [&str; 3], is_right: bool) {
    let code = if v == V5 { 0x86 } else { 5 };
    let mut c = dial(tap, 0);
    c.client(v.connect(id).username(user).password(password));
    c.server(v.connack(if is_right { 0 } else { code })).write_if(is_right, Client, v.disconnect());
    c.close(Server).wait(0.5);
}

/// Twenty refused logins.
fn attempts(tap: &Capture, v: Version, login: impl Fn(u32) -> [String; 3]) {
    (0..20).for_each(|n| log_in(tap, v, login(n).each_ref().map(String::as_str), false));
}

const GUESSING: &str =
    "warning password-guessing client request-refused cleartext-password reconnect-loop";

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    talk("warning early-resend either: | -", |c, v, t| resend(c.ready(v, t.side), v, t.side, t.pick(2, 1))),
    talk("error early-resend either invalid-retry: - | 4.4.0-1", |c, v, t| resend(c.ready(v, t.side), v, t.side, t.pick(2, 1))),
    // At the receiver, where the answer has left before the copy comes.
    talk("warning early-resend client: | -", |c, v, t| {
        for id in 1..=3 {
            c.client(reading(v, id));
            if t.faulty { c.unanswered(Server, v.puback(id), 0) } else { c.server(v.puback(id)) };
            c.wait(0.3).send(Client, reading(v, id).dup());
        }
        c
    }),
    // One answer, which comes in its own time.
    talk("warning early-resend client: | -", |c, v, t| {
        c.client(reading(v, 1));
        (0..3).for_each(|_| _ = c.wait(1.0).client(reading(v, 1).dup()));
        c.wait(t.pick(0.6, 0.0)).server(v.puback(1))
    }),

    talk("warning one-packet-per-read either", |c, v, t| burst(c, v, t.peer()).write_if(!t.faulty, t.side, v.puback(2).and(v.puback(3))).wait(40.0).ping()),
    // The rest stays in its buffer, against a receiver that is slow.
    talk("warning one-packet-per-read either", |c, v, t| {
        burst(c, v, t.peer());
        (2..=3).for_each(|id| _ = c.wait(5.0).write(t.peer(), v.publish("a", "")).wait(t.pick(0.0, 2.0)).write(t.side, v.puback(id)));
        c
    }),
    // It also ignores a packet that opens its segment.
    talk("warning one-packet-per-read client unanswered", |c, v, t| burst(c, v, Server).write_if(!t.faulty, Server, reading(v, 4)).wait(40.0).ping()),

    story(GUESSING, |tap, v, t| attempts(tap, v, |n| ["tool".into(), "admin".into(), t.pick(n, 0).to_string()])),
    story(GUESSING, |tap, v, t| attempts(tap, v, |n| [format!("g{n}"), format!("user{}", t.pick(0, n)), n.to_string()])),
    story(GUESSING, |tap, v, t| attempts(tap, v, |n| [format!("g{}", t.pick(0, n)), format!("user{n}"), "1234".into()])),
    // Devices that share a user name, and each try their own password again.
    story(GUESSING, |tap, v, t| attempts(tap, v, |n| [format!("g{}", t.pick(n, n % 10)), "fleet".into(), t.pick(n, n % 10).to_string()])),
    story(GUESSING, |tap, v, t| attempts(tap, v, |n| ["pump".into(), "pump".into(), format!("{n:0size$}", size = t.pick(12, 120))])),
] }

#[test]
fn habits_of_peers_are_named() {
    play(cases());
}

#[test]
fn early_resends_are_counted_and_lead() {
    for v in [V311, V5] {
        let tap = Capture::new();
        resend(tap.connect().open(v, "pump"), v, Client, 2);
        assert_eq!(total(&found(&tap, "early-resend")), 3);
        let text = tap.save().text("check");
        assert!(text.lines().next().unwrap().contains("[early-resend]"), "{text}");
    }
}

#[test]
fn guesses_are_one_finding_that_says_whether_one_worked() {
    for (has_one_id, gets_in) in [(true, true), (true, false), (false, true), (false, false)] {
        let tap = Capture::new();
        let id = |n| if has_one_id { "tool".to_owned() } else { format!("g{n}") };
        attempts(&tap, V311, |n| [id(n), "admin".into(), n.to_string()]);
        log_in(&tap, V311, [&id(20), if gets_in { "admin" } else { "pump" }, "right"], gets_in);
        let rows = found(&tap, "password-guessing");
        assert_eq!((rows.len(), &rows[0]["facts"]["got_in"]), (1, &gets_in.into()));
        let refusals = found(&tap, "request-refused");
        let absorbed = refusals.iter().filter(|it| it["explained_by"] == "password-guessing");
        // The first refusal is told before a second makes it suspect.
        assert!(absorbed.count() >= 19, "{}", summary(&refusals));
        assert_eq!(total(&refusals), 20 + u64::from(!gets_in));
    }
}
