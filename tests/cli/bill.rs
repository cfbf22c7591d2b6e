//! A fleet's bill: patterns, devices, tariffs, budgets, listeners, and one capture against another.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::bandwidth::{client, sum};
use crate::support::*;

/// The values of some columns, which are separated by spaces.
fn columns(rows: &[Value], names: &str) -> Value {
    rows.iter()
        .map(|row| Value::from_iter(names.split(' ').map(|name| row[name].clone())))
        .collect()
}

/// Each device reports twice a minute. `payload` gives the size of its temperature.
fn fleet(devices: usize, minutes: usize, payload: fn(usize) -> usize) -> CaptureFile {
    let capture = Capture::new();
    let mut all: Vec<_> =
        (0..devices).map(|number| client(&capture, &format!("dev-{number}"))).collect();
    for _ in 0..minutes {
        capture.wait(60.0);
        for (number, device) in all.iter_mut().enumerate() {
            let topic = |kind| format!("site/{}/dev-{number}/{kind}", number % 4);
            device.client(V5.publish(topic("temp"), vec![b'1'; payload(number)]));
            device.client(V5.publish(topic("humidity"), "40"));
        }
    }
    capture.save()
}

/// Sixty devices for ten minutes, of which the last is heavy.
fn site() -> CaptureFile {
    fleet(60, 10, |number| if number == 59 { 6000 } else { 10 + number })
}

#[test]
fn the_overview_of_a_fleet_has_its_bill_and_its_patterns() {
    let file = site();
    let text = ["", "--meter 5KiB --price 1.20/million --price 0.05/MB", "--by pattern"]
        .map(|arguments| format!("$ {arguments}\n{}", file.text(&format!("bandwidth {arguments}"))))
        .join("\n");
    assert!(text.lines().all(|line| line.chars().count() <= 80));
    insta::assert_snapshot!(text);
}

#[test]
fn patterns_add_up_to_the_topics_with_or_without_named_ones() {
    let file = site();
    let total = sum(&file.rows("bandwidth --by topic"), "mqtt_bytes");
    for (arguments, expected) in [
        ("--by pattern", json!([["site/+/+/humidity", 60], ["site/+/+/temp", 60]])),
        (
            "--pattern site/0/# --pattern site/+/+/temp",
            json!([["site/+/+/humidity", 45], ["site/+/+/temp", 45], ["site/0/#", 30]]),
        ),
    ] {
        let rows = file.rows(&format!("bandwidth --sort key {arguments}"));
        assert_eq!((columns(&rows, "key topics"), sum(&rows, "mqtt_bytes")), (expected, total));
    }
}

#[test]
fn topics_and_the_page_use_patterns_where_topics_are_many() {
    let file = site();
    insta::assert_snapshot!(file.text("topics"));
    assert!(file.text("topics --by topic").contains("site/3/dev-7/temp"));
    assert_eq!(file.rows("topics").len(), 120);
    assert_eq!(
        columns(&file.rows("topics --by pattern"), "topic topics messages publishers"),
        json!([["site/+/+/humidity", 60, 600, 60], ["site/+/+/temp", 60, 600, 60]])
    );
    let page = file.text("report -o - --pattern site/0/#");
    assert!(["site/+/+/temp", "site/0/#", "Median device"].iter().all(|it| page.contains(it)));
    assert!(!fleet(3, 1, |_| 1).text("topics").contains('+'));
}

#[test]
fn filters_that_nothing_matches_are_folded_with_the_topics() {
    let capture = Capture::new();
    for id in ["ada", "bo", "cy"] {
        client(&capture, id)
            .client(V5.subscribe(1, &[(&format!("cmd/{id}/#"), 0)]))
            .client(V5.publish(format!("up/{id}"), "1"));
    }
    let text = capture.save().text("topics --by pattern");
    assert!(text.contains("up/+") && text.contains("cmd/+/#  3 filters"), "{text}");
}

#[test]
fn the_fleet_has_the_median_percentile_and_outliers_of_its_clients() {
    let file = site();
    let clients = file.rows("bandwidth --by client");
    let fleet = &file.rows("bandwidth --by fleet")[0];
    // The heaviest comes first.
    assert_eq!(fleet["median_projected_month_bytes"], clients[30]["projected_month_bytes"]);
    assert_eq!(fleet["p95_bytes"], clients[3]["ip_bytes"]);
    assert_eq!(fleet["ip_bytes"], sum(&clients, "ip_bytes"));
    let month = fleet["projected_month_bytes"].as_i64().unwrap();
    assert!((month - sum(&clients, "projected_month_bytes")).abs() <= 30 * 60);
    assert_eq!((&fleet["outliers"], &fleet["top_outliers"]), (&json!(1), &json!(["dev-59"])));
}

fn unidentified(capture: &Capture, port: u16) -> Connection {
    let mut device = capture.connect_between(([100, 64, 0, 1], port).into(), BROKER);
    device.client(V311.connect("").keep_alive(60)).server(V311.connack(0));
    device
}

#[test]
fn devices_behind_one_address_are_told_apart_by_connections_that_overlap() {
    let capture = Capture::new();
    for round in 0..3 {
        let mut devices: Vec<_> =
            (0..10).map(|it| unidentified(&capture, 40_000 + 100 * round + it)).collect();
        capture.wait(120.0);
        devices
            .iter_mut()
            .for_each(|device| _ = device.client(V311.publish("t", "1")).close(Client));
        capture.wait(1.0);
    }
    let file = capture.save();
    let rows = file.rows("bandwidth --sort key");
    assert_eq!(columns(&rows, "shares_address sessions"), json!(vec![(true, 3); 10]));
    assert_eq!(rows[0]["key"], "100.64.0.1:40000");
    assert_eq!(sum(&rows, "ip_bytes"), sum(&file.rows("bandwidth --by session"), "ip_bytes"));
    assert!(!file.text("bandwidth").contains("staying connected"));
}

#[test]
fn devices_that_take_brief_turns_at_one_address_count_only_in_the_total() {
    let capture = Capture::new();
    for round in 0..40 {
        for mut device in [0, 1].map(|it| unidentified(&capture, 40_000 + 2 * round + it)) {
            device.wait(1.0).client(V311.publish("t", "1")).close(Client);
        }
        capture.wait(10.0);
    }
    let file = capture.save();
    assert_eq!(
        columns(&file.rows("bandwidth"), "key shares_address sessions projected_month_bytes"),
        json!([["100.64.0.1", true, 80, null]])
    );
    let fleet = &file.rows("bandwidth --by fleet")[0];
    assert!(fleet["projected_month_bytes"].is_u64() && fleet.get("median_bytes").is_none());
    assert_eq!(file.run("bandwidth --budget 1kB/device").status, Some(2));
}

#[test]
fn a_device_that_still_resends_on_its_dead_connection_is_one_device() {
    let capture = Capture::new();
    let mut dead = unidentified(&capture, 40_000);
    dead.wait(10.0).unanswered(Client, PINGREQ, 5);
    let ping = dead.last_write_frame();
    unidentified(&capture, 40_001).wait(100.0).client(PINGREQ).server(PINGRESP);
    dead.wait(30.0).reset(Server);
    let frames = capture.frames();
    let last = frames.0.len() as u64;
    let rows = frames.retransmit(ping, last - 1).save().rows("bandwidth");
    assert_eq!(columns(&rows, "key sessions"), json!([["100.64.0.1", 2]]));
}

#[test]
fn messages_are_metered_in_steps_and_priced() {
    let capture = Capture::new();
    let mut device = client(&capture, "d");
    // With its topic, the second fills a step exactly.
    for size in [0, 4999, 5000, 12_000] {
        device.client(V5.publish("t", vec![0; size]));
    }
    device.server(V5.publish("u", "x")).client(PINGREQ);
    let file = capture.save();
    for by in ["client", "session", "topic", "pattern", "type", "time", "listener", "fleet"] {
        let rows = file.rows(&format!("bandwidth --by {by} --meter 5kB"));
        assert_eq!(sum(&rows, "metered_messages"), 1 + 1 + 2 + 3 + 1, "{by}");
    }
    let row = |arguments| file.rows(&format!("bandwidth {arguments}")).remove(0);
    assert_eq!(row("--meter 5kB --price 2/thousand")["cost"], 0.016);
    assert_eq!(row("--price 2/message")["cost"], 10.0);
    assert_eq!(
        row("--price 1000/kB --price 2/message")["cost"],
        row("")["ip_bytes"].as_f64().unwrap() + 10.0
    );
    assert!(row("").get("cost").is_none() && row("").get("metered_messages").is_none());
}

#[test]
fn each_cloud_meters_its_own_packets() {
    type Script = fn(&mut Connection) -> &mut Connection;
    let metered = |cloud: &str, script: Script| {
        let capture = Capture::new();
        script(capture.connect().client(V311.connect("d")).server(V311.connack(0)));
        sum(&capture.save().rows(&format!("bandwidth --meter {cloud}")), "metered_messages")
    };
    // At AWS, the CONNECT before each script is one message.
    let scripts: [(Script, _); 8] = [
        (|c| c.client(PINGREQ).server(PINGRESP).client(V311.disconnect()), [1, 0]),
        (|c| c.client(V311.subscribe(1, &[("#", 0)])).server(V311.suback(1, &[0])), [2, 0]),
        (|c| c.client(V311.publish("t", "x").qos(1, 1)).server(V311.puback(1)), [2, 1]),
        (|c| c.server(V311.publish("t", "x").qos(1, 1)).client(V311.puback(1)), [3, 1]),
        (|c| c.client(V311.publish("t", vec![0; 5120]).retain()), [5, 2]),
        (|c| c.client(V311.publish("$aws/rules/store/t", "x")), [1, 1]),
        (|c| c.client(V311.publish("devices/d/messages/events/", vec![0; 4096])), [2, 1]),
        (|c| c.client(V311.publish("devices/d/messages/events/a=1", vec![0; 4096])), [2, 2]),
    ];
    for (index, (script, expected)) in scripts.into_iter().enumerate() {
        assert_eq!(["aws", "azure"].map(|cloud| metered(cloud, script)), expected, "{index}");
    }
}

#[test]
fn a_long_pattern_stays_whole_within_80_columns() {
    let capture = Capture::new();
    let long = "enterprise/manufacturing/assembly-line/+/telemetry/vibration";
    client(&capture, "d")
        .client(V5.publish(long.replace('+', "7"), "x"))
        .client(V5.publish("short", "x"));
    let text = capture.save().text(&format!("bandwidth --pattern {long}"));
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    assert!(text.contains(&format!("\n{long}\n ")) && text.contains("\nshort  "), "{text}");
}

#[test]
fn a_budget_fails_only_when_it_is_exceeded() {
    let file = site();
    let (clients, fleet) = (file.rows("bandwidth"), file.rows("bandwidth --by fleet"));
    let number = |row: &Value, name| row[name].as_u64().unwrap();
    let status =
        |budget: String| file.run(&format!("bandwidth --by topic --budget {budget}")).status;
    for (bytes, scope) in [
        (number(&fleet[0], "ip_bytes"), ""),
        (number(&fleet[0], "projected_month_bytes"), "/month"),
        (number(&clients[0], "ip_bytes"), "/device"),
        (number(&clients[0], "projected_day_bytes"), "/device/day"),
    ] {
        assert_eq!(
            [bytes, bytes - 1].map(|it| status(format!("{it}{scope}"))),
            [Some(0), Some(1)],
            "{scope}"
        );
    }
    let stderr = file.run("bandwidth --budget 1MB/device/month").stderr;
    assert!(stderr.contains("dev-59 comes to") && stderr.contains("59 more devices"), "{stderr}");
}

#[test]
fn a_budget_that_cannot_be_judged_does_not_pass() {
    let file = fleet(1, 2, |_| 1);
    for arguments in ["1GB/month", "1GB/device/day", "1GB --client-id nobody", "+5%"] {
        assert_eq!(
            file.run(&format!("bandwidth --budget {arguments}")).status,
            Some(2),
            "{arguments}"
        );
    }
    assert_eq!(file.run("bandwidth --budget 100B/month").status, Some(1));
}

#[test]
fn captures_of_different_sizes_are_compared_for_a_device_and_an_hour() {
    let (old, new) = (fleet(8, 20, |_| 10), fleet(4, 10, |_| 110));
    let against = format!("bandwidth --against {}", old.path().display());
    insta::assert_snapshot!(new.text(&format!("{against} --price 0.05/MB")));
    let rows = new.rows(&against);
    let change = |by: &str, key: Option<&str>| -> f64 {
        let is_chosen = |row: &&Value| row["by"] == by && key.is_none_or(|key| row["key"] == key);
        rows.iter().filter(is_chosen).map(|row| row["change"].as_f64().unwrap()).sum()
    };
    assert!((change("part", Some("payload")) - 6000.0).abs() < 20.0);
    assert!((change("pattern", Some("site/+/+/temp")) - 6060.0).abs() < 20.0);
    assert!(change("pattern", Some("site/+/+/humidity")).abs() < 5.0);
    assert!((change("part", None) - change("total", Some("ip_bytes"))).abs() < 1e-6);
    let status = |budget| new.run(&format!("{against} --budget {budget}")).status;
    assert_eq!(["+10%", "+60%"].map(status), [Some(1), Some(0)]);
}

#[test]
fn a_saving_counts_the_bare_acks_that_go_with_its_packets() {
    let spent = |qos| {
        let capture = Capture::new();
        let mut device = client(&capture, "d");
        for id in 1..=100 {
            device.send(Client, V5.publish("t", "1").qos(qos, id));
            match qos {
                1 => device.server(V311.puback(id)),
                _ => device
                    .server(V311.pubrec(id))
                    .send(Client, V311.pubrel(id))
                    .server(V311.pubcomp(id)),
            };
        }
        let file = capture.save();
        (sum(&file.rows("bandwidth"), "ip_bytes"), file.text("bandwidth").replace("\n ", ""))
    };
    let [(one, _), (two, advice)] = [1, 2].map(spent);
    assert!(two - one == 12_800 && advice.contains("QoS 1 saves about 12.8 kB"), "{advice}");
}

/// Five devices on one listener, each followed by a session on another from `source`, with the id that `id` gives.
fn two_listeners(source: [u8; 4], id: fn(u8) -> String) -> CaptureFile {
    let capture = Capture::new();
    let (front, back): (SocketAddr, SocketAddr) =
        (([10, 0, 0, 1], 1883).into(), ([10, 0, 1, 2], 1883).into());
    for number in 0..5 {
        let mut outer = capture.connect_between(([192, 0, 2, number], 40_000).into(), front);
        outer.client(V311.connect(format!("dev-{number}"))).wait(0.01);
        let mut inner = capture.connect_between((source, 50_000 + u16::from(number)).into(), back);
        inner.client(V311.connect(id(number))).server(V311.connack(0));
        outer.server(V311.connack(0)).client(V311.publish("t", "1"));
        inner.client(V311.publish("t", "1")).wait(1.0);
    }
    capture.save()
}

#[test]
fn both_legs_of_a_balancer_are_said_to_count_twice() {
    let file = two_listeners([10, 0, 1, 1], |number| format!("dev-{number}"));
    assert_eq!(
        columns(&file.rows("bandwidth --by listener --sort key"), "key sessions repeats"),
        json!([["10.0.0.1:1883", 5, null], ["10.0.1.2:1883", 5, "10.0.0.1:1883"]])
    );
    assert!(
        file.text("bandwidth").contains("twice")
            && file.run("bandwidth --format csv").stderr.contains("twice")
    );
    assert!(!file.text("bandwidth --exclude-host 10.0.1.2:1883").contains("twice"));
}

#[test]
fn like_devices_on_another_listener_do_not_hide_a_balancer() {
    let capture = Capture::new();
    for number in 0..5 {
        let direct = (([192, 0, 2, number], 40_000), [10, 0, 0, 2]);
        let outer = (([192, 0, 2, 100 + number], 40_000), [10, 0, 0, 1]);
        let inner = (([127, 0, 0, 1], 50_000 + u16::from(number)), [127, 0, 0, 1]);
        for (client, listener) in [direct, outer, inner] {
            let mut leg = capture.without_handshake(client.into(), (listener, 1883).into());
            leg.client(V311.publish("plant/temp", "21.5")).wait(0.01);
        }
        capture.wait(10.0);
    }
    let rows = capture.save().rows("bandwidth --by listener --sort key");
    assert_eq!(columns(&rows, "repeats"), json!([[null], [null], ["10.0.0.1:1883"]]));
}

#[test]
fn listeners_with_clients_of_their_own_count_nothing_twice() {
    let text = two_listeners([10, 0, 0, 1], |number| format!("app-{number}")).text("bandwidth");
    assert!(text.contains("Listeners") && !text.contains("twice"), "{text}");
}
