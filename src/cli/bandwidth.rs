//! `bandwidth`: where the bytes go.

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;

use super::args::{Filter, Input, Printing};
use super::run::{self, Prints, printed};
use super::{Status, tell, values};
use crate::limits::report::TEXT_ROWS;
use crate::model::Elapsed;
use crate::output::bandwidth::{Bandwidth, Grouping, Request, Sort};
use crate::pipeline::Selection;
use crate::report::Basis;
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  mqttscope bandwidth day.pcap
  mqttscope bandwidth day.pcap --by topic --depth 2 --top 10
  mqttscope bandwidth day.pcap --by time --interval 5m --format csv
  sudo mqttscope bandwidth -i eth0";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print one table [default: an overview in text, and by client in JSON and CSV]
    #[arg(long, value_name = "GROUPING")]
    by: Option<Grouping>,
    /// Roll topics up to their first N levels
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    depth: Option<usize>,
    /// The step of --by time, such as 100ms or 5m [default: a round one that gives up to 60 rows]
    #[arg(long, value_name = "TIME", value_parser = interval)]
    interval: Option<Elapsed>,
    /// Show the first N rows of text, and the rest as one [default: 50, or 5 in the overview]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    top: Option<usize>,
    /// The order of rows [default: bytes, or key by time]
    #[arg(long, value_name = "ORDER")]
    sort: Option<Sort>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    printing: Printing,
}

fn interval(text: &str) -> Result<Elapsed, String> {
    let step = values::duration(text)?;
    let is_whole = step > Elapsed::ZERO && step.0 % Elapsed::millis(1).0 == 0;
    is_whole
        .then_some(step)
        .ok_or_else(|| "expected a whole number of milliseconds, from 1ms".to_owned())
}

/// The bytes that can be counted behind some filters.
pub fn basis(selection: &Selection) -> Basis {
    if selection.is_by_packet() { Basis::Mqtt } else { Basis::Ip }
}

impl Args {
    /// The table that was asked for, or that the other options imply. Nothing for the overview.
    fn grouping(&self) -> Result<Option<Grouping>> {
        let for_programs = if self.depth.is_some() { Grouping::Topic } else { Grouping::Client };
        let by = self
            .by
            .or(self.interval.map(|_| Grouping::Time))
            .or(self.printing.rows().map(|_| for_programs));
        ensure!(
            self.interval.is_none() || by == Some(Grouping::Time),
            "--interval needs --by time"
        );
        ensure!(
            self.depth.is_none() || by.is_none_or(|by| by == Grouping::Topic),
            "--depth needs --by topic"
        );
        Ok(by)
    }
}

pub fn run(args: Args) -> Result<Status> {
    let by = args.grouping()?;
    let Args { depth, interval, top, sort, input, filter, printing, .. } = args;
    let selection = filter.selection();
    let request = Request {
        by,
        format: printing.rows(),
        basis: basis(&selection),
        depth,
        interval,
        top: top.map(|top| top.min(TEXT_ROWS)),
        sort,
        screen: printing.screen(),
        may_be_live: input.source().may_be_live(),
    };
    let prints = if request.may_be_live { Prints::AsItGoes } else { Prints::AtTheEnd };
    let mut output = Bandwidth::new(request, printing.out());
    let finished = run::run(&input, &selection, prints, &mut output);
    // Even a failure must be told on the ordinary screen.
    printed(output.leave_view())?;
    let finished = finished?;
    for omission in printed(output.finish(&finished.outcome.input.census.other_tls))? {
        tell(Severity::Warning, &omission);
    }
    finished.conclude().map(|()| Status::Done)
}
