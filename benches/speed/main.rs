//! Generates captures, checks what mqttscope counts in them, and times it beside tcpdump and tshark.
//! Run `cargo bench -- --help`. It needs Linux, GNU time, tcpdump and tshark.

#[path = "../../tests/support/mod.rs"]
mod support;

mod file;
mod inputs;
mod measure;
mod network;
mod tls;
mod traffic;
mod websocket;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use file::{Format, Generated};
use inputs::{Group, INPUTS, Input, Run};
use measure::{CAP_MEGABYTES, CAP_SECONDS, Measurement};
use support::CaptureFile;

#[derive(Parser)]
#[command(name = "cargo bench --", after_help = inputs::list())]
struct Options {
    /// Captures, or groups of them
    #[arg(default_value = "main")]
    names: Vec<String>,
    /// Make each capture this many times as large
    #[arg(long, default_value_t = 1)]
    scale: usize,
    /// Leave out tshark, which takes most of the time
    #[arg(long)]
    no_tshark: bool,
    /// Write the captures into this folder and time nothing
    #[arg(long, value_name = "FOLDER")]
    generate: Option<PathBuf>,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

/// The seconds that each command took on each capture so far.
type Times = HashMap<(&'static str, &'static str), f64>;

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !options.bench {
        return Ok(ExitCode::SUCCESS);
    }
    let inputs = chosen(&options.names)?;
    if let Some(folder) = &options.generate {
        std::fs::create_dir_all(folder)?;
        for input in inputs {
            let generated = file::generate(input, options.scale, folder)?;
            println!("{}: {}", generated.capture.display(), generated.describe());
        }
        return Ok(ExitCode::SUCCESS);
    }

    println!(
        "| Capture | Command | Seconds | Peak MB | Times tcpdump | Target | Times faster than tshark | |"
    );
    println!("| --- | --- | ---: | ---: | ---: | ---: | ---: | --- |");
    let (mut all_correct, mut times) = (true, Times::new());
    for input in inputs {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        all_correct &=
            benchmark(input, &options, folder.path(), &mut times).with_context(|| input.name)?;
    }
    Ok(if all_correct { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn chosen(names: &[String]) -> Result<Vec<&'static Input>> {
    let is_called =
        |input: &Input, name: &str| [input.name, input.group.name(), "all"].contains(&name);
    for name in names {
        ensure!(
            INPUTS.iter().any(|input| is_called(input, name)),
            "no capture is called {name}\n\n{}",
            inputs::list()
        );
    }
    Ok(INPUTS.iter().filter(|input| names.iter().any(|name| is_called(input, name))).collect())
}

/// Prints the rows of one capture. Returns false for a wrong result; a missed target is only marked.
fn benchmark(input: &Input, options: &Options, folder: &Path, times: &mut Times) -> Result<bool> {
    let mut generated = file::generate(input, options.scale, folder)?;
    generated.keylog.take_if(|_| !input.has_keys);
    let miscount = if input.legal { miscount(&generated) } else { None };
    println!(
        "| **{}** | {} | | | | | | {} |",
        input.name,
        generated.describe(),
        miscount.as_deref().unwrap_or_default()
    );

    let wanted = input.beside_tshark && !options.no_tshark;
    let tshark = wanted.then(|| measure::tshark(&generated, folder)).transpose()?;
    let is_readable = matches!(input.format, Format::Pcap | Format::Pcapng);
    let floor = is_readable.then(|| measure::tcpdump(&generated, folder)).transpose()?;
    for (name, other) in [("tcpdump", &floor), ("tshark", &tshark)] {
        if let Some(other) = other {
            println!("| | {name} | {:.3} | {:.0} | | | | |", other.seconds, other.megabytes);
        }
    }

    let mut correct = miscount.is_none();
    for run in (input.runs)() {
        let ours = measure::mqttscope(&run, &generated, folder, input.group == Group::Hostile)?;
        let multiple = floor.as_ref().map(|floor| ours.seconds / floor.seconds);
        let lead = tshark.as_ref().map(|tshark| tshark.seconds / ours.seconds);
        times.insert((input.name, run.arguments), ours.seconds);
        let comparison = input.baseline.and_then(|(name, most)| {
            let ratio = ours.seconds / times.get(&(name, run.arguments))?;
            Some(format!(
                "{ratio:.2} times {name}{}",
                if ratio > most { format!(", over {most}") } else { String::new() }
            ))
        });
        let failure = failure(input, &ours);
        correct &= failure.is_none();
        println!(
            "| | `{run}` | {:.3} | {:.0} | {} | {} | {} | {} |",
            ours.seconds,
            ours.megabytes,
            multiple.map(|multiple| format!("{multiple:.1}")).unwrap_or_default(),
            run.target.map(|target| target.to_string()).unwrap_or_default(),
            lead.map(|lead| format!("{lead:.0}")).unwrap_or_default(),
            failure.or(comparison).unwrap_or_else(|| misses(&run, &ours, multiple, options.scale)),
        );
    }
    Ok(correct)
}

fn miscount(generated: &Generated) -> Option<String> {
    let keys = generated
        .keylog
        .as_ref()
        .map(|path| format!("--keylog {}", path.display()))
        .unwrap_or_default();
    let rows = CaptureFile::at(&generated.capture).rows(&format!("bandwidth --by type {keys}"));
    let counted: u64 = rows.iter().filter_map(|row| row["packets"].as_u64()).sum();
    (counted != generated.packets).then(|| format!("WRONG: counted {counted} packets"))
}

fn failure(input: &Input, ours: &Measurement) -> Option<String> {
    match ours.status {
        0 => None,
        1 if !input.legal => None,
        // Refusing hostile input with a message is as good as reading it.
        2 if input.group == Group::Hostile => None,
        status if input.group == Group::Hostile => {
            Some(format!("WRONG: status {status} within {CAP_SECONDS} s and {CAP_MEGABYTES} MB"))
        }
        status => Some(format!("WRONG: status {status}")),
    }
}

fn misses(run: &Run, ours: &Measurement, multiple: Option<f64>, scale: usize) -> String {
    let memory_target = if scale == 1 { 64.0 } else { 128.0 };
    let slow = multiple.zip(run.target).is_some_and(|(multiple, target)| multiple > target);
    let large = ours.megabytes > memory_target;
    let notes =
        [slow.then(|| "over target".to_owned()), large.then(|| format!("over {memory_target} MB"))];
    notes.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
