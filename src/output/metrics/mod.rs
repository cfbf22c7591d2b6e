//! `--metrics`: the totals of a live source, for Prometheus.

mod server;
mod totals;

use std::io;
use std::net::{SocketAddr, TcpListener};

use prometheus_client::registry::Registry;

use self::server::Server;
use self::totals::Totals;
use crate::rules::Finding;
use crate::sink::{Clock, Event, Needs, Session, Sink};

pub struct Metrics {
    totals: Totals,
    /// It starts once the source is open, so that its thread never has the privileges that this took.
    waiting: Option<Server>,
    announce: fn(SocketAddr),
}

impl Metrics {
    /// `announce` is told the address once it is served.
    pub fn new(listener: TcpListener, announce: fn(SocketAddr)) -> io::Result<Self> {
        let mut registry = Registry::with_prefix("mqttscope");
        let totals = Totals::new(&mut registry);
        Ok(Self { totals, waiting: Some(Server::new(listener, registry)?), announce })
    }
}

impl Sink for Metrics {
    fn event(&mut self, _: &Session, event: Event<'_>) {
        self.totals.event(event);
    }

    fn finding(&mut self, _: &Session, finding: &Finding) {
        self.totals.finding(finding);
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        self.totals.clock(clock);
        self.waiting.take().map(Server::start).into_iter().for_each(self.announce);
        Ok(())
    }

    fn needs(&self) -> Needs {
        Needs { findings: true, traffic: true, ..Needs::TOTALS }
    }
}
