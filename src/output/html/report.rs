//! Gathers what the page shows.

use std::io;
use std::ops::RangeInclusive;

use super::problems::Drawn;
use super::sessions::SessionList;
use super::steps::Mark;
use crate::limits::report::LATENCY_CLIENTS;
use crate::model::Time;
use crate::output::Spool;
use crate::report::topics::Topics;
use crate::report::{Basis, CaptureSummary, Delays, Meter, Scope, Tariff};
use crate::rules::Finding;
use crate::sink::{Clock, Event, FilteredSink, Needs, Session, Sink};

/// Listens to an analysis, and keeps what fits on a page.
pub struct Report {
    pub(super) meter: Meter<Spool>,
    pub(super) summary: CaptureSummary<Spool>,
    pub(super) drawn: Drawn,
    pub(super) sessions: SessionList,
    pub(super) topics: Topics<Spool<Box<[u8]>>>,
    pub(super) delays: Delays,
}

impl Report {
    pub fn new(basis: Basis) -> Self {
        Self {
            meter: Meter::new(Scope {
                basis,
                clients: true,
                topics: true,
                depth: None,
                interval: None,
                tariff: Tariff::default(),
            }),
            summary: CaptureSummary::default(),
            drawn: Drawn::default(),
            sessions: SessionList::default(),
            topics: Topics::default(),
            delays: Delays::new(LATENCY_CLIENTS),
        }
    }
}

impl Sink for Report {
    fn needs(&self) -> Needs {
        Needs { decoded: true, hops: true, ..Needs::default() }
    }

    #[inline]
    fn event(&mut self, session: &Session, event: Event<'_>) {
        self.summary.event(session, event);
        self.topics.event(session, event, true);
        match event {
            Event::Traffic(_) | Event::Overhead { .. } => self.meter.event(session, event),
            // The meter forgets a session on release, and learns a packet's topic only from the packet.
            Event::Released => {
                self.sessions.event(session, event, &self.meter);
                self.meter.event(session, event);
            }
            _ => {
                self.meter.event(session, event);
                self.sessions.event(session, event, &self.meter);
                self.delays.event(session, event);
            }
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        let problem = self.summary.add_finding(session, finding);
        let mark = Mark { severity: finding.severity, rule: finding.rule().name(), problem };
        let is_chosen = self.drawn.choose(problem, session.number);
        self.sessions.finding(session, (finding, mark), is_chosen, &self.meter);
    }

    fn pause(&mut self, _: Clock) -> io::Result<()> {
        self.topics.check()?;
        self.meter.check()
    }
}

impl FilteredSink for Report {
    fn window(&mut self, window: RangeInclusive<Time>) {
        self.summary.window(window);
    }

    fn filtered_out(&mut self, session: &Session, event: Event<'_>) {
        self.topics.event(session, event, false);
        if let Event::Ended(ending) = event {
            self.sessions.end(session, ending);
        }
    }
}
