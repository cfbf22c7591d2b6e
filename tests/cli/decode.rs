//! `decode`: pasted bytes, taken apart.

use serde_json::{Value, json};

use crate::support::*;

const CONNECT: &str = "10 15 00 04 4D 51 54 54 04 02 00 3C 00 09 64 65 6D 6F 2D 61 31 62 32";
const TUTORIAL: &str = "32 0F 00 0C 73 65 6E 73 6F 72 2F 74 65 6D 70 00 01 32 35 2E 35";

fn decode(arguments: &str) -> Outcome {
    Outcome::of(&mut mqttscope(&format!("decode {arguments}")))
}

fn rows(arguments: &str) -> Vec<Value> {
    json_lines(&decode(&format!("--format json {arguments}")).stdout)
}

fn rules(arguments: &str) -> Vec<Value> {
    rows(arguments).iter().filter_map(|row| row.get("rule").cloned()).collect()
}

fn from_input(text: impl AsRef<[u8]>) -> Outcome {
    let file = CaptureFile::holding(text.as_ref());
    Outcome::of(mqttscope("decode").stdin(std::fs::File::open(file.path()).unwrap()))
}

#[test]
fn sound_packets_are_taken_apart() {
    let outcome = decode(&format!("{CONNECT} 20 02 00 00 E0 00"));
    assert_eq!(outcome.status, Some(0));
    insta::assert_snapshot!(outcome.stdout);
}

#[test]
fn json_has_the_fields() {
    let [connect, connack, disconnect] = &rows(&format!("{CONNECT} 20 02 00 00 E0 00"))[..] else {
        panic!("expected three packets")
    };
    let fields = ["type", "size", "client_id", "keep_alive", "clean_session"];
    assert_eq!(
        json!(fields.map(|name| &connect[name])),
        json!(["CONNECT", 23, "demo-a1b2", 60, true])
    );
    assert_eq!(json!([connack["type"], connack["reason"]]), json!(["CONNACK", "accepted"]));
    assert_eq!(disconnect["type"], "DISCONNECT");
}

#[test]
fn a_lone_remaining_length_is_converted() {
    let outcome = decode("C1 02");
    assert_eq!((outcome.status, &*outcome.stdout), (Some(0), "Remaining Length c1 02 is 321\n"));
}

#[test]
fn two_wrong_lengths_are_both_named() {
    assert_eq!(rules(TUTORIAL), ["remaining-length-mismatch", "string-length-mismatch"]);
    let outcome = decode(TUTORIAL);
    assert_eq!(outcome.status, Some(1));
    assert!(outcome.stdout.contains("should begin 32 13 00 0b"));
    insta::assert_snapshot!(outcome.stdout);
}

#[test]
fn broken_packets_are_put_into_words() {
    let broken = [
        "30 08 00 03 61 2f 62 6f 6e c0 00",
        "30 06 00 03 61 2f 62 6f 6e c0 00",
        "30 00 07 00 03 61 2f 62 6f 6e",
        "30 07 03 00 61 2f 62 6f 6e",
        "30 07 00 09 61 2f 62 6f 6e",
        "30 20 00 03 61 2f 62 7b 22",
        "82 06 00 03 61 2f 62 00",
        "82 07 00 01 00 03 61 2f 62",
        "c0 01",
        "c0 00 0d 0a c0 00",
        "20 02 00 09",
        "10 0d 00 04 4d 51 54 54 04 03 00 3c 00 01 61",
    ];
    let finding = |bytes| {
        let text = decode(bytes).stdout;
        text.split("\n\n").find(|part| part.starts_with("error")).unwrap().trim_end().to_owned()
    };
    insta::assert_snapshot!(broken.map(finding).join("\n\n"));
}

#[test]
fn an_acknowledgement_without_codes_keeps_its_identifier() {
    assert_eq!(rules("--mqtt-version 3.1.1 90 02 00 01"), ["malformed-packet"]);
    assert_eq!(rules("--mqtt-version 5 90 03 00 01 00"), ["malformed-packet"]);
    assert_eq!(rules("--mqtt-version 5 b0 03 00 01 00"), ["malformed-packet"]);
    assert_eq!(rules("--mqtt-version 3.1.1 90 01 00"), ["missing-packet-id"]);
}

#[test]
fn a_suback_of_3_1_1_on_mqtt_5_needs_evidence() {
    assert_eq!(rules("--mqtt-version 5 90 03 00 01 01"), ["missing-property-length"]);
    let after_the_same_mistake = "--mqtt-version 5 90 03 00 01 01 90 03 00 02 00";
    assert_eq!(rules(after_the_same_mistake), ["missing-property-length"; 2]);
}

#[test]
fn one_bad_property_is_no_identifier() {
    let with = |bytes| rules(&format!("--mqtt-version 5 30 0a 00 03 61 2f 62 {bytes} 6f 6e"));
    assert_eq!(with("02 7f 00"), ["invalid-property"]);
    // As a list of properties, these would leave a NUL before the text.
    assert_eq!(with("01 7f 00"), ["packet-id-on-qos0"]);
}

#[test]
fn a_file_saved_on_windows_reads_the_same_or_says_why_not() {
    let saved = from_input(format!("\u{feff}{CONNECT} \r\n\r\nE0\u{a0}00\r\n"));
    assert_eq!(saved.stdout, decode(&format!("{CONNECT} E0 00")).stdout);
    let wide = from_input(CONNECT.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert!(wide.status == Some(2) && wide.stderr.contains("UTF-16"), "{wide:?}");
    let marked = format!("\u{feff}{CONNECT} E0 00");
    let marked = from_input(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(marked.stdout, saved.stdout);
    let empty = from_input("");
    assert!(empty.status == Some(2) && empty.stderr.contains("no bytes"), "{empty:?}");
}

#[test]
fn the_two_directions_of_a_log_are_framed_apart() {
    let outcome = from_input("TX: 30 07 00 03 61\nRX: d0 00\nheap 2048\nTX: 2f 62 6f 6e\n");
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    assert!(outcome.stdout.contains("PINGRESP") && outcome.stdout.contains("a/b"), "{outcome:?}");
    assert!(outcome.stderr.contains("used 3 lines and skipped 1"), "{outcome:?}");
}
