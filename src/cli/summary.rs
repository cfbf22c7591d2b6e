//! `summary`: what happened, on one screen.

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args as _, Command};

use super::Status;
use super::args::{Common, Filter, Input};
use super::run::{self, Prints, printed};
use crate::output::capture_summary::{Invocation, Layout, push_rows, push_text};
use crate::report::CaptureSummary;

const EXAMPLES: &str = "\
Examples:
  mqttscope summary day.pcap
  mqttscope summary day.pcap --since 14:20 --until 14:25
  sudo mqttscope summary -i eth0 --duration 10m --write site.pcapng";

/// The options of the input that a further command needs to find the same sessions.
pub const READING: [&str; 6] = ["port", "keylog", "mqtt-version", "duration", "count", "zone"];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    common: Common,
}

/// `given` is what `args` was made from.
pub fn run(args: Args, given: &ArgMatches) -> Result<Status> {
    let Common { input, filter, printing } = args.common;
    let (mut summary, selection) = (CaptureSummary::default(), filter.selection());
    let finished = run::run(&input, &selection, Prints::AtTheEnd, &mut summary)?;
    let (mut out, screen) = (printing.out(), printing.screen());
    match printing.rows() {
        Some(format) => push_rows(&mut out, &summary, format),
        None if summary.sessions == 0 => {}
        None => {
            let invocation = &invocation(&input, given);
            let layout = Layout {
                screen,
                invocation,
                replaces_timeline: false,
                is_narrowed: selection.picks_findings(),
            };
            push_text(&mut out.buffer, &summary, layout);
        }
    }
    printed(out.flush())?;
    finished.conclude().map(|()| Status::Done)
}

/// The captures, and the options that choose what is read and shown, as the user gave them.
pub fn invocation(input: &Input, given: &ArgMatches) -> Invocation {
    let [reading, filters] =
        [Input::augment_args, Filter::augment_args].map(|augment| augment(Command::new("")));
    let reading =
        reading.get_arguments().filter(|it| READING.contains(&it.get_long().unwrap_or("")));
    let mut options = Vec::new();
    for argument in reading.chain(filters.get_arguments()) {
        let (id, name) = (argument.get_id().as_str(), argument.get_long().unwrap_or_default());
        if given.value_source(id) == Some(ValueSource::CommandLine) {
            options.extend(given.get_raw(id).into_iter().flatten().map(|value| {
                let value =
                    argument.get_action().takes_values().then(|| value.display().to_string());
                (name.to_owned(), value)
            }));
        }
    }
    let files = input.lasting_files();
    Invocation { captures: files.iter().map(|path| path.display().to_string()).collect(), options }
}
