//! Logs of bytes and exported PDUs, read as captures.

use serde_json::{Value, json};

use crate::support::*;

const CONNECT: &str = "10 0d 00 04 4d 51 54 54 04 02 00 0a 00 01 61";
const PUBLISH: &str = "32 09 00 03 61 2f 62 00 01 6f 6e";
/// With the user `u` and the password `hunter22`.
const LOGIN: &str = "101a00044d51545404c2000a000161000175000868756e7465723232";

fn log(text: &str) -> CaptureFile {
    CaptureFile::holding(text.replace("CONNECT", CONNECT).replace("PUBLISH", PUBLISH).as_bytes())
}

fn bytes(spaced: &str) -> Vec<u8> {
    hex::decode(spaced.replace(' ', "")).unwrap()
}

fn columns(rows: Vec<Value>, names: &[&str]) -> Value {
    rows.iter().map(|row| names.iter().map(|&name| row[name].clone()).collect::<Value>()).collect()
}

#[test]
fn frames_are_lines_and_each_connect_begins_a_session() {
    let file = log(
        "boot\n[1.000] TX: CONNECT\n[1.250] RX: 20 02 00 00\nheap 2048\n[2.000] TX: 32 09 00\nreset\n\
                    [0.500] TX: 10 0d\n[0.500] TX: 00 04 4d 51 54 54 04 02 00 0a 00 01 61\n[0.750] RX: 20 02 00 00\n",
    );
    let whole = file.packets().into_iter().filter(|it| it["type"] != "PUBLISH").collect();
    assert_eq!(
        columns(whole, &["session", "frame", "sender", "type"]),
        json!([
            [1, 2, "client", "CONNECT"],
            [1, 3, "server", "CONNACK"],
            [2, 7, "client", "CONNECT"],
            [2, 9, "server", "CONNACK"]
        ])
    );
    assert!(file.packets()[1]["time"].as_str().unwrap().starts_with("1970-01-01T00:00:01.25"));
    assert!(file.run("timeline").stderr.contains("used 6 lines and skipped 3"));
    assert!(!file.rules().iter().any(|it| it == "client-id-conflict"));
}

#[test]
fn a_mistake_is_found_on_its_line() {
    let file = log("TX: CONNECT\nRX: 20 02 00 00\nidle\nTX: 80 06 00 01 00 01 23 00\n");
    assert_eq!(
        columns(file.accusations(), &["rule", "frame", "sender"]),
        json!([["reserved-flags", 4, "client"]])
    );
}

#[test]
fn rules_about_time_need_times() {
    let timed =
        log("[1.0] TX: CONNECT\n[1.1] RX: 20 02 00 00\n[60.0] TX: c0 00\n[60.1] RX: d0 00\n");
    assert_eq!(timed.rules(), ["keep-alive-exceeded"]);
    let resent = "TX: 3a 09 00 03 61 2f 62 00 01 6f 6e\n".repeat(5);
    let session =
        format!("TX: CONNECT\nRX: 20 02 00 00\nTX: PUBLISH\n{resent}RX: 40 02 00 01\nTX: e0 00\n");
    assert_eq!(log(&session.repeat(20)).rules(), [""; 0]);
}

#[test]
fn made_up_frames_say_nothing_of_the_network() {
    let file = log(&format!(
        "[1.0] TX: {LOGIN}\n[1.1] RX: 20 02 00 00\n[1.2] TX: PUBLISH\n[1.3] RX: 40 02 00 01\n"
    ));
    assert_eq!(file.rules(), [""; 0]);
    assert_eq!(file.sessions()[0]["ip_bytes"], Value::Null);
    assert_eq!(
        columns(file.rows("bandwidth --by session"), &["mqtt_bytes", "ip_bytes"]),
        json!([[47, null]])
    );
}

#[test]
fn one_direction_alone_blames_no_one() {
    assert_eq!(
        log("[1.0] TX: CONNECT\n[2.0] TX: PUBLISH\n[9.0] TX: c0 00\n[18.0] TX: c0 00\n")
            .run("check --fail-on warning")
            .status,
        Some(0)
    );
}

#[test]
fn a_damaged_line_is_a_gap_that_is_named_and_not_quoted() {
    let file = log(&format!("TX: CONNECT\nRX: 20 02 00 00\nTX: 32 09 00 03 6! 2f 62 00 01 6f 6e\nTX: c0 00\nRX: d0 00\nTX: {}\n", &LOGIN[1..]).replace('!', "g"));
    assert_eq!(file.accusations(), [""; 0]);
    assert!(file.packets().iter().any(|it| it["type"] == "PINGREQ"));
    let Outcome { stderr, .. } = file.run("check");
    assert!(
        stderr.contains("line 3, column 17") && stderr.contains("line 6, column 5"),
        "{stderr}"
    );
    assert!(!stderr.contains("6875"), "{stderr}");
}

#[test]
fn encodings_and_line_ends_make_no_difference() {
    let text = format!("h\u{e9}llo\n[1.0] TX: {CONNECT}\n\n[1.1] RX: 20 02 00 00");
    let expected = log(&text).packets();
    assert_eq!(expected.len(), 2);
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for saved in [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.replace('\n', "\r").into_bytes(),
        text.replace('\n', "\r\r\n").into_bytes(),
        [b"\0\xfe\x83\x01", text.as_bytes()].concat(),
    ] {
        assert_eq!(CaptureFile::holding(&saved).packets(), expected);
    }
}

#[test]
fn packets_are_found_behind_a_long_start_and_to_the_end() {
    let text = "waiting for the network\n".repeat(30_000)
        + "TX: CONNECT\nRX: 20 02 00 00\n"
        + &"TX: c0 00\nRX: d0 00\n".repeat(30_000);
    let packets = log(&text).packets();
    assert_eq!((packets.len(), &packets[0]["frame"]), (60_002, &json!(30_001)));
}

#[test]
fn a_raw_stream_is_told_apart_by_its_packet_types() {
    let both = CaptureFile::holding(&bytes(&format!("{CONNECT} 20 02 00 00 c0 00 d0 00 e0 00")));
    assert_eq!(
        columns(both.packets(), &["sender"]),
        json!([["client"], ["server"], ["client"], ["server"], ["client"]])
    );
    let one = CaptureFile::holding(&bytes(&format!("{CONNECT} {PUBLISH} 40 02 00 07 e0 00")));
    assert_eq!(
        columns(one.packets(), &["sender"]),
        json!([["client"], ["client"], ["client"], ["client"]])
    );
    let unclear = log("CONNECT\n20 02 00 00\nPUBLISH\n").run("check");
    assert!(unclear.stderr.contains("line 3: nothing says who sent this PUBLISH"), "{unclear:?}");
}

#[test]
fn text_without_packets_is_refused() {
    let outcome = log("cafe 12 34\nheap 2048\n").run("timeline");
    assert!(
        outcome.status == Some(2) && outcome.stderr.contains("without MQTT bytes"),
        "{outcome:?}"
    );
}

#[test]
fn two_logs_are_two_devices() {
    let [first, second] = ["61", "62"].map(|id| {
        log(&format!("[1.0] TX: {} {id}\n[1.1] RX: 20 02 00 00\n[2.0] TX: c0 00\n", &CONNECT[..41]))
    });
    let rows = first.rows(&format!("timeline {}", second.path().display()));
    let pings = rows.into_iter().filter(|row| row["type"] == "PINGREQ").collect();
    assert_eq!(columns(pings, &["session", "frame"]), json!([[1, 3], [2, 3]]));
}

/// A pcap file of PDUs as Wireshark exports them from TLS on port 8883. `true` marks the client's.
fn exported(pdus: &[(bool, &str)]) -> CaptureFile {
    let mut file = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, 252].map(u32::to_le_bytes).concat();
    for (second, &(is_clients, hex)) in (0..).zip(pdus) {
        let mut ends = [([10, 0, 0, 7], 50_000_u32), ([10, 0, 0, 1], 8883)];
        ends.rotate_left(usize::from(!is_clients));
        let [(from, from_port), (to, to_port)] = ends;
        let tags = [
            (12, *b"mqtt"),
            (20, from),
            (21, to),
            (24, [0, 0, 0, 2]),
            (25, from_port.to_be_bytes()),
            (26, to_port.to_be_bytes()),
        ];
        let pdu = [
            tags.map(|(tag, value)| [[0, tag, 0, 4], value].concat()).concat(),
            vec![0; 4],
            bytes(hex),
        ]
        .concat();
        file.extend([second, 0, pdu.len() as u32, pdu.len() as u32].map(u32::to_le_bytes).concat());
        file.extend(pdu);
    }
    CaptureFile::holding(&file)
}

#[test]
fn pdus_from_decrypted_tls_are_a_session_with_its_addresses() {
    let file =
        exported(&[(true, LOGIN), (false, "20 02 00 00"), (true, PUBLISH), (false, "40 02 00 01")]);
    assert_eq!(
        columns(file.packets(), &["frame", "sender", "type"]),
        json!([
            [1, "client", "CONNECT"],
            [2, "server", "CONNACK"],
            [3, "client", "PUBLISH"],
            [4, "server", "PUBACK"]
        ])
    );
    assert_eq!(
        columns(file.sessions(), &["client", "server"]),
        json!([["10.0.0.7:50000", "10.0.0.1:8883"]])
    );
    assert_eq!(file.rules(), [""; 0]);
    assert_eq!(exported(&[(true, PUBLISH), (false, "40 02 00 01")]).packets().len(), 2);
}

#[test]
fn a_log_without_times_is_told_without_them() {
    let file = log("TX: CONNECT\nRX: 20 02 00 00\nTX: 80 06 00 01 00 01 23 00\n");
    for command in ["timeline", "check"] {
        let text = file.run(command).stdout;
        assert!(text.contains("reserved-flags"), "{text}");
        assert!(!text.contains("00:00") && !text.contains("0 ms"), "{text}");
    }
}

#[test]
fn no_output_makes_up_a_time_or_a_rate() {
    let file =
        log("TX: CONNECT\nRX: 20 02 00 00\nTX: 82 06 00 01 00 01 23 00\nRX: 90 03 00 01 00\n\
                    TX: PUBLISH\nRX: 30 07 00 03 61 2f 62 6f 6e\nRX: 40 02 00 01\nTX: c1 00\n");
    let commands = "timeline,check,summary,sessions,sessions --latency,topics,trace,bandwidth,\
                    bandwidth --by time,bandwidth --by fleet";
    for command in commands.split(',') {
        for format in ["text", "json", "csv"] {
            let text = file.text(&format!("{command} --format {format}"));
            for made_up in ["1970", "00:00", "0 ms", "B/s", "one direction"] {
                assert!(!text.contains(made_up), "{command}: {text}");
            }
        }
    }
    let page = file.text("report -o -");
    assert!(!page.contains("1970-") && !page.contains("00:00:00") && !page.contains(">0 ms"));
    assert_eq!(columns(file.sessions(), &["start", "duration_ms"]), json!([[null, null]]));
    assert_eq!(columns(file.rows("trace"), &["to_frame", "delay_ms"]), json!([[6, null]]));
    assert_eq!(columns(file.rows("bandwidth --by time"), &["key", "packets"]), json!([[null, 8]]));
}

#[test]
fn lines_before_the_first_time_do_not_lengthen_a_log() {
    let file = log("TX: CONNECT\n12:00:01.000 RX: 20 02 00 00\n12:00:03.000 TX: PUBLISH\n");
    assert!(file.text("bandwidth").contains("3 packets in 2 s"));
    assert_eq!(file.rows("bandwidth")[0]["projected_day_bytes"], Value::Null);
    let from_boot = log("[0.000] TX: CONNECT\n").packets();
    assert_eq!(from_boot[0]["time"], "1970-01-01T00:00:00.000000Z");
}

#[test]
fn sessions_gives_a_log_without_times_no_date() {
    let text = log(&format!("TX: {CONNECT}\n")).text("sessions");
    assert!(text.contains("1 open") && !text.contains("1970") && !text.contains("00:00"), "{text}");
    assert!(log(&format!("12:00:01.250 TX: {CONNECT}\n")).text("sessions").contains("12:00:01"));
}
