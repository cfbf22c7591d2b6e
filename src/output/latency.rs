//! How long answers take, as rows and as a table.

use std::io;

use super::escape::visible;
use super::rows::{IfSome, Prefixed, row};
use super::table::{lay_out, push_lines, push_note};
use super::units::{counted, grouped};
use super::{Out, RowFormat, Screen};
use crate::limits::report::{LATENCY_CLIENTS, TEXT_ROWS};
use crate::model::Elapsed;
use crate::report::{ClientKey, DelaySummary, Delays, Latencies, Spread, Spreads};
use crate::sink::{Event, Exchange, FilteredSink, Needs, Session, Sink};

row! {
    struct SpreadColumns {
        count: u64,
        median_ms: Elapsed,
        p99_ms: Elapsed,
        max_ms: Elapsed,
        broker_ms: Option<Elapsed>,
        network_ms: Option<Elapsed>,
    }

    /// A row of `sessions --latency`.
    struct LatencyRow<'a> {
        /// Absent in the rows for all clients together.
        client: Option<&'a [u8]>,
        exchange: &'static str,
        spread: SpreadColumns,
    }

    /// The delays in a session's row.
    pub struct LatencyColumns {
        connack: IfSome<Prefixed<SpreadColumns>>,
        suback: IfSome<Prefixed<SpreadColumns>>,
        pingresp: IfSome<Prefixed<SpreadColumns>>,
        qos1: IfSome<Prefixed<SpreadColumns>>,
        qos2: IfSome<Prefixed<SpreadColumns>>,
    }
}

impl From<Spread> for SpreadColumns {
    fn from(Spread { count, median, p99, max, shares }: Spread) -> Self {
        let (broker_ms, network_ms) = shares.map(|it| (it.broker, it.network)).unzip();
        Self { count, median_ms: median, p99_ms: p99, max_ms: max, broker_ms, network_ms }
    }
}

impl From<&Latencies> for LatencyColumns {
    fn from(latencies: &Latencies) -> Self {
        let of = |exchange| IfSome(latencies.of(exchange).map(|spread| Prefixed(spread.into())));
        Self {
            connack: of(Exchange::Connect),
            suback: of(Exchange::Subscribe),
            pingresp: of(Exchange::Ping),
            qos1: of(Exchange::Qos1),
            qos2: of(Exchange::Qos2),
        }
    }
}

/// The name in JSON and CSV.
pub const fn key(exchange: Exchange) -> &'static str {
    match exchange {
        Exchange::Connect => "connack",
        Exchange::Subscribe => "suback",
        Exchange::Ping => "pingresp",
        Exchange::Qos1 => "qos1",
        Exchange::Qos2 => "qos2",
        Exchange::Forwarding => "forwarding",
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
        Exchange::Forwarding => "Forward",
    }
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
    let heading = ["Latency", "", "Count", "Median", "p99", "Max", "Broker", "Network"];
    let mut lines = vec![heading.map(str::to_owned).to_vec()];
    let mut previous = None;
    for (client, exchange, spread) in each_spread(overall, clients) {
        let name = match client {
            _ if previous.replace(client) == Some(client) => String::new(),
            Some(client) => visible(&client.text()).into_owned(),
            None => "(all clients)".to_owned(),
        };
        let delays = [spread.median, spread.p99, spread.max].map(|delay| delay.to_string());
        let shares = spread.shares.map_or(["-", "-"].map(str::to_owned), |it| {
            [it.broker, it.network].map(|share| share.to_string())
        });
        let start = [name, title(exchange).to_owned(), grouped(spread.count)];
        lines.push(start.into_iter().chain(delays).chain(shares).collect());
    }
    push_lines(out, screen, &lay_out(lines, Some(screen.page_width())));
}

/// `sessions --latency`: every client's delays across its connections, the slowest client first.
pub struct LatencyOutput(Delays);

impl Default for LatencyOutput {
    fn default() -> Self {
        Self(Delays::new(LATENCY_CLIENTS))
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
                format.push_header::<LatencyRow<'_>>(&mut out);
                for (client, exchange, spread) in each_spread(&overall, &slowest) {
                    let name = client.map(ClientKey::text);
                    let row = LatencyRow {
                        client: name.as_deref(),
                        exchange: key(exchange),
                        spread: spread.into(),
                    };
                    format.push(&mut out, &row);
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
        let limit = grouped(LATENCY_CLIENTS as u64);
        Ok(is_full
            .then(|| format!("clients after the first {limit} count only in the overall rows")))
    }
}

impl Sink for LatencyOutput {
    fn needs(&self) -> Needs {
        Needs { hops: true, ..Needs::TOTALS }
    }

    fn event(&mut self, session: &Session, event: Event<'_>) {
        self.0.event(session, event);
    }
}

impl FilteredSink for LatencyOutput {}
