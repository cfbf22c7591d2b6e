//! `sessions`: order, groups, user names, display filters and width.

use std::fs::File;

use serde_json::Value;

use crate::support::*;

/// A pump that is dropped twice, a fan that says the most, and a panel whose user name is a token.
fn plant() -> CaptureFile {
    let capture = Capture::new();
    let join = |connect: Connect| {
        let mut device = capture.connect();
        device.client(connect).server(V311.connack(0));
        device
    };
    for _ in 0..2 {
        join(V311.connect("pump").username("operator").password("hunter2")).wait(5.0).close(Server);
    }
    join(V311.connect("fan"))
        .client(V311.publish("fan/log", [b'x'; 900]))
        .client(V311.disconnect())
        .close(Client);
    join(V311.connect("panel").username("site?key=s3cret").password("hunter2"));
    capture.save()
}

fn column(rows: &[Value], name: &str) -> Vec<Value> {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[test]
fn it_sorts_names_upwards_and_amounts_downwards() {
    let file = plant();
    let order = |key| column(&file.rows(&format!("sessions --sort {key}")), "session");
    assert_eq!(order("client"), [3, 4, 1, 2]);
    assert_eq!(order("bytes"), [3, 1, 2, 4]);
    assert_eq!(order("lasted"), [1, 2, 3, 4]);
    assert_eq!(order("end"), [3, 4, 1, 2]);
}

#[test]
fn groups_add_up_to_the_sessions_with_the_most_drops_first() {
    let file = plant();
    let total =
        |rows: &[Value], name| rows.iter().map(|row| row[name].as_u64().unwrap()).sum::<u64>();
    for by in ["client", "address", "subnet", "user", "broker", "end"] {
        let groups = file.rows(&format!("sessions --by {by}"));
        assert_eq!([total(&groups, "sessions"), total(&groups, "drops")], [4, 2], "{by}");
        assert_eq!(total(&groups, "ip_bytes"), total(&file.sessions(), "ip_bytes"), "{by}");
    }
    assert_eq!(column(&file.rows("sessions --by client"), "key"), ["pump", "fan", "panel"]);
}

#[test]
fn the_user_name_is_shown_with_its_secrets_masked() {
    let file = plant();
    assert_eq!(file.rows("sessions --since 2s")[0]["user_name"], "operator");
    for command in ["sessions", "sessions --by user", "sessions --format csv"] {
        let text = file.text(command);
        assert!(text.contains("operator") && !text.contains("s3cret"), "{text}");
        assert!(file.text(&format!("{command} --show-secrets")).contains("s3cret"));
    }
}

#[test]
fn a_pipe_is_filtered_by_verdict_where_one_pass_will_do() {
    let file = plant();
    let piped =
        |arguments| Outcome::of(mqttscope(arguments).stdin(File::open(file.path()).unwrap()));
    let rows = json_lines(&piped("sessions - --end server-closed --format json").stdout);
    assert_eq!(column(&rows, "session"), [1, 2]);
    let refused = piped("timeline - --end server-closed");
    assert!(refused.status == Some(2) && refused.stderr.contains("takes a file"), "{refused:?}");
}

#[test]
fn a_display_filter_names_both_ends_and_the_frames() {
    let filter = "ip.addr==192.0.2.20 && tcp.port==20000 && ip.addr==192.0.2.1 && tcp.port==1883 \
                  && frame.number>=1 && frame.time_epoch<=1748779205.";
    assert!(plant().text("sessions --wireshark").contains(filter));
}

#[test]
fn text_fits_80_columns() {
    let samples = ["fleet.pcap.gz", "mistakes.pcap", "transports/proxy-v2-tls-websocket.pcap"];
    for file in samples.map(|name| CaptureFile::at(format!("captures/{name}"))) {
        for command in ["sessions", "sessions --by client", "check", "bandwidth"] {
            let text = file.text(command);
            assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
        }
    }
}

#[test]
fn all_text_is_in_the_zone_and_rows_stay_in_utc() {
    let file = plant();
    for command in ["sessions", "timeline", "check", "summary", "bandwidth"] {
        let text = file.text(&format!("{command} --zone +05:30"));
        assert!(
            text.contains("17:30:00") && text.contains("+05:30") && !text.contains("UTC"),
            "{text}"
        );
    }
    assert_eq!(file.rows("sessions --zone +05:30"), file.rows("sessions"));
}
