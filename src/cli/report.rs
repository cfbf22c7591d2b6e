//! `report`: all of it, as one page to pass on.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{ArgMatches, ValueHint};

use super::Status;
use super::args::{Filter, Input};
use super::bandwidth::basis;
use super::destination::{self, cannot_write};
use super::patterns::OwnPatterns;
use super::run::{self, Prints, printed};
use super::summary::{self, READING};
use crate::output::capture_summary::next;
use crate::output::html::{Provenance, Report, write_page};
use crate::output::units::counted;
use crate::pipeline::Outcome;

const EXAMPLES: &str = "\
Examples:
  mqttscope report day.pcap -o day.html
  mqttscope report day.pcap --client-id pump-7 -o ticket.html
  sudo mqttscope report -i eth0 --duration 10m -o site.html";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The page to write; - for standard output
    #[arg(short, long, value_name = "FILE.html", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    #[command(flatten)]
    patterns: OwnPatterns,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    filter: Filter,
}

/// `given` is what `args` was made from.
pub fn run(args: Args, given: &ArgMatches) -> Result<Status> {
    let Args { output, patterns, input, filter } = args;
    let destination = destination::open(&output, &input)?;

    let (selection, decoder) = (filter.selection(), input.decoding.decoder()?);
    let mut report = Report::new(basis(&selection));
    let finished = run::run(&input, &selection, Prints::AtTheEnd, &mut report)?;
    let provenance = provenance(&input, given, &finished.outcome);
    match destination {
        // Input that is no capture at all must not cost the user an earlier page.
        _ if finished.outcome.input.frames == 0 && finished.outcome.input.error.is_some() => {}
        Some(file) => file
            .write(|writer| write_page(report, &provenance, decoder, &patterns.named, writer))
            .with_context(|| cannot_write(&output))?,
        None => {
            let mut stdout = BufWriter::new(io::stdout().lock());
            printed(
                write_page(report, &provenance, decoder, &patterns.named, &mut stdout)
                    .and_then(|()| stdout.flush()),
            )?;
        }
    }
    finished.conclude().map(|()| Status::Done)
}

fn provenance(input: &Input, given: &ArgMatches, outcome: &Outcome) -> Provenance {
    // Folders would tell the reader of the page more than they need to know.
    let source =
        match (&input.interface, input.captures().first().and_then(|first| first.file_name())) {
            (Some(interface), _) => format!("Live capture on {interface}"),
            (None, Some(name)) if name != "-" => match input.captures().len() - 1 {
                0 => name.display().to_string(),
                more => format!("{} and {}", name.display(), counted(more as u64, "more file")),
            },
            (None, None) if input.captures().is_empty() => "The relay".to_owned(),
            (None, _) => "Standard input".to_owned(),
        };
    let read = &outcome.input;
    let remarks = [
        (outcome.sessions == 0).then(|| format!("The capture holds {}.", read.census)),
        read.kernel
            .filter(|kernel| kernel.dropped > 0)
            .map(|kernel| format!("The kernel dropped {}.", counted(kernel.dropped, "frame"))),
        read.error.is_some().then(|| {
            format!("The capture could not be read past {}.", counted(read.frames, "frame"))
        }),
    ];
    let remarks = remarks.into_iter().flatten().collect();
    let mut invocation = summary::invocation(input, given);
    let key_logs = invocation.options.iter_mut().filter(|(name, _)| name == "keylog");
    for path in invocation.captures.iter_mut().chain(key_logs.flat_map(|(_, path)| path)) {
        *path = Path::new(path).file_name().unwrap_or_default().display().to_string();
    }
    let filters = invocation.options.iter().filter(|(name, _)| !READING.contains(&name.as_str()));
    let filters: Vec<_> = filters.map(|(name, it)| next::option(name, it.as_deref())).collect();
    let (filters, other_tls) = (filters.join(" "), read.census.other_tls.clone());
    Provenance { source, filters, sessions: outcome.sessions, invocation, remarks, other_tls }
}
