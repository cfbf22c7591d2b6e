//! Legal traffic that resembles a mistake.

use crate::support::*;

/// Sends each message at QoS 0, or at QoS 1 where it has an identifier, and expects no blame.
#[track_caller]
fn assert_legal(topic: &str, messages: impl IntoIterator<Item = (Option<u16>, Vec<u8>)>) {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("meter")).server(V311.connack(0));
    for (id, payload) in messages {
        let message = V311.publish(topic, payload);
        match id {
            Some(id) => device.client(message.qos(1, id)).server(V311.puback(id)),
            None => device.client(message),
        };
    }
    device.client(V311.disconnect()).close(Client);
    assert_eq!(capture.save().rules(), [""; 0]);
}

const JSON: &[u8] = br#"{"temp":21.5}"#;

#[test]
fn a_counter_before_a_reading_that_is_text_by_chance() {
    let counted = |reading: &'static [u8]| {
        (1..20_u16).map(move |count| (None, [&count.to_be_bytes(), reading].concat()))
    };
    // The float 47.3, and the 16-bit number 12,345.
    assert_legal("plant/flow", counted(b"B=33"));
    assert_legal("plant/flow", counted(b"09"));
}

#[test]
fn a_payload_that_opens_with_its_length_or_a_tag() {
    let len = JSON.len() as u8;
    for prefix in [&[0, len][..], &[len], &[0x0a, len], &[1]] {
        let payload = [prefix, JSON].concat();
        for ids in [[1, 2, 3, 4], [0x6162, 0x4f33, 0x7a41, 0x3539]] {
            for topic in ["plant/temp", "Küche/temp"] {
                assert_legal(topic, ids.map(|id| (Some(id), payload.clone())));
            }
        }
    }
}

#[test]
fn a_byte_order_mark_after_a_topic_that_is_not_ascii() {
    assert_legal("Küche/temp", [(None, ["\u{feff}".as_bytes(), JSON].concat())]);
}

#[test]
fn a_pause_after_the_first_byte_of_a_packet() {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("modem")).server(V311.connack(0));
    let next = V311.publish("plant/temp", "21.5").bytes();
    device.client(V311.publish("plant/alarm", "")).client(&next[..1]).wait(8.0).client(&next[1..]);
    device.client(V311.disconnect()).close(Client);
    let file = capture.save();
    assert_eq!(file.rules(), [""; 0]);
    assert_eq!(file.packets()[3]["topic"], "plant/temp");
}

#[test]
fn packets_after_a_label_in_a_payload() {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("tap")).server(V311.connack(0));
    let inner = [V311.publish("plant/temp", JSON).bytes(), PINGREQ.to_vec()].concat();
    let packet = V311.publish("tap/out", [b"captured:", &inner[..]].concat()).bytes();
    for cut in [2, packet.len() - inner.len()] {
        device.client(&packet[..cut]).client(&packet[cut..]).wait(8.0);
    }
    device.close(Client);
    let file = capture.save();
    assert_eq!(file.rules(), [""; 0]);
    assert_eq!(file.packets().len(), 4);
}
