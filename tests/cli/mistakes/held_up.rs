//! A packet that the peer or the path keeps its sender from finishing is no mistake of the sender's.

use crate::support::*;

/// Sends the start of a sound packet, lets `rest` happen, and returns what the sender is accused of.
fn accused(rest: impl FnOnce(&mut Connection, &[u8])) -> Vec<String> {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("camera").keep_alive(0)).server(V311.connack(0));
    let packet = V311.publish("camera/log", format!("[{}]", [r#"{"a":1}"#; 900].join(","))).bytes();
    device.client(&packet[..300]);
    rest(&mut device, &packet[300..]);
    capture.wait(60.0);
    capture.connect().client(V311.connect("clock"));
    capture.save().accusations().iter().map(|it| it["rule"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_sender_that_stops_by_itself_is_blamed() {
    assert_eq!(accused(|device, _| _ = device.wait(20.0).close(Server)), ["unfinished-packet"]);
}

#[test]
fn the_broker_hangs_up_inside_it() {
    assert_eq!(accused(|device, rest| _ = device.client(&rest[..700]).reset(Server)), [""; 0]);
    assert_eq!(accused(|device, _| _ = device.close(Server)), [""; 0]);
}

#[test]
fn the_link_dies_inside_it() {
    // Seen at the device, which sends again in vain, and at the broker, whose FIN gets no answer.
    assert_eq!(accused(|device, rest| _ = device.unanswered(Client, &rest[..700], 7)), [""; 0]);
    assert_eq!(accused(|device, _| _ = device.wait(20.0).fin(Server)), [""; 0]);
}

#[test]
fn the_window_shuts_inside_it() {
    const WINDOW_FIELD: usize = 14 + 20 + 14;
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("camera").keep_alive(0)).server(V311.connack(0));
    device.client(&V311.publish("camera/log", "x".repeat(9_000)).bytes()[..300]);
    let last_ack = capture.frames().get(capture.frame_count()).ethernet();
    device.wait(20.0).close(Server);
    let mut pcap = capture.frames().to_pcap();
    let at = memchr::memmem::find(&pcap, &last_ack).unwrap();
    pcap[at + WINDOW_FIELD..][..2].fill(0);
    assert!(CaptureFile::holding(&pcap).accusations().is_empty());
}
