//! Capture on the loopback interface, filtered to the port of the test's own broker.

use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use serde_json::Value;
use tempfile::TempDir;

use super::broker::Broker;
use super::process::{Lines, Process};
use crate::support::*;

/// `timeline --format json`, printing into a pipe.
struct Watcher {
    process: Process,
    output: Lines,
}

fn live(command: &str, broker: &Broker) -> Command {
    let mut command = mqttscope(&format!("{command} -i lo --port {}", broker.port));
    command.args(["--bpf", &format!("tcp port {}", broker.port)]);
    command
}

impl Watcher {
    fn on_interface(broker: &Broker, saving_to: Option<&Path>) -> Self {
        let mut command = live("timeline --format json", broker);
        if let Some(path) = saving_to {
            command.arg("--write").arg(path);
        }
        Self::start(&mut command, broker)
    }

    /// Returns once the command has shown that it sees the broker's traffic.
    fn start(command: &mut Command, broker: &Broker) -> Self {
        let mut process = Process::start(command);
        let mut output = process.stdout();
        let sees_probe = |attempt| {
            broker.session(V311, &format!("probe-{attempt}"), 60).send(V311.disconnect());
            output.shows_within("probe-", Duration::from_millis(300))
        };
        assert!((0..100).any(sees_probe), "the capture never started");
        Self { process, output }
    }

    /// Sends the signal, expects a clean end, and returns the rows and standard error.
    fn stop(mut self, signal: &str) -> (Vec<Value>, String) {
        self.process.signal(signal);
        let (rows, stderr) =
            (json_lines(&self.output.until_end()), self.process.stderr().until_end());
        assert_eq!(self.process.status(), Some(0), "{stderr}");
        (rows, stderr)
    }

    /// Returns once everything that was sent before now has been printed.
    fn catch_up(&mut self, broker: &Broker) {
        broker.session(V311, "last-of-all", 60).send(V311.disconnect());
        self.output.wait_for("last-of-all");
    }
}

fn new_file() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("live.pcapng");
    (folder, path)
}

fn packets(rows: Vec<Value>) -> Vec<Value> {
    rows.into_iter().filter(|row| row["kind"] == "packet").collect()
}

fn publishes(packets: &[Value], sender: Side, topic: &str) -> usize {
    packets
        .iter()
        .filter(|row| {
            row["type"] == "PUBLISH" && row["sender"] == sender.name() && row["topic"] == topic
        })
        .count()
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn live_result_equals_the_saved_file_and_what_was_sent() {
    const EACH: usize = 50;
    let mut broker = Broker::start();
    let (_folder, path) = new_file();
    let mut watcher = Watcher::on_interface(&broker, Some(&path));

    let listen = format!("-i reader -V 5 -t count -q 2 -C {}", 3 * EACH);
    let mut reader = Process::start(&mut broker.client_program("mosquitto_sub", &listen));
    broker.log.wait_for("Sending SUBACK to reader");
    for (version, qos) in [("31", 0), ("311", 1), ("5", 2)] {
        let publish =
            format!("-i writer-{qos} -V {version} -t count -m reading -q {qos} --repeat {EACH}");
        assert!(broker.client_program("mosquitto_pub", &publish).status().unwrap().success());
    }
    assert_eq!(reader.stdout().until_end().lines().count(), 3 * EACH);
    watcher.catch_up(&broker);

    let seen = packets(watcher.stop("TERM").0);
    assert_eq!([Client, Server].map(|sender| publishes(&seen, sender, "count")), [3 * EACH; 2]);
    assert_eq!(
        seen,
        packets(CaptureFile::at(&path).rows(&format!("timeline --port {}", broker.port)))
    );
    assert_eq!(CaptureFile::at(&path).accusations(), [] as [Value; 0]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn a_packet_on_an_idle_link_prints_within_a_second() {
    let broker = Broker::start();
    let mut watcher = Watcher::on_interface(&broker, None);
    let mut socket = broker.session(V311, "quiet", 60);
    watcher.output.wait_for("quiet");
    // A loaded machine may delay one attempt; a held buffer delays them all.
    let prompt = |attempt| {
        let topic = format!("lone/{attempt}");
        socket.send(V311.publish(&topic, "x"))
            && watcher.output.shows_within(&topic, Duration::from_secs(1))
    };
    assert!((0..5).any(prompt), "no packet was printed within a second");
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn silence_alone_raises_a_finding() {
    let broker = Broker::start();
    let mut watcher = Watcher::on_interface(&broker, None);
    let _socket = broker.session(V311, "silent", 1);
    // Otherwise the broker's FIN would move the clock.
    broker.freeze();
    watcher.output.wait_for("keep-alive-exceeded");
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn signals_end_the_capture_cleanly_with_the_kernel_counts() {
    let broker = Broker::start();
    for signal in ["INT", "TERM"] {
        let (rows, stderr) = Watcher::on_interface(&broker, None).stop(signal);
        assert!(packets(rows).iter().any(|row| row["type"] == "CONNECT"));
        assert!(stderr.contains("dropped"), "after SIG{signal}: {stderr}");
    }
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn duration_ends_the_capture_on_an_idle_link() {
    let mut process = Process::start(&mut live("check --duration 1", &Broker::start()));
    let stderr = process.stderr().until_end();
    assert_eq!(process.status(), Some(2), "{stderr}");
    assert!(stderr.contains("no session to check"), "{stderr}");
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn no_frame_is_lost_while_the_output_is_blocked() {
    // At this pace each message takes a block of the kernel's ring, which has 256.
    const MESSAGES: usize = 400;
    const PAUSE: Duration = Duration::from_millis(30);
    let broker = Broker::start();
    let mut process = Process::start(&mut live("timeline --format json", &broker));
    let mut stdout = BufReader::new(process.0.stdout.take().unwrap());
    let mut socket = broker.session(V311, "steady", 60);
    thread::scope(|scope| {
        let first_row = scope.spawn(|| stdout.read_line(&mut String::new()).unwrap());
        while !first_row.is_finished() {
            broker.session(V311, "probe", 60).send(V311.disconnect());
            thread::sleep(PAUSE);
        }
    });
    for _ in 0..MESSAGES {
        socket.send(V311.publish("unread", "x".repeat(4000)));
        thread::sleep(PAUSE);
    }
    process.signal("TERM");

    let rows = json_lines(&io::read_to_string(stdout).unwrap());
    let stderr = process.stderr().until_end();
    assert_eq!(publishes(&rows, Client, "unread"), MESSAGES, "{stderr}");
    assert!(stderr.contains("dropped 0"), "{stderr}");
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn the_saved_file_is_private_survives_a_kill_and_is_never_overwritten() {
    let broker = Broker::start();
    let (_folder, path) = new_file();
    let mut watcher = Watcher::on_interface(&broker, Some(&path));
    watcher.catch_up(&broker);
    drop(watcher);

    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(
        CaptureFile::at(&path)
            .sessions()
            .iter()
            .any(|session| session["client_id"] == "last-of-all")
    );

    let before = fs::read(&path).unwrap();
    let again = Outcome::of(live("timeline --duration 1", &broker).arg("--write").arg(&path));
    assert_eq!(again.status, Some(0), "{}", again.stderr);
    assert!(again.stderr.contains("_2.pcapng"), "{}", again.stderr);
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
#[ignore = "needs root, Mosquitto and tcpdump"]
fn a_pipe_from_tcpdump_is_live() {
    let broker = Broker::start();
    let arguments = format!("-i lo -U -w - tcp port {}", broker.port);
    let mut tcpdump = Process::start(Command::new("tcpdump").args(arguments.split_whitespace()));
    let mut watcher = Watcher::start(
        mqttscope("- --format json").stdin(tcpdump.0.stdout.take().unwrap()),
        &broker,
    );

    let mut socket = broker.session(V5, "piped", 60);
    socket.send(V5.publish("through/the/pipe", "x"));
    watcher.output.wait_for("through/the/pipe");

    tcpdump.signal("TERM");
    assert_eq!(publishes(&json_lines(&watcher.output.until_end()), Client, "through/the/pipe"), 1);
    assert_eq!(watcher.process.status(), Some(0));
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn a_connection_that_was_already_up_is_picked_up() {
    let broker = Broker::start();
    let mut socket = broker.session(V5, "early", 60);
    let mut watcher = Watcher::on_interface(&broker, None);
    for id in 1..=3 {
        socket.send(V5.publish("already/up", format!("reading {id}")).qos(1, id));
        socket.receive().unwrap();
    }
    watcher.output.wait_for("reading 3");

    let (rows, _) = watcher.stop("TERM");
    let payloads: Vec<_> =
        rows.iter().filter(|row| row["topic"] == "already/up").map(|row| &row["payload"]).collect();
    assert_eq!(payloads, ["reading 1", "reading 2", "reading 3"]);
    assert!(rows.iter().all(|row| row["severity"] != "error"), "{rows:?}");
}

#[test]
#[ignore = "needs root"]
fn promiscuous_mode_is_on_unless_declined() {
    // The saved file appears once the capture is open.
    let script = r#"ip link set lo up; "$0" -i lo --write "$1" $2 &
        while [ ! -e "$1" ] && kill -0 $!; do sleep 0.05; done; ip -details link show lo; kill $!; wait"#;
    for (option, expected) in [("", "promiscuity 1"), ("--no-promiscuous", "promiscuity 0")] {
        let (_folder, path) = new_file();
        let mut command = Command::new("unshare");
        command
            .args(["--net", "sh", "-c", script, env!("CARGO_BIN_EXE_mqttscope")])
            .arg(path)
            .arg(option);
        let shown = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(shown.contains(expected), "{shown}");
    }
}
