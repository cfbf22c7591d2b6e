//! Gathers what the page shows.

use std::io;

use super::problems::Problems;
use super::sessions::SessionList;
use crate::limits::report::LATENCY_CLIENTS;
use crate::output::Spool;
use crate::report::{Basis, Delays, Meter, Scope};
use crate::rules::Finding;
use crate::sink::{Clock, Event, Needs, Session, Sink};

/// Listens to an analysis, and keeps what fits on a page.
pub struct Report {
    pub(super) meter: Meter<Spool>,
    pub(super) problems: Problems,
    pub(super) sessions: SessionList,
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
            }),
            problems: Problems::default(),
            sessions: SessionList::default(),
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
        match event {
            Event::Traffic(_) | Event::Overhead { .. } => self.meter.event(session, event),
            // The meter forgets a session on release, and learns a packet's topic only from the packet.
            Event::Released => {
                self.problems.all.session(session);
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
        if let Some(problem) = self.problems.add(session, finding) {
            self.sessions.finding(session, finding, problem, &self.meter);
        }
    }

    fn pause(&mut self, _: Clock) -> io::Result<()> {
        self.meter.check()
    }
}
