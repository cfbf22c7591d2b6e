//! `trace`: where each message went, and how long it took.

use anyhow::Result;

use super::Status;
use super::args::Common;
use super::run::{self, Prints, printed};
use crate::output::trace::TraceOutput;

const EXAMPLES: &str = "\
Examples:
  mqttscope trace broker.pcap --topic 'plant/+/cmd'
  mqttscope trace broker.pcap --client-id pump-7 --format csv

A filter on sessions shows what they published, and what they were sent or due.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> Result<Status> {
    let Common { input, filter, printing } = args.common;
    let mut output = TraceOutput::new(printing.out(), printing.rows(), printing.screen());
    let finished = run::run(&input, &filter.selection(), Prints::AsItGoes, &mut output)?;
    printed(output.finish())?;
    finished.conclude().map(|()| Status::Done)
}
