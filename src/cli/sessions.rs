//! `sessions`: who connected, and why each connection ended.

use anyhow::Result;

use super::Status;
use super::args::{Filter, Input, Printing};
use super::run::{self, Prints, printed};
use crate::output::sessions::SessionsOutput;

const EXAMPLES: &str = "\
Examples:
  mqttscope sessions day.pcap --client-id pump-7
  mqttscope sessions day.pcap --format csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    printing: Printing,
}

pub fn run(args: Args) -> Result<Status> {
    let printing = &args.printing;
    let mut output = SessionsOutput::new(
        printing.out(),
        printing.rows(),
        printing.screen(),
        args.input.source().may_be_live(),
    );
    let finished = run::run(&args.input, &args.filter.selection(), Prints::AtTheEnd, &mut output)?;
    printed(output.finish())?;
    finished.conclude().map(|()| Status::Done)
}
