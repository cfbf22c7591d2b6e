//! `report`: all of it, as one page to pass on.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueHint;

use super::Status;
use super::args::{Filter, Input};
use super::bandwidth::basis;
use super::destination::{self, cannot_write};
use super::run::{self, Prints, printed};
use crate::output::html::{Provenance, Report, write_page};
use crate::output::units::counted;
use crate::pipeline::{Outcome, Selection};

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
    input: Input,
    #[command(flatten)]
    filter: Filter,
}

pub fn run(args: Args) -> Result<Status> {
    let Args { output, input, filter } = args;
    let destination = destination::open(&output, &input)?;

    let selection = filter.selection();
    let mut report = Report::new(basis(&selection));
    let finished = run::run(&input, &selection, Prints::AtTheEnd, &mut report)?;
    let provenance = provenance(&input, &selection, &finished.outcome);
    match destination {
        // Input that is no capture at all must not cost the user an earlier page.
        _ if finished.outcome.input.frames == 0 && finished.outcome.input.error.is_some() => {}
        Some(file) => file
            .write(|writer| write_page(report, &provenance, writer))
            .with_context(|| cannot_write(&output))?,
        None => {
            let mut stdout = BufWriter::new(io::stdout().lock());
            printed(write_page(report, &provenance, &mut stdout).and_then(|()| stdout.flush()))?;
        }
    }
    finished.conclude().map(|()| Status::Done)
}

fn provenance(input: &Input, selection: &Selection, outcome: &Outcome) -> Provenance {
    // Folders would tell the reader of the page more than they need to know.
    let source =
        match (&input.interface, input.captures.first().and_then(|first| first.file_name())) {
            (Some(interface), _) => format!("Live capture on {interface}"),
            (None, Some(name)) if name != "-" => match input.captures.len() - 1 {
                0 => name.display().to_string(),
                more => format!("{} and {}", name.display(), counted(more as u64, "more file")),
            },
            (None, None) if input.captures.is_empty() => "The relay".to_owned(),
            (None, _) => "Standard input".to_owned(),
        };
    let read = &outcome.input;
    let remarks = [
        (outcome.sessions == 0).then(|| format!("The capture holds {}.", read.census)),
        (!selection.allows_everything())
            .then(|| "Filters narrow this page to a part of the capture.".to_owned()),
        read.kernel
            .filter(|kernel| kernel.dropped > 0)
            .map(|kernel| format!("The kernel dropped {}.", counted(kernel.dropped, "frame"))),
        read.error.is_some().then(|| {
            format!("The capture could not be read past {}.", counted(read.frames, "frame"))
        }),
    ];
    let remarks = remarks.into_iter().flatten().collect();
    Provenance { source, remarks, other_tls: read.census.other_tls.clone() }
}
