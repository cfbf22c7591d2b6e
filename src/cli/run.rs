//! Runs an analysis for a command.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};

use super::args::Input;
use super::beside::beside;
use super::finished::Finished;
use super::progress::Progress;
use super::unattended::Marker;
use super::{look_ahead, signals, tell};
use crate::model::Time;
use crate::pipeline::{self, Options, Selected, Selection, Tap};
use crate::rules::Severity;
use crate::sink::FilteredSink;

/// When a command prints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prints {
    AtTheEnd,
    /// So a progress bar must not share its terminal.
    AsItGoes,
}

pub fn run(
    input: &Input,
    selection: &Selection,
    prints: Prints,
    sink: &mut dyn FilteredSink,
) -> Result<Finished> {
    run_tapped(input, selection, prints, sink, None)
}

pub fn run_tapped(
    input: &Input,
    selection: &Selection,
    prints: Prints,
    sink: &mut dyn FilteredSink,
    tap: Option<&mut dyn Tap>,
) -> Result<Finished> {
    input.unattended.check()?;
    input.renaming().inspect(|renaming| tell(Severity::Warning, renaming));
    input.zone.clone().into_iter().for_each(Time::show_in);
    let message_types = input.decoding.message_types()?;
    let selection = &look_ahead::settled(input, selection)?;
    let (source, options) = (input.source(), Options { message_types, ..input.options() });
    if source.may_be_live() {
        signals::stop_on_signals(&options.until.stop)?;
    }
    let shows_progress =
        io::stderr().is_terminal() && (prints == Prints::AtTheEnd || !io::stdout().is_terminal());
    let marker = source.rotation().and_then(|rotation| Marker::of(rotation, selection));
    let (mut with_metrics, mut with_marker, mut with_progress) = (None, None, None);
    let sink = beside(sink, input.unattended.metrics()?, &mut with_metrics);
    let sink = beside(sink, marker, &mut with_marker);
    let sink = beside(sink, shows_progress.then(Progress::new), &mut with_progress);
    let (outcome, selected) = if selection.allows_everything() {
        (pipeline::analyze_tapped(source, options, sink, tap), None)
    } else {
        let mut selected = Selected::new(selection, sink);
        (pipeline::analyze_tapped(source, options, &mut selected, tap), Some(selected.sessions))
    };
    match outcome {
        Ok(outcome) => Ok(Finished { selected: selected.unwrap_or(outcome.sessions), outcome }),
        Err(pipeline::Error::Sink(error)) => printed(Err(error)),
        Err(error) => Err(error.into()),
    }
}

/// Names a failed write for what it is.
pub fn printed<T>(result: io::Result<T>) -> Result<T> {
    result.context("cannot write the output")
}
