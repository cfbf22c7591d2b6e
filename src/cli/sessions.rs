//! `sessions`: who connected, and why each connection ended.

use anyhow::Result;

use super::args::{Filter, Input, Printing};
use super::run::{self, Prints, printed};
use super::{Status, tell};
use crate::output::latency::LatencyOutput;
use crate::output::sessions::SessionsOutput;
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  mqttscope sessions day.pcap --client-id pump-7
  mqttscope sessions day.pcap --latency --format csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List how long answers take for each client, in place of the sessions
    #[arg(long)]
    latency: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    printing: Printing,
}

pub fn run(args: Args) -> Result<Status> {
    let (printing, selection) = (&args.printing, args.filter.selection());
    if args.latency {
        let mut output = LatencyOutput::default();
        let finished = run::run(&args.input, &selection, Prints::AtTheEnd, &mut output)?;
        let left_out = printed(output.finish(printing.out(), printing.rows(), printing.screen()))?;
        left_out.into_iter().for_each(|text| tell(Severity::Warning, &text));
        return finished.conclude().map(|()| Status::Done);
    }
    let mut output = SessionsOutput::new(
        printing.out(),
        printing.rows(),
        printing.screen(),
        args.input.source().may_be_live(),
    );
    let finished = run::run(&args.input, &selection, Prints::AtTheEnd, &mut output)?;
    printed(output.finish())?;
    finished.conclude().map(|()| Status::Done)
}
