//! How long answers take, as cells and as a table.

use std::io;
use std::sync::LazyLock;

use super::style::Screen;
use super::{Cell, Out};
use crate::report::Latencies;
use crate::session::{Exchange, Session};

const MEASURES: [&str; 4] = ["count", "median_ms", "p99_ms", "max_ms"];

static COLUMNS: LazyLock<Vec<String>> = LazyLock::new(|| {
    Latencies::EXCHANGES
        .iter()
        .flat_map(|&exchange| MEASURES.map(|measure| format!("{}_{measure}", key(exchange))))
        .collect()
});

const fn key(exchange: Exchange) -> &'static str {
    match exchange {
        Exchange::Connect => "connack",
        Exchange::Subscribe => "suback",
        Exchange::Ping => "pingresp",
        Exchange::Qos1 => "qos1",
        Exchange::Qos2 => "qos2",
    }
}

pub fn columns<'a>() -> impl Iterator<Item = &'a str> {
    COLUMNS.iter().map(|column| -> &'a str { column })
}

pub fn cells<'a>(latencies: &Latencies) -> impl Iterator<Item = (&'a str, Cell<'a>)> {
    let spreads = Latencies::EXCHANGES.map(|exchange| latencies.of(exchange));
    let cells = spreads.into_iter().flat_map(|spread| match spread {
        Some(it) => [it.count.into(), it.median.into(), it.p99.into(), it.max.into()],
        None => [Cell::Null; 4],
    });
    columns().zip(cells)
}

#[derive(Default)]
pub struct Table {
    overall: Latencies,
}
impl Table {
    pub fn add(&mut self, _: &Session, latencies: &Latencies) {
        self.overall.merge(latencies);
    }
    pub fn print(&mut self, _: &mut Out, _: Screen) -> io::Result<()> {
        Ok(())
    }
}
