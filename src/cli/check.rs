//! `check`: what is wrong.

use anyhow::{Result, bail};

use super::args::{Filter, Input, Printing};
use super::run::{self, Finished, Prints, printed};
use super::{Status, is_closed_pipe, values};
use crate::output::check::CheckOutput;
use crate::pipeline::Selection;
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  mqttscope check device.pcapng
  mqttscope check test-run.pcap --fail-on warning --ignore cleartext-password
  sudo mqttscope check -i eth0 --duration 10m";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Exit with status 1 on a finding of this severity or worse
    #[arg(long, value_name = "SEVERITY", default_value = "error", value_parser = values::severity())]
    fail_on: Severity,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    printing: Printing,
}

pub fn run(args: Args) -> Result<Status> {
    let format = args.printing.rows();
    let prints = if format.is_some() { Prints::AsItGoes } else { Prints::AtTheEnd };
    let mut output = CheckOutput::new(args.printing.out(), format, args.printing.screen());
    let selection = Selection { keeps_other_sessions: true, ..args.filter.selection() };
    output.is_narrowed = selection.picks_findings();
    let finished = run::run(&args.input, &selection, prints, &mut output);
    let found_sessions = finished.as_ref().map_or(true, Finished::found_sessions);
    match finished.and_then(|finished| printed(output.finish()).and_then(|()| finished.conclude()))
    {
        // Keep the exit status when the pipe closes.
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => Err(error),
        _ if !found_sessions && output.worst().is_none() => bail!("there is no session to check"),
        _ => Ok(Status::of(output.worst(), args.fail_on)),
    }
}
