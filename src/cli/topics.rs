//! `topics`: what is on each topic, who sends it and who listens.

use anyhow::{Result, ensure};

use super::args::Common;
use super::patterns::OwnPatterns;
use super::run::{self, Prints, printed};
use super::{Status, tell};
use crate::output::topics::{Grouping, TopicsOutput};
use crate::output::units::counted;
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  mqttscope topics day.pcap
  mqttscope topics day.pcap --topic 'plant/#' --format csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List topics, or fold the levels that vary by device
    #[arg(long, value_name = "GROUPING")]
    by: Option<Grouping>,
    #[command(flatten)]
    patterns: OwnPatterns,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> Result<Status> {
    let Common { input, filter, printing } = args.common;
    let named = &args.patterns.named;
    let by = args.by.or((!named.is_empty()).then_some(Grouping::Pattern));
    ensure!(named.is_empty() || by == Some(Grouping::Pattern), "--pattern needs --by pattern");
    let decoder = input.decoding.decoder()?;
    let mut output = TopicsOutput::new(printing.rows());
    let finished = run::run(&input, &filter.selection(), Prints::AtTheEnd, &mut output)?;
    let omitted = printed(output.finish(printing.out(), printing.screen(), decoder, by, named))?;
    if omitted.nameless > 0 {
        let messages = counted(omitted.nameless, "message");
        tell(
            Severity::Warning,
            &format!("left out {messages} whose topic the capture does not tell"),
        );
    }
    if omitted.filters {
        tell(
            Severity::Warning,
            "reached a limit: some filters and their subscribers are not counted",
        );
    }
    finished.conclude().map(|()| Status::Done)
}
