//! Puts the page together.

use std::collections::BTreeMap;
use std::io::{self, Write};

use askama::Template;
use base64::Engine;
use sha2::{Digest, Sha256};

use super::charts::{self, Timeline};
use super::problems::Fold;
use super::report::Report;
use super::tables::{self, ClientRow, LatencyTable, TopicRow};
use super::text::sentence;
use super::{diagram, filters};
use crate::limits::report::{
    FIRST_SESSIONS, HEAVIEST_SESSIONS, LATENCY_CLIENTS, PAGE_CLIENTS, PAGE_PROBLEMS,
};
use crate::model::Side;
use crate::output::bandwidth::omissions;
use crate::output::bandwidth::wording::{self, fraction, percent};
use crate::output::finding::ExcerptLine;
use crate::report::{Basis, Order, Overview, TopicTree};
use crate::rules::Severity;

const STYLE: &str = include_str!("templates/page.css");
const SCRIPT: &str = include_str!("templates/page.js");

/// What the page says about where its contents came from.
#[derive(Clone, Debug)]
pub struct Provenance {
    /// The names of the captures, or of the interface.
    pub source: String,
    /// Whole sentences: what the capture held, and what was left out on request.
    pub remarks: Vec<String>,
    /// The IP bytes of TLS on each port that nobody named.
    pub other_tls: Vec<(u16, u64)>,
}

#[derive(Template)]
#[template(path = "page.html", config = "src/output/html/askama.toml")]
struct Page<'a> {
    provenance: &'a Provenance,
    /// What the totals leave out.
    omissions: Vec<String>,
    overview: Overview,
    folds: &'a [Fold],
    /// The problems that there is no room for.
    more_folds: &'a [Fold],
    timeline: Timeline,
    clients: Vec<ClientRow>,
    topic_count: u64,
    topics: Vec<TopicRow>,
    latency: LatencyTable,
    /// Markup, by session number.
    sessions: BTreeMap<u64, String>,
}

pub fn write_page(report: Report, provenance: &Provenance, out: &mut impl Write) -> io::Result<()> {
    let Report { mut meter, problems, sessions, delays } = report;
    let (sessions, latency) =
        (sessions.into_listed(), tables::latency(&delays.summarise(PAGE_CLIENTS)));
    let basis = meter.scope.basis;
    let overview = Overview::of(&mut meter, PAGE_CLIENTS, Order::Bytes(basis), charts::COLUMNS)?;
    let tree = TopicTree::of(&mut meter)?;
    let folds = problems.into_sorted();
    let (folds, more_folds) = folds.split_at(folds.len().min(PAGE_PROBLEMS));
    let page = Page {
        provenance,
        omissions: omissions::describe(&meter, &provenance.other_tls),
        folds,
        more_folds,
        timeline: Timeline::of(&overview.plot, basis),
        clients: tables::clients(&overview),
        topic_count: tree.topics,
        topics: tables::topics(&tree),
        latency,
        sessions: diagram::render_all(sessions, basis, overview.span.first)
            .map_err(askama::Error::into_io_error)?,
        overview,
    };
    page.write_into(out)
}

impl Page<'_> {
    /// Lets the browser run our script and no other, should captured text ever pass for markup.
    fn script_hash(&self) -> String {
        base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT))
    }

    fn total(&self) -> u64 {
        self.overview.total.both().bytes(self.overview.basis)
    }

    fn unit(&self) -> &'static str {
        if self.overview.basis == Basis::Ip { "IP bytes" } else { "MQTT bytes" }
    }

    fn share_of_total(&self, bytes: i64) -> String {
        percent(bytes as f64 / self.total().max(1) as f64)
    }

    /// How many problems there are of each severity that has any, the gravest first.
    fn severities(&self) -> Vec<(Severity, u64)> {
        let count = |severity| {
            self.folds
                .iter()
                .chain(self.more_folds)
                .filter(|fold| fold.severity == severity)
                .count() as u64
        };
        let counts = [Severity::Error, Severity::Warning, Severity::Note]
            .map(|severity| (severity, count(severity)));
        counts.into_iter().filter(|&(_, count)| count > 0).collect()
    }

    /// The sessions on the page whose diagrams show a problem.
    fn links(&self, fold: &Fold) -> Vec<u64> {
        fold.sessions
            .iter()
            .map(|&(number, _)| number)
            .filter(|number| self.sessions.contains_key(number))
            .collect()
    }

    fn projects(&self) -> bool {
        self.clients.iter().any(|client| client.projected.is_some())
    }
}
