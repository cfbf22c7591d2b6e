//! Explains MQTT packet captures.
//!
//! [`analyze`] reads a [`Source`] and tells a [`Sink`] of each [`Event`] and [`Finding`] of each [`Session`].
//! Events borrow from the read buffer, so a sink copies what it wants to keep.
//! Whatever a capture holds is untrusted: [`visible`] makes it safe to print.
//!
//! ```
//! use mqttscope::{Event, Finding, Options, Session, Sink, Source, analyze};
//!
//! #[derive(Default)]
//! struct Tally {
//!     packets: usize,
//!     rules: Vec<&'static str>,
//! }
//!
//! impl Sink for Tally {
//!     fn event(&mut self, _: &Session, event: Event<'_>) {
//!         self.packets += usize::from(matches!(event, Event::Packet(_)));
//!     }
//!
//!     fn finding(&mut self, _: &Session, finding: &Finding) {
//!         self.rules.push(finding.rule().name());
//!     }
//! }
//!
//! let source = Source::Files(vec!["captures/first-look.pcap".into()]);
//! let mut tally = Tally::default();
//! let outcome = analyze(source, Options::default(), &mut tally)?;
//! assert_eq!((outcome.sessions, tally.packets), (2, 8));
//! assert_eq!(tally.rules, ["reserved-flags"]);
//! # Ok::<(), mqttscope::Error>(())
//! ```

#![cfg_attr(not(fuzzing), warn(missing_docs, unnameable_types))]

mod capture;
mod cli;
mod connection;
mod fleet;
mod limits;
mod model;
mod mqtt;
mod net;
mod output;
mod payload;
mod pipeline;
mod report;
mod rules;
mod sink;
mod tcp;
mod transport;

pub use capture::{
    Error as CaptureError, Identity, Marks, RelayNotice, RelayOptions, Rotation, Upstream,
};
#[doc(hidden)]
pub use cli::main as run_command_line;
pub use model::{
    Certificate, ClientAuth, Elapsed, EncryptedRecord, Gap, GapCause, Handshake, Notice,
    NoticeKind, Origin, Overhead, Provenance, RecordKind, Seq, Side, SizeRange, TcpFlags, Time,
    Tls, Tunnel, WebSocket, Wrapping,
};
pub use model::{IcmpError, IcmpKind, SegmentKind, TcpEvent};
pub use mqtt::{
    Bits, Field, FieldName, Framed, Packet, PacketType, Payloads, Property, Reason, Secrets, Value,
    Version,
};
pub use net::{Census, FailedLookup, LookupFailure, UdpProtocol, Unread};
pub use output::escape::visible;
pub use payload::{Decoded, MessageTypes};
pub use pipeline::feed::{KernelCounts, LiveOptions, Source, Summary, Until};
pub use pipeline::{Error, KeyLog, Options, Outcome, analyze};
pub use rules::{Fact, Family, Finding, Rule, Severity, Statement};
pub use sink::{
    Answer, Clock, End, Ending, Event, Exchange, Fate, Hop, InferredRecord, Likely, Needs, Passage,
    Sent, Session, Shares, Sink, TcpHealth, Traffic,
};

/// The stages, for the fuzz targets alone.
#[cfg(fuzzing)]
#[doc(hidden)]
pub mod stages {
    macro_rules! expose {
        ($($stage:ident)*) => { $(pub mod $stage { pub use crate::$stage::*; })* };
    }
    expose!(capture model mqtt net output payload pipeline transport);
}
