//! `check`: what is wrong.

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ValueEnum};

use super::args::{Common, Format};
use super::finished::Finished;
use super::run::{self, Prints, printed};
use super::{Status, is_closed_pipe, values};
use crate::output::check::{self, CheckOutput, Gate};
use crate::pipeline::Selection;
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  mqttscope check device.pcapng
  mqttscope check test-run.pcap --fail-on warning --ignore cleartext-password
  mqttscope check test-run.pcap --format junit > mqtt.xml
  sudo mqttscope check -i eth0 --duration 10m";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("format", with_junit))]
pub struct Args {
    /// Exit with 1 on a finding this grave
    #[arg(long, value_name = "SEVERITY", default_value = "error", value_parser = values::severity())]
    fail_on: Severity,
    #[command(flatten)]
    common: Common,
}

/// Adds JUnit to the formats.
fn with_junit(format: Arg) -> Arg {
    let names = PossibleValuesParser::new(["text", "json", "csv", "junit"]);
    format.value_parser(names.map(|name| Format::from_str(&name, false).unwrap_or(Format::Junit)))
}

pub fn run(Args { fail_on, common }: Args) -> Result<Status> {
    let Common { input, filter, printing } = common;
    let (format, prints) = match printing.rows() {
        Some(format) => (check::Format::Rows(format), Prints::AsItGoes),
        None if printing.format == Format::Junit => (check::Format::Junit, Prints::AtTheEnd),
        None => (check::Format::Text, Prints::AtTheEnd),
    };
    let mut output = CheckOutput::new(printing.out(), format, printing.screen());
    let selection = &Selection { keeps_other_sessions: true, ..filter.selection() };
    output.is_narrowed = selection.picks_findings();
    let status = run::run(&input, selection, prints, &mut output);
    let found_sessions = status.as_ref().map_or(true, Finished::found_sessions);
    let status = status.and_then(|it| printed(output.finish()).and_then(|()| it.conclude()));
    let status = unless_closed(status).and_then(|()| {
        ensure!(found_sessions || output.worst().is_some(), "there is no session to check");
        Ok(Status::of(output.worst(), fail_on))
    });
    let error = status.as_ref().err().map(|error| format!("{error:#}"));
    let written = printed(output.finish_junit(&Gate { fail_on, selection, error }));
    status.and_then(|status| unless_closed(written).map(|()| status))
}

/// Keeps the exit status when the pipe closes.
fn unless_closed(result: Result<()>) -> Result<()> {
    result.or_else(|error| match error.downcast_ref() {
        Some(cause) if is_closed_pipe(cause) => Ok(()),
        _ => Err(error),
    })
}
