//! Causes that TCP's headers show.

use serde_json::json;

use super::case::{Case, Steps, play, story, talk};
use super::stories::{dial, rivalry};
use crate::support::*;

const NEXT: u32 = 5000;

fn message(version: Version, size: usize) -> Packet {
    version.publish("plant/pump", vec![b'7'; size])
}

/// Ten messages, half a second apart.
fn busy(c: &mut Connection, version: Version) -> &mut Connection {
    (0..10).fold(c, |c, _| c.wait(0.5).client(message(version, 20)))
}

/// Twenty messages, of which every `nth` is sent twice.
fn lossy(c: &mut Connection, version: Version, nth: u32) -> &mut Connection {
    (1..=20).fold(c, |c, n| {
        c.wait(0.5).resent(Client, message(version, 20), 2 * u32::from(n % nth == 0))
    })
}

/// Ten packets, each in two writes. The second follows the delayed ACK of the first after `pause`.
fn split_writes(c: &mut Connection, version: Version, side: Side, pause: f64) -> &mut Connection {
    let bytes = message(version, 20).bytes();
    (0..10).fold(c.ready(version, side), |c, _| {
        c.wait(1.0).send(side, &bytes[..2]).wait(0.04).ack(side.other());
        c.wait(pause).write(side, &bytes[2..])
    })
}

fn syns(tap: &Capture, count: u32) {
    let mut c = tap.without_handshake(device_address(0), BROKER);
    (0..count).for_each(|_| _ = c.start_at(Client, 7).syn().wait(1.0));
    tap.wait(9.0);
    tap.connect_between(device_address(1), BROKER).open(V311, "fan");
}

/// The broker's FIN and five resends, of which none is answered.
fn unanswered_fin(c: &mut Connection) -> &mut Connection {
    (0..6).fold(c, |c, n| c.wait(0.2 * f64::from(1 << n)).start_at(Server, NEXT).fin(Server))
}

/// A connection whose broker goes on at `NEXT`.
fn numbered(tap: &Capture, version: Version) -> Connection {
    let mut c = tap.without_handshake(device_address(0), BROKER);
    let start = NEXT - 1 - version.connack(0).bytes().len() as u32;
    c.start_at(Server, start)
        .handshake()
        .client(version.connect("pump").keep_alive(60))
        .server(version.connack(0));
    c
}

/// Twenty segments, after each of which the client's window is `window` times 128 bytes for `seconds`.
fn filling(c: &mut Connection, version: Version, window: u16, seconds: f64) -> &mut Connection {
    (0..20).fold(c.ready(version, Server), |c, _| {
        c.send(Server, message(version, 1400))
            .window(Client, window)
            .wait(seconds)
            .window(Client, 500)
            .wait(0.1)
    })
}

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    talk("warning link-lost nobody", |c, v, t| busy(c, v).unanswered(Client, message(v, 20), t.pick(6, 2))),
    talk("warning link-lost nobody", |c, v, t| busy(c, v).resent(Client, message(v, 20), t.pick(6, 3)).ping()),
    // A silence that the path has survived before is not what killed it.
    talk("warning link-lost nobody", |c, _, t| c.wait(30.0).ping().wait(30.0).unanswered(Client, PINGREQ, t.pick(6, 0))),
    // A device may switch off once it has said DISCONNECT.
    talk("warning link-lost nobody left-open", |c, v, t| c.listen(v, "#", 0).write_if(!t.faulty, Client, v.disconnect()).unanswered(Server, message(v, 20), 6)),
    // The link returns after the broker has given up.
    story("warning link-lost nobody", |tap, v, t| {
        let mut c = numbered(tap, v);
        unanswered_fin(c.write_if(!t.faulty, Client, v.disconnect())).fin(Client).ack(Server);
    }),

    // The client is back, and its old connection stays dead. From another address, it has only moved.
    story("warning idle-drop nobody link-lost", |tap, v, t| {
        let mut old = numbered(tap, v);
        tap.wait(80.0);
        dial(tap, t.pick(0, 1)).open(v, "pump");
        unanswered_fin(&mut old);
    }),
    // The NAT gives its next segment a new port.
    story("warning idle-drop nobody", |tap, v, t| {
        let mut old = numbered(tap, v);
        tap.wait(60.0);
        let mut stray = tap.without_handshake((device_address(0).ip(), 999).into(), BROKER);
        stray.start_at(Server, t.pick(NEXT, 77)).send(Client, PINGREQ).segment(Server, flag::RST, &[]).wait(1.0);
        dial(tap, 0).open(v, "pump");
        old.fin(Server).segment(Client, flag::RST, &[]);
    }),
    talk("warning idle-drop nobody", |c, _, t| c.wait(20.0).ping().wait(50.0).unanswered(Client, PINGREQ, t.pick(6, 1))),
    talk("warning idle-drop nobody", |c, _, t| c.wait(t.pick(50.0, 1.0)).send(Client, PINGREQ).segment(Server, flag::RST, &[])),

    talk("warning mtu-black-hole nobody", |c, v, t| busy(c, v).unanswered(Client, message(v, 1400), t.pick(6, 1))),
    talk("warning mtu-black-hole nobody", |c, v, t| busy(c, v).lost(Client, message(v, t.pick(2800, 40))).client(message(v, 20)).wait(20.0).fin(Server).ack(Client)),
    // The route changes after large segments have passed.
    talk("warning mtu-black-hole nobody", |c, v, t| busy(busy(busy(c.client(message(v, 2800)).lost(Client, message(v, t.pick(2800, 40))), v), v), v)),
    // The client's messages are still acknowledged, or it repeats them since nothing reaches it.
    talk("warning mtu-black-hole nobody link-lost", |c, v, t| {
        c.ready(v, Server).server(message(v, 2800)).unanswered(Server, message(v, 1400), 5);
        c.unanswered(Client, message(v, 20), t.pick(0, 1)).close(Client)
    }),

    talk("warning reset-in-transit nobody", |c, v, t| busy(c, v).ttl(Server, t.pick(65, 64)).segment(Server, flag::RST, &[])),
    talk("warning reset-in-transit nobody", |c, v, t| busy(c, v).wait(3.0).ttl(Server, t.pick(250, 63)).segment(Server, flag::RST, &[])),
    talk("warning reset-in-transit nobody", |c, v, t| busy(c, v).ttl(Client, t.pick(65, 64)).segment(Client, flag::RST, &[])),

    talk("warning packet-loss nobody", |c, v, t| lossy(c, v, t.pick(4, 15))),
    story("warning packet-loss nobody", |tap, v, t| for n in 0..5 {
        let id = if t.faulty { "pump".to_owned() } else { format!("pump-{n}") };
        tap.connect().open(v, &id).resent(Client, message(v, 20), 2).client(v.disconnect()).close(Client).wait(60.0);
    }),

    talk("warning slow-reader either", |c, _, t| c.window(t.side, 0).wait(t.pick(20.0, 1.0)).window(t.side, 500)),
    talk("warning slow-reader either", |c, _, t| (0..20).fold(c, |c, _| c.window(t.side, 0).wait(0.5).window(t.side, 500).wait(t.pick(0.1, 3.0)))),
    talk("warning slow-reader client", |c, v, t| filling(c, v, t.pick(3, 12), 0.3)),
    // A stack need not announce that a narrow window has opened.
    talk("warning slow-reader client", |c, v, t| filling(c, v, 3, t.pick(0.3, 2.5))),

    talk("warning nagle-delay either", |c, v, t| split_writes(c, v, t.side, t.pick(0.0, 0.1))),

    story("warning connection-failed nobody", |tap, _, t| syns(tap, t.pick(3, 0))),
] }

#[test]
fn each_fires_and_its_near_miss_does_not() {
    play(cases());
}

fn dead_link() -> Capture {
    let tap = Capture::new();
    let mut c = tap.connect();
    c.open(V311, "pump").wait(20.0).ping().wait(50.0).unanswered(Client, PINGREQ, 6);
    tap
}

#[test]
fn headers_alone_name_the_cause() {
    let frames = dead_link().frames();
    for frames in [frames.clone().snaplen(54), frames.start_at(8)] {
        let findings = frames.save().findings();
        let drop = findings.iter().find(|it| it["rule"] == "idle-drop").expect("no idle-drop");
        let seconds = |fact: &str| drop["facts"][fact].as_u64().unwrap() / 1000;
        assert_eq!(seconds("idle_ms"), 50);
    }
}

#[test]
fn sessions_and_the_timeline_show_the_health() {
    let file = dead_link().save();
    let session = &file.sessions()[0];
    let fields =
        ["end", "client_tcp_retransmissions", "server_tcp_retransmissions", "server_tcp_ttl"];
    assert_eq!(json!(fields.map(|key| &session[key])), json!(["link-lost", 6, 0, 64]));
    let rows = file.rows("timeline");
    assert_eq!(rows.iter().filter(|row| row["event"] == "retransmission").count(), 6);
    assert!(file.text("sessions").contains("6 retransmissions"));
}

#[test]
fn a_hole_that_the_receiver_has_too_is_no_gap_of_the_capture() {
    let tap = Capture::new();
    tap.connect().open(V311, "pump").lost(Client, PINGREQ).client(message(V311, 20));
    let file = tap.save();
    assert_eq!(file.rules(), [""; 0]);
    assert!(file.text("timeline").contains("the network lost 2 bytes"));
}

#[test]
fn a_reset_that_overtakes_the_handshake_is_no_refusal() {
    let tap = Capture::new();
    tap.connect().reset(Server);
    assert_eq!(tap.frames().swap(3, 4).save().rules(), ["connect-dropped"]);
}

#[test]
fn a_fin_that_acknowledges_nothing_does_not_end_the_wait() {
    let tap = Capture::new();
    let mut c = numbered(&tap, V311);
    c.unanswered(Server, message(V311, 20), 6).fin(Server).fin(Client);
    // Both FINs move ahead of all resends but the first.
    let (mut frames, count) = (tap.frames(), tap.frame_count() as usize);
    let time = frames.0[count - 8].time;
    frames.0[count - 2..].iter_mut().for_each(|it| it.time = time);
    frames.0.sort_by_key(|it| it.time);
    assert!(frames.save().rules().contains(&"link-lost".to_owned()));
}

#[test]
fn a_single_syn_proves_no_failure() {
    let tap = Capture::new();
    syns(&tap, 1);
    assert_eq!(tap.save().findings()[0]["severity"], "note");
}

#[test]
fn latency_is_split_between_the_broker_and_the_network() {
    let tap = Capture::new();
    let mut c = tap.without_handshake(device_address(0), BROKER);
    c.syn().wait(0.1).segment(Server, flag::SYN | flag::ACK, &[]).wait(0.02).ack(Client);
    c.send(Client, V311.connect("pump")).wait(0.4).send(Server, V311.connack(0));
    let session = &tap.save().sessions()[0];
    let tens = |key: &str| (session[key].as_f64().unwrap() / 10.0).round();
    assert_eq!([tens("connack_broker_ms"), tens("connack_network_ms")], [30.0, 12.0]);
}

#[test]
fn a_socket_that_is_stuck_in_a_black_hole_is_no_second_client() {
    let tap = Capture::new();
    rivalry(&tap, V311, &[0; 4], 1.0, |old| _ = old.fin(Server).ack(Client));
    assert!(tap.save().rules().contains(&"client-id-conflict".to_owned()));
    let (tap, mut holder) = (Capture::new(), None::<Connection>);
    for _ in 0..4 {
        let mut next = dial(&tap, 0);
        next.client(V311.connect("pump"));
        holder.iter_mut().for_each(|old| _ = old.fin(Server).ack(Client));
        next.server(V311.connack(0)).unanswered(Client, message(V311, 1400), 5);
        holder = Some(next);
    }
    let text = tap.save().text("check");
    assert!(
        text.starts_with("warning[mtu-black-hole]") && !text.contains("client-id-conflict"),
        "{text}"
    );
}

#[test]
fn a_nat_that_is_found_explains_the_idle_links_lost_behind_it() {
    for (device, problems) in [(0, 1), (1, 2)] {
        let tap = Capture::new();
        let mut idle = numbered(&tap, V311);
        unanswered_fin(idle.wait(90.0));
        dial(&tap, device).open(V311, "fan").wait(50.0).unanswered(Server, message(V311, 20), 6);
        let text = tap.save().text("check");
        assert_eq!(text.matches("warning[").count(), problems, "{text}");
        assert!(text.contains("warning[idle-drop]"), "{text}");
    }
}

#[test]
fn small_segments_that_are_joined_to_be_resent_show_no_black_hole() {
    let tap = Capture::new();
    let mut c = numbered(&tap, V311);
    let small = message(V311, 100).bytes();
    (0..12).for_each(|_| _ = c.unanswered(Server, &small, 0));
    c.wait(0.2).start_at(Server, NEXT).unanswered(Server, small.repeat(12), 5);
    let rules = tap.save().rules();
    assert!(rules.contains(&"link-lost".to_owned()), "{rules:?}");
}

#[test]
fn a_path_that_takes_no_new_connection_either_is_lost_and_not_forgetful() {
    for (pause, leader) in [(1.0, "warning[link-lost]"), (100.0, "warning[idle-drop]")] {
        let tap = dead_link();
        let mut next = tap.without_handshake((device_address(0).ip(), 999).into(), BROKER);
        next.wait(pause);
        (0..4).for_each(|_| _ = next.start_at(Client, 7).syn().wait(2.0));
        let text = tap.save().text("check");
        assert!(text.starts_with(leader), "{text}");
    }
}
