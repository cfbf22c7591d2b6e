//! `bandwidth`: every grouping adds up, and the text says what matters.

use std::collections::{BTreeMap, HashSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::*;

/// Ten minutes of three habits: a short keep-alive, a connection for each message, and long topics at QoS 2.
pub fn plant() -> Capture {
    let capture = Capture::new();
    let (mut pump, mut meter) = (capture.connect(), capture.connect());
    pump.client(V311.connect("pump-7").keep_alive(20)).wait(0.044).server(V311.connack(0));
    meter.client(V5.connect("meter-2").keep_alive(60)).wait(0.02).server(V5.connack(0));
    for round in 1..=30 {
        pump.wait(20.0).client(PINGREQ).server(PINGRESP);
        if round % 10 == 0 {
            pump.client(V311.publish("plant/pump-7/state", "running"));
        }
        let reading =
            V5.publish("plant/building-north/floor-2/meter-2/active-energy-import", "1234.5");
        meter.send(Client, reading.qos(2, round)).send(Server, V5.pubrec(round));
        meter.send(Client, V5.pubrel(round)).server(V5.pubcomp(round));
        if round % 3 == 0 {
            let mut door = capture.connect();
            door.client(V311.connect("door-1")).server(V311.connack(0));
            door.client(V311.publish("door/1", "1")).client(V311.disconnect()).close(Client);
        }
    }
    capture
}

/// A connected client.
pub fn client(capture: &Capture, id: &str) -> Connection {
    let mut connection = capture.connect();
    connection.client(V5.connect(id).keep_alive(0)).server(V5.connack(0));
    connection
}

pub fn sum(rows: &[Value], column: &str) -> i64 {
    rows.iter().map(|row| row[column].as_i64().unwrap()).sum()
}

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

/// The parts that are not empty.
pub fn parts(file: &CaptureFile, arguments: &str) -> BTreeMap<String, i64> {
    let rows = file.rows(&format!("bandwidth --by part {arguments}"));
    let part =
        |row: &Value| (row["key"].as_str().unwrap().to_owned(), row["bytes"].as_i64().unwrap());
    rows.iter().map(part).filter(|(_, bytes)| *bytes != 0).collect()
}

#[test]
fn the_overview_answers_on_one_screen() {
    let text = plant().save().text("bandwidth");
    assert!(text.lines().all(|line| line.chars().count() <= 80));
    insta::assert_snapshot!(text);
}

#[test]
fn each_grouping_has_a_table() {
    let file = plant().save();
    let tables = [
        "client",
        "session --top 3",
        "topic",
        "topic --depth 1",
        "type --sort packets",
        "time --interval 2m",
        "part",
    ];
    insta::assert_snapshot!(
        tables
            .map(|by| format!("$ --by {by}\n{}", file.text(&format!("bandwidth --by {by}"))))
            .join("\n")
    );
}

#[test]
fn each_grouping_has_columns_for_programs() {
    let file = plant().save();
    let tables = [
        "",
        "--by session --sort key",
        "--by topic --sort key",
        "--by type",
        "--by time --interval 5m",
        "--by part",
    ];
    insta::assert_snapshot!(
        tables
            .map(|by| format!("$ {by}\n{}", file.text(&format!("bandwidth --format csv {by}"))))
            .join("\n")
    );
}

#[test]
fn every_byte_is_in_the_part_that_it_was_spent_on() {
    let capture = Capture::new();
    let mut device = client(&capture, "d");
    device.client(V5.subscribe(1, &[("a", 1)])).server(V5.suback(1, &[1]));
    device.client(V5.publish("a/b", "hello").qos(1, 2).with(property::user("k", "v")));
    let publish = device.last_write_frame();
    device
        .server(V5.puback(2))
        .client(PINGREQ)
        .server(PINGRESP)
        .client(V5.disconnect())
        .close(Client);
    let file = capture.frames().retransmit(publish, publish).double(publish).save();

    let expected = json!({
        "payload": 5, "topic-names": 3, "properties": 7, "framing": 2 + 2 + 2 + 1,
        "acknowledgements": V5.puback(2).bytes().len(), "subscriptions": 9 + 6, "keep-alive": 4,
        "setup": 16 + 5 + V5.disconnect().bytes().len() + 2 * 48 + 2 * 40, "tcp-ip-headers": (2 * 9 + 2) * 40, "retransmissions": 40 + 22,
    });
    assert_eq!(json!(parts(&file, "")), expected);
}

#[test]
fn layers_around_mqtt_have_parts_of_their_own() {
    let secure = "--keylog captures/transports/websocket-tls.keys";
    for (name, arguments, expected, absent) in [
        ("websocket-tls", secure, ["tls-handshake", "tls-records", "websocket"], "undecoded"),
        ("websocket-tls", "", ["tls-handshake", "setup", "undecoded"], "payload"),
        ("websocket-deflate", "", ["websocket", "compression", "payload"], "undecoded"),
    ] {
        let file = CaptureFile::at(format!("captures/transports/{name}.pcap"));
        let parts = parts(&file, arguments);
        assert_eq!(parts.values().sum::<i64>(), sum(&file.rows("bandwidth"), "ip_bytes"));
        assert!(
            expected.iter().all(|&part| parts.contains_key(part)) && !parts.contains_key(absent),
            "{name}: {parts:?}"
        );
    }
}

#[test]
fn a_client_without_an_id_is_known_by_its_address() {
    let capture = Capture::new();
    for (port, id) in [(1, ""), (2, ""), (3, "192.0.2.9")] {
        let mut device = capture.connect_between(([192, 0, 2, 9], 40_000 + port).into(), BROKER);
        device.client(V311.connect(id)).server(V311.connack(0)).close(Client);
    }
    let rows = capture.save().rows("bandwidth --by client");
    assert_eq!(column(&rows, "key"), json!(["192.0.2.9", "192.0.2.9"]));
    assert_eq!(
        (column(&rows, "key_is_address"), column(&rows, "sessions")),
        (json!([true, false]), json!([2, 1]))
    );
}

#[test]
fn a_short_capture_or_a_single_burst_is_not_projected() {
    let capture = Capture::new();
    let mut steady = client(&capture, "steady");
    steady.wait(200.0).client(V5.publish("a", [0; 100]));
    assert_eq!(column(&capture.save().rows("bandwidth"), "projected_day_bytes"), json!([null]));

    client(&capture, "burst");
    steady.wait(664.0).client(V5.publish("a", [0; 100]));
    let rows = capture.save().rows("bandwidth");
    assert_eq!(
        column(&rows, "projected_day_bytes"),
        json!([sum(&rows[..1], "ip_bytes") * 100, null])
    );
}

#[test]
fn a_clock_that_jumps_by_years_is_neither_listed_nor_projected() {
    let capture = Capture::new();
    let mut device = client(&capture, "d");
    device.wait(10.0).client(V5.publish("a", "1")).wait(3e8).client(V5.publish("a", "2"));
    let file = capture.save();
    assert_eq!(file.rows("bandwidth --by time --interval 1s").len(), 12);
    assert!(file.rows("bandwidth --by time").len() <= 60);
    let text = file.text("bandwidth");
    assert!(
        text.contains("in 10 s from") && text.contains("1 jump") && !text.contains("month"),
        "{text}"
    );
}

#[test]
fn a_filter_on_packets_leaves_only_mqtt_bytes() {
    let file = plant().save();
    let rows = file.rows("bandwidth --by client --topic door/#");
    assert_eq!(
        (column(&rows, "key"), column(&rows, "ip_bytes")),
        (json!(["door-1"]), json!([null]))
    );
    assert_eq!(parts(&file, "--topic door/#").values().sum::<i64>(), sum(&rows, "mqtt_bytes"));
    assert!(file.text("bandwidth --topic door/#").contains("Only MQTT bytes"));
}

#[test]
fn captured_names_stay_text() {
    let capture = Capture::new();
    client(&capture, "=1+1\x1b[2J").client(V5.publish("@SUM(A1),\x07", "x"));
    let file = capture.save();
    for arguments in ["", "--by client", "--by session", "--by topic"] {
        assert!(!file.text(&format!("bandwidth {arguments}")).contains(['\x1b', '\x07']));
    }
    assert!(file.text("bandwidth --by client --format csv").contains("\n'=1+1\\x1b[2J,"));
    assert!(file.text("bandwidth --by topic --format csv").contains("\n\"'@SUM(A1),\\x07\","));
}

#[test]
fn more_topics_than_memory_holds_are_all_listed_exactly_and_in_order() {
    const TOPICS: usize = 700;
    let capture = Capture::new();
    let mut device = client(&capture, "d");
    for number in (0..TOPICS).chain(0..TOPICS) {
        device.send(Client, V5.publish(format!("{number:030000}"), vec![0; number]));
    }
    let (file, sizes) = (capture.save(), (0..TOPICS).map(|number| 2 * number));
    let payloads = |order| {
        column(&file.rows(&format!("bandwidth --by topic --sort {order}")), "payload_bytes")
    };
    assert_eq!(payloads("bytes"), sizes.clone().rev().collect::<Value>());
    assert_eq!(payloads("key"), sizes.collect::<Value>());
}

/// Three clients talk at random; then frames are lost, swapped, repeated and doubled.
fn damaged(seed: u64) -> (Frames, i64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let capture = Capture::new();
    let mut devices = ["a", "b", "c"].map(|id| client(&capture, id));
    for id in 1..40 {
        let (device, side) = (&mut devices[random.usize(..3)], [Client, Server][random.usize(..2)]);
        let size = random.usize(..6000) >> random.u8(..8);
        let publish = V5.publish(format!("t/{}", random.u8(..5)), vec![b'x'; size]);
        match random.u8(..4) {
            0 => device.client(PINGREQ).server(PINGRESP),
            1 => device.send(side, publish.qos(1, id)).write(side.other(), V5.puback(id)),
            _ => device.write(side, publish),
        };
        capture.wait(random.f64());
    }
    devices[0].client(V5.disconnect()).close(Client);

    // The openings stay whole, so that every frame belongs to a session.
    let (mut frames, opening) = (capture.frames(), 3 * 7);
    for _ in 0..random.u8(..25) {
        let number = random.u64(opening + 1..frames.0.len() as u64 - 6);
        frames = match random.u8(..3) {
            0 => frames.drop_frame(number),
            1 => frames.swap(number, number + random.u64(1..4)),
            _ => {
                // Every datagram needs an identity of its own, or it would be taken for a double. 0 and 1 are none.
                let mut frames = frames.retransmit(number, number + 1);
                let is_unused = |&id: &u16| frames.0.iter().all(|frame| frame.ip_id != id);
                frames.0[number as usize + 1].ip_id = (2..=u16::MAX).find(is_unused).unwrap();
                frames
            }
        };
    }
    let total_length = |bytes: Vec<u8>| i64::from(u16::from_be_bytes([bytes[16], bytes[17]]));
    let ip_bytes = frames.0.iter().map(Frame::ethernet).map(total_length).sum();
    for _ in 0..random.u8(..10) {
        let number = random.u64(1..=frames.0.len() as u64);
        frames = frames.double(number);
    }
    (frames, ip_bytes)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_grouping_and_the_partition_add_up_on_damaged_traffic(seed: u64) {
        let (frames, ip_bytes) = damaged(seed);
        let file = frames.save();
        let packets = file.packets();
        let publishes: Vec<_> = packets.iter().filter(|packet| packet["type"] == "PUBLISH").cloned().collect();
        let payload: i64 = publishes.iter().filter_map(|packet| packet["payload_size"].as_i64()).sum();

        for by in ["client", "session", "time", "time --interval 250ms", "type", "topic", "topic --depth 1"] {
            let rows = file.rows(&format!("bandwidth --by {by}"));
            let covered = if by.starts_with("topic") { &publishes } else { &packets };
            let mut expected = vec![("packets", covered.len() as i64), ("mqtt_bytes", sum(covered, "size")), ("payload_bytes", payload)];
            expected.extend(rows[0].get("ip_bytes").map(|_| ("ip_bytes", ip_bytes)));
            for (name, total) in expected {
                prop_assert_eq!(sum(&rows, name), total, "{} by {}", name, by);
                prop_assert_eq!(sum(&rows, &format!("up_{name}")) + sum(&rows, &format!("down_{name}")), total);
            }
        }

        let parts = parts(&file, "");
        prop_assert_eq!(parts.values().sum::<i64>(), ip_bytes);
        prop_assert!(parts.values().all(|&bytes| bytes > 0));
        // A remainder would make any partition add up, so the payload is also counted by its bytes.
        let mut captured = HashSet::new();
        for frame in &frames.0 {
            let filler = (0..).zip(&frame.payload).filter(|&(_, &byte)| byte == b'x');
            captured.extend(filler.map(|(offset, _)| (frame.from, frame.to, frame.seq.wrapping_add(offset))));
        }
        // A segment that comes after its gap was given up counts as a retransmission.
        let unread: i64 = ["unknown", "retransmissions"].iter().filter_map(|&part| parts.get(part)).sum();
        // A byte of a length may look like filler.
        let beyond_payload = captured.len() as i64 - parts["payload"];
        prop_assert!((0..=unread + publishes.len() as i64).contains(&beyond_payload), "{:?}", parts);
    }
}
