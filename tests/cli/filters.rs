//! Each filter picks the same sessions on every command.

use serde_json::Value;

use crate::support::*;

/// Three devices, a minute apart, each with one fault. The last one stays connected.
fn plant() -> CaptureFile {
    let capture = Capture::new();
    let join = |id: &str| {
        let mut device = capture.connect();
        device.client(V311.connect(id).keep_alive(0)).server(V311.connack(0));
        device
    };
    join("pump").client(V311.publish("plant/pump/kw", "1").dup()).close(Server).wait(60.0);
    join("fan").client(V311.publish("plant/fan/rpm", "2").dup()).close(Server).wait(60.0);
    join("panel").client(V311.subscribe(1, &[("office/#", 0)]).first_byte(0x80));
    capture.save()
}

fn sessions_in(rows: &[Value]) -> Vec<u64> {
    let mut numbers: Vec<_> = rows.iter().map(|row| row["session"].as_u64().unwrap()).collect();
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

#[test]
fn every_filter_works_on_every_command() {
    let filters: &[(&str, &[u64])] = &[
        ("", &[1, 2, 3]),
        ("--session 2", &[2]),
        ("--session 1,3", &[1, 3]),
        ("--client-id fan", &[2]),
        ("--client-id pump --client-id panel", &[1, 3]),
        ("--host 192.0.2.21", &[2]),
        ("--host 192.0.2.22:20000", &[3]),
        ("--host 192.0.2.22:1883", &[]),
        ("--host 192.0.2.1:1883", &[1, 2, 3]),
        ("--client-id p*", &[1, 3]),
        ("--client-id f?n", &[2]),
        ("--host 192.0.2.20/31", &[1, 2]),
        ("--exclude-host 192.0.2.20/31", &[3]),
        ("--end open", &[3]),
        ("--rule reserved-flags", &[3]),
        ("--severity error --exclude-host 192.0.2.20", &[2, 3]),
        ("--since 12:00:30", &[2, 3]),
        ("--since 17:30:30 --until 17:31:30 --zone +05:30", &[2]),
        ("--since 2025-06-01T07:00:30 --zone -05:00", &[2, 3]),
        ("--around 16", &[2]),
        ("--around 16 --margin 90s", &[1, 2, 3]),
        ("--since 30s", &[2, 3]),
        ("--until 90s", &[1, 2]),
        ("--since 2025-06-01T12:00:30 --until 2025-06-01T12:01:30Z", &[2]),
        ("--topic plant/+/kw", &[1]),
        ("--topic plant/#", &[1, 2]),
        ("--type subscribe", &[3]),
        ("--type PUBLISH,SUBSCRIBE --since 30s --client-id fan --client-id pump", &[2]),
    ];
    let file = plant();
    for command in ["timeline", "sessions", "check"] {
        for &(filter, expected) in filters {
            let arguments = format!("{command} {filter}");
            assert_eq!(sessions_in(&file.rows(&arguments)), expected, "{arguments}");
            let text = file.text(&arguments);
            for (number, id) in (1..).zip(["pump", "fan", "panel"]) {
                assert_eq!(text.contains(id), expected.contains(&number), "{arguments}:\n{text}");
            }
        }
    }
}

#[test]
fn packet_filters_leave_out_the_other_packets() {
    let types = |filter: &str| -> Vec<Value> {
        let rows = plant().rows(&format!("timeline {filter}"));
        rows.iter().filter(|row| row["kind"] == "packet").map(|row| row["type"].clone()).collect()
    };
    assert_eq!(types("--topic plant/#"), ["PUBLISH"; 2]);
    assert_eq!(types("--type connack"), ["CONNACK"; 3]);
}

#[test]
fn only_the_findings_shown_decide_the_status() {
    let file = plant();
    assert_eq!(file.run("check --session 3").status, Some(1));
    assert_eq!(file.run("check --session 3 --ignore reserved-flags").status, Some(0));
    assert_eq!(sessions_in(&file.rows("check --ignore reserved-flags")), [1, 2]);
    assert!(!file.text("timeline --ignore reserved-flags").contains("error[reserved-flags]"));
}

#[test]
fn a_filter_that_matches_nothing_says_so() {
    let outcome = plant().run("timeline --client-id boiler");
    assert_eq!((outcome.status, &*outcome.stdout), (Some(0), ""));
    assert!(outcome.stderr.contains("nothing in 3 sessions matches"), "{}", outcome.stderr);
}

#[test]
fn a_bad_value_is_wrong_usage() {
    let file = plant();
    for filter in ["--host broker", "--since soon", "--topic a/#/b", "--type PUB", "--session x"] {
        let outcome = file.run(&format!("sessions {filter}"));
        assert_eq!(outcome.status, Some(2), "{filter}");
        assert!(outcome.stderr.contains(filter.split(' ').next().unwrap()), "{}", outcome.stderr);
    }
}

#[test]
fn check_fails_when_there_is_no_session_to_check() {
    let (empty, healthy) = (Capture::new().save(), CaptureFile::at("captures/mosquitto.pcap"));
    for (file, filter) in [(&empty, ""), (&healthy, "--client-id nobody")] {
        let outcome = file.run(&format!("check {filter}"));
        assert_eq!((outcome.status, &*outcome.stdout), (Some(2), ""), "{outcome:?}");
        assert_eq!(file.run(&format!("sessions {filter}")).status, Some(0));
    }
    assert_eq!(healthy.run("check --ignore cleartext-password").status, Some(0));
}
