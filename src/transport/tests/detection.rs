use super::kit::*;
use crate::model::Side::{Client, Server};
use crate::transport::{Context, Port, opening};

const GET: &[u8] = b"GET / HTTP/1.1\r\nHost: example\r\n\r\n";
const OK: &[u8] = b"HTTP/1.1 200 OK\r\n\r\nhello";

#[test]
fn a_connect_is_found_on_any_port_however_it_is_split_or_miswritten() {
    let sixteen_bit_length = [b"\x10\0", &CONNECT[1..]].concat();
    let wrong_flags = [b"\x12", &CONNECT[1..]].concat();
    for connect in [CONNECT, b"\x10\x10\0\x06MQIsdp\x03", &sixteen_bit_length, &wrong_flags] {
        for segment_len in [1, 3, 99] {
            let mut wire = Wire::new(Port::Other, true);
            wire.segment_len = segment_len;
            assert_eq!(
                opening(Port::Other, &connect[..segment_len.min(connect.len())], &wire.context),
                Some(Client)
            );
            wire.send(Client, connect);
            assert_eq!((wire.seen.recognised, wire.transport.held_bytes()), (true, 0));
            assert_eq!((&wire.seen.bytes[Client][..], wire.seen.chunks[0].0), (connect, 1));
        }
    }
}

#[test]
fn an_answer_that_overtakes_the_connect_is_kept() {
    let mut wire = Wire::new(Port::Other, true);
    assert_eq!(wire.send(Server, CONNACK).send(Client, CONNECT).seen.bytes.0, [CONNECT, CONNACK]);
}

#[test]
fn web_traffic_is_no_opening() {
    let context = Context::new(looks_like_mqtt);
    let chat = frame(Client, 0x82, b"hello");
    for payload in [GET, OK, &client_hello("h2"), &record(23, &[9; 40]), &chat, b"SSH-2.0", b""] {
        assert_eq!(opening(Port::Other, payload, &context), None, "{payload:?}");
    }
    for payload in [
        &upgrade(Client, "")[..],
        &client_hello("mqtt"),
        b"PROXY TCP4",
        &frame(Client, 0x82, PINGREQ),
    ] {
        assert_eq!(opening(Port::Other, payload, &context), Some(Client), "{payload:?}");
    }
    assert_eq!(opening(Port::Other, &frame(Server, 0x82, PUBLISH), &context), Some(Server));
}

#[test]
fn nothing_of_a_foreign_connection_is_passed_on() {
    let conversations = [
        (Port::Other, GET.to_vec(), OK.to_vec()),
        (Port::Mqtt, GET.to_vec(), OK.to_vec()),
        (Port::Other, client_hello("h2"), server_hello()),
        (Port::Other, [b"PROXY UNKNOWN\r\n", GET].concat(), OK.to_vec()),
        (
            Port::Other,
            [upgrade(Client, ""), frame(Client, 0x81, b"{}")].concat(),
            upgrade(Server, ""),
        ),
        (
            Port::Other,
            upgrade(Client, ""),
            [upgrade(Server, ""), frame(Server, 0x81, b"{}")].concat(),
        ),
    ];
    for (port, request, answer) in conversations {
        let mut wire = Wire::new(port, true);
        wire.send(Client, &request).send(Server, &answer);
        assert_eq!((wire.transport.is_foreign(), wire.seen), (true, Seen::default()));
    }
}

#[test]
fn a_greeting_that_a_plain_listener_does_not_return_is_passed_through() {
    for greeting in [client_hello("mqtt"), upgrade(Client, MQTT_SUBPROTOCOL)] {
        let endings: [fn(&mut Wire); 3] = [
            |wire| _ = wire.finish(),
            |wire| _ = wire.wake(31),
            |wire| _ = wire.send(Server, CONNACK),
        ];
        for ending in endings {
            let mut wire = Wire::new(Port::Mqtt, true);
            assert!(wire.send(Client, &greeting).wake(5).transport.is_waiting());
            ending(&mut wire);
            assert_eq!((wire.seen.recognised, &wire.seen.bytes[Client]), (false, &greeting));
        }
    }
}

#[test]
fn tls_on_a_plain_port_is_tls_if_answered_even_where_the_capture_lacks_the_answer() {
    let mut answered = Wire::new(Port::Mqtt, true);
    answered.send(Client, &client_hello("")).send(Server, &server_hello());
    let mut one_way = Wire::new(Port::Mqtt, true);
    one_way.send(Client, &client_hello("")).sent[Server] += 900;
    one_way.send(Client, &record(20, &[1]));
    for wire in [answered, one_way] {
        assert!(
            wire.seen.recognised && wire.seen.wrapping.tls.is_some() && wire.seen.chunks.is_empty()
        );
    }
}

#[test]
fn a_late_start_is_plain_tls_or_websocket_by_the_first_segment_that_shows_it() {
    let late = |segment: &[u8]| {
        let mut wire = Wire::new(Port::Mqtt, false);
        wire.send(Client, b"the tail of something").send(Client, segment);
        wire.seen
    };
    assert_eq!(late(PUBLISH).bytes[Client], [b"the tail of something", PUBLISH].concat());
    assert!(late(&[&[5; 9], &record(23, &[9; 40])[..]].concat()).wrapping.tls.is_some());
    assert_eq!(late(&frame(Client, 0x82, PUBLISH)).bytes[Client], PUBLISH);
    let mut unclear = Wire::new(Port::Mqtt, false);
    assert_eq!(unclear.send(Server, b"tail").wake(2).seen.bytes[Server], b"tail");
}

#[test]
fn plain_mqtt_to_a_tls_port_is_passed_through() {
    assert_eq!(Wire::new(Port::SecureMqtt, true).send(Client, CONNECT).seen.bytes[Client], CONNECT);
}
