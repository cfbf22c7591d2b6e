//! Notes which sessions and times pass the filters, and words their findings as comments.

use std::io;
use std::ops::RangeInclusive;

use super::plan::{Plan, Step};
use crate::model::Time;
use crate::mqtt::{Payloads, Secrets};
use crate::output::escape::visible;
use crate::rules::Finding;
use crate::sink::{Clock, Event, FilteredSink, Needs, Session, Sink};

pub struct Chosen<'p> {
    plan: &'p Plan,
    secrets: Secrets,
    /// A bit for each session number.
    sessions: Vec<u8>,
    pub(super) window: RangeInclusive<Time>,
}

impl<'p> Chosen<'p> {
    pub fn new(plan: &'p Plan, secrets: Secrets) -> Self {
        Self { plan, secrets, sessions: Vec::new(), window: Time(i64::MIN)..=Time::NEVER }
    }

    pub(super) fn has(&self, session: u64) -> bool {
        self.sessions.get(session as usize / 8).is_some_and(|bits| bits >> (session % 8) & 1 == 1)
    }

    fn choose(&mut self, session: u64) {
        let index = session as usize / 8;
        self.sessions.resize(self.sessions.len().max(index + 1), 0);
        self.sessions[index] |= 1 << (session % 8);
    }
}

impl Sink for Chosen<'_> {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        if let Event::Opened = event {
            self.choose(session.number);
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        self.choose(session.number);
        self.plan.add(finding.frame, &Step { leg: None, comment: Some(comment(finding)) });
    }

    fn pause(&mut self, _: Clock) -> io::Result<()> {
        self.plan.check()
    }

    fn needs(&self) -> Needs {
        // Only bytes that are held can be searched for tokens.
        let payloads =
            if self.secrets == Secrets::Masked { Payloads::Whole } else { Payloads::Unread };
        Needs { payloads, ..Needs::default() }
    }
}

impl FilteredSink for Chosen<'_> {
    fn window(&mut self, window: RangeInclusive<Time>) {
        self.window = window;
    }
}

fn comment(finding: &Finding) -> String {
    let Finding { severity, frame, message, details, .. } = finding;
    let heading = format!("{}: {message} [{}]", severity.name(), finding.rule().name());
    let source = format!("Found by mqttscope in frame {frame} of the whole capture.");
    let lines = [&heading].into_iter().chain(details).chain([&source]);
    Vec::from_iter(lines.map(|line| visible(line.as_bytes()))).join("\n")
}
