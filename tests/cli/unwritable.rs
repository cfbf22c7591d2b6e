//! Output that cannot be written: a reader that has had enough, and a full disk.

use std::process::Stdio;

use crate::support::*;

/// Every command that prints, with its status when nothing goes wrong.
fn commands() -> Vec<(String, i32)> {
    let mut commands = vec![("man".to_owned(), 0), ("completions bash".to_owned(), 0)];
    for (command, status) in [
        ("timeline captures/first-look.pcap", 0),
        ("timeline captures/fleet.pcap.gz", 0),
        ("timeline --order time --hex captures/fleet.pcap.gz", 0),
        ("check captures/mosquitto.pcap", 0),
        ("check captures/mistakes.pcap", 1),
        ("sessions captures/fleet.pcap.gz", 0),
        ("sessions --latency captures/fleet.pcap.gz", 0),
        ("bandwidth captures/fleet.pcap.gz", 0),
        ("bandwidth --by time captures/fleet.pcap.gz", 0),
        ("decode e0 00", 0),
        ("decode e1 00", 1),
        ("explain", 0),
    ] {
        let formats = ["text", "json", "csv"];
        commands.extend(formats.map(|format| (format!("{command} --format {format}"), status)));
    }
    commands
}

fn run_into(arguments: &str, stdout: impl Into<Stdio>) -> (Option<i32>, String) {
    let output = mqttscope(arguments).stdout(stdout).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_closed_pipe_is_silent_and_keeps_the_status() {
    for (command, status) in commands() {
        let (_, writer) = std::io::pipe().unwrap();
        assert_eq!(run_into(&command, writer), (Some(status), String::new()), "{command}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_that_says_so() {
    for (command, _) in commands() {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let (status, stderr) = run_into(&command, full);
        assert_eq!(status, Some(2), "{command}");
        assert!(
            stderr.starts_with("error: cannot write the output: No space"),
            "{command}: {stderr}"
        );
    }
}
