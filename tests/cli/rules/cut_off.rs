//! Where the capture or the peer cuts a stream off or reorders it, its sender has made no mistake.

use std::time::Duration;

use super::case::Steps;
use crate::support::*;

fn assert_quiet(frames: Frames) {
    let findings = frames.save().findings();
    assert!(findings.iter().all(|row| row["severity"] == "note"), "{findings:?}");
}

/// A subscriber that writes its packets in pieces, as MQTT.js does over WebSocket.
fn piecemeal(tap: &Capture) -> Connection {
    let mut c = tap.connect();
    c.open(V5, "panel").listen(V5, "#", 1).server(V5.publish("a", "on").qos(1, 4));
    c.client([0x40]).client([2]).client([0, 4]).wait(1.0).client([0xe0]).client([2]);
    c
}

#[test]
fn the_start_of_the_next_packet_is_no_part_of_an_acknowledgement() {
    let tap = Capture::new();
    let client = piecemeal(&tap).client([0]).reset(Server).wait(600.0).address(Client);
    let other = tap.connect().open(V5, "pump").address(Client);
    assert_quiet(tap.frames().keep(|frame| [client, other].contains(&frame.from)));
    let accusations = tap.save().accusations();
    assert!(accusations.is_empty(), "{accusations:?}");
}

#[test]
fn a_fin_that_answers_the_brokers_leaves_no_packet_unfinished() {
    let tap = Capture::new();
    let client = piecemeal(&tap).close(Server).address(Client);
    assert_quiet(tap.frames().only_from(client));
    let mut skewed = tap.frames();
    for frame in skewed.0.iter_mut().filter(|it| it.from == BROKER) {
        frame.time += Duration::from_millis(700);
    }
    skewed.0.sort_by_key(|frame| frame.time);
    assert_quiet(skewed);
}

#[test]
fn an_answer_before_a_sides_first_captured_byte_is_not_missed() {
    let tap = Capture::new();
    let mut c = tap.connect();
    c.open(V311, "panel").listen(V311, "#", 1);
    let message = c.server(V311.publish("hall/light", "on").qos(1, 4)).last_write_frame();
    c.client(V311.puback(4));
    (0..3).for_each(|_| _ = c.wait(20.0).ping());
    let frames = tap.frames().start_at(message);
    assert_quiet(frames.keep(|it| !it.payload.is_empty() && it.payload[0] != 0x40));
}

#[test]
fn a_delivery_that_is_stamped_early_counts_for_every_filter() {
    let tap = Capture::new();
    let (mut panel, mut switch) = (tap.connect(), tap.connect());
    panel.open(V311, "panel").listen(V311, "hall/+", 1).listen(V311, "hall/#", 1);
    switch.open(V311, "switch").wait(5.0);
    for id in 1..4 {
        let message = || V311.publish("hall/light", id.to_string()).qos(1, id);
        let is_early = id == 3;
        panel.write_if(is_early, Server, message());
        switch.client(message()).server(V311.puback(id));
        panel.write_if(!is_early, Server, message()).client(V311.puback(id));
    }
    panel.wait(30.0).ping().wait(30.0).ping();
    assert_quiet(tap.frames());
}

#[test]
fn answers_that_come_before_the_clients_first_frame_were_asked_for() {
    let tap = Capture::new();
    let broker = (BROKER.ip(), 21_883).into();
    tap.connect_between(device_address(0), broker).open(V5, "panel").listen(V5, "#", 1);
    let mut frames = tap.frames();
    frames.0.sort_by_key(|frame| frame.from != broker);
    assert_eq!(frames.save().packets().len(), 4);
    assert_quiet(frames);
}

#[test]
fn a_skewed_clock_is_no_wait_for_a_delivery() {
    let tap = Capture::new();
    let (mut panel, mut switch) = (tap.connect(), tap.connect());
    panel.open(V311, "panel").listen(V311, "hall/#", 1);
    switch.open(V311, "switch").wait(5.0);
    let message = |id| V311.publish("hall/light", "on").qos(1, id);
    switch.client(message(1)).server(V311.puback(1));
    panel.server(message(1));
    switch.client(message(2)).server(V311.puback(2));
    panel.send(Client, V311.puback(1));
    let mut frames = tap.frames();
    let from_clients = frames.0.iter_mut().filter(|it| it.from != BROKER);
    from_clients.for_each(|frame| frame.time += Duration::from_secs(2));
    assert_quiet(frames);
}
