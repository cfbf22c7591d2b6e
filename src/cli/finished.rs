//! Says, after a command's output, what was wrong with its input.

use anyhow::Result;

use super::tell;
use crate::limits::net::{LOOKUPS_NAMED, PORTS_NAMED};
use crate::net::{Census, FailedLookup, UdpProtocol};
use crate::output::units::{counted, grouped};
use crate::pipeline::Outcome;
use crate::rules::Severity;

/// An analysis that has run. The command prints what it has, and then calls [`Finished::conclude`].
#[must_use]
pub struct Finished {
    pub outcome: Outcome,
    /// How many sessions passed the filters.
    pub selected: u64,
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
