//! `timeline`: what was said.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use clap::{ArgMatches, ValueEnum};

use super::args::Common;
use super::run::{self, Prints, printed};
use super::{Status, bare};
use crate::output::timeline::{Detail, Order, TimelineRows, TimelineText};

const EXAMPLES: &str = "\
Examples:
  mqttscope timeline device.pcapng --session 3 --hex
  mqttscope timeline day.pcap --topic 'plant/+/kw' --order time
  mqttscope timeline tls.pcapng --keylog keys.txt --format json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Group by session, or print at once as live sources do
    #[arg(long, value_enum)]
    order: Option<OrderName>,
    /// Take each packet apart, byte by byte
    #[arg(long)]
    hex: bool,
    /// Show whole payloads
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum OrderName {
    Session,
    Time,
}

/// Runs a command line that names no command. `given` is what `args` was made from.
pub fn run_unnamed(args: Args, given: &ArgMatches) -> Result<Status> {
    let asks_for_timeline = args.order.is_some()
        || args.hex
        || args.full
        || args.common.printing.rows().is_some()
        || !args.common.filter.clone().selection().allows_everything();
    if asks_for_timeline || args.common.input.source().may_be_live() || !io::stdout().is_terminal()
    {
        run(args)
    } else {
        bare::run(&args.common.input, &args.common.printing, given)
    }
}

pub fn run(args: Args) -> Result<Status> {
    let Common { input, filter, printing } = args.common;
    let (selection, out) = (filter.selection(), printing.out());
    let finished = if let Some(format) = printing.rows() {
        if args.order == Some(OrderName::Session) {
            bail!(
                "JSON and CSV come in time order. Sort them by `session`, or pick one with --session"
            );
        }
        let mut rows = TimelineRows::new(out, format);
        let finished = run::run(&input, &selection, Prints::AsItGoes, &mut rows)?;
        printed(rows.finish()).map(|()| finished)
    } else {
        let (order, prints) = match args.order {
            Some(OrderName::Time) => (Order::Time, Prints::AsItGoes),
            None if input.captures().is_empty() => (Order::Time, Prints::AsItGoes),
            None if input.source().may_be_live() => (Order::Fitting, Prints::AtTheEnd),
            _ => (Order::Session, Prints::AtTheEnd),
        };
        let mut text = TimelineText::new(
            out,
            printing.screen(),
            order,
            Detail { hex: args.hex, whole_payloads: args.full },
        );
        let finished = run::run(&input, &selection, prints, &mut text)?;
        printed(text.finish()).map(|()| finished)
    };
    finished?.conclude().map(|()| Status::Done)
}
