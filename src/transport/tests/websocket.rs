use super::kit::*;
use crate::limits::transport::INFLATED_MESSAGE_BYTES;
use crate::model::NoticeKind::*;
use crate::model::Side::{self, Client, Server};
use crate::transport::Port;

fn upgraded(headers: &str) -> Wire {
    let mut wire = Wire::new(Port::Other, true);
    for side in Side::BOTH {
        wire.send(side, &upgrade(side, headers));
    }
    wire
}

#[test]
fn fragments_join_around_a_ping_and_only_the_last_ends_the_write() {
    let mut wire = upgraded(MQTT_SUBPROTOCOL);
    let frames =
        [(0x02, &CONNECT[..5]), (0x89, b"ping"), (0x80, &CONNECT[5..]), (0x88, b"\x03\xe8bye")];
    let seen = wire
        .send(Client, &frames.map(|(first, payload)| frame(Client, first, payload)).concat())
        .finish();
    assert_eq!(
        (&seen.bytes[Client][..], &seen.chunks[..]),
        (CONNECT, &[(3, false), (3, true)][..])
    );
    assert_eq!(seen.notices.last(), Some(&(Goodbye, "WebSocket close 1000 (normal): bye".into())));
}

#[test]
fn each_mistake_is_named_once_and_the_mqtt_is_still_read() {
    for (headers, first, framed_as, remark) in [
        ("", 0x82, Client, SubprotocolMissing),
        (MQTT_SUBPROTOCOL, 0x81, Client, TextFrame),
        (MQTT_SUBPROTOCOL, 0x82, Server, WebSocketBroken),
        (MQTT_SUBPROTOCOL, 0x80, Client, WebSocketBroken),
    ] {
        let mut wire = upgraded(headers);
        let seen = wire
            .send(
                Client,
                &[CONNECT, PINGREQ].map(|packet| frame(framed_as, first, packet)).concat(),
            )
            .finish();
        assert_eq!(
            (seen.remarks(), &seen.bytes[Client]),
            (vec![remark], &[CONNECT, PINGREQ].concat())
        );
    }
}

#[test]
fn a_refused_upgrade_is_a_session_and_may_be_tried_again() {
    let mut wire = Wire::new(Port::Other, true);
    wire.send(Client, &upgrade(Client, MQTT_SUBPROTOCOL))
        .send(Server, b"HTTP/1.1 401 Unauthorized\r\n\r\nno");
    assert_eq!((wire.seen.recognised, wire.seen.remarks()), (true, vec![UpgradeRefused]));
    wire.send(
        Client,
        &upgrade(Client, &format!("{MQTT_SUBPROTOCOL}Authorization: Bearer hunter2\r\n")),
    );
    wire.send(Server, &upgrade(Server, MQTT_SUBPROTOCOL))
        .send(Client, &frame(Client, 0x82, CONNECT));
    assert_eq!((&wire.seen.bytes[Client][..], wire.seen.accounted), (CONNECT, wire.sent));
    assert_eq!(wire.seen.remarks(), [UpgradeRefused, CleartextCredentials]);
    assert!(!format!("{:?}", wire.seen).contains("hunter2"));
}

#[test]
fn a_hole_in_a_frame_keeps_its_length_and_the_mask_in_step() {
    let mut wire = upgraded(MQTT_SUBPROTOCOL);
    let bytes = frame(Client, 0x82, CONNECT);
    let seen = wire.send(Client, &bytes[..8]).lose(Client, 3).send(Client, &bytes[11..]).finish();
    assert_eq!(seen.bytes[Client], [&CONNECT[..2], &CONNECT[5..]].concat());
    assert_eq!(seen.gaps[Client], [(2, Some(3))]);
}

#[test]
fn the_next_frame_is_found_after_a_gap_without_blame() {
    let mut wire = upgraded(MQTT_SUBPROTOCOL);
    wire.lose(Server, 500).send(Server, b"more of a payload");
    let seen =
        wire.send(Server, &[&b"its \x82 end"[..], &frame(Server, 0x82, PUBLISH)].concat()).finish();
    assert_eq!(
        (seen.remarks(), &seen.bytes[Server][..], &seen.gaps[Server][..]),
        (vec![], PUBLISH, &[(0, None)][..])
    );
}

#[test]
fn after_a_lost_compressed_message_only_those_that_do_not_refer_to_it_are_shown() {
    let (mut wire, mut deflater) = (upgraded(DEFLATE), Deflater::default());
    let [first, lost, again, fresh] = [CONNECT, PUBLISH, PUBLISH, PINGREQ]
        .map(|packet| frame(Client, 0xc2, &deflater.message(packet)));
    let seen = wire
        .send(Client, &first)
        .lose(Client, lost.len())
        .send(Client, &again)
        .send(Client, &fresh)
        .finish();
    assert_eq!((seen.remarks(), &seen.bytes[Client]), (vec![], &[CONNECT, PINGREQ].concat()));
}

#[test]
fn a_message_that_inflates_without_end_is_cut_off() {
    let (mut wire, mut deflater) = (upgraded(DEFLATE), Deflater::default());
    let megabyte = [&deflater.message(&vec![0; 1 << 20])[..], &[0, 0, 0xff, 0xff]].concat();
    let seen = wire.send(Server, &frame(Server, 0xc2, &megabyte.repeat(1000))).finish();
    assert_eq!(seen.remarks(), [LimitReached]);
    assert!(seen.bytes[Server].len() < INFLATED_MESSAGE_BYTES + (1 << 20));
}

/// A PUBLISH that takes three segments, with a topic too short to convince by itself.
fn long_publish() -> Vec<u8> {
    [&b"\x30\xb8\x17\0\x01t"[..], &[0xee; 2997]].concat()
}

#[test]
fn a_late_start_keeps_a_long_first_publish_on_any_port_from_either_side() {
    for (port, side) in
        [(Port::Mqtt, Client), (Port::Mqtt, Server), (Port::Other, Client), (Port::Other, Server)]
    {
        let mut wire = Wire::new(port, false);
        let seen = wire.send(side, &frame(side, 0x82, &long_publish())).finish();
        assert_eq!((seen.remarks(), &seen.bytes[side]), (vec![], &long_publish()));
    }
}

#[test]
fn a_late_start_finds_frames_after_a_long_wait() {
    let mut wire = Wire::new(Port::Mqtt, false);
    wire.send(Client, b"the tail of a frame").wake(60).send(Client, &frame(Client, 0x82, PUBLISH));
    assert!(wire.seen.wrapping.websocket.is_some() && wire.seen.bytes[Client].ends_with(PUBLISH));
    assert_eq!(wire.seen.gaps[Client], [(19, None)]);
}

#[test]
fn a_late_start_finds_a_client_that_writes_each_field_in_a_frame_of_its_own() {
    let mut wire = Wire::new(Port::Mqtt, false);
    PUBLISH.chunks(1).for_each(|byte| _ = wire.send(Client, &frame(Client, 0x82, byte)));
    assert_eq!(wire.finish().bytes[Client], PUBLISH);
}
