//! The rows of the page's tables, ready for the template.

use std::io;

use hashbrown::HashMap;

use super::text::{client_name, name, sentence};
use crate::limits::report::{PAGE_CLIENT_CHARS, PAGE_PAYLOAD_CHARS};
use crate::model::{Elapsed, Side};
use crate::output::bandwidth::Grouping;
use crate::output::bandwidth::wording::{fraction, label, others};
use crate::output::table::shortened;
use crate::output::topics::Reader;
use crate::output::{Spool, latency};
use crate::report::topics::{Entry, Topics};
use crate::report::{
    Counts, DelaySummary, Key, Latencies, Overview, Ranking, Row, Spread, Spreads, TopicTree,
    Volume,
};

pub struct ClientRow {
    pub name: String,
    pub sessions: u64,
    pub packets: u64,
    pub payload: u64,
    pub up: u64,
    pub down: u64,
    pub share: f64,
    /// Bytes a day and a month.
    pub projected: Option<(u64, u64)>,
}

impl ClientRow {
    /// Payload, up, down and both ways.
    pub fn sizes(&self) -> [u64; 4] {
        [self.payload, self.up, self.down, self.up + self.down]
    }
}

pub fn clients(overview: &Overview) -> Vec<ClientRow> {
    let whole = overview.total.both().bytes(overview.basis);
    let row = |key: &Key<'_>, volume: &Volume| {
        let Key::Client(client) = key else { return None };
        let [up, down] = Side::BOTH.map(|side| volume[side].bytes(overview.basis));
        Some(ClientRow {
            name: shortened(&label(key, Elapsed::ZERO), PAGE_CLIENT_CHARS),
            sessions: client.sessions,
            packets: volume.both().packets,
            payload: volume.both().payload,
            up,
            down,
            share: fraction(up + down, whole),
            projected: client.projection.map(|it| (it.day(up + down), it.month(up + down))),
        })
    };
    overview.clients.rows.iter().filter_map(|it| row(&it.key, &it.volume)).collect()
}

pub struct ListenerRow {
    pub address: String,
    pub sessions: u64,
    /// Up, down and both ways.
    pub sizes: [u64; 3],
}

pub fn listeners(overview: &Overview) -> Vec<ListenerRow> {
    let row = |Row { key, volume }: &Row<'_>| {
        let Key::Listener { sessions, .. } = *key else { return None };
        let [up, down] = Side::BOTH.map(|side| volume[side].bytes(overview.basis));
        Some(ListenerRow {
            address: label(key, Elapsed::ZERO),
            sessions,
            sizes: [up, down, up + down],
        })
    };
    overview.listeners.rows.iter().filter_map(row).collect()
}

pub struct PatternRow {
    pub name: String,
    pub topics: Option<u64>,
    pub counts: Counts,
    pub share: f64,
}

/// The last row has the patterns that were left out.
pub fn patterns(ranking: &Ranking) -> Vec<PatternRow> {
    let whole = ranking.total().both().mqtt;
    let row = |name: String, topics, volume: &Volume| PatternRow {
        name: shortened(&name, PAGE_CLIENT_CHARS),
        topics,
        counts: volume.both(),
        share: fraction(volume.both().mqtt, whole),
    };
    let named = ranking.rows.iter().map(|Row { key, volume }| {
        let topics = if let Key::Pattern { topics, .. } = *key { Some(topics) } else { None };
        row(label(key, Elapsed::ZERO), topics, volume)
    });
    let other =
        (ranking.others > 0).then(|| row(others(ranking, Grouping::Pattern), None, &ranking.other));
    named.chain(other).collect()
}

/// A line of the tree of topics.
pub struct TopicRow {
    pub depth: usize,
    /// Absent for the topics that its siblings leave out.
    pub name: Option<String>,
    /// Its last and retained values, if it is one topic.
    pub values: Option<String>,
    pub topics: u64,
    pub volume: Volume,
    pub share: f64,
    /// The next lines are under it.
    pub forks: bool,
    /// Those lines show when the page opens.
    pub is_open: bool,
    /// How many forks end after it.
    pub closes: usize,
}

pub fn topics(
    tree: &TopicTree,
    topics: Topics<Spool<Box<[u8]>>>,
    reader: &Reader,
) -> io::Result<Vec<TopicRow>> {
    /// The lines that show when the page opens, if the first level leaves room.
    const OPEN_LINES: usize = 24;
    let lines_to =
        |depth: usize| tree.branches.iter().filter(|branch| branch.depth <= depth).count();
    let open_depth = (1..OPEN_LINES).take_while(|&depth| lines_to(depth) <= OPEN_LINES).count();
    let next_depths = tree.branches.iter().skip(1).map(|next| next.depth).chain([0]);
    let rows = tree.branches.iter().zip(next_depths).map(|(branch, next_depth)| TopicRow {
        depth: branch.depth,
        name: branch.name.as_deref().or(branch.topic.as_deref()).map(name),
        values: None,
        topics: branch.topics,
        volume: branch.volume,
        share: fraction(branch.volume.both().mqtt, tree.total.both().mqtt),
        forks: next_depth > branch.depth,
        is_open: branch.depth < open_depth || branch.topics == tree.topics,
        closes: branch.depth.saturating_sub(next_depth),
    });
    let mut rows: Vec<_> = rows.collect();
    let singles = tree.branches.iter().zip(&mut rows);
    let mut singles: HashMap<_, _> =
        singles.filter_map(|(branch, row)| Some((branch.topic.as_deref()?, row))).collect();
    topics.drain(None, |entry| {
        if let Entry::Topic { name, totals, last, .. } = entry
            && let Some(row) = singles.get_mut(name)
        {
            let values = reader.values(name, totals, last, PAGE_PAYLOAD_CHARS);
            row.values = Some(sentence(values.join(", ")));
        }
        Ok(())
    })?;
    drop(singles);
    Ok(rows)
}

/// Latency, in columns for the exchanges that took place.
pub struct LatencyTable {
    pub overall: Vec<(&'static str, Spread)>,
    pub clients: Vec<(String, Vec<Option<Spread>>)>,
    pub measured: u64,
    pub is_full: bool,
}

pub fn latency(summary: &DelaySummary) -> LatencyTable {
    let columns = |own: &Spreads| {
        own.iter().zip(summary.overall).filter_map(|(own, all)| all.map(|_| *own)).collect()
    };
    let overall = Latencies::EXCHANGES.into_iter().zip(summary.overall);
    LatencyTable {
        overall: overall
            .filter_map(|(exchange, spread)| Some((latency::title(exchange), spread?)))
            .collect(),
        clients: summary
            .slowest
            .iter()
            .map(|(key, own)| (client_name(&key.text()), columns(own)))
            .collect(),
        measured: summary.measured as u64,
        is_full: summary.is_full,
    }
}
