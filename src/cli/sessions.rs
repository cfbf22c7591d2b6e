//! `sessions`: who connected, and why each connection ended.

use anyhow::Result;

use super::args::Common;
use super::run::{self, Prints, printed};
use super::{Status, tell};
use crate::output::latency::LatencyOutput;
use crate::output::sessions::{Grouping, Request, SessionsOutput, Sort};
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  mqttscope sessions day.pcap --client-id pump-7
  mqttscope sessions day.pcap --end link-lost --by subnet
  mqttscope sessions day.pcap --sort bytes
  mqttscope sessions day.pcap --latency --format csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List how long answers take for each client
    #[arg(long, conflicts_with_all = ["sort", "by", "wireshark"])]
    latency: bool,
    /// The order of rows
    #[arg(long, value_enum)]
    sort: Option<Sort>,
    /// Print groups, the most drops first
    #[arg(long, value_enum, conflicts_with_all = ["sort", "wireshark"])]
    by: Option<Grouping>,
    /// Show each session's display filter
    #[arg(long)]
    wireshark: bool,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> Result<Status> {
    let Common { input, filter, printing } = args.common;
    let mut selection = filter.selection();
    if args.latency {
        let mut output = LatencyOutput::default();
        let finished = run::run(&input, &selection, Prints::AtTheEnd, &mut output)?;
        let left_out = printed(output.finish(printing.out(), printing.rows(), printing.screen()))?;
        left_out.into_iter().for_each(|text| tell(Severity::Warning, &text));
        return finished.conclude().map(|()| Status::Done);
    }
    let may_be_live = input.source().may_be_live();
    let ends = if may_be_live { std::mem::take(&mut selection.ends) } else { Vec::new() };
    let request = Request { sort: args.sort, by: args.by, display_filters: args.wireshark, ends };
    let mut output = SessionsOutput::new(
        printing.out(),
        printing.rows(),
        printing.screen(),
        request,
        may_be_live,
    );
    let finished = run::run(&input, &selection, Prints::AtTheEnd, &mut output)?;
    printed(output.finish())?;
    finished.conclude().map(|()| Status::Done)
}
