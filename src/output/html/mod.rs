//! `report`: everything, as one page that needs nothing else.

mod charts;
mod destination;
mod diagram;
mod filters;
mod page;
mod problems;
mod stories;
mod tables;

use std::io::{self, Write};

pub use self::destination::Destination;
use self::problems::Problems;
use self::stories::Stories;
use super::Spool;
use super::escape::visible;
use super::table::shortened;
use crate::limits::report::{LATENCY_CLIENTS, PAGE_NAME_CHARS, PAGE_SENTENCE_CHARS};
use crate::report::{Basis, Delays, Meter, Scope};
use crate::rules::Finding;
use crate::session::{Clock, Event, Session, Sink};

/// What the page says about where its contents came from.
#[derive(Clone, Debug)]
pub struct Provenance {
    /// The names of the captures, or of the interface.
    pub source: String,
    /// Whole sentences: what the capture held, and what was left out on request.
    pub remarks: Vec<String>,
}

/// Listens to an analysis, and keeps what fits on a page.
pub struct Report {
    meter: Meter<Spool>,
    problems: Problems,
    stories: Stories,
    delays: Delays,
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
            stories: Stories::default(),
            delays: Delays::new(LATENCY_CLIENTS),
        }
    }

    /// Writes the page.
    pub fn finish(self, provenance: &Provenance, out: &mut impl Write) -> io::Result<()> {
        page::write(self, provenance, out)
    }
}

impl Sink for Report {
    #[inline]
    fn event(&mut self, session: &Session, event: Event<'_>) {
        match event {
            Event::Traffic(_) | Event::Overhead { .. } => self.meter.event(session, event),
            // The meter forgets a session on release, and learns a packet's topic only from the packet.
            Event::Released => {
                self.stories.event(session, event, &self.meter);
                self.meter.event(session, event);
            }
            _ => {
                self.meter.event(session, event);
                self.stories.event(session, event, &self.meter);
                self.delays.event(session, event);
            }
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        if let Some(problem) = self.problems.add(session, finding) {
            self.stories.finding(session, finding, problem, &self.meter);
        }
    }

    fn pause(&mut self, _: Clock) -> io::Result<()> {
        self.meter.check()
    }
}

/// A captured name, cut to what the page has room for. Templates escape its markup.
fn name(bytes: &[u8]) -> String {
    shortened(&visible(bytes), PAGE_NAME_CHARS)
}

/// The same for text that may quote the capture.
fn sentence(text: impl AsRef<[u8]>) -> String {
    shortened(&visible(text.as_ref()), PAGE_SENTENCE_CHARS)
}
