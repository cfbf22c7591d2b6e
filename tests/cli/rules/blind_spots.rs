//! What a tap misses must not make up a story: a damaged capture gets no warning that the whole one lacks.

use serde_json::Value;

use super::case::{Steps, summary};
use super::conversations::lasting;
use super::stories::{dial, publish};
use crate::support::property::*;
use crate::support::*;

type Script = fn(&Capture, Version);

fn longer_keep_alive(tap: &Capture, _: Version) {
    let mut c = dial(tap, 0);
    c.client(V5.connect("pump").keep_alive(10));
    c.server(V5.connack(0).with(receive_maximum(9)).with(server_keep_alive(100)));
    c.wait(95.0).ping().wait(95.0).client(V5.disconnect()).close(Client);
}

fn steady_reports(tap: &Capture, v: Version) {
    let mut c = dial(tap, 0);
    c.client(v.connect("pump").keep_alive(10)).server(v.connack(0));
    (0..3).for_each(|_| _ = c.wait(9.0).client(v.publish("a/b", "on")));
    c.wait(9.0).close(Server);
}

fn periodic_job(tap: &Capture, v: Version) {
    for _ in 0..5 {
        let last_words = v.publish("jobs/done", "1").and(v.disconnect());
        dial(tap, 0).open(v, "job").client(last_words).close(Client).wait(5.0);
    }
}

fn neighbours(tap: &Capture, v: Version) {
    for number in 0..5 {
        dial(tap, 0).open(v, &format!("sensor{number}")).close(Server).wait(5.0);
    }
}

fn refused_rival(tap: &Capture, v: Version) {
    let mut holder = dial(tap, 0);
    holder.open(v, "pump");
    dial(tap, 1)
        .client(v.connect("pump"))
        .server(v.connack(if v == V5 { 0x87 } else { 5 }))
        .close(Server);
    holder.wait(30.0).ping().wait(30.0).ping();
}

fn subscriber_returns(
    tap: &Capture,
    v: Version,
    returns: impl Fn(&mut Connection) -> &mut Connection,
) {
    let mut lamp = dial(tap, 0);
    lamp.client(v.connect("lamp").resume())
        .server(v.connack(0))
        .listen(v, "hall/light", 1)
        .reset(Client);
    let mut lamp = dial(tap, 0);
    returns(lamp.client(v.connect("lamp").resume()));
    publish(tap, v, "hall/light");
    lamp.server(v.publish("hall/light", "on").qos(1, 1)).client(v.puback(1));
    lamp.wait(50.0).ping().wait(50.0).ping();
}

fn resumed_session(tap: &Capture, v: Version) {
    subscriber_returns(tap, v, |c| c.server(v.connack_resumed()));
}

fn renewed_subscription(tap: &Capture, v: Version) {
    subscriber_returns(tap, v, |c| c.server(v.connack(0)).listen(v, "hall/light", 1));
}

fn cancelled_subscription(tap: &Capture, v: Version) {
    let mut lamp = dial(tap, 0);
    lamp.open(v, "lamp").listen(v, "hall/light", 1).client(v.unsubscribe(2, &["hall/light"]));
    lamp.server(v.unsuback(2, &[0][..usize::from(v == V5)]));
    publish(tap, v, "hall/light");
    lamp.wait(30.0).reset(Client);
    dial(tap, 0).open(v, "lamp").wait(50.0).ping().wait(50.0).ping();
}

fn resent_messages(tap: &Capture, v: Version) {
    let [first, second] = [1, 2].map(|id| v.publish("a/b", "on").qos(1, id));
    dial(tap, 0)
        .client(lasting(v))
        .server(v.connack(0))
        .client(first.clone())
        .client(second.clone())
        .reset(Client);
    let mut c = dial(tap, 0);
    c.client(lasting(v)).server(v.connack_resumed()).client(first.dup()).client(second.dup());
    c.server(v.puback(1)).server(v.puback(2)).wait(50.0).ping();
}

fn second_spelling(tap: &Capture, v: Version) {
    let mut lamp = dial(tap, 0);
    lamp.open(v, "lamp").listen(v, "Hall/light", 1).listen(v, "hall/light", 1).wait(5.0);
    publish(tap, v, "hall/light");
    lamp.server(v.publish("hall/light", "on").qos(1, 1)).client(v.puback(1)).wait(30.0).ping();
}

/// The capture cut at each length through the handshake, from each side, without each frame, and from each frame on.
fn views(frames: Frames) -> impl Iterator<Item = (String, Frames)> {
    let mut views = vec![
        ("from the broker".to_owned(), frames.clone().only_from(BROKER)),
        ("to the broker".to_owned(), frames.clone().keep(|frame| frame.to == BROKER)),
    ];
    views.extend((54..80).map(|bytes| (format!("cut at {bytes}"), frames.clone().snaplen(bytes))));
    for number in 1..=frames.0.len() as u64 {
        views.push((format!("without frame {number}"), frames.clone().drop_frame(number)));
        views.push((format!("from frame {number}"), frames.clone().start_at(number)));
    }
    views.into_iter()
}

#[test]
fn a_damaged_capture_gets_no_warning_of_its_own() {
    let scripts: [Script; _] = [
        longer_keep_alive,
        steady_reports,
        periodic_job,
        neighbours,
        refused_rival,
        resumed_session,
        renewed_subscription,
        cancelled_subscription,
        resent_messages,
        second_spelling,
    ];
    let mut report = String::new();
    for ((row, script), version) in scripts.iter().enumerate().flat_map(|it| [(it, V311), (it, V5)])
    {
        let tap = Capture::new();
        script(&tap, version);
        let is_new = |row: &Value| row["severity"] != "note" && row["rule"] != "request-refused";
        for (view, frames) in views(tap.frames()) {
            let found: Vec<_> = frames.save().findings().into_iter().filter(is_new).collect();
            if !found.is_empty() {
                report += &format!("script {row} in {version:?}, {view}:{}\n", summary(&found));
            }
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn a_connack_without_its_code_evicts_no_one() {
    let tap = Capture::new();
    dial(&tap, 0).open(V311, "pump");
    let mut rival = dial(&tap, 1);
    let refusal = rival.client(V311.connect("pump")).server(V311.connack(5)).last_write_frame();
    rival.wait(8.0).close(Server);
    let mut frames = tap.frames();
    frames.0[refusal as usize - 1].snaplen = 57;
    assert_eq!(frames.save().sessions()[0]["end"], "open");
}
