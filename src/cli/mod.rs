//! Arguments, and one file a command.

mod args;
mod bandwidth;
mod bare;
mod beside;
mod billing;
mod check;
mod decode;
mod destination;
mod explain;
mod extract;
mod finished;
mod free_name;
mod interfaces;
mod look_ahead;
mod manual;
mod mistyped;
mod patterns;
mod progress;
mod proto;
mod relay;
mod report;
mod run;
mod sessions;
mod signals;
mod summary;
mod timeline;
mod topics;
mod trace;
mod unattended;
mod values;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::output::{Screen, escape, style};
use crate::rules::Severity;

/// Leaves out the default command's options, which `timeline --help` lists.
const OVERVIEW: &str = "\
{about-with-newline}
{usage-heading} {usage}

Commands:
{subcommands}

For a command's options: mqttscope COMMAND --help
For the version: mqttscope --version{after-help}";

const EXAMPLES: &str = "\
Examples:
  mqttscope device.pcapng                  what was said, session by session
  mqttscope summary day.pcap               what happened, on one screen
  mqttscope check ring*.pcap               what is wrong, and whose fault it is
  mqttscope bandwidth --by topic day.pcap  where the bytes go
  mqttscope decode 20 02 00 00             what these bytes mean
  sudo mqttscope -i eth0                   the same, live
  ssh gw tcpdump -U -w - | mqttscope -     or from another machine
  mqttscope check serial.log               a log of bytes, in place of a capture
  mqttscope --listen 1884 --to mqtts://b   or as a relay, without root or keys

Exit status: 0 done; 1 check or decode found an error, or a budget is exceeded;
2 wrong usage, bad input, or no session for check.";

/// Explains MQTT packet captures: what was said, the sender's mistakes, and where the bytes go
#[derive(Parser)]
#[command(version, help_template = OVERVIEW, after_help = EXAMPLES, max_term_width = 80)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    timeline: timeline::Args,
}

#[derive(Subcommand)]
enum Command {
    /// What was said, session by session (the default)
    Timeline(timeline::Args),
    /// What happened, on one screen
    Summary(summary::Args),
    /// What is wrong, and whose fault it is
    Check(check::Args),
    /// Who connected, and why each connection ended
    Sessions(sessions::Args),
    /// Where each message went, and how long it took
    Trace(trace::Args),
    /// What is on each topic, who sends it and who listens
    Topics(topics::Args),
    /// Where the bytes go
    Bandwidth(bandwidth::Args),
    /// All of it, as one HTML page to pass on
    Report(report::Args),
    /// The chosen sessions' frames, for Wireshark or a vendor
    Extract(extract::Args),
    /// What some bytes mean
    Decode(decode::Args),
    /// What a finding, a verdict, a reason code or a statement id means
    Explain(explain::Args),
    /// What can be captured on
    Interfaces(interfaces::Args),
    /// Prints a completion script for a shell
    Completions(manual::CompletionArgs),
    /// Prints the manual page, in roff
    Man,
}

/// How a command that ran to its end turned out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Done = 0,
    FoundFaults = 1,
}

impl Status {
    fn of(worst: Option<Severity>, fail_on: Severity) -> Self {
        if worst >= Some(fail_on) { Self::FoundFaults } else { Self::Done }
    }
}

/// Runs the command line.
pub fn main() -> ExitCode {
    let mut definition = Cli::command();
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|it| it.display().to_string()).collect();
    if let Some(error) = mistyped::command(&mut definition, &arguments) {
        error.exit();
    }
    let given = definition.get_matches();
    let cli = Cli::from_arg_matches(&given).unwrap_or_else(|error| error.exit());
    let outcome = match cli.command.zip(given.subcommand()) {
        Some((command, (_, given))) => run(command, given),
        None => timeline::run_unnamed(cli.timeline, &given),
    };
    match outcome {
        Ok(status) => ExitCode::from(status as u8),
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            tell(Severity::Error, &format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

/// `given` is what the arguments of `command` were made from.
fn run(command: Command, given: &ArgMatches) -> anyhow::Result<Status> {
    match command {
        Command::Summary(args) => summary::run(args, given),
        Command::Timeline(args) => timeline::run(args),
        Command::Check(args) => check::run(args),
        Command::Sessions(args) => sessions::run(args),
        Command::Trace(args) => trace::run(args),
        Command::Topics(args) => topics::run(args),
        Command::Bandwidth(args) => bandwidth::run(args),
        Command::Report(args) => report::run(args, given),
        Command::Extract(args) => extract::run(args),
        Command::Decode(args) => decode::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Interfaces(args) => interfaces::run(args),
        Command::Completions(args) => manual::completions(&args, Cli::command()),
        Command::Man => manual::page(Cli::command()),
    }
}

/// A reader such as `head` closed the output, which is no failure.
fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Says something on standard error. It may quote a capture or a file's name.
fn tell(severity: Severity, message: &str) {
    let colour = style::of_severity(severity);
    let lines: Vec<_> = message.lines().map(|line| escape::visible(line.as_bytes())).collect();
    let mut text =
        format!("{colour}{}{colour:#}: {}", severity.name(), lines.join("\n")).into_bytes();
    if let Some((width, _)) = terminal_size::terminal_size_of(io::stderr()) {
        Screen { colour: true, width: Some(width.0.into()) }.fold(&mut text, 0, "");
    }
    text.push(b'\n');
    _ = anstream::stderr().write_all(&text);
}
