//! The captures, the commands that are timed on each, and their targets.

use std::fmt;

use self::Group::{Cliffs, Extra, Hostile, Main};
use crate::file::Format;
use crate::network::{Network, Transport};
use crate::support::MSS;
use crate::traffic::devices::{self, Fleet};
use crate::traffic::{cliffs, haystack, hostile, subscribers};

#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    /// Those that have targets.
    Main,
    /// Other formats, options and shapes of traffic.
    Extra,
    /// The same packets in other writes, each timed beside the plain way to send them.
    Cliffs,
    /// Run under caps on memory and time, without tshark.
    Hostile,
}

impl Group {
    pub fn name(self) -> &'static str {
        match self {
            Self::Main => "main",
            Self::Extra => "extra",
            Self::Cliffs => "cliffs",
            Self::Hostile => "hostile",
        }
    }
}

pub struct Input {
    pub name: &'static str,
    pub group: Group,
    about: &'static str,
    pub format: Format,
    /// Whole and legal traffic: every packet must be counted, and `check` must pass.
    pub legal: bool,
    pub beside_tshark: bool,
    pub has_keys: bool,
    pub traffic: Traffic,
    pub runs: fn() -> Vec<Run>,
    /// An earlier capture, and how many times its time this one may take.
    pub baseline: Option<(&'static str, f64)>,
}

/// Fills the network at the given scale.
type Traffic = fn(&mut Network, usize);

pub struct Run {
    pub arguments: &'static str,
    pub piped: bool,
    /// The most that it may take, as a multiple of the time that tcpdump takes only to read the capture.
    pub target: Option<f64>,
}

impl Run {
    fn of(arguments: &'static str) -> Self {
        Self { arguments, piped: false, target: None }
    }

    fn target(self, target: f64) -> Self {
        Self { target: Some(target), ..self }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.arguments, if self.piped { " - (a pipe)" } else { "" })
    }
}

const REPORT: &str = "report -o report.html";

fn every_command(summary_target: f64, timeline_target: f64) -> Vec<Run> {
    let summaries =
        ["check", "bandwidth", "sessions"].map(|words| Run::of(words).target(summary_target));
    let timelines = ["timeline", "timeline --format json", "timeline --format csv"];
    summaries
        .into_iter()
        .chain(timelines.map(|words| Run::of(words).target(timeline_target)))
        .chain(["summary", "topics", "trace", "extract -o all.pcapng", REPORT].map(Run::of))
        .collect()
}

fn untargeted() -> Vec<Run> {
    [
        "check",
        "bandwidth",
        "bandwidth --by time",
        "sessions",
        "timeline",
        "timeline --format json",
        REPORT,
    ]
    .map(Run::of)
    .into()
}

fn check_only() -> Vec<Run> {
    vec![Run::of("check")]
}

fn check_and_json() -> Vec<Run> {
    ["check", "timeline --format json"].map(Run::of).into()
}

fn options() -> Vec<Run> {
    let runs = [
        "check",
        REPORT,
        "timeline --hex",
        "timeline --order time",
        "timeline --client-id device-42",
        "timeline --topic site/7/+/telemetry",
        "timeline --type PUBREL",
        "bandwidth --by topic --format json",
        "sessions --format json",
    ];
    runs.map(Run::of).into_iter().chain([Run { piped: true, ..Run::of("check") }]).collect()
}

impl Input {
    const fn new(group: Group, name: &'static str, about: &'static str, traffic: Traffic) -> Self {
        let (tame, is_cliff) = (!matches!(group, Hostile), matches!(group, Cliffs));
        Self {
            name,
            group,
            about,
            format: Format::Pcap,
            legal: tame,
            beside_tshark: tame && !is_cliff,
            has_keys: true,
            traffic,
            runs: if is_cliff { check_and_json } else { untargeted },
            baseline: None,
        }
    }

    const fn runs(self, runs: fn() -> Vec<Run>) -> Self {
        Self { runs, ..self }
    }

    const fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    const fn beside(self, name: &'static str, most: f64) -> Self {
        Self { baseline: Some((name, most)), ..self }
    }

    const fn without_tshark(self) -> Self {
        Self { beside_tshark: false, ..self }
    }

    const fn without_keys(self) -> Self {
        Self { has_keys: false, legal: false, ..self.without_tshark() }
    }

    const fn legal(self, legal: bool) -> Self {
        Self { legal, ..self }
    }
}

fn fleet(network: &mut Network, scale: usize) {
    Fleet::STANDARD.run(network, scale);
}

#[rustfmt::skip]
pub const INPUTS: &[Input] = &[
    Input::new(Main, "fleet", "10,000 clients, 300,000 JSON publishes at mixed QoS", fleet)
        .runs(|| every_command(2.0, 3.0)),
    Input::new(Main, "firehose", "4 subscribers, a million publishes in full segments", subscribers::firehose)
        .runs(|| every_command(2.5, 6.0)),
    Input::new(Main, "firehose-push", "the same with PSH on every segment",
        |network, scale| subscribers::firehose(network.cut_writes(MSS), scale))
        .runs(|| every_command(2.5, 6.0)),
    Input::new(Main, "bulk", "330 MB of binary payloads of 50 to 500 kB",
        |network, scale| devices::bulk(network, Transport::Tcp, scale))
        .runs(|| every_command(1.0, 2.5)),
    Input::new(Main, "bulk-push", "the same with PSH on every segment",
        |network, scale| devices::bulk(network.cut_writes(MSS), Transport::Tcp, scale))
        .runs(|| every_command(1.0, 2.5)),
    Input::new(Main, "churn", "70,000 connections that each publish once", devices::churn)
        .runs(|| every_command(2.0, 3.0)),
    Input::new(Main, "haystack", "300 MB of web traffic around one MQTT session", haystack::haystack)
        .runs(|| every_command(0.6, 0.6)),

    Input::new(Extra, "small", "3 clients, 30 publishes",
        |network, scale| Fleet { devices: 3, rounds: 10, ..Fleet::STANDARD }.run(network, scale)),
    Input::new(Extra, "million", "a million small packets from 10,000 clients",
        |network, scale| Fleet { rounds: 58, ..Fleet::STANDARD }.run(network, scale))
        .runs(|| vec![Run::of("check"), Run::of("bandwidth"), Run::of(REPORT)]),
    Input::new(Extra, "crowd", "the fleet's publishes from 100,000 clients at once",
        |network, scale| Fleet { devices: 100_000, rounds: 3, ..Fleet::STANDARD }.run(network, scale)),
    Input::new(Extra, "options", "the fleet through a pipe, --hex, filters and report", fleet).runs(options),
    Input::new(Extra, "pcapng", "the fleet as pcapng", fleet).format(Format::Pcapng).runs(check_only),
    Input::new(Extra, "gzip", "the fleet in gzip", fleet).format(Format::Gzip).runs(check_only),
    Input::new(Extra, "zstd", "the fleet in zstd", fleet).format(Format::Zstd { window_log: 21 }).runs(check_only),
    Input::new(Extra, "websocket", "the fleet over WebSocket, where tshark 4.0 finds no MQTT",
        |network, scale| Fleet { transport: Transport::WebSocket, ..Fleet::STANDARD }.run(network, scale))
        .without_tshark(),
    Input::new(Extra, "tls", "the fleet over TLS 1.3, with keys",
        |network, scale| Fleet { transport: Transport::Tls, ..Fleet::STANDARD }.run(network, scale))
        .runs(check_and_json),
    Input::new(Extra, "tls-no-keys", "the same without keys, where tshark finds no MQTT",
        |network, scale| Fleet { transport: Transport::Tls, ..Fleet::STANDARD }.run(network, scale))
        .without_keys(),
    Input::new(Extra, "tls-bulk", "bulk over TLS 1.3, with keys",
        |network, scale| devices::bulk(network, Transport::Tls, scale))
        .runs(check_and_json),
    Input::new(Extra, "lossy-fleet", "the fleet, less one frame in ten",
        |network, scale| fleet(network.lose(0.1), scale))
        .legal(false),
    Input::new(Extra, "lossy-firehose", "the firehose, less one frame in ten",
        |network, scale| subscribers::firehose(network.lose(0.1), scale))
        .legal(false),
    Input::new(Extra, "lossy-bulk", "bulk, less one frame in ten",
        |network, scale| devices::bulk(network.lose(0.1), Transport::Tcp, scale))
        .legal(false),
    Input::new(Extra, "faults", "the fleet, with one publish in five encoded wrongly",
        |network, scale| Fleet { faults: 0.2, ..Fleet::STANDARD }.run(network, scale))
        .legal(false),
    Input::new(Extra, "wildcards", "10,000 subscribers with wildcards, 100,000 deliveries", subscribers::wildcards),
    Input::new(Extra, "topics", "a million distinct topics", devices::distinct_topics),

    Input::new(Cliffs, "small-tcp", "a million small publishes",
        |network, scale| cliffs::small(network, Transport::Tcp, scale)),
    Input::new(Cliffs, "small-push", "the same with PSH on every segment",
        |network, scale| cliffs::small(network.cut_writes(MSS), Transport::Tcp, scale))
        .beside("small-tcp", 1.5),
    Input::new(Cliffs, "small-relay", "the same in a relay's reads of 4 kB",
        |network, scale| cliffs::small(network.cut_writes(4096), Transport::Tcp, scale))
        .beside("small-tcp", 1.5),
    Input::new(Cliffs, "small-tls", "a million small publishes, over TLS",
        |network, scale| cliffs::small(network, Transport::Tls, scale)),
    Input::new(Cliffs, "small-records", "the same in records of 1 kB",
        |network, scale| cliffs::small(network.cut_writes(1024), Transport::Tls, scale))
        .beside("small-tls", 2.0),
    Input::new(Cliffs, "small-ws", "a million small publishes, over WebSocket",
        |network, scale| cliffs::small(network, Transport::WebSocket, scale)),
    Input::new(Cliffs, "small-frames", "the same in frames of 1 kB",
        |network, scale| cliffs::small(network.cut_writes(1024), Transport::WebSocket, scale))
        .beside("small-ws", 2.0),
    Input::new(Cliffs, "large-tcp", "100 MB of JSON in large publishes",
        |network, scale| cliffs::large(network, Transport::Tcp, scale)),
    Input::new(Cliffs, "large-push", "the same with PSH on every segment",
        |network, scale| cliffs::large(network.cut_writes(MSS), Transport::Tcp, scale))
        .beside("large-tcp", 1.5),
    Input::new(Cliffs, "large-relay", "the same in a relay's reads of 4 kB",
        |network, scale| cliffs::large(network.cut_writes(4096), Transport::Tcp, scale))
        .beside("large-tcp", 1.5),
    Input::new(Cliffs, "large-tls", "100 MB of JSON in large publishes, over TLS",
        |network, scale| cliffs::large(network, Transport::Tls, scale)),
    Input::new(Cliffs, "large-records", "the same in records of 1 kB",
        |network, scale| cliffs::large(network.cut_writes(1024), Transport::Tls, scale))
        .beside("large-tls", 2.0),
    Input::new(Cliffs, "large-ws", "100 MB of JSON in large publishes, over WebSocket",
        |network, scale| cliffs::large(network, Transport::WebSocket, scale)),
    Input::new(Cliffs, "large-frames", "the same in frames of 1 kB",
        |network, scale| cliffs::large(network.cut_writes(1024), Transport::WebSocket, scale))
        .beside("large-ws", 2.0),
    Input::new(Cliffs, "faulty-alone", "90,000 faulty publishes, one to a segment",
        |network, scale| cliffs::faulty(network, 1, scale))
        .legal(false),
    Input::new(Cliffs, "faulty-in-tens", "the same, ten to a segment",
        |network, scale| cliffs::faulty(network, 10, scale))
        .legal(false)
        .beside("faulty-alone", 2.0),

    Input::new(Hostile, "syn-flood", "two million SYNs", hostile::syn_flood),
    Input::new(Hostile, "holes", "a million holes in one connection",
        |network, scale| hostile::holes(network, 1, scale)),
    Input::new(Hostile, "spread-holes", "a million holes in 10,000 connections",
        |network, scale| hostile::holes(network, 10_000, scale)),
    Input::new(Hostile, "declared", "10,000 lengths of 256 MB that never arrive", hostile::declared_lengths),
    Input::new(Hostile, "huge", "one real PUBLISH of 256 MB", hostile::huge_publish).legal(true),
    Input::new(Hostile, "gzip-bomb", "4 GB of zeros in gzip", hostile::zeros).format(Format::Gzip).runs(check_only),
    Input::new(Hostile, "zstd-bomb", "4 GB of zeros in zstd with a window of 128 MB", hostile::zeros)
        .format(Format::Zstd { window_log: 27 })
        .runs(check_only),
    Input::new(Hostile, "deflate-bomb", "4 GB in compressed WebSocket messages", hostile::deflate_bomb),
    Input::new(Hostile, "tunnels", "IP in IP, up to 3,000 deep", hostile::nested_tunnels),
    Input::new(Hostile, "clock", "a clock that jumps by years, both ways", hostile::clock_jumps),
];

/// The table of captures for `--help`.
pub fn list() -> String {
    let rows = INPUTS
        .iter()
        .map(|input| format!("  {:<16}{:<9}{}\n", input.name, input.group.name(), input.about));
    format!("Captures, with their groups (`all` is every group):\n{}", rows.collect::<String>())
}
