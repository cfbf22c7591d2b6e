//! Wall time and peak memory of one command, with its output discarded.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::file::Generated;
use crate::inputs::Run;
use crate::support::BINARY;

/// The caps on a run over hostile input.
pub const CAP_SECONDS: u32 = 60;
pub const CAP_MEGABYTES: u64 = 512;

/// A command is repeated until it has had this many runs or this much time.
const MOST_RUNS: usize = 7;
const ENOUGH_SECONDS: f64 = 2.0;

pub struct Measurement {
    pub seconds: f64,
    pub megabytes: f64,
    /// 128 and the signal's number after a signal; 124 after the cap on time.
    pub status: i32,
}

/// The floor: it reads every frame, and finds none that it wants.
pub fn tcpdump(input: &Generated, folder: &Path) -> Result<Measurement> {
    let mut words = split("tcpdump udp port 9 -nr");
    words.push(input.capture.display().to_string());
    let measurement = median(&words, None, "/dev/null", folder)?;
    ensure!(measurement.status == 0, "tcpdump ended with {}", measurement.status);
    Ok(measurement)
}

pub fn tshark(input: &Generated, folder: &Path) -> Result<Measurement> {
    let mut words = split("tshark -Y mqtt -T fields -e mqtt.msgtype -e mqtt.topic -e mqtt.len -nr");
    words.push(input.capture.display().to_string());
    if let Some(keylog) = &input.keylog {
        words.extend(["-o".into(), format!("tls.keylog_file:{}", keylog.display())]);
    }
    let measurement = median(&words, None, "stdout", folder)?;
    ensure!(
        measurement.status == 0,
        "tshark ended with {}: install it, or pass --no-tshark",
        measurement.status
    );
    ensure!(
        folder.join("stdout").metadata()?.len() > 0,
        "tshark found no MQTT, so its time means nothing"
    );
    Ok(measurement)
}

pub fn mqttscope(run: &Run, input: &Generated, folder: &Path, capped: bool) -> Result<Measurement> {
    let mut words = Vec::new();
    if capped {
        words = split(&format!(
            "timeout {CAP_SECONDS} prlimit --core=0 --data={}",
            CAP_MEGABYTES << 20
        ));
    }
    words.push(BINARY.into());
    words.extend(split(run.arguments));
    words.push(if run.piped { "-".into() } else { input.capture.display().to_string() });
    if let Some(keylog) = &input.keylog {
        words.extend(["--keylog".into(), keylog.display().to_string()]);
    }
    median(&words, run.piped.then_some(&input.capture), "/dev/null", folder)
}

fn split(words: &str) -> Vec<String> {
    words.split_whitespace().map(String::from).collect()
}

fn median(
    words: &[String],
    piped: Option<&Path>,
    output: &str,
    folder: &Path,
) -> Result<Measurement> {
    let mut runs: Vec<Measurement> = Vec::new();
    while runs.len() < MOST_RUNS && runs.iter().map(|run| run.seconds).sum::<f64>() < ENOUGH_SECONDS
    {
        runs.push(once(words, piped, output, folder)?);
    }
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    Ok(runs.swap_remove(runs.len() / 2))
}

fn once(
    words: &[String],
    piped: Option<&Path>,
    output: &str,
    folder: &Path,
) -> Result<Measurement> {
    let mut command = Command::new("/usr/bin/time");
    command.args(["--quiet", "--format=%M", "--output=memory"]).args(words).current_dir(folder);
    command.stdout(File::create(folder.join(output))?).stderr(Stdio::null());
    let mut cat = piped
        .map(|path| Command::new("cat").arg(path).stdout(Stdio::piped()).spawn())
        .transpose()?;
    command.stdin(
        cat.as_mut().and_then(|cat| cat.stdout.take()).map_or_else(Stdio::null, Stdio::from),
    );

    let start = Instant::now();
    let status = command.status().context("cannot run GNU time (Debian's package `time`)")?;
    let seconds = start.elapsed().as_secs_f64();

    // The command holds the reading end of the pipe, and cat could wait on it for ever.
    drop(command);
    cat.map(|mut cat| cat.wait()).transpose()?;
    let kibibytes: f64 = fs::read_to_string(folder.join("memory"))?.trim().parse()?;
    Ok(Measurement {
        seconds,
        megabytes: kibibytes * 1024.0 / 1e6,
        status: status.code().context("time was killed")?,
    })
}
