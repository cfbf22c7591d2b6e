//! The report's file is private, and no draft of it stays behind.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::support::*;

#[test]
fn the_page_is_for_its_owner_only_even_in_place_of_a_public_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    for _ in ["new", "replaced"] {
        CaptureFile::at("captures/first-look.pcap").text(&format!("report -o {}", path.display()));
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
    }
}

#[test]
fn a_hang_up_leaves_no_draft() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = mqttscope("report - -o page.html");
    let mut report = command.current_dir(&folder).stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the analysis has begun when the write returns.
    let capture = Capture::new();
    capture.connect().client(V311.publish("a", vec![0; 2 << 20]));
    let mut input = report.stdin.take().unwrap();
    input.write_all(&capture.frames().to_pcap()).unwrap();

    let hang_up = format!("kill -s HUP {}", report.id());
    assert!(Command::new("sh").args(["-c", &hang_up]).status().unwrap().success());
    drop(input);
    report.wait().unwrap();
    // Under nohup the signal is ignored, and the page is finished.
    let mut names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(names.all(|name| name == "page.html"));
}
