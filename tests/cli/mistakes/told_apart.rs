//! Mistakes whose bytes also fit another cause, or two.

use super::AFTER;
use super::maker::Writes;
use crate::support::*;

const JSON: &str = r#"{"temp":21.5}"#;

fn after(payload: &str) -> Writes {
    AFTER.map(|topic| V311.publish(topic, payload).bytes()).into()
}

/// The writes follow CONNECT, unless they begin with one.
fn capture_of(writes: &[Vec<u8>], silence: f64) -> CaptureFile {
    let capture = Capture::new();
    let mut device = capture.connect();
    if writes[0][0] != 0x10 {
        device.client(V311.connect("pump")).server(V311.connack(0));
    }
    for write in writes {
        device.client(write.clone());
    }
    device.wait(silence).close(Client);
    capture.save()
}

fn accused(file: &CaptureFile) -> Vec<String> {
    file.accusations().iter().map(|it| it["rule"].as_str().unwrap().to_owned()).collect()
}

/// Expects the one finding, the packets of `after`, and no byte counted twice.
#[track_caller]
fn assert_named(rule: &str, writes: Writes) {
    let file = capture_of(&writes, 0.0);
    assert_eq!(accused(&file), [rule]);
    let packets = file.packets();
    let last: Vec<_> = packets[packets.len() - 3..].iter().map(|it| &it["topic"]).collect();
    assert_eq!(last, AFTER);
    let counted = packets.iter().filter(|it| it["type"] != "CONNECT" && it["sender"] == "client");
    let counted: u64 = counted.map(|it| it["size"].as_u64().unwrap()).sum();
    assert!(counted <= writes.concat().len() as u64, "{counted} bytes are counted");
}

fn then_json(faulty: Writes) -> Writes {
    [faulty, after(JSON)].concat()
}

fn miscounted(packet: impl Encode, by: i8) -> Vec<u8> {
    let mut bytes = packet.bytes();
    bytes[1] = bytes[1].wrapping_add_signed(by);
    bytes
}

/// Each packet as several writes, cut at these offsets.
fn in_pieces(packets: Writes, cuts: &[usize]) -> Writes {
    let pieces = |packet: &Vec<u8>| {
        let inner = cuts.iter().copied().filter(|&cut| cut < packet.len());
        let ends: Vec<_> = [0].into_iter().chain(inner).chain([packet.len()]).collect();
        ends.windows(2).map(|pair| packet[pair[0]..pair[1]].to_vec()).collect::<Writes>()
    };
    packets.iter().flat_map(pieces).collect()
}

fn byte_by_byte(packets: Writes) -> Writes {
    packets.concat().into_iter().map(|byte| vec![byte]).collect()
}

#[test]
fn text_that_ends_in_a_number_shows_no_second_mistake() {
    for (topic, payload) in [("plant/state", "temp=33.1"), ("plant/node7", "")] {
        let faulty = miscounted(V311.publish(topic, payload), -1);
        assert_named("remaining-length-mismatch", then_json(vec![faulty]));
    }
}

#[test]
fn a_client_id_that_ends_in_digits_begins_no_publish() {
    let connect = || V311.connect("fw-12920").will("plant/pump/state", "offline", 0);
    assert_named("remaining-length-mismatch", then_json(vec![miscounted(connect(), -2)]));
    assert_named("remaining-length-includes-header", then_json(vec![miscounted(connect(), 2)]));
}

#[test]
fn the_header_that_is_counted_may_be_shorter_than_the_one_sent() {
    let body = [string("a/b"), vec![b'x'; 16_378]].concat();
    let faulty = [vec![0x30], varint(body.len() + 3), body].concat();
    assert_named("remaining-length-includes-header", then_json(vec![faulty]));
}

#[test]
fn a_plain_byte_that_wrapped_is_found_inside_a_segment() {
    let body = [string("plant/log"), vec![b'x'; 389]].concat();
    let faulty = [vec![0x30, body.len() as u8], body].concat();
    assert_named("remaining-length-encoding", vec![then_json(vec![faulty]).concat()]);
}

#[test]
fn a_request_that_breaks_off_has_no_wrong_lengths() {
    let begun = V311.subscribe(1, &[("plant/pump/command", 0)]).bytes()[..16].to_vec();
    assert_named("short-write", then_json(vec![begun]));
    let begun = V311.connect("pump-station").bytes()[..18].to_vec();
    assert_eq!(accused(&capture_of(&[begun], 90.0)), ["unfinished-packet"]);
}

#[test]
fn a_long_packet_is_unfinished_too() {
    let begun = V311.publish("plant/log", "x".repeat(20_000)).bytes()[..7_500].to_vec();
    assert_eq!(accused(&capture_of(&[begun], 90.0)), ["unfinished-packet"]);
}

#[test]
fn mixed_writes_are_found_after_tcp_has_joined_them() {
    let packet = V311.publish("plant/pump/state", JSON).bytes();
    let other = V311.publish("plant/valve", "open").bytes();
    for cut in [1, 4, 10, 24] {
        let (head, tail) = packet.split_at(cut);
        let mixed = [head, &other, tail].concat();
        assert_named("interleaved-write", vec![then_json(vec![mixed]).concat()]);
    }
    for cut in [10, 22] {
        assert_named("short-write", vec![then_json(vec![packet[..cut].to_vec()]).concat()]);
    }
}

#[test]
fn a_ping_is_found_anywhere_in_a_long_packet() {
    let packet = V311.publish("plant/log", "jump ".repeat(4_000) + "ju").bytes();
    for cut in [6, 12_000] {
        let (head, tail) = packet.split_at(cut);
        let file = capture_of(&[head.to_vec(), PINGREQ.to_vec(), tail.to_vec()], 30.0);
        assert_eq!(accused(&file), ["interleaved-write"]);
    }
}

#[test]
fn a_modem_prompt_is_no_packet_and_no_payload() {
    // As a header, the prompt spans the 32 bytes after it.
    let spanned = V311.publish("plant/pump/temp", JSON).bytes();
    assert_eq!(spanned.len(), 32);
    assert_named("stray-bytes", then_json(vec![b"> ".to_vec(), spanned]));
    for packet in [V311.publish("plant/door", "is open").bytes(), V311.connect("pump").bytes()] {
        assert_named("stray-bytes", then_json(vec![[packet, b"> ".to_vec()].concat()]));
    }
}

#[test]
fn a_zero_after_a_ping_is_a_stray_unless_lengths_have_16_bits() {
    let ping = vec![0xc0, 0, 0];
    assert_named("stray-bytes", then_json(vec![ping.clone()]));
    let mut wide = V311.publish("plant/temp", JSON).bytes();
    wide.insert(1, 0);
    let file = capture_of(&then_json(vec![wide, ping]), 0.0);
    assert_eq!(accused(&file), ["remaining-length-encoding"; 2]);
}

#[test]
fn a_swallowed_header_with_a_write_of_its_own_is_counted_once() {
    for payload in [JSON, "21.5"] {
        let faulty = miscounted(V311.publish("plant/temp", payload), 2);
        for cuts in [&[2][..], &[1, 2, 4]] {
            let writes = in_pieces([vec![faulty.clone()], after(payload)].concat(), cuts);
            assert_named("remaining-length-includes-header", writes);
        }
    }
}

#[test]
fn a_faulty_packet_is_no_stray_when_the_next_comes_in_pieces() {
    let faulty = V311.subscribe(1, &[("plant/#", 0)]).first_byte(0x83).bytes();
    assert_named("reserved-flags", in_pieces(then_json(vec![faulty]), &[1, 2, 4]));
}

#[test]
fn a_sender_of_single_bytes_is_heard_out() {
    let faulty = miscounted(V311.unsubscribe(1, &["plant/pump/command"]), -3);
    assert_named("remaining-length-mismatch", byte_by_byte(then_json(vec![faulty])));
    let begun = V311.publish("plant/pump/state", JSON).bytes()[..19].to_vec();
    assert_named("short-write", byte_by_byte(then_json(vec![begun])));
}

#[test]
fn hex_text_is_known_one_digit_at_a_time() {
    let digits = V311.connect("modem").bytes().into_iter().map(|byte| format!("{byte:02x}"));
    let capture = Capture::new();
    let mut device = capture.connect();
    for write in byte_by_byte(digits.map(String::into_bytes).collect()) {
        device.client(write);
    }
    device.close(Server);
    assert_eq!(accused(&capture.save()), ["wrong-protocol"]);
}

#[test]
fn the_same_words_again_show_a_missing_identifier() {
    let faulty = raw_packet(0x32, [string("plant/say"), b"hello world".to_vec()].concat());
    let rules = capture_of(&vec![faulty; 3], 0.0).rules();
    assert!(rules.iter().any(|rule| rule == "missing-packet-id"), "{rules:?}");
}
