//! `summary` tells what happened on one screen, and its commands lead on from there.

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::support::*;

const GATEWAY: &str = "100.64.0.1";

/// Six devices that stay, and five behind one address that fall silent.
fn site() -> CaptureFile {
    let capture = Capture::new();
    let join = |mut device: Connection, id: String, keep_alive| {
        device.client(V311.connect(&id).keep_alive(keep_alive)).server(V311.connack(0));
        device
    };
    let mut steady = Vec::from_iter((0..6).map(|n| join(capture.connect(), format!("fan-{n}"), 0)));
    let behind = |n: u16| SocketAddr::new(GATEWAY.parse().unwrap(), 30_000 + n);
    let silent =
        (0..5).map(|n| join(capture.connect_between(behind(n), BROKER), format!("pump-{n}"), 20));
    let mut silent = Vec::from_iter(silent);
    capture.wait(31.0);
    silent.iter_mut().for_each(|device| _ = device.close(Server));
    capture.wait(30.0);
    steady.iter_mut().for_each(|device| _ = device.client(V311.publish("fan/rpm", "9")));
    capture.save()
}

fn of_kind<'a>(rows: &'a [Value], kind: &str) -> Vec<&'a Value> {
    rows.iter().filter(|row| row["kind"] == kind).collect()
}

fn assert_one_screen(text: &str) {
    assert!(text.lines().count() <= 60, "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
}

/// The suggested commands, as a shell would split them, without the program's name.
fn commands(text: &str) -> Vec<Vec<String>> {
    let text = text.replace("\\\n", " ");
    let commands = text.lines().filter_map(|line| line.strip_prefix("  mqttscope "));
    commands.map(|line| shlex::split(line).unwrap()).collect()
}

#[test]
fn it_names_the_problem_its_time_and_the_address_that_stands_out() {
    let text = site().text("summary");
    assert!(text.contains("12:00:31, 5 sessions, all from 100.64.0.1"), "{text}");
    assert!(text.contains("5 keep-alive-timeout  all from 100.64.0.1"), "{text}");
}

#[test]
fn the_rows_add_up() {
    let rows = site().rows("summary");
    assert_eq!((&rows[0]["sessions"], &rows[0]["messages"]), (&json!(11), &json!(6)));
    let sources = json!([{"address": GATEWAY, "sessions": 5}]);
    assert_eq!(of_kind(&rows, "ending")[0]["sources"], sources);
    let intervals = of_kind(&rows, "interval");
    let values = |name| intervals.iter().map(move |row| row[name].as_u64().unwrap());
    assert_eq!((values("connects").sum::<u64>(), values("drops").sum::<u64>()), (11, 5));
    assert_eq!((values("open").max(), values("open").next_back()), (Some(11), Some(6)));
    assert_eq!(site().text("summary --format csv").lines().count(), 1 + rows.len());
}

#[test]
fn a_window_counts_only_what_happened_in_it() {
    let rows = site().rows("summary --since 10s --until 12:00:20");
    assert_eq!(of_kind(&rows, "ending")[0]["end"], "open");
    assert!(of_kind(&rows, "problem").is_empty());
    let intervals = of_kind(&rows, "interval");
    assert!(intervals.iter().all(|row| row["open"] == 11 && row["connects"] == 0), "{rows:?}");
    assert!(!intervals.is_empty());
}

#[test]
fn any_number_of_problems_fits_one_screen() {
    for sample in ["first-look.pcap", "mistakes.pcap", "mosquitto.pcap", "fleet.pcap.gz"] {
        assert_one_screen(&CaptureFile::at(format!("captures/{sample}")).text("summary"));
    }
    let text = CaptureFile::at("captures/mistakes.pcap").text("summary");
    assert!(CAUSE_RULES.iter().filter(|rule| text.contains(**rule)).count() >= 13, "{text}");
}

#[test]
fn a_long_client_id_stays_on_the_screen() {
    let capture = Capture::new();
    let connect = V311.connect("x".repeat(300));
    capture.connect().client(connect).server(V311.connack(0)).client(V311.publish("a", "").dup());
    assert_one_screen(&capture.save().text("summary"));
}

#[test]
fn the_commands_run_as_printed_and_end_in_a_file_with_one_victim() {
    let folder = tempfile::tempdir().unwrap();
    let name = "it's a site.pcap";
    std::fs::copy(site().path(), folder.path().join(name)).unwrap();
    let run = |arguments: &[String]| {
        let outcome = Outcome::of(mqttscope("").args(arguments).current_dir(&folder));
        assert_eq!(outcome.status, Some(0), "{arguments:?}: {}", outcome.stderr);
        outcome.stdout
    };
    let summary = run(&["summary", name, "--client-id", "pump-*"].map(String::from));
    let printed: Vec<_> = commands(&summary).iter().map(|command| run(command)).collect();
    assert!(printed[..3].iter().all(|text| text.contains("pump-0") && !text.contains("fan-")));
    let sessions = CaptureFile::at(folder.path().join("session-7.pcapng")).sessions();
    assert_eq!(Vec::from_iter(sessions.iter().map(|row| &row["client_id"])), ["pump-0"]);
}

#[test]
fn a_healthy_capture_is_called_so() {
    let file = site();
    let text = file.text("summary --exclude-host 100.64.0.0/10");
    assert!(text.contains("Nothing wrong"), "{text}");
    let sessions = Outcome::of(mqttscope("").args(&commands(&text)[0])).stdout;
    assert!(sessions.contains("6 sessions"), "{sessions}");
}

/// What a terminal shows of `mqttscope ARGUMENTS`.
#[cfg(target_os = "linux")]
fn on_a_terminal(arguments: &str) -> String {
    let mut script = std::process::Command::new("script");
    let command = format!("{} {arguments} --color never", shlex::try_quote(BINARY).unwrap());
    Outcome::of(script.args(["-qec", &command, "/dev/null"]).stdin(std::process::Stdio::null()))
        .stdout
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs script(1) for a terminal"]
fn a_terminal_gets_the_summary_in_place_of_a_long_timeline() {
    let long = on_a_terminal("captures/fleet.pcap.gz");
    assert!(long.contains("mqttscope timeline captures/fleet.pcap.gz\r\n"), "{long}");
    assert_one_screen(&long);
    assert_eq!(
        on_a_terminal("captures/mosquitto.pcap"),
        on_a_terminal("timeline captures/mosquitto.pcap")
    );
    for asked in ["timeline captures/fleet.pcap.gz", "captures/fleet.pcap.gz --since 1s"] {
        assert!(on_a_terminal(asked).lines().count() > 1000);
    }
}

#[test]
fn a_pipe_gets_the_timeline_however_long() {
    let file = CaptureFile::at("captures/fleet.pcap.gz");
    assert_eq!(file.text(""), file.text("timeline"));
}
