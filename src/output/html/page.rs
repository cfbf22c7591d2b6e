//! Puts the page together.

use std::collections::BTreeMap;
use std::io::{self, Write};

use askama::Template;
use base64::Engine;
use sha2::{Digest, Sha256};

use super::charts::{self, Chart};
use super::diagram::Diagram;
use super::filters;
use super::listing::{Entry, Listing};
use super::problems::{self, Fold, Role};
use super::report::Report;
use super::tables::{self, ClientRow, LatencyTable, ListenerRow, PatternRow, TopicRow};
use super::text::sentence;
use crate::limits::report::{
    LATENCY_CLIENTS, LEADING_PROBLEMS, PAGE_BYTES, PAGE_CLIENTS, PAGE_PATTERNS, PAGE_PROBLEMS,
};
use crate::model::Side;
use crate::output::bandwidth::wording::{self, fraction, percent};
use crate::output::bandwidth::{bill, omissions};
use crate::output::capture_summary::next::{self, Suggestion};
use crate::output::capture_summary::{Invocation, wording as story};
use crate::output::topics::Reader;
use crate::output::{Spool, problem};
use crate::payload::Decoder;
use crate::report::{Basis, CaptureSummary, Cause, Folding, Order, Overview, TopicTree};
use crate::rules::Severity;

const STYLE: &str = include_str!("templates/page.css");
const SCRIPT: &str = include_str!("templates/page.js");

/// What the page says about where its contents came from.
pub struct Provenance {
    /// The names of the captures, or of the interface.
    pub source: String,
    /// The filters that narrow the page, as they were given. Empty if there are none.
    pub filters: String,
    /// How many sessions the capture holds, whatever the filters.
    pub sessions: u64,
    /// For the commands that the page suggests.
    pub invocation: Invocation,
    /// Whole sentences on what the capture held.
    pub remarks: Vec<String>,
    /// The IP bytes of TLS on each port that nobody named.
    pub other_tls: Vec<(u16, u64)>,
}

#[derive(Template)]
#[template(path = "page.html", config = "src/output/html/askama.toml")]
struct Page<'a> {
    provenance: &'a Provenance,
    /// What the totals leave out, and what the rules could not see.
    omissions: Vec<String>,
    summary: &'a CaptureSummary<Spool>,
    causes: Vec<Cause>,
    suggestions: Vec<Suggestion>,
    overview: Overview,
    folds: &'a [Fold],
    /// The problems that there is no room for.
    more_folds: &'a [Fold],
    activity: Chart<'a>,
    traffic: Chart<'a>,
    clients: Vec<ClientRow>,
    listeners: Vec<ListenerRow>,
    topic_count: u64,
    /// Empty where topics are few.
    patterns: Vec<PatternRow>,
    topics: Vec<TopicRow>,
    latency: LatencyTable,
    listing: Listing,
    /// By session number.
    entries: BTreeMap<u64, Entry>,
}

/// `decoder` reads the last values of topics, and `named` are the user's patterns.
pub fn write_page(
    report: Report,
    provenance: &Provenance,
    decoder: Decoder,
    named: &[String],
    out: &mut impl Write,
) -> io::Result<()> {
    let Report { mut meter, summary, drawn, sessions, topics, delays } = report;
    let latency = tables::latency(&delays.summarise(PAGE_CLIENTS));
    let listing = Listing { sessions: sessions.into_listed(), span: summary.activity.span() };
    let basis = meter.scope.basis;
    let overview = Overview::of(&mut meter, PAGE_CLIENTS, Order::Bytes(basis), charts::COLUMNS)?;
    let mut folding = Folding::new(named);
    let tree = TopicTree::of(&mut meter, &mut folding)?;
    let patterns = folding.ranking(PAGE_PATTERNS, Order::Bytes(Basis::Mqtt));
    let (ranked, causes) = (summary.problems.ranked(), summary.endings.causes());
    let folds = problems::folds(&summary, &ranked, &drawn);
    let (folds, more_folds) = folds.split_at(folds.len().min(PAGE_PROBLEMS));
    let mut omissions = omissions::describe(&meter, &provenance.other_tls);
    omissions.extend(problem::not_judged(&summary.completeness));
    let mut page = Page {
        provenance,
        omissions,
        summary: &summary,
        suggestions: next::suggestions(&ranked, &causes),
        causes,
        folds,
        more_folds,
        activity: Chart::of_activity(&summary.activity, folds),
        traffic: Chart::of_traffic(&overview.plot, basis, folds),
        clients: tables::clients(&overview),
        listeners: tables::listeners(&overview),
        topic_count: tree.topics,
        patterns: patterns.as_ref().map(tables::patterns).unwrap_or_default(),
        topics: tables::topics(&tree, topics, &Reader { decoder, span: overview.span.duration })?,
        latency,
        listing,
        entries: BTreeMap::new(),
        overview,
    };
    page.fill().map_err(askama::Error::into_io_error)?;
    page.write_into(out)
}

impl Page<'_> {
    /// Gives the sessions the room that all else leaves.
    fn fill(&mut self) -> askama::Result<()> {
        self.entries = self.listing.fit(PAGE_BYTES.saturating_sub(self.render()?.len()))?;
        Ok(())
    }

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

    /// The errors and warnings that nothing else explains, each with whom it hurts.
    fn grave(&self) -> Vec<(&Fold, &str)> {
        let folds = self.folds.iter().chain(self.more_folds);
        let causes = folds.filter_map(|fold| match &fold.role {
            Role::Cause(reach) => Some((fold, reach.as_str())),
            Role::Effect(..) => None,
        });
        causes.filter(|(fold, _)| fold.severity > Severity::Note).collect()
    }

    fn sources(&self, cause: &Cause) -> String {
        Vec::from_iter(story::sources(cause, self.summary.endings.is_exact())).join(", ")
    }

    /// The sessions on the page whose diagrams show a problem.
    fn links(&self, fold: &Fold) -> Vec<u64> {
        let is_drawn = |it: &u64| self.entries.get(it).is_some_and(|it| it.diagram.is_some());
        fold.drawn_in.iter().copied().filter(is_drawn).collect()
    }

    /// What goes with a problem on paper, where no link leads anywhere.
    fn printed_diagram(&self, fold: &Fold) -> Option<Diagram<'_>> {
        fold.drawn_in.iter().find_map(|&it| self.listing.diagram(it)?.around(fold.number))
    }

    fn command(&self, suggestion: &Suggestion) -> String {
        let lines = suggestion.lines(&self.provenance.invocation, usize::MAX);
        lines.concat().trim_start().to_owned()
    }

    fn has_bare_rows(&self) -> bool {
        self.entries.values().any(|entry| entry.diagram.is_none())
    }

    /// The headings, and the rows.
    fn bill(&self) -> (Vec<String>, Vec<Vec<String>>) {
        let mut lines = bill::lines(&self.overview);
        (lines.remove(0), lines)
    }

    fn projects(&self) -> bool {
        self.clients.iter().any(|client| client.projected.is_some())
    }
}
