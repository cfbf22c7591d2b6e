//! `bandwidth`: where the bytes go.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueHint;
use clap::builder::RangedU64ValueParser;

use super::args::{Common, Input};
use super::billing::{Balance, Billing};
use super::patterns::OwnPatterns;
use super::run::{self, Prints, printed};
use super::{Status, is_closed_pipe, tell, values};
use crate::limits::report::{PROJECTED_CAPTURE, TEXT_ROWS};
use crate::model::Elapsed;
use crate::output::Spool;
use crate::output::bandwidth::{Bandwidth, Grouping, Request, Sort, comparison, omissions};
use crate::pipeline::Selection;
use crate::report::{Basis, Comparison, Meter, Scope};
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  mqttscope bandwidth day.pcap
  mqttscope bandwidth day.pcap --by pattern --meter aws --price 1.20/million
  mqttscope bandwidth new.pcap --against old.pcap --budget +10%
  mqttscope bandwidth day.pcap --by time --interval 5m --format csv
  sudo mqttscope bandwidth -i eth0";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print one table in place of the overview
    #[arg(long, value_name = "GROUPING")]
    by: Option<Grouping>,
    #[command(flatten)]
    patterns: OwnPatterns,
    /// Compare with an older capture, per device and hour
    #[arg(long, value_name = "OLD", value_hint = ValueHint::FilePath, conflicts_with_all = ["live", "depth", "interval", "sort"])]
    against: Vec<PathBuf>,
    /// Roll topics up to their first N levels
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    depth: Option<usize>,
    /// The step of --by time, such as 100ms or 5m
    #[arg(long, value_name = "TIME", value_parser = interval)]
    interval: Option<Elapsed>,
    /// Rows of text [default: 50, or 5 in the overview]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    top: Option<usize>,
    /// The order of rows
    #[arg(long, value_name = "ORDER")]
    sort: Option<Sort>,
    #[command(flatten)]
    billing: Billing,
    #[command(flatten)]
    common: Common,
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
        if !self.against.is_empty() {
            let can_compare = matches!(self.by, None | Some(Grouping::Part | Grouping::Pattern));
            ensure!(can_compare, "--against compares in total, --by part and --by pattern");
            return Ok(self.by);
        }
        ensure!(!self.billing.limits_growth(), "a --budget in percent needs --against");
        let has_patterns = !self.patterns.named.is_empty();
        let for_programs = if self.depth.is_some() { Grouping::Topic } else { Grouping::Client };
        let by = self
            .by
            .or(self.interval.map(|_| Grouping::Time))
            .or(has_patterns.then_some(Grouping::Pattern))
            .or(self.common.printing.rows().map(|_| for_programs));
        ensure!(
            self.interval.is_none() || by == Some(Grouping::Time),
            "--interval needs --by time"
        );
        ensure!(
            self.depth.is_none() || by.is_none_or(|by| by == Grouping::Topic),
            "--depth needs --by topic"
        );
        ensure!(!has_patterns || by == Some(Grouping::Pattern), "--pattern needs --by pattern");
        // Intervals are forgotten as they are listed, and with them the length of the capture.
        ensure!(
            by != Some(Grouping::Time) || self.billing.budgets().all(|it| it.period.is_none()),
            "a --budget for an hour, a day or a month cannot go with --by time"
        );
        Ok(by)
    }
}

pub fn run(args: Args) -> Result<Status> {
    let selection = args.common.filter.clone().selection();
    let request = Request {
        by: args.grouping()?,
        format: args.common.printing.rows(),
        basis: basis(&selection),
        depth: args.depth,
        interval: args.interval,
        top: args.top.map(|top| top.min(TEXT_ROWS)),
        sort: args.sort,
        tariff: args.billing.tariff()?,
        screen: args.common.printing.screen(),
        may_be_live: args.common.input.source().may_be_live(),
    };
    let mut balance = None;
    let outcome = match args.against.is_empty() {
        true => list(args, request, &selection, &mut balance),
        false => compare(args, request, &selection, &mut balance),
    };
    match (outcome, balance) {
        // Keep the exit status when the pipe closes.
        (Err(error), Some(balance)) if error.downcast_ref().is_some_and(is_closed_pipe) => {
            balance.conclude()
        }
        (outcome, balance) => outcome.and_then(|()| balance.unwrap_or_default().conclude()),
    }
}

/// Sets `balance` before it prints.
fn list(
    args: Args,
    request: Request,
    selection: &Selection,
    balance: &mut Option<Balance>,
) -> Result<()> {
    let prints = if request.may_be_live { Prints::AsItGoes } else { Prints::AtTheEnd };
    let mut output = Bandwidth::new(request, args.common.printing.out());
    output.meter.scope.clients |= args.billing.budgets().any(|budget| budget.is_for_each);
    let finished = run::run(&args.common.input, selection, prints, &mut output);
    // Even a failure must be told on the ordinary screen.
    printed(output.leave_view())?;
    let finished = finished?;
    *balance = Some(args.billing.judge(&mut output.meter)?);
    let other_tls = &finished.outcome.input.census.other_tls;
    for omission in printed(output.finish(&args.patterns.named, other_tls))? {
        tell(Severity::Warning, &omission);
    }
    finished.conclude()
}

/// Sets `balance` before it prints.
fn compare(
    args: Args,
    request: Request,
    selection: &Selection,
    balance: &mut Option<Balance>,
) -> Result<()> {
    let (scope, mut notes) = (Scope { clients: true, topics: true, ..request.scope() }, Vec::new());
    let mut new = measure(&args.common.input, selection, scope, "new", &mut notes)?;
    let mut old = measure(
        &args.common.input.with_captures(args.against),
        selection,
        scope,
        "old",
        &mut notes,
    )?;
    let basis = new.scope.basis;
    ensure!(
        old.scope.basis == basis,
        "only one of the captures has IP bytes: --type PUBLISH compares their messages"
    );
    let balance = balance.insert(args.billing.judge(&mut new)?);
    let comparison = Comparison::of([&mut old, &mut new], &args.patterns.named)?;
    if comparison.samples.iter().any(|sample| sample.has_crowd) {
        notes.push("Devices that cannot be told apart behind one address count as one.".to_owned());
    }
    let growth = comparison::growth(comparison.rates(|counts| counts.bytes(basis) as f64));
    args.billing.judge_growth(growth.unwrap_or_default(), balance);
    printed(comparison::print(
        &mut args.common.printing.out(),
        &comparison,
        &Request { basis, ..request },
        &notes,
    ))?;
    if request.format.is_some() {
        notes.iter().for_each(|note| tell(Severity::Warning, note));
    }
    Ok(())
}

/// Reads one side of a comparison, and adds what qualifies its totals to `notes`.
fn measure(
    input: &Input,
    selection: &Selection,
    scope: Scope,
    age: &str,
    notes: &mut Vec<String>,
) -> Result<Meter<Spool>> {
    let mut meter = Meter::new(scope);
    let finished = run::run(input, selection, Prints::AtTheEnd, &mut meter)?;
    let omissions = omissions::describe(&meter, &finished.outcome.input.census.other_tls);
    finished.conclude()?;
    let duration = meter.series.span().duration;
    ensure!(duration > Elapsed::ZERO, "the {age} capture has no traffic over time to compare");
    notes.extend(omissions.iter().map(|omission| format!("The {age} capture: {omission}")));
    notes.extend((duration < PROJECTED_CAPTURE).then(|| {
        format!("The {age} capture lasts only {duration}, so what happens once, such as connecting, weighs too much.")
    }));
    Ok(meter)
}
