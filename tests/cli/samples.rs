//! The captures in `captures/` hold what their README says.

use serde_json::Value;

use crate::support::*;

fn column<'a>(rows: &'a [Value], name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| row[name].as_str().unwrap_or_default()).collect()
}

#[test]
fn first_look_has_one_good_session_and_one_mistake() {
    let file = CaptureFile::at("captures/first-look.pcap");
    assert_eq!(column(&file.sessions(), "end"), ["disconnect", "protocol-error"]);
    assert_eq!(file.rules(), ["reserved-flags"]);
}

#[test]
fn mosquitto_and_its_clients_break_no_rule() {
    let file = CaptureFile::at("captures/mosquitto.pcap");
    let clients =
        ["boiler", "dashboard", "kitchen", "hallway", "meter", "garage", "lock", "doorbell"];
    assert_eq!(column(&file.sessions(), "client_id"), clients);
    assert_eq!(file.packets().iter().filter(|row| row["type"] == "PUBLISH").count(), 6 + 7);
    assert_eq!(file.rules(), ["cleartext-password"]);
}

#[test]
fn each_mistake_gets_its_own_rule_and_no_other() {
    let file = CaptureFile::at("captures/mistakes.pcap");
    let accusations = file.accusations();
    assert_eq!(file.sessions().len(), CAUSE_RULES.len());
    for (session, rule) in (1..).zip(CAUSE_RULES) {
        let mut rules: Vec<_> = accusations
            .iter()
            .filter(|row| row["session"] == session)
            .map(|row| &row["rule"])
            .collect();
        rules.dedup();
        assert_eq!(rules, [rule], "in session {session}");
    }
}

#[test]
fn the_fleet_has_a_takeover_a_timeout_and_one_fault() {
    let file = CaptureFile::at("captures/fleet.pcap.gz");
    let sessions = file.sessions();
    let ended_by = |end: &str| {
        sessions
            .iter()
            .filter(|row| row["end"] == end)
            .map(|row| &row["client_id"])
            .collect::<Vec<_>>()
    };
    assert_eq!(ended_by("takeover"), ["tractor"]);
    assert_eq!(ended_by("keep-alive-timeout"), ["valve-3"]);
    assert_eq!(ended_by("protocol-error"), ["greenhouse"]);
    assert!(file.rules().iter().any(|rule| rule == "length-in-characters"));
    assert_eq!(file.rows("bandwidth --by client").len(), 12);
}

#[test]
fn the_labs_recordings_lead_with_their_causes() {
    for (name, rule) in [
        ("broker-crashes", "broker-outage"),
        ("access-rule", "undelivered"),
        ("no-session", "session-not-kept"),
        ("nat-forgets", "idle-drop"),
        ("black-hole", "mtu-black-hole"),
        ("firewall-resets", "reset-in-transit"),
        ("lossy-link", "packet-loss"),
    ] {
        let text = CaptureFile::at(format!("captures/lab/{name}.pcap")).text("check");
        assert!(text.starts_with(&format!("warning[{rule}]")), "{name}: {text}");
    }
}

#[test]
fn a_ping_is_told_before_its_retransmissions() {
    let rows = CaptureFile::at("captures/lab/nat-forgets.pcap").rows("timeline --session 1");
    let told = rows.iter().filter(|row| row["kind"] == "record" || row["kind"] == "tcp");
    let frames: Vec<_> = told.map(|row| row["frame"].as_u64().unwrap()).collect();
    assert!(
        frames.is_sorted() && frames.ends_with(&[18, 19, 20, 21, 22, 23, 24, 42]),
        "{frames:?}"
    );
}

#[test]
fn a_pattern_names_the_files_that_match_it() {
    let sessions = |path| CaptureFile::at(path).sessions();
    assert_eq!(sessions("captures/first-l*.pcap"), sessions("captures/first-look.pcap"));
}
