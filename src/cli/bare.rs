//! `mqttscope CAPTURE` on a terminal: the timeline if it is short, and otherwise the summary.

use std::io;

use anyhow::Result;
use clap::ArgMatches;

use super::args::{Input, Printing};
use super::run::{self, Prints, printed};
use super::{Status, summary};
use crate::limits::output::UNASKED_TIMELINE;
use crate::output::Spool;
use crate::output::capture_summary::{Layout, push_text};
use crate::output::timeline::{Detail, Order, TimelineText};
use crate::pipeline::Selection;
use crate::report::CaptureSummary;
use crate::rules::Finding;
use crate::sink::{Clock, Event, FilteredSink, Needs, Session, Sink};

/// Makes both in one pass, and drops the timeline once it is sure to be too long.
struct Both {
    summary: CaptureSummary<Spool>,
    timeline: Option<TimelineText>,
}

impl Sink for Both {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        self.summary.event(session, event);
        self.timeline.iter_mut().for_each(|timeline| timeline.event(session, event));
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        self.summary.finding(session, finding);
        self.timeline.iter_mut().for_each(|timeline| timeline.finding(session, finding));
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        // Each session and each packet takes a line at least.
        self.timeline.take_if(|_| self.summary.sessions + self.summary.packets > UNASKED_TIMELINE);
        self.timeline.as_mut().map_or(Ok(()), |timeline| timeline.pause(clock))
    }

    fn needs(&self) -> Needs {
        self.timeline.as_ref().map_or_else(|| self.summary.needs(), Sink::needs)
    }
}

impl FilteredSink for Both {}

pub fn run(input: &Input, printing: &Printing, given: &ArgMatches) -> Result<Status> {
    let screen = printing.screen();
    let timeline = TimelineText::new(printing.out(), screen, Order::Session, Detail::default());
    let mut both = Both { summary: CaptureSummary::default(), timeline: Some(timeline) };
    let finished = run::run(input, &Selection::default(), Prints::AtTheEnd, &mut both)?;
    let fitted = both.timeline.map(|timeline| timeline.finish_within(UNASKED_TIMELINE));
    if !printed(fitted.unwrap_or(Ok(false)))? {
        let (mut out, invocation) = (printing.out(), &summary::invocation(input, given));
        let layout = Layout { screen, invocation, replaces_timeline: true, is_narrowed: false };
        push_text(&mut out.buffer, &both.summary, layout);
        printed(out.flush())?;
    }
    finished.conclude().map(|()| Status::Done)
}
