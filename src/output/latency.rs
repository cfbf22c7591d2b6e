//! How long answers take, as cells and as a table.

use std::io;
use std::sync::LazyLock;

use super::escape::visible;
use super::table::{lay_out, push_lines, push_note};
use super::units::{counted, grouped};
use super::{Cell, Out, RowFormat, Screen};
use crate::limits::report::{LISTED_LATENCY_CLIENTS, TEXT_ROWS};
use crate::report::{ClientKey, DelaySummary, Delays, Latencies, Spread, Spreads};
use crate::session::{Event, Exchange, Session, Sink};

const MEASURES: [&str; 4] = ["count", "median_ms", "p99_ms", "max_ms"];

static COLUMNS: LazyLock<Vec<String>> = LazyLock::new(|| {
    Latencies::EXCHANGES
        .iter()
        .flat_map(|&exchange| MEASURES.map(|measure| format!("{}_{measure}", key(exchange))))
        .collect()
});

/// The name in JSON and CSV.
const fn key(exchange: Exchange) -> &'static str {
    match exchange {
        Exchange::Connect => "connack",
        Exchange::Subscribe => "suback",
        Exchange::Ping => "pingresp",
        Exchange::Qos1 => "qos1",
        Exchange::Qos2 => "qos2",
    }
}

/// The name for people.
pub const fn title(exchange: Exchange) -> &'static str {
    match exchange {
        Exchange::Connect => "CONNACK",
        Exchange::Subscribe => "SUBACK",
        Exchange::Ping => "PINGRESP",
        Exchange::Qos1 => "QoS 1",
        Exchange::Qos2 => "QoS 2",
    }
}

/// The columns that a session's row has for its delays.
pub fn columns<'a>() -> impl Iterator<Item = &'a str> {
    COLUMNS.iter().map(|column| -> &'a str { column })
}

pub fn cells<'a>(latencies: &Latencies) -> impl Iterator<Item = (&'a str, Cell<'a>)> {
    let spreads = Latencies::EXCHANGES.map(|exchange| latencies.of(exchange));
    columns().zip(spreads.into_iter().flat_map(|spread| spread.map_or([Cell::Null; 4], measures)))
}

fn measures<'a>(spread: Spread) -> [Cell<'a>; 4] {
    [spread.count.into(), spread.median.into(), spread.p99.into(), spread.max.into()]
}

/// The overall spreads without a client, and then those of each client in `clients`.
fn each_spread<'a>(
    overall: &'a Spreads,
    clients: &'a [(ClientKey, Spreads)],
) -> impl Iterator<Item = (Option<&'a ClientKey>, Exchange, Spread)> {
    let clients = clients.iter().map(|(key, spreads)| (Some(key), spreads));
    [(None, overall)].into_iter().chain(clients).flat_map(|(key, spreads)| {
        let completed = Latencies::EXCHANGES.into_iter().zip(spreads);
        completed.filter_map(move |(exchange, spread)| Some((key, exchange, (*spread)?)))
    })
}

/// Appends the overall delays, and those of `clients`.
pub fn push_table(
    out: &mut Vec<u8>,
    screen: Screen,
    overall: &Spreads,
    clients: &[(ClientKey, Spreads)],
) {
    let mut lines =
        vec![["Latency", "", "Count", "Median", "p99", "Max"].map(str::to_owned).to_vec()];
    let mut previous = None;
    for (client, exchange, spread) in each_spread(overall, clients) {
        let name = match client {
            _ if previous.replace(client) == Some(client) => String::new(),
            Some(client) => visible(&client.text()).into_owned(),
            None => "(all clients)".to_owned(),
        };
        let delays = [spread.median, spread.p99, spread.max].map(|delay| delay.to_string());
        lines.push([[name, title(exchange).to_owned(), grouped(spread.count)], delays].concat());
    }
    push_lines(out, screen, &lay_out(lines, Some(screen.page_width())));
}

/// `sessions --latency`: every client's delays across its connections, the slowest client first.
pub struct LatencyOutput(Delays);

impl Default for LatencyOutput {
    fn default() -> Self {
        Self(Delays::new(LISTED_LATENCY_CLIENTS))
    }
}

impl LatencyOutput {
    /// Without a `format`, it writes text. Returns what is left out, if anything is.
    pub fn finish(
        self,
        mut out: Out,
        format: Option<RowFormat>,
        screen: Screen,
    ) -> io::Result<Option<String>> {
        let listed = format.map_or(TEXT_ROWS / Latencies::EXCHANGES.len(), |_| usize::MAX);
        let DelaySummary { overall, slowest, measured, is_full } = self.0.summarise(listed);
        match format {
            Some(format) => {
                let columns = || ["client", "exchange"].into_iter().chain(MEASURES);
                format.header(&mut out.buffer, columns());
                for (client, exchange, spread) in each_spread(&overall, &slowest) {
                    let name = client.map(ClientKey::text);
                    let cells = [name.as_deref().into(), key(exchange).into()];
                    format.row(
                        &mut out.buffer,
                        columns().zip(cells.into_iter().chain(measures(spread))),
                    );
                    out.spill();
                }
            }
            None if measured == 0 => out.push("No request was seen with its answer.\n"),
            None => push_table(&mut out.buffer, screen, &overall, &slowest),
        }
        if let faster @ 1.. = measured - slowest.len() {
            let note =
                format!("JSON and CSV list {} too.", counted(faster as u64, "faster client"));
            push_note(&mut out.buffer, screen, &note);
        }
        out.flush()?;
        let limit = grouped(LISTED_LATENCY_CLIENTS as u64);
        Ok(is_full
            .then(|| format!("clients after the first {limit} count only in the overall rows")))
    }
}

impl Sink for LatencyOutput {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        self.0.event(session, event);
    }
}
