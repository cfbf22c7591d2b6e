//! Wires the stages together.

mod analysis;
mod analyzer;
mod backlog;
mod budget;
mod connections;
mod criteria;
mod entry;
mod error;
pub mod feed;
mod grep;
mod keys;
mod lookahead;
mod nat;
mod ports;
mod queue;
mod reporter;
mod select;
mod stages;
mod table;
mod tap;
mod timers;
mod tracker;
mod wiring;

use analysis::Analysis;
pub use criteria::{ClientId, Host, Moment};
pub use error::Error;
use feed::{Feed, Source, Summary, Until};
pub use keys::KeyLog;
use keys::Keys;
pub use select::{Around, Selected, Selection};
pub use tap::Tap;
use tracker::Tracker;
use wiring::Shared;

use crate::mqtt::{Reading, Secrets, Settings, Version, looks_like_mqtt};
use crate::payload::MessageTypes;
use crate::sink::{Clock, Sink};
use crate::transport::Context;

/// How to read a capture. The defaults need no changing.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Ports that carry MQTT, beside 1883.
    pub ports: Vec<u16>,
    /// TLS keys.
    pub key_log: Option<KeyLog>,
    /// The version of connections whose CONNECT is not in the capture. Without it, their packets decide.
    pub version: Option<Version>,
    /// Whether passwords are masked.
    pub secrets: Secrets,
    /// What names the fields of protobuf payloads.
    pub message_types: MessageTypes,
    /// When to stop early.
    pub until: Until,
}

/// What an analysis read.
#[derive(Debug)]
pub struct Outcome {
    /// The frames, and what went wrong in reading them.
    pub input: Summary,
    /// How many sessions there were.
    pub sessions: u64,
}

/// Reads a capture to its end, and tells `sink` of everything in it.
///
/// A corrupt record ends the reading without failing this call: see [`Summary::error`].
pub fn analyze(source: Source, options: Options, sink: &mut dyn Sink) -> Result<Outcome, Error> {
    analyze_tapped(source, options, sink, None)
}

/// The same, with a tap on the stages.
pub fn analyze_tapped(
    source: Source,
    options: Options,
    sink: &mut dyn Sink,
    tap: Option<&mut dyn Tap>,
) -> Result<Outcome, Error> {
    let mut context = Context::new(looks_like_mqtt);
    context.is_tapped = tap.is_some();
    context.show_secrets(options.secrets == Secrets::Shown);
    context.name_ports(&options.ports);
    let may_be_live = source.may_be_live();
    let mut keys = options
        .key_log
        .as_ref()
        .map(|log| Keys::load(log, may_be_live, &mut context))
        .transpose()?;
    context.key_log_may_grow(may_be_live && keys.is_some());
    let mut feed = Feed::open(source, options.until).map_err(Error::Capture)?;

    let (payloads, judged) = (sink.needs().held_payloads(), sink.needs().judged_payloads());
    let settings = Settings { secrets: options.secrets, payloads, judged };
    let mut analysis = Analysis::new(settings, options.message_types, sink);
    analysis.tap = tap.map(|tap| tap as _);
    let mut tracker =
        Tracker::new(Shared { context, analysis }, &options.ports, Reading::new(options.version));
    let (total, mut begun) = (feed.total_bytes(), false);
    while let Some(batch) = feed.next_batch() {
        let Shared { context, analysis } = &mut tracker.connections.shared;
        analysis.live = batch.is_live();
        analysis
            .tap
            .iter_mut()
            .try_for_each(|tap| tap.records(batch.block()))
            .map_err(Error::Sink)?;
        if let Some(first) = batch.first_time().filter(|_| !begun) {
            begun = true;
            analysis.sink.begin(first);
        }
        batch.key_logs().for_each(|text| _ = context.add_key_log(text));
        keys.iter_mut().filter(|_| may_be_live).for_each(|keys| keys.follow(context));
        tracker.take(batch);
        tracker.connections.advance(batch.now());
        tracker.tidy();
        let clock = Clock {
            now: batch.now(),
            live: batch.is_live(),
            bytes_read: batch.bytes_read(),
            bytes_in_all: total,
            kernel: batch.kernel,
        };
        tracker.connections.shared.analysis.sink.pause(clock).map_err(Error::Sink)?;
    }
    tracker.connections.finish();
    let mut input = feed.finish();
    input.warnings.extend(keys.and_then(|keys| keys.warning));
    let limits_reached = &tracker.connections.shared.analysis.limits_reached;
    input.warnings.extend(limits_reached.iter().map(|cost| format!("reached a limit: {cost}")));
    tracker.account(&mut input);
    let Shared { context, analysis } = tracker.connections.shared;
    if let Some(tap) = analysis.tap {
        tap.finish(context);
    }
    Ok(Outcome { input, sessions: tracker.connections.sessions })
}
