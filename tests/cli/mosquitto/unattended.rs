//! A live source that is left running: its text, its ring of files, its privileges and its signals.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::broker::Broker;
use super::daemon::{Daemon, Tap};
use super::process::Process;
use super::relay::SecureBroker;
use crate::support::*;

const NOBODY: u32 = 65534;

fn as_if_by_sudo(command: &mut Command) -> &mut Command {
    command.envs(["SUDO_UID", "SUDO_GID"].map(|name| (name, NOBODY.to_string())))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    all.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The messages in all the files of a folder.
fn payloads(folder: &TempDir, broker: &Broker) -> Vec<String> {
    let mut command = mqttscope(&format!("timeline --format json --port {}", broker.port));
    let rows = json_lines(&Outcome::of(command.args(files(folder.path()))).stdout);
    rows.iter().filter_map(|row| Some(row["payload"].as_str()?.trim().to_owned())).collect()
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn a_problem_is_printed_once_and_then_counted() {
    let broker = Broker::start();
    let mut daemon = Daemon::start(&mut Tap::Interface.command("check", broker.port), broker.port);
    for device in 0..40 {
        drop(daemon.socket());
        daemon.break_a_rule(&format!("device-{device}"));
    }
    daemon.stdout.wait_for("39 more by");
    let (status, text) = daemon.stop("TERM");
    let headings = |rule| text.lines().filter(|line| line.contains(rule)).count();
    assert_eq!((status, headings("[reserved-flags]"), headings("[health-check]:")), (1, 2, 1));
    assert!(text.contains("health-check: 40 times") && text.lines().count() < 30, "{text}");
}

#[test]
#[ignore = "needs root, Mosquitto and openssl"]
fn a_tls_handshake_alone_is_a_health_check_unless_it_fails() {
    let broker = SecureBroker::start();
    for version in ["-tls1_2", "-tls1_3"] {
        for (options, is_check) in [
            ("-cert leaf.pem -key leaf.key", true),
            // The broker rejects the client, and the client the broker.
            ("-ign_eof", false),
            ("-cert leaf.pem -key leaf.key -verify_return_error", false),
        ] {
            let daemon =
                Daemon::start(&mut Tap::Interface.command("check", broker.port), broker.port);
            let client = format!("s_client -connect 127.0.0.1:{} {version} {options}", broker.port);
            let mut openssl = Command::new("openssl");
            Outcome::of(
                openssl.args(client.split(' ')).stdin(Stdio::null()).current_dir(&broker.folder),
            );
            let (_, text) = daemon.stop("TERM");
            assert_eq!(text.contains("[health-check]"), is_check, "{client}: {text}");
        }
    }
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn the_ring_keeps_its_budget_and_its_owner_through_restarts() {
    for tap in Tap::BOTH {
        let (broker, folder) = (Broker::start(), TempDir::new().unwrap());
        chown(&folder, Some(NOBODY), None).unwrap();
        let mut command = tap.command("check --disk-budget 100kB --write site.pcapng", broker.port);
        as_if_by_sudo(&mut command).current_dir(&folder);
        let mut next = 0;
        for messages in [200, 10, 10] {
            let daemon = Daemon::start(&mut command, broker.port);
            let mut socket = daemon.session("steady");
            for _ in 0..messages {
                next += 1;
                socket.send(V311.publish("t", format!("{next:1000}")).qos(1, 1));
                socket.receive().unwrap();
            }
            assert_eq!(daemon.stop("TERM").0, 0);
        }
        let mut size = 0;
        for file in files(folder.path()) {
            let metadata = file.metadata().unwrap();
            assert_eq!((metadata.uid(), metadata.mode() & 0o777), (NOBODY, 0o600));
            assert_eq!(Outcome::of(Command::new("tcpdump").arg("-nr").arg(&file)).status, Some(0));
            size += metadata.len();
        }
        let kept: Vec<u32> =
            payloads(&folder, &broker).iter().map(|it| it.parse().unwrap()).collect();
        assert!((89_000..=100_000).contains(&size), "{size}");
        assert!(kept.len() > 60 && kept.iter().copied().eq(kept[0]..=next), "{kept:?}");
    }
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn only_the_frames_around_a_finding_are_kept() {
    for tap in Tap::BOTH {
        let (broker, folder) = (Broker::start(), TempDir::new().unwrap());
        let options = "sessions --write site.pcapng --disk-budget 1MB --around-findings 1s";
        let daemon =
            Daemon::start(tap.command(options, broker.port).current_dir(&folder), broker.port);
        let mut socket = daemon.session("steady");
        let mut publish = |payload, then_wait| {
            socket.send(V311.publish("t", payload));
            std::thread::sleep(Duration::from_secs(then_wait));
        };
        publish("long before", 3);
        publish("before", 0);
        daemon.break_a_rule("faulty");
        publish("after", 3);
        publish("long after", 0);
        daemon.stop("TERM");

        let [file] = &files(folder.path())[..] else { panic!("{:?}", files(folder.path())) };
        assert_eq!(payloads(&folder, &broker), ["before", "after"]);
        assert_eq!(CaptureFile::at(file).rules(), ["reserved-flags"]);
    }
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn a_hangup_finishes_the_page_even_in_a_folder_that_only_root_can_write() {
    let (broker, folder) = (Broker::start(), TempDir::new().unwrap());
    let inner = Tap::Interface.command("report -o site.html --write site.pcapng", broker.port);
    // Tests that run under `nohup` would pass on its wish to ignore the signal.
    let mut command = Command::new("env");
    command.args(["--default-signal=HUP", BINARY]).args(inner.get_args());
    let daemon = Daemon::start(as_if_by_sudo(&mut command).current_dir(&folder), broker.port);
    daemon.break_a_rule("faulty");
    assert_eq!(daemon.stop("HUP").0, 0);
    let [page, saved] = &files(folder.path())[..] else { panic!("{:?}", files(folder.path())) };
    assert!(fs::read_to_string(page).unwrap().contains("reserved-flags"));
    assert_eq!(CaptureFile::at(saved).rules(), ["reserved-flags"]);
    assert_eq!([page, saved].map(|it| it.metadata().unwrap().uid()), [NOBODY; 2]);

    let mut command = Tap::Interface.command("check --write ring --disk-budget 1MB", broker.port);
    let refused = Outcome::of(as_if_by_sudo(&mut command).current_dir(&folder));
    assert!(refused.status == Some(2) && refused.stderr.contains("without sudo"), "{refused:?}");
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn nohup_keeps_it_running() {
    let broker = Broker::start();
    let inner = Tap::Interface.command("check", broker.port);
    let mut command = Command::new("nohup");
    let mut daemon = Daemon::start(command.arg(BINARY).args(inner.get_args()), broker.port);
    daemon.process.signal("HUP");
    std::thread::sleep(Duration::from_millis(500));
    daemon.break_a_rule("faulty");
    daemon.stdout.wait_for("reserved-flags");
}

#[test]
#[ignore = "needs root"]
fn no_thread_of_any_command_keeps_a_privilege() {
    let commands = ["timeline", "timeline --format csv", "summary", "check", "sessions", "trace"];
    let more = ["topics", "bandwidth", "report -o -", "extract -o -"];
    let sources = ["-i lo", "--listen 883 --to mqtt://127.0.0.1"];
    for (index, name) in commands.into_iter().chain(more).enumerate() {
        for (source, is_sudo) in
            [(sources[0], false), (sources[1], false), (sources[index % 2], true)]
        {
            // In a network namespace of its own, the low ports are free.
            let script = format!("ip link set lo up; exec \"$0\" {name} {source} --metrics 99");
            let mut command = Command::new("unshare");
            command.args(["--net", "sh", "-c", &script, BINARY]).env_remove("SUDO_UID");
            let mut process =
                Process::start(if is_sudo { as_if_by_sudo(&mut command) } else { &mut command });
            process.stderr().wait_for("serving");
            let id = if is_sudo { NOBODY } else { 0 };
            let ids = ["Uid", "Gid"].map(|it| format!("{it}:\t{id}\t{id}\t{id}\t{id}\n"));
            let sets = ["Inh", "Prm", "Eff", "Amb"].map(|it| format!("Cap{it}:\t{:016}\n", 0));
            for thread in files(Path::new(&format!("/proc/{}/task", process.0.id()))) {
                let status = fs::read_to_string(thread.join("status")).unwrap();
                let mut lines = ids.iter().chain(&sets).map(|it| &**it).chain(["NoNewPrivs:\t1"]);
                assert!(lines.all(|line| status.contains(line)), "{script}:\n{status}");
                assert!(!is_sudo || status.contains(&format!("Groups:\t{NOBODY} \n")), "{status}");
            }
        }
    }
}
