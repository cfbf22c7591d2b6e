//! The verdict on a connection: its word, who hung up, and the frames that prove it.

use serde_json::{Value, json};

use super::case::Steps;
use super::stories::dial;
use crate::support::*;

/// Plays a connection up to its hang-up. Returns the frames before that which prove the verdict.
type Script = fn(&Capture, &mut Connection, Version) -> Vec<u64>;

/// Nothing but the hang-up shows it.
fn alone(_: &mut Connection) -> Vec<u64> {
    Vec::new()
}

fn last(c: &mut Connection) -> Vec<u64> {
    vec![c.last_write_frame()]
}

/// The client's CONNECT is its last packet.
fn silent(c: &mut Connection, v: Version, seconds: f64) -> Vec<u64> {
    let connect = last(c.client(v.connect("pump")));
    c.server(v.connack(0)).wait(seconds);
    connect
}

const BOTH: &[Version] = &[V311, V5];

#[rustfmt::skip]
const ENDS: &[(&str, &[Version], Side, Script)] = &[
    ("disconnect", BOTH, Client, |_, c, v| last(c.open(v, "pump").client(v.disconnect()))),
    ("disconnect", BOTH, Server, |_, c, v| last(c.open(v, "pump").client(v.disconnect()))),
    ("disconnect", &[V5], Client, |_, c, v| last(c.open(v, "pump").client(v.disconnect().reason(4)))),
    ("refused", &[V31, V311], Server, |_, c, v| last(c.client(v.connect("pump")).server(v.connack(5)))),
    ("refused", &[V5], Client, |_, c, v| last(c.client(v.connect("pump")).server(V311.connack(1)))),
    ("takeover", BOTH, Server, |tap, c, v| { c.open(v, "pump"); last(dial(tap, 1).client(v.connect("pump"))) }),
    ("takeover", BOTH, Server, |tap, c, v| { c.open(v, "pump").wait(80.0); last(dial(tap, 0).client(v.connect("pump"))) }),
    ("takeover", BOTH, Server, |tap, c, v| { c.open(v, "pump"); dial(tap, 1).client(v.connect("pump")).close(Server).wait(20.0); last(dial(tap, 2).client(v.connect("pump"))) }),
    ("takeover", &[V5], Client, |_, c, v| last(c.open(v, "pump").server(v.disconnect().reason(0x8e)))),
    ("keep-alive-timeout", BOTH, Server, |_, c, v| silent(c, v, 89.0)),
    ("keep-alive-timeout", BOTH, Server, |_, c, v| silent(c, v, 400.0)),
    ("keep-alive-timeout", BOTH, Server, |_, c, v| { let spoke = silent(c, v, 1.0); c.client(&v.publish("a", "unfinished").bytes()[..3]).wait(90.0); spoke }),
    ("keep-alive-timeout", &[V5], Server, |_, c, v| last(c.open(v, "pump").wait(90.0).server(v.disconnect().reason(0x8d)))),
    ("protocol-error", BOTH, Server, |_, c, v| last(c.open(v, "pump").client(v.publish("a/#", "on")))),
    ("protocol-error", BOTH, Server, |_, c, v| last(c.client(v.connect("pump").set_flags(1)))),
    ("protocol-error", BOTH, Server, |_, c, v| last(c.open(v, "pump").client(v.disconnect().first_byte(0xe1)))),
    ("protocol-error", BOTH, Client, |_, c, v| last(c.open(v, "pump").server(v.puback(9)))),
    ("protocol-error", &[V5], Server, |_, c, v| last(c.open(v, "pump").server(v.disconnect().reason(0x81)))),
    ("server-disconnect", &[V5], Server, |_, c, v| last(c.open(v, "pump").server(v.disconnect().reason(0x8b)))),
    ("client-closed", BOTH, Client, |_, c, v| alone(c.open(v, "pump").wait(100.0))),
    ("client-closed", BOTH, Client, |_, c, v| { let ping = last(c.open(v, "pump").client(PINGREQ)); c.wait(20.0); ping }),
    ("server-closed", BOTH, Server, |_, c, v| alone(c.open(v, "pump").wait(50.0))),
    ("server-closed", BOTH, Server, |_, c, v| last(c.client(v.connect("pump")))),
    ("server-closed", BOTH, Server, |_, c, v| last(c.open(v, "pump").client(v.publish("a", "on")))),
    // The broker had let the fault pass.
    ("server-closed", BOTH, Server, |_, c, v| alone(c.open(v, "pump").client(v.publish("a/#", "on")).wait(3.0).ping())),
    // The rival was turned down.
    ("server-closed", BOTH, Server, |tap, c, v| { c.open(v, "pump"); alone(dial(tap, 1).client(v.connect("pump")).close(Server)) }),
    ("server-closed", &[V311], Server, |tap, c, v| { c.open(v, "pump"); alone(dial(tap, 1).client(v.connect("pump")).server(v.connack(5))) }),
];

fn verdict(tap: &Capture) -> Value {
    let session = &tap.save().sessions()[0];
    json!([session["end"], session["hung_up"], session["frames"]])
}

#[test]
fn a_hang_up_gets_its_verdict_by_fin_and_by_reset() {
    for (row, &(end, versions, side, script)) in ENDS.iter().enumerate() {
        for (&version, hang_up) in versions
            .iter()
            .flat_map(|it| [Connection::close, Connection::reset].map(|how| (it, how)))
        {
            let tap = Capture::new();
            let mut c = tap.connect();
            let mut frames = script(&tap, &mut c, version);
            frames.push(tap.frame_count() + 1);
            hang_up(&mut c, side);
            assert_eq!(
                verdict(&tap),
                json!([end, side.name(), frames]),
                "row {row} in {version:?}"
            );
        }
    }
}

#[test]
fn a_ping_that_comes_after_the_hang_up_does_not_undo_the_timeout() {
    for delay in [0.1, 5.0] {
        let tap = Capture::new();
        tap.connect()
            .open(V311, "pump")
            .wait(90.0)
            .fin(Server)
            .wait(delay)
            .send(Client, PINGREQ)
            .reset(Server);
        assert_eq!(verdict(&tap)[0], "keep-alive-timeout");
        assert_eq!(tap.save().rules(), ["keep-alive-exceeded"]);
    }
}

#[test]
fn tcp_that_never_came_up_has_failed() {
    let tap = Capture::new();
    let mut c = tap.without_handshake(device_address(0), BROKER);
    c.syn();
    assert_eq!(verdict(&tap), json!(["connection-failed", null, [1]]));
    c.reset(Server);
    assert_eq!(verdict(&tap), json!(["connection-failed", "server", [1, 2]]));
}

#[test]
fn a_takeover_needs_the_earlier_connection_to_end() {
    let tap = Capture::new();
    let mut first = tap.connect();
    first.open(V311, "pump");
    dial(&tap, 1).open(V311, "pump").wait(3.0);
    assert_eq!(verdict(&tap), json!(["open", null, []]));
    // The broker keeps both, as it does for two tenants.
    first.ping().close(Server);
    assert_eq!(verdict(&tap)[0], "server-closed");
}

#[test]
fn a_silence_counts_only_if_the_capture_missed_nothing_in_it() {
    for (lost, end) in [(0, "keep-alive-timeout"), (2, "server-closed")] {
        let tap = Capture::new();
        let mut c = tap.connect();
        c.open(V311, "pump");
        let sent = [0.0, 50.0, 50.0]
            .map(|pause| c.wait(pause).client(V311.publish("a", "on")).last_write_frame());
        c.wait(if lost == 0 { 90.0 } else { 40.0 }).close(Server);
        assert_eq!(tap.frames().drop_frame(sent[lost]).save().sessions()[0]["end"], end);
    }
}
