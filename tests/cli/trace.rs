//! `trace` follows each message, and says "missed" only where the capture proves it.

use serde_json::Value;

use crate::random::{for_each_seed, one_in, pick};
use crate::support::property::topic_alias;
use crate::support::*;

fn client(capture: &Capture, version: Version, id: &str, filters: &[(&str, u8)]) -> Connection {
    let mut client = capture.connect();
    client.client(version.connect(id)).server(version.connack(0));
    if !filters.is_empty() {
        let granted: Vec<_> = filters.iter().map(|(_, options)| options & 3).collect();
        client.client(version.subscribe(1, filters)).server(version.suback(1, &granted));
    }
    client.wait(3.0);
    client
}

fn ping(client: &mut Connection) {
    client.wait(10.0).client(PINGREQ).server(PINGRESP);
}

/// Each row as `topic publisher>subscriber outcome`.
fn told(file: &CaptureFile, options: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let line = |row: &Value| {
        let [topic, from, to, outcome] =
            ["topic", "client_id", "to_client_id", "outcome"].map(|key| text(&row[key]));
        format!("{topic} {from}>{to} {outcome}")
    };
    file.rows(&format!("trace {options}")).iter().map(line).collect()
}

#[test]
fn a_message_is_followed_to_those_that_got_it_and_those_that_did_not() {
    let capture = Capture::new();
    let mut pump = client(&capture, V311, "pump", &[]);
    let [mut near, mut far] = ["near", "far"].map(|id| client(&capture, V311, id, &[("kw/#", 0)]));
    pump.send(Client, V311.publish("kw/7", "21")).wait(0.0249);
    near.server(V311.publish("kw/7", "21"));
    let frames = [&pump, &near].map(Connection::last_write_frame);
    pump.client(V311.publish("other", "x"));
    let unproven = told(&capture.save(), "");
    assert_eq!(
        unproven,
        ["kw/7 pump>near delivered", "kw/7 pump>far unknown", "other pump>- no-subscriber"]
    );

    ping(&mut far);
    let file = capture.save();
    let rows = file.rows("trace");
    let fields = |row: &Value| {
        let values =
            ["session", "frame", "to_session", "to_frame", "delay_ms"].map(|key| row[key].as_f64());
        values.map(|value| value.map(|it| it.round() as u64))
    };
    assert_eq!(fields(&rows[0]), [1, frames[0], 2, frames[1], 25].map(Some));
    assert_eq!(fields(&rows[1]), [Some(1), Some(frames[0]), Some(3), None, None]);
    assert_eq!(told(&file, "--client-id far"), ["kw/7 pump>far missed"]);
    assert_eq!(told(&file, "--client-id pump --topic kw/+").len(), 2);
    assert_eq!(file.text("trace --format csv").lines().count(), 4);
    let latency = file.rows("sessions --latency");
    let forwarding = |row: &&Value| row["exchange"] == "forwarding" && row["client"] == "near";
    assert_eq!(latency.iter().find(forwarding).unwrap()["max_ms"], rows[0]["delay_ms"]);
}

#[test]
fn a_subscriber_that_disconnects_has_missed_what_it_was_due() {
    let capture = Capture::new();
    let mut pump = client(&capture, V311, "pump", &[]);
    let mut panel = client(&capture, V311, "panel", &[("kw", 0)]);
    pump.client(V311.publish("kw", "21"));
    panel.wait(10.0).client(V311.disconnect()).close(Server);
    assert_eq!(told(&capture.save(), ""), ["kw pump>panel missed"]);
}

#[test]
fn groups_aliases_mount_points_and_replays_lead_back_to_the_publisher() {
    let capture = Capture::new();
    let mut pump = client(&capture, V5, "pump", &[("job", 0x04)]);
    let mut workers = ["w1", "w2"].map(|id| client(&capture, V5, id, &[("$share/g/job", 0)]));
    let mut mounted = client(&capture, V5, "mounted", &[("site/#", 0)]);
    let mut twice = client(&capture, V5, "twice", &[("kw", 0), ("+", 0)]);
    twice.client(V5.unsubscribe(2, &["none"])).server(V5.unsuback(2, &[0x11]));
    pump.client(V5.publish("job/x", "go").retain());
    pump.client(V5.publish("kw", "1").with(topic_alias(1)));
    twice
        .server(V5.publish("kw", "1").with(topic_alias(7)))
        .server(V5.publish("", "1").with(topic_alias(7)));
    mounted.server(V5.publish("site/kw", "1"));
    twice.client(V5.disconnect()).close(Client);
    for worker in [1, 0] {
        pump.client(V5.publish("job", "go"));
        workers[worker].server(V5.publish("job", "go"));
    }
    workers.iter_mut().for_each(ping);
    pump.client(V5.publish("secret", "1").qos(1, 1)).server(V5.puback(1).reason(0x87));
    ping(&mut pump);
    client(&capture, V5, "late", &[("job/x", 0)]).server(V5.publish("job/x", "go").retain());
    pump.client(V5.publish("mode", "eco").retain());
    client(&capture, V5, "soon", &[("mode", 0)]).server(V5.publish("mode", "eco").retain());
    mounted.server(V5.publish("site/will", "gone"));
    assert_eq!(
        told(&capture.save(), ""),
        [
            "job/x pump>- no-subscriber",
            "kw pump>twice delivered",
            "kw pump>mounted delivered",
            "job pump>w2 delivered",
            "job pump>w1 delivered",
            "secret pump>- refused",
            "job/x pump>late retained",
            "mode pump>soon retained",
            "site/will ->mounted delivered",
        ]
    );
}

#[test]
fn a_message_that_waited_in_a_session_is_traced_to_its_publication() {
    let capture = Capture::new();
    let mut pump = client(&capture, V311, "pump", &[]);
    pump.client(V311.publish("cmd", "on").qos(1, 1)).server(V311.puback(1));
    (0..10).for_each(|_| ping(&mut pump));
    let mut valve = capture.connect();
    valve.client(V311.connect("valve").resume()).server(V311.connack_resumed());
    valve
        .server(V311.publish("cmd", "on").qos(1, 9))
        .server(V311.publish("cmd", "on").qos(1, 9).dup());
    assert_eq!(told(&capture.save(), "--client-id valve"), ["cmd pump>valve delivered"]);
}

#[test]
fn a_backlog_is_not_missed_and_a_skipped_message_is() {
    let capture = Capture::new();
    let mut pump = client(&capture, V311, "pump", &[]);
    let [mut slow, mut lossy] = ["slow", "lossy"].map(|id| client(&capture, V311, id, &[("a", 1)]));
    for id in 1..=2 {
        pump.client(V311.publish("a", [id as u8]).qos(1, id)).server(V311.puback(id));
    }
    slow.server(V311.publish("a", [1]).qos(1, 1));
    lossy.server(V311.publish("a", [2]).qos(1, 1));
    ping(&mut slow);
    assert_eq!(
        told(&capture.save(), ""),
        [
            "a pump>slow delivered",
            "a pump>lossy missed",
            "a pump>slow unknown",
            "a pump>lossy delivered"
        ]
    );
}

#[test]
fn text_fits_80_columns() {
    let (capture, long) = (Capture::new(), "é".repeat(90));
    let mut pump = client(&capture, V311, &long, &[(&long, 0)]);
    pump.client(V311.publish(&long, [0; 1400]).retain()).server(V311.publish(&long, [0; 1400]));
    let text = capture.save().text("trace");
    assert!(
        text.contains("1 delivered") && text.lines().all(|it| it.chars().count() <= 80),
        "{text}"
    );
}

#[test]
fn every_delivery_finds_its_publication_and_no_defect_of_the_capture_is_a_miss() {
    for_each_seed(10, |random| {
        let (capture, mut expected) = (Capture::new(), Vec::new());
        let mut clients = ["a", "b", "c"].map(|id| client(&capture, V311, id, &[("t/+", 1)]));
        for id in 1..60 {
            let (topic, payload) = (pick(random, &["t/1", "t/2"]), [random.u8(..3)]);
            let qos = random.u8(..2);
            let mut send = |client: usize, side: Side| {
                let (client, message) = (&mut clients[client], V311.publish(topic, payload));
                let frame = match qos {
                    0 => client.write(side, message).last_write_frame(),
                    _ => client.write(side, message.qos(1, id)).last_write_frame(),
                };
                if qos > 0 {
                    client.write(side.other(), V311.puback(id));
                }
                frame
            };
            let published = send(random.usize(..3), Client);
            expected.extend((0..3).map(|to| [published, send(to, Server)].map(Some)));
            capture.wait(random.f64() * 2.0);
        }
        clients.iter_mut().for_each(ping);
        let rows = capture.save().rows("trace");
        let frames: Vec<_> =
            rows.iter().map(|row| ["frame", "to_frame"].map(|key| row[key].as_u64())).collect();
        assert_eq!(frames, expected);

        let rarity = pick(random, &[10, 100]);
        let damaged = capture.frames().keep(|_| !one_in(random, rarity));
        assert!(damaged.save().rows("trace").iter().all(|row| row["outcome"] != "missed"));
    });
}
