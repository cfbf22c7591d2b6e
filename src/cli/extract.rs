//! `extract`: the chosen sessions' frames, for Wireshark or a vendor.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;

use super::args::{Filter, Input};
use super::destination::{self, cannot_write};
use super::run::{self, Prints};
use super::{Status, tell};
use crate::mqtt::Secrets;
use crate::output::extract::{Chosen, Copied, Plan, Survey, copy};
use crate::output::units::counted;
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  mqttscope extract day.pcap --client-id pump-7 -o pump-7.pcapng
  mqttscope extract day.pcap --session 12 -o - | wireshark -k -i -
  mqttscope extract tls.pcap --keylog keys.log --show-secrets -o open.pcapng

Secrets are overwritten. With --show-secrets they stay, and the file gets the
TLS keys of its sessions.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The capture to write; - for standard output
    #[arg(short, long, value_name = "FILE.pcapng", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    filter: Filter,
}

pub fn run(args: Args) -> Result<Status> {
    let Args { output, input, filter } = args;
    let destination = destination::open(&output, &input)?;
    ensure!(
        destination.is_some() || !io::stdout().is_terminal(),
        "a capture is not text: give -o a file's name, or pipe it to a program"
    );
    let (plan, secrets, source) = (Plan::default(), input.options().secrets, input.source());
    let mut survey = Survey::new(&plan, secrets, !source.may_be_live());
    let mut chosen = Chosen::new(&plan, secrets);
    let finished = run::run_tapped(
        &input,
        &filter.selection(),
        Prints::AtTheEnd,
        &mut chosen,
        Some(&mut survey),
    )?;
    let frames = finished.outcome.input.frames;
    finished.conclude()?;
    let copied = match destination {
        Some(file) => file.write(|out| copy(survey, &chosen, (source, frames), out)),
        None => copy(survey, &chosen, (source, frames), &mut io::stdout().lock()),
    };
    tell(Severity::Note, &account(&copied.with_context(|| cannot_write(&output))?, secrets));
    Ok(Status::Done)
}

fn account(copied: &Copied, secrets: Secrets) -> String {
    let (frames, comments) = (counted(copied.frames, "frame"), counted(copied.comments, "finding"));
    let [secret, unsearched] =
        [copied.overwritten.secret, copied.overwritten.unsearched].map(|it| counted(it, "byte"));
    let privacy = match (secrets, copied.overwritten.unsearched) {
        (Secrets::Shown, _) => {
            format!("Secrets are as they were sent, with {}.", counted(copied.keys, "TLS key"))
        }
        (Secrets::Masked, 0) => format!("Overwrote {secret} of secrets."),
        (Secrets::Masked, _) => {
            format!(
                "Overwrote {secret} of secrets,\nand {unsearched} that could not be searched for any."
            )
        }
    };
    format!("wrote {frames}, with comments for {comments}.\n{privacy}")
}
