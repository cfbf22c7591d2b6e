//! Decoded payloads in every output, and `--grep`.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::support::*;

const CBOR: &str = "a2 65 616c61726d 63 484f54 61 74 15";
const PROTOBUF: &str = "08 01 12 06 70756d702d37 1d 0000ac41 28 09";
const TOKEN: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJwdW1wIn0.c2lnbmF0dXJlLWJ5dGVz";

fn gzip(plain: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(plain.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn publishing(messages: &[(&str, Vec<u8>)]) -> CaptureFile {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("pump")).server(V311.connack(0));
    messages.iter().for_each(|(topic, payload)| _ = device.client(V311.publish(topic, payload)));
    capture.save()
}

fn page(file: &CaptureFile) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    file.text(&format!("report -o {}", path.display()));
    std::fs::read_to_string(path).unwrap()
}

/// Every output that shows the payload of this one message.
fn outputs(payload: &[u8]) -> Vec<String> {
    let file = publishing(&[("a", payload.to_vec())]);
    let digits = hex::encode(V311.publish("a", payload).bytes());
    let mut all = vec![page(&file), file.text("timeline --full")];
    for format in ["text", "json", "csv"] {
        all.extend(["timeline", "topics"].map(|it| file.text(&format!("{it} --format {format}"))));
        all.push(Outcome::of(&mut mqttscope(&format!("decode {digits} --format {format}"))).stdout);
    }
    all
}

#[test]
fn every_output_shows_the_value() {
    for output in outputs(&gzip(hex(CBOR))) {
        assert!(output.contains("HOT"), "{output}");
    }
}

#[test]
fn json_keeps_the_raw_payload() {
    let row = publishing(&[("a", hex(CBOR))]).packets().pop().unwrap();
    assert_eq!(row["payload_base64"], "omVhbGFybWNIT1RhdBU=");
    assert_eq!(row["payload_format"], "cbor");
    assert_eq!(row["decoded"], json!({"alarm": "HOT", "t": 21}));
}

#[test]
fn a_payload_of_many_segments_is_decoded() {
    let long = [hex("a2 65 616c61726d 63 484f54 61 78 79 4000"), vec![b'x'; 0x4000]].concat();
    let file = publishing(&[("a", long)]);
    for command in ["timeline", "topics"] {
        assert!(file.text(command).contains(r#"cbor {"alarm":"HOT""#), "{command}");
    }
}

#[test]
fn indented_json_is_one_line_unless_all_is_asked_for() {
    let file = publishing(&[("a", b"{\n    \"t\": [1.50]\n}".to_vec())]);
    assert!(file.text("timeline").contains("{\"t\":[1.50]}\n"));
    let indented = "\n{\n  \"t\": [\n    1.50\n  ]\n}".replace('\n', "\n          ");
    assert!(file.text("timeline --full").contains(&indented));
}

#[test]
fn a_token_in_a_decoded_payload_stays_masked() {
    // The key after the token is made of bytes that could go on with it.
    let cbor = [&hex("a2 61 6b 78"), &[TOKEN.len() as u8][..], TOKEN.as_bytes(), &hex("61 74 15")]
        .concat();
    for payload in [cbor.clone(), gzip(&cbor), gzip(TOKEN), gzip(json!({"k": TOKEN}).to_string())] {
        for output in outputs(&payload) {
            assert!(TOKEN.split('.').all(|part| !output.contains(part)), "{output}");
        }
        let file = publishing(&[("a", payload)]);
        assert!(file.text("timeline").contains("token-"));
        assert!(file.text("timeline --show-secrets").contains(TOKEN));
        assert_eq!(file.text("timeline --grep eyJ"), "");
    }
    assert_eq!(publishing(&[("a", cbor)]).packets().pop().unwrap()["decoded"]["t"], 21);
}

#[test]
fn a_proto_file_names_the_fields_on_its_topics() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), format!("syntax = \"proto3\";\n{text}")).unwrap();
        format!("timeline --proto {}", folder.path().join(name).display())
    };
    write("state.proto", "enum State { OFF = 0; ON = 1; }");
    let types = "import \"state.proto\"; package plant;
        message Reading { State state = 1; string device = 2; float kw = 3; }";
    let file = publishing(&[("a/1", hex(PROTOBUF)), ("b", hex(PROTOBUF))]);
    let decoded = |command: &str| -> Vec<_> {
        file.rows(command).iter().filter_map(|row| row.get("decoded").cloned()).collect()
    };
    let named = json!({"state": "ON", "device": "pump-7", "kw": 21.5, "5": 9});
    let numbered = json!({"1": 1, "2": "pump-7", "3": 21.5, "5": 9});
    assert_eq!(decoded(&write("one.proto", types)), [named.clone(), named.clone()]);
    let two = write("two.proto", &format!("{types} message Other {{}}"));
    assert_eq!(decoded(&format!("{two} --proto-type a/+=Reading")), [named, numbered]);

    for (command, complaint) in [
        (two.clone(), "plant.Reading, plant.Other"),
        (format!("{two} --proto-type a=Nope"), "named Nope"),
        (write("bad.proto", "message {"), "bad.proto:2:9"),
    ] {
        let outcome = file.run(&command);
        assert!(outcome.status == Some(2) && outcome.stderr.contains(complaint), "{outcome:?}");
    }
}

#[test]
fn grep_searches_topics_and_whole_and_decoded_payloads() {
    let long = ["x".repeat(9000), "HOT".to_owned()].concat().into_bytes();
    let file = publishing(&[
        ("HOT/a", vec![]),
        ("b", gzip("HOT")),
        ("c", long),
        ("d", hex(CBOR)),
        ("e", b"cold".to_vec()),
    ]);
    let topics = |command: &str| -> Vec<_> {
        file.rows(command)
            .iter()
            .filter_map(|row| row["topic"].as_str().map(str::to_owned))
            .collect()
    };
    assert_eq!(topics("timeline --grep HOT"), ["HOT/a", "b", "c", "d"]);
    assert_eq!(topics("topics --grep (?i)hot"), ["HOT/a", "b", "c", "d"]);
    assert_eq!(topics("trace --grep HOT"), ["HOT/a", "b", "c", "d"]);
    assert_eq!(topics(r#"timeline --grep "t":2\d --grep ^cold$"#), ["d", "e"]);
    assert_eq!(file.run("timeline --grep (").status, Some(2));
}
