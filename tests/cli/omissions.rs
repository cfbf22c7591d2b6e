//! `bandwidth` and the page count what an incomplete capture declares, and say what they leave out.

use crate::bandwidth::{client, parts, plant, sum};
use crate::support::*;

/// Ethernet, IP and TCP headers, and the first bytes of each segment.
const SNAP_LENGTH: usize = 80;
const LONG_TOPIC: &str = "plant/gebäude-nord/温度-2/meter-2/active-energy-import";

/// Checks that text, JSON, CSV and the page all say it.
fn assert_told(file: &CaptureFile, words: &str) {
    let texts = [
        file.text("bandwidth"),
        file.text("bandwidth --by topic"),
        file.run("bandwidth --format json").stderr,
        file.run("bandwidth --by part --format csv").stderr,
        file.text("report -o -"),
    ];
    for text in texts.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")) {
        assert!(text.contains(words), "`{words}` is not in: {text}");
    }
}

/// Forty messages of 100 bytes at QoS 1, so many to a segment.
fn meter(version: Version, per_segment: usize) -> Frames {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(version.connect("m")).server(version.connack(0));
    for ids in Vec::from_iter(1..=40).chunks(per_segment) {
        let publish = |&id| version.publish(LONG_TOPIC, [b'x'; 100]).qos(1, id).bytes();
        device.client(ids.iter().flat_map(publish).collect::<Vec<_>>());
        ids.iter().for_each(|&id| _ = device.server(version.puback(id)));
    }
    capture.frames()
}

#[test]
fn a_whole_capture_leaves_nothing_out() {
    assert_eq!(plant().save().run("bandwidth --format json").stderr, "");
}

#[test]
fn a_publish_that_is_cut_inside_its_topic_counts_as_its_lengths_declare() {
    let (whole, cut) = (meter(V311, 1).save(), meter(V311, 1).snaplen(SNAP_LENGTH).save());
    assert_eq!(parts(&cut, ""), parts(&whole, ""));
    assert_eq!(cut.rows("bandwidth"), whole.rows("bandwidth"));
    assert_eq!(cut.packets()[2]["payload_size"], 100);
    assert_told(&cut, "The snap length cut frames of 1 session.");
    assert!(cut.text("bandwidth").contains("QoS 1 acknowledgements are"));
}

#[test]
fn without_its_property_length_the_rest_of_a_publish_is_unknown() {
    let file = meter(V5, 1).snaplen(SNAP_LENGTH).save();
    let parts = parts(&file, "");
    assert_eq!(parts["topic-names"], 40 * LONG_TOPIC.len() as i64);
    assert_eq!((parts.get("payload"), parts["unknown"]), (None, 40 * 108));
    assert_told(&file, "What 4.3 kB held is unknown");
}

#[test]
fn packets_behind_the_cut_are_unknown_and_no_saving_rests_on_them() {
    let (whole, cut) = (meter(V311, 2).save(), meter(V311, 2).snaplen(SNAP_LENGTH).save());
    let [sent, counted] = [&whole, &cut].map(|file| sum(&file.rows("bandwidth"), "mqtt_bytes"));
    assert_eq!(parts(&cut, "")["unknown"], sent - counted);
    // The first packet of each segment is found again after the cut.
    assert_eq!(sum(&cut.rows("bandwidth"), "payload_bytes"), 20 * 100);
    assert!(whole.text("bandwidth").contains("Savings, counting"));
    let text = cut.text("bandwidth");
    assert!(
        !text.contains("Savings, counting") && text.contains("Savings leave out 1 client"),
        "{text}"
    );
}

#[test]
fn missed_frames_are_told_and_many_of_them_withhold_savings() {
    let missing = |count: usize| {
        let frames = meter(V311, 1);
        let publishes: Vec<_> = frames
            .with_payload()
            .into_iter()
            .filter(|&it| frames.get(it).payload.len() > 100)
            .collect();
        publishes.into_iter().rev().step_by(2).take(count).fold(frames, Frames::drop_frame).save()
    };
    assert_told(&missing(1), "The capture lacks 164 B in 1 gap");
    assert!(missing(1).text("bandwidth").contains("Savings, counting"));
    assert!(!missing(5).text("bandwidth").contains("Savings, counting"));
}

#[test]
fn one_direction_is_told_and_gets_no_saving() {
    let file = meter(V311, 1).only_from(device_address(0)).save();
    assert_told(&file, "only one direction of 1 session");
    assert!(!file.text("bandwidth").contains("Savings, counting"));
}

#[test]
fn a_guessed_version_is_told() {
    let frames = meter(V5, 1);
    let start = frames.with_payload()[2];
    let file = frames.start_at(start).save();
    assert_told(&file, "The payload of 40 messages rests on a guess");
    assert_eq!(file.run("bandwidth --format json --mqtt-version 5.0").stderr, "");
}

#[test]
fn tls_on_an_unnamed_port_is_told_until_it_is_named() {
    let capture = Capture::new();
    client(&capture, "plain");
    let mut secure = capture.connect_between(device_address(9), "192.0.2.1:8884".parse().unwrap());
    let body = [hex("03 03"), vec![7; 32], hex("00 00 02 C0 2F 01 00")].concat();
    secure.client([hex("16 03 01 00 2D 01 00 00 29"), body].concat());
    secure.client([hex("17 03 03 03 E8"), vec![9; 1000]].concat());
    let file = capture.save();
    let total = |options| sum(&file.rows(&format!("bandwidth {options}")), "ip_bytes");
    let left_out = (total("--port 8884") - total("")) as f64 / 1000.0;
    assert_told(
        &file,
        &format!("{left_out:.1} kB of TLS on port 8884. If it is MQTT, count it with --port 8884."),
    );
    assert!(!file.text("bandwidth --port 8884").contains("leave out"));
}
