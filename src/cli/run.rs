//! Runs an analysis for a command, and says afterwards what was wrong with the input.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};

use super::args::Input;
use super::beside::beside;
use super::progress::Progress;
use super::unattended::Marker;
use super::{look_ahead, signals, tell};
use crate::limits::net::{LOOKUPS_NAMED, PORTS_NAMED};
use crate::model::Time;
use crate::net::{Census, FailedLookup, UdpProtocol};
use crate::output::units::{counted, grouped};
use crate::pipeline::{self, Options, Outcome, Selected, Selection, Tap};
use crate::rules::Severity;
use crate::sink::FilteredSink;

/// When a command prints.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prints {
    AtTheEnd,
    /// So a progress bar must not share its terminal.
    AsItGoes,
}

/// An analysis that has run. The command prints what it has, and then calls [`Finished::conclude`].
#[must_use]
pub struct Finished {
    pub outcome: Outcome,
    /// How many sessions passed the filters.
    selected: u64,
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

impl Finished {
    /// Whether any session passed the filters.
    pub fn found_sessions(&self) -> bool {
        self.selected > 0
    }

    /// Tells of the input's defects, and fails if it could not be read to its end.
    pub fn conclude(self) -> Result<()> {
        let Outcome { input, sessions } = self.outcome;
        input.remarks.iter().for_each(|remark| tell(Severity::Note, remark));
        input.warnings.iter().for_each(|warning| tell(Severity::Warning, warning));
        if let Some(kernel) = input.kernel {
            let counts = format!(
                "the kernel received {} and dropped {}",
                counted(kernel.received, "frame"),
                grouped(kernel.dropped)
            );
            match kernel.dropped {
                0 => tell(Severity::Note, &counts),
                _ => tell(
                    Severity::Warning,
                    &format!("{counts}, which show as gaps in the capture. --bpf narrows it"),
                ),
            }
        }
        tell_of_unread(&input.census);
        if sessions == 0 && (input.error.is_none() || input.frames > 0) {
            let lookups = &input.census.failed_lookups;
            let advice = match input.census.server_ports().first() {
                Some(port) => format!(
                    "A connection on another port than 1883 is found by its CONNECT. If the capture began after that, \
                     or it is inside TLS, name the port: --port {port}"
                ),
                None if !lookups.is_empty() => String::new(),
                None => "Check the interface and the filter that it was captured with.".to_owned(),
            };
            if !lookups.is_empty() {
                let next = "A device cannot connect without its broker's address: check the name and the DNS server.";
                tell(Severity::Warning, &(failed_lookups(lookups) + next));
            }
            tell(Severity::Note, format!("no MQTT in {}.\n{advice}", input.census).trim_end());
        } else if self.selected == 0 && sessions > 0 {
            tell(
                Severity::Note,
                &format!("nothing in {} matches the filters", counted(sessions, "session")),
            );
        }
        if sessions > 0 {
            tell_of_repeated_lookups(&input.census.failed_lookups);
        }
        input.error.map_or(Ok(()), |error| Err(error.into()))
    }
}

/// Names MQTT-SN and QUIC, so that nobody takes the result for all the MQTT in the capture.
fn tell_of_unread(census: &Census) {
    for (protocol, why) in [
        (UdpProtocol::MqttSn, "It is a protocol of its own, and is not read"),
        (UdpProtocol::Quic, "It is encrypted, and any MQTT inside it is not read"),
    ] {
        let found = || census.unread.iter().filter(|it| it.protocol == protocol);
        let ports: Vec<_> = found().take(PORTS_NAMED).map(|it| it.port.to_string()).collect();
        let more = match found().count() - ports.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        if !ports.is_empty() {
            let frames = counted(found().map(|it| it.frames).sum(), "frame");
            let noun = if ports.len() == 1 { "port" } else { "ports" };
            tell(
                Severity::Note,
                &format!(
                    "the capture holds {frames} of {protocol}, on UDP {noun} {}{more}. {why}.",
                    ports.join(", ")
                ),
            );
        }
    }
}

/// A device that cannot look up its broker has no session beside the others', and keeps asking.
fn tell_of_repeated_lookups(lookups: &[FailedLookup]) {
    const REPEATED: u64 = 3;
    let repeated: Vec<_> = lookups.iter().filter(|it| it.questions >= REPEATED).cloned().collect();
    if !repeated.is_empty() {
        tell(Severity::Note, failed_lookups(&repeated).trim_end());
    }
}

/// A line for each of the first few.
fn failed_lookups(lookups: &[FailedLookup]) -> String {
    let (named, rest) = lookups.split_at(lookups.len().min(LOOKUPS_NAMED));
    let lines = named.iter().map(|lookup| format!("A DNS look-up failed: {lookup}.\n"));
    let more = (!rest.is_empty()).then(|| format!("So did {} more.\n", grouped(rest.len() as u64)));
    lines.chain(more).collect()
}
