//! `topics`: what is on each topic, who sends it and who listens.

use anyhow::Result;

use super::args::{Filter, Input, Printing};
use super::run::{self, Prints, printed};
use super::{Status, tell};
use crate::output::topics::TopicsOutput;
use crate::output::units::counted;
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  mqttscope topics day.pcap
  mqttscope topics day.pcap --topic 'plant/#' --format csv";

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
    let (printing, decoder) = (&args.printing, args.input.decoding.decoder()?);
    let mut output = TopicsOutput::new(printing.rows());
    let finished = run::run(&args.input, &args.filter.selection(), Prints::AtTheEnd, &mut output)?;
    let omitted = printed(output.finish(printing.out(), printing.screen(), decoder))?;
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
