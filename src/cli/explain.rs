//! `explain`: what a finding means.

use anyhow::Result;

use super::args::Printing;
use super::run::printed;
use super::{Status, values};
use crate::output::rules;
use crate::rules::Rule;

const EXAMPLES: &str = "\
Examples:
  mqttscope explain
  mqttscope explain missing-packet-id";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The name between the brackets of a finding [default: list them all]
    #[arg(hide_possible_values = true, value_parser = values::rule())]
    rule: Option<Rule>,
    #[command(flatten)]
    printing: Printing,
}

pub fn run(args: Args) -> Result<Status> {
    let (mut out, screen) = (args.printing.out(), args.printing.screen());
    match (args.printing.rows(), args.rule) {
        (Some(format), Some(rule)) => rules::push_rows(&mut out.buffer, &[rule], format),
        (Some(format), None) => rules::push_rows(&mut out.buffer, Rule::ALL, format),
        (None, Some(rule)) => rules::push_explanation(&mut out.buffer, rule, screen),
        (None, None) => rules::push_index(&mut out.buffer, screen),
    }
    printed(out.flush()).map(|()| Status::Done)
}
