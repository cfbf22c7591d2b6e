//! The `topics` command.

use serde_json::{Value, json};

use crate::support::*;

fn join(capture: &Capture, id: &str, filters: &[&str]) -> Connection {
    let mut client = capture.connect();
    client.client(V311.connect(id).keep_alive(0)).server(V311.connack(0));
    for filter in filters {
        let code = if filter.starts_with("secret") { 0x80 } else { 0 };
        client.client(V311.subscribe(1, &[(filter, 0)])).server(V311.suback(1, &[code]));
    }
    client
}

/// A minute of two pumps, a panel and an archive.
fn plant() -> CaptureFile {
    let capture = Capture::new();
    let mut panel = join(&capture, "panel", &["plant/+/kw", "plant/#", "office/+", "secret/#"]);
    let mut archive = join(&capture, "archive", &["$share/g/plant/+/kw"]);
    let mut pumps = ["pump-1", "pump-2"].map(|id| join(&capture, id, &[]));
    for (round, payload) in ["1", "2", "3"].into_iter().enumerate() {
        for topic in ["plant/east/kw", "plant/west/kw"] {
            pumps[round % 2].client(V311.publish(topic, payload));
            panel.server(V311.publish(topic, payload));
        }
        capture.wait(20.0);
    }
    // A late delivery is not the last value.
    archive.server(V311.publish("plant/east/kw", "1"));
    let [pump, _] = &mut pumps;
    pump.client(V311.publish("cmd/pump", "reboot").retain()).client(V311.publish("cmd/pump", ""));
    pump.client(V311.publish("cmd/fan", "stop").retain())
        .client(V311.publish("cmd/fan", "").retain());
    let long = "secret/a-name-that-is-too-long-for-the-column-of-names";
    let resent = || V311.publish(long, "é".repeat(90)).qos(1, 7);
    pump.client(resent()).client(resent().dup()).server(V311.puback(7));
    capture.save()
}

fn columns(rows: &[Value], keys: &str) -> Value {
    rows.iter().map(|row| Value::from_iter(keys.split(' ').map(|key| row[key].clone()))).collect()
}

#[test]
fn the_tree_fits_a_screen() {
    let text = plant().text("topics");
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    insta::assert_snapshot!(text);
}

#[test]
fn rows_count_publications_and_clients() {
    let mut rows = plant().rows("topics");
    assert_eq!(rows.remove(4)["messages"], 1);
    assert_eq!(
        columns(
            &rows,
            "kind topic messages deliveries publishers subscribers retained last_payload retained_payload"
        ),
        json!([
            ["topic", "cmd/fan", 2, 0, 1, 0, false, "", null],
            ["topic", "cmd/pump", 2, 0, 1, 0, true, "", "reboot"],
            ["topic", "plant/east/kw", 3, 4, 2, 2, false, "3", null],
            ["topic", "plant/west/kw", 3, 3, 2, 2, false, "3", null],
            ["filter", "office/+", 0, 0, 0, 1, false, null, null],
        ])
    );
}

#[test]
fn a_filter_does_not_hide_who_hears_a_topic() {
    let file = plant();
    let shown =
        |filter| columns(&file.rows(&format!("topics {filter}")), "topic messages subscribers");
    assert_eq!(shown("--topic plant/east/#"), json!([["plant/east/kw", 3, 2]]));
    assert_eq!(
        shown("--client-id pump-2"),
        json!([["plant/east/kw", 1, 2], ["plant/west/kw", 1, 2]])
    );
    assert_eq!(shown("--client-id archive"), json!([["plant/east/kw", 0, 2]]));
}

#[test]
fn deliveries_tell_what_no_publisher_does() {
    let capture = Capture::new();
    let mut panel = join(&capture, "panel", &[]);
    panel.server(V311.publish("mode", "auto").retain()).server(V311.publish("mode", "manual"));
    let mut pump = capture.connect();
    pump.client(V311.connect("pump").will("state", "off", 0).set_flags(0x20))
        .server(V311.connack(0));
    for state in ["off", "on"] {
        pump.client(V311.publish("state", state).retain());
        panel.server(V311.publish("state", state));
    }
    pump.reset(Client);
    panel.server(V311.publish("state", "off"));
    assert_eq!(
        columns(
            &capture.save().rows("topics"),
            "topic messages subscribers last_payload retained_payload"
        ),
        json!([["mode", 0, 1, "manual", "auto"], ["state", 2, 1, "off", "off"]])
    );
}

#[test]
fn a_client_with_several_matching_filters_counts_once() {
    let capture = Capture::new();
    for number in 0..20 {
        let filters =
            [("#", 2), ("a/+", 3), ("a/b", 7)].into_iter().filter(|it| number % it.1 == 0);
        join(&capture, &format!("c{number}"), &filters.map(|it| it.0).collect::<Vec<_>>());
    }
    join(&capture, "pump", &[]).client(V311.publish("a/b", "1")).client(V311.publish("a/c", "1"));
    assert_eq!(columns(&capture.save().rows("topics"), "subscribers"), json!([[14], [13]]));
}
