//! Runs the built binary and reads what it prints.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use tempfile::{NamedTempFile, TempPath};
use wait_timeout::ChildExt;

use super::{Capture, Frames};

pub const BINARY: &str = env!("CARGO_BIN_EXE_mqttscope");

const LONGEST_RUN: Duration = Duration::from_secs(60);

/// The rules that blame a sender's encoder. Legal traffic must never get one, at any severity.
pub const CAUSE_RULES: [&str; 15] = [
    "remaining-length-encoding",
    "remaining-length-includes-header",
    "remaining-length-mismatch",
    "length-in-characters",
    "string-length-mismatch",
    "missing-packet-id",
    "packet-id-on-qos0",
    "reserved-flags",
    "missing-property-length",
    "unexpected-property-length",
    "short-write",
    "interleaved-write",
    "stray-bytes",
    "unfinished-packet",
    "wrong-protocol",
];

/// The binary with arguments split at white space, and none of the environment that changes its output.
pub fn mqttscope(arguments: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments.split_whitespace()).stdin(Stdio::null());
    for variable in ["SSLKEYLOGFILE", "CLICOLOR_FORCE", "COLUMNS", "MQTTSCOPE_ZONE"] {
        command.env_remove(variable);
    }
    command
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|why| panic!("{why}: {line}")))
        .collect()
}

/// How a run ended.
#[derive(Debug)]
pub struct Outcome {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Runs the command to its end, and fails rather than wait for one that loops.
    pub fn of(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let mut child = command
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap())
            .spawn()
            .unwrap();
        let Some(status) = child.wait_timeout(LONGEST_RUN).unwrap() else {
            child.kill().and_then(|()| child.wait()).unwrap();
            panic!("{command:?} does not end");
        };
        let text = |file| std::fs::read_to_string(file).expect("the output is UTF-8");
        Self { status: status.code(), stdout: text(stdout), stderr: text(stderr) }
    }
}

/// A capture on disk, to run commands on.
pub struct CaptureFile {
    path: PathBuf,
    temporary: Option<TempPath>,
}

impl CaptureFile {
    /// An existing file. Tests run in the root of the crate, so `captures/…` works.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), temporary: None }
    }

    /// A temporary file. A failing test leaves it behind and prints its path.
    pub fn holding(bytes: &[u8]) -> Self {
        let mut file = NamedTempFile::with_suffix(".pcap").unwrap();
        file.write_all(bytes).unwrap();
        Self { path: file.path().into(), temporary: Some(file.into_temp_path()) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `mqttscope ARGUMENTS FILE`, whatever comes of it.
    pub fn run(&self, arguments: &str) -> Outcome {
        Outcome::of(mqttscope(arguments).arg(&self.path))
    }

    /// The standard output of a run that must succeed. `check` may also find an error, or no session.
    pub fn text(&self, arguments: &str) -> String {
        let Outcome { status, stdout, stderr } = self.run(arguments);
        let has_checked = status == Some(1) || stderr.ends_with("no session to check\n");
        let succeeded = status == Some(0) || (has_checked && arguments.starts_with("check"));
        assert!(succeeded, "`{arguments}` ended with {status:?}: {stderr}");
        stdout
    }

    /// The rows of a run with `--format json`.
    pub fn rows(&self, arguments: &str) -> Vec<Value> {
        json_lines(&self.text(&format!("{arguments} --format json")))
    }

    pub fn packets(&self) -> Vec<Value> {
        self.rows("timeline").into_iter().filter(|row| row["kind"] == "packet").collect()
    }

    /// In the order of their numbers.
    pub fn sessions(&self) -> Vec<Value> {
        let mut sessions = self.rows("sessions");
        sessions.sort_by_key(|row| row["session"].as_u64());
        sessions
    }

    pub fn findings(&self) -> Vec<Value> {
        self.rows("check")
    }

    /// The rule of each finding.
    pub fn rules(&self) -> Vec<String> {
        self.findings().iter().map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect()
    }

    /// The findings that legal traffic must never get: errors, and [`CAUSE_RULES`].
    pub fn accusations(&self) -> Vec<Value> {
        let accuses = |row: &Value| {
            row["severity"] == "error" || CAUSE_RULES.iter().any(|rule| row["rule"] == *rule)
        };
        self.findings().into_iter().filter(accuses).collect()
    }
}

impl Drop for CaptureFile {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Some(Ok(path)) = self.temporary.take().map(TempPath::keep)
        {
            eprintln!("the capture is kept as {}", path.display());
        }
    }
}

impl Frames {
    pub fn save(&self) -> CaptureFile {
        CaptureFile::holding(&self.to_pcap())
    }
}

impl Capture {
    pub fn save(&self) -> CaptureFile {
        self.frames().save()
    }
}
