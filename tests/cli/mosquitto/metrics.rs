//! `--metrics`, and what the docs give for running it as a service.

use std::fs;
use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::broker::Broker;
use super::daemon::{Daemon, Tap};
use super::process::PATIENCE;
use crate::support::*;

/// Scrapes until every one of `lines` is there.
fn scrape_until(daemon: &Daemon, lines: &[&str]) -> String {
    let began = Instant::now();
    loop {
        let (_, text) = daemon.get("/metrics");
        match lines.iter().find(|line| !text.contains(&format!("\nmqttscope_{line}\n"))) {
            None => return text,
            Some(line) => assert!(began.elapsed() < PATIENCE, "no {line} in:\n{text}"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn series(text: &str) -> Vec<&str> {
    let mut names: Vec<_> = text.lines().map(|line| line.rsplit_once(' ').unwrap().0).collect();
    names.sort_unstable();
    names
}

/// Runs `script` in a new folder with these files, and expects no complaint.
fn passes(script: &str, files: &[(&str, &str)]) {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let outcome = Outcome::of(Command::new("sh").args(["-c", script]).current_dir(&folder));
    assert!(outcome.status == Some(0) && outcome.stderr.trim().is_empty(), "{outcome:?}");
}

#[test]
#[ignore = "needs root, Mosquitto and promtool"]
fn the_totals_are_what_was_sent_on_each_source_and_command() {
    let commands = ["timeline", "summary", "check", "sessions", "trace", "topics", "bandwidth"];
    for (index, command) in commands.into_iter().chain(["report -o -", "extract -o -"]).enumerate()
    {
        let (broker, tap) = (Broker::start(), Tap::BOTH[index % 2]);
        let daemon = Daemon::start(&mut tap.command(command, broker.port), broker.port);
        let (_, before) = daemon.get("/metrics");
        let mut socket = daemon.session("steady");
        for id in 1..=5 {
            socket.send(V311.publish("topic", "payload").qos(1, id));
            socket.receive().unwrap();
        }
        drop(daemon.socket());
        daemon.break_a_rule("faulty");
        let after = scrape_until(
            &daemon,
            &[
                r#"packets_total{type="CONNECT"} 2"#,
                r#"packets_total{type="PUBLISH"} 5"#,
                r#"mqtt_bytes_total{sender="server"} 28"#,
                "open_connections 1",
                r#"endings_total{verdict="protocol-error"} 1"#,
                r#"endings_total{verdict="client-closed"} 0"#,
                r#"findings_total{rule="reserved-flags",severity="error"} 1"#,
                r#"findings_total{rule="health-check",severity="note"} 1"#,
                r#"latency_seconds_count{exchange="qos1"} 5"#,
                "kernel_dropped_frames_total 0",
            ],
        );
        for zero in ["kernel_received_frames_total 0\n", "ip_bytes_total{sender=\"client\"} 0\n"] {
            assert_eq!(after.contains(zero), tap == Tap::Relay, "{command}: {zero}");
        }
        // So no label can hold captured text.
        assert_eq!(series(&before), series(&after));
        passes("promtool check metrics <scrape", &[("scrape", &after)]);
    }
}

#[test]
#[ignore = "needs Mosquitto"]
fn silent_and_slow_scrapers_hold_up_no_one() {
    let broker = Broker::start();
    let daemon = Daemon::start(&mut Tap::Relay.command("check", broker.port), broker.port);
    let mut scrapers: Vec<_> = (0..300).map(|_| daemon.scraper()).collect();
    for (scraper, request) in scrapers.iter_mut().zip(
        ["", "GET /met", "GET /metrics HTTP/1.1\r\n\r\n", "\u{16}\u{3}\u{1}\r\n\r\n"]
            .iter()
            .cycle(),
    ) {
        _ = scraper.write_all(request.as_bytes());
    }
    let _socket = daemon.session("steady");
    scrape_until(&daemon, &["open_connections 1"]);
    assert!(daemon.get("/metrics?a=b").0.contains("text/plain; version=0.0.4"));
    assert!(daemon.get("/").0.starts_with("HTTP/1.1 404"));
}

/// The block of docs/live.md in this language.
fn documented(language: &str) -> String {
    let page = fs::read_to_string("docs/live.md").unwrap();
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.to_owned()
}

#[test]
#[ignore = "needs promtool"]
fn the_documented_alerts_fire_when_they_should() {
    let cases = r#"
rule_files: [alerts.yml]
tests:
- interval: 1m
  input_series:
  - {series: 'mqttscope_findings_total{rule="link-lost",severity="warning"}', values: 0x20 1x20}
  - {series: 'mqttscope_findings_total{rule="health-check",severity="note"}', values: 0+9x40}
  - {series: mqttscope_kernel_dropped_frames_total, values: 0x20 7x20}
  promql_expr_test:
  - {expr: count(ALERTS), eval_time: 20m, exp_samples: []}
  - {expr: count(ALERTS), eval_time: 23m, exp_samples: [{labels: '{}', value: 2}]}
"#;
    let files = [("alerts.yml", &*documented("yaml")), ("cases.yml", cases)];
    passes("promtool check rules alerts.yml && promtool test rules cases.yml", &files);
}

#[test]
#[ignore = "needs systemd-analyze"]
fn the_documented_unit_is_valid() {
    let unit = documented("ini").replace("/usr/local/bin/mqttscope", BINARY);
    passes("systemd-analyze verify ./mqttscope.service", &[("mqttscope.service", &unit)]);
}
