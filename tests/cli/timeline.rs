//! How the timeline reads.

use crate::support::property::*;
use crate::support::*;

fn two_devices() -> CaptureFile {
    let capture = Capture::new();
    let (mut lamp, mut pump) = (capture.connect(), capture.connect());
    lamp.client(V5.connect("lamp").with(session_expiry(300)).username("hall").password("secret"));
    pump.client(V311.connect("pump").will("pump/state", "offline", 1)).server(V311.connack(0));
    lamp.server(V5.connack(0).with(topic_alias_maximum(4))).wait(0.5);
    lamp.client(V5.publish("hall/lamp", "on").qos(1, 1).with(topic_alias(1))).server(V5.puback(1));
    pump.wait(1.0).client(V311.publish("pump/raw", [0, 1, 0xfe, 0xff]).retain());
    lamp.client(V5.publish("", "off").with(topic_alias(1)).with(user("by", "timer")));
    pump.client(V311.subscribe(1, &[("pump/set", 1)]).first_byte(0x80)).close(Server);
    lamp.client(PINGREQ).server(PINGRESP).client(V5.disconnect()).close(Client);
    capture.save()
}

#[test]
fn sessions_are_grouped() {
    let file = two_devices();
    assert_eq!(file.text(""), file.text("timeline"));
    insta::assert_snapshot!(file.text("timeline"));
}

#[test]
fn time_order_interleaves_them() {
    insta::assert_snapshot!(two_devices().text("timeline --order time"));
}

#[test]
fn hex_puts_each_field_beside_its_bytes() {
    insta::assert_snapshot!(two_devices().text("timeline --hex --session 1"));
}

#[test]
fn long_payloads_on_their_way_to_many_devices_stay_whole() {
    let (capture, firmware) = (Capture::new(), V311.publish("firmware", vec![7; 200_000]).bytes());
    let (most, last) = firmware.split_at(firmware.len() - 1000);
    let mut devices: Vec<_> = (0..250).map(|_| capture.connect()).collect();
    for (number, device) in devices.iter_mut().enumerate() {
        device.client(V311.connect(format!("pump-{number}")).resume());
        device.server(V311.connack_resumed()).server(most);
    }
    devices.iter_mut().for_each(|device| _ = device.server(last));
    let text = capture.save().text("timeline");
    assert_eq!(text.matches("PUBLISH").count(), 250);
    assert!(!text.contains("limit-reached"), "{text}");
}

#[test]
fn a_sparkplug_payload_of_many_segments_is_decoded() {
    // A metric named `t` with the string value `ok`, 2,000 times.
    let metric = [0x12, 9, 0x0a, 1, b't', 0x20, 12, 0x7a, 2, b'o', b'k'];
    let capture = Capture::new();
    let mut edge = capture.connect();
    edge.client(V311.connect("edge")).server(V311.connack(0));
    edge.client(V311.publish("spBv1.0/plant/NBIRTH/edge", metric.repeat(2000)));
    let text = capture.save().text("timeline");
    assert!(text.contains("t=\"ok\", t="), "{text}");
}

#[test]
fn a_long_sparkplug_certificate_names_the_metrics_that_a_filter_lets_through() {
    // An Int8 named `t` with the alias 7, and then the value 251 under that alias.
    let (birth, data) =
        ([0x12, 7, 0x0a, 1, b't', 0x10, 7, 0x20, 1], [0x12, 5, 0x10, 7, 0x50, 251, 1]);
    let capture = Capture::new();
    let mut host = capture.connect();
    host.client(V311.connect("host").resume()).server(V311.connack_resumed());
    host.server(V311.publish("$sparkplug/certificates/spBv1.0/g/NBIRTH/edge", birth.repeat(2000)));
    host.server(V311.publish("spBv1.0/g/NDATA/edge", data));
    let text = capture.save().text("timeline --topic spBv1.0/#");
    assert!(text.contains("t=-5") && !text.contains("NBIRTH"), "{text}");
}

#[test]
fn a_guessed_version_is_told_where_it_decides_the_payload() {
    let joined_late = |payload: &[u8]| {
        let capture = Capture::new();
        let mut device = capture.connect();
        device.client(V311.connect("a")).server(V311.connack(0));
        let start = capture.frame_count() + 1;
        (0..5).for_each(|_| _ = device.client(V311.publish("plant/level", payload)));
        capture.frames().start_at(start).save()
    };
    let ambiguous = joined_late(&[0, 42]);
    assert_eq!(ambiguous.text("timeline").matches("MQTT 5.0 is a guess").count(), 1);
    assert!(ambiguous.packets().iter().all(|packet| packet["version_guessed"] == true));
    assert_eq!(ambiguous.text("timeline --format csv").matches("[version guessed]").count(), 5);
    assert!(!ambiguous.text("timeline --mqtt-version 3.1.1").contains("guess"));
    assert!(!joined_late(b"42").text("timeline --format json").contains("guess"));
}

#[test]
fn every_row_names_its_client_once() {
    let text = CaptureFile::at("captures/mosquitto.pcap").text("timeline --format json");
    for (line, row) in text.lines().zip(json_lines(&text)) {
        assert!(row["client_id"].is_string() && row["client"].is_string(), "{line}");
        assert_eq!(line.matches(r#""client_id":"#).count(), 1, "{line}");
    }
}

#[test]
fn columns_stay_in_place_as_time_passes() {
    let text = CaptureFile::at("captures/fleet.pcap.gz").text("timeline --order time");
    let lines = text.lines().filter(|line| line.contains(" PING"));
    let columns: std::collections::BTreeSet<_> = lines.map(|line| line.find("PING")).collect();
    assert_eq!(columns.len(), 1);
}

#[test]
fn a_will_shows_its_qos_retain_flag_and_payload() {
    let capture = Capture::new();
    capture.connect().client(V311.connect("a").will("a/s", "off", 1).set_flags(0x20));
    let text = capture.save().text("timeline");
    assert!(text.contains("will on a/s QoS 1 retained, will payload off"), "{text}");
}
