//! The `topics` command: a tree for people, and rows for programs.

mod rows;
mod text;
mod tree;
mod unmatched;
mod values;

use std::io;
use std::ops::RangeInclusive;

use super::{Out, RowFormat, Screen, Spool};
use crate::limits::topics::VALUE_BYTES;
use crate::model::Time;
use crate::mqtt::{Packet, Payloads};
use crate::payload::Decoder;
use crate::report::topics::{Omitted, Topics};
use crate::sink::{Clock, Event, FilteredSink, Needs, Session, Sink};
pub use values::Reader;

/// What the rows are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Grouping {
    Topic,
    Pattern,
}

pub struct TopicsOutput {
    topics: Topics<Spool<Box<[u8]>>>,
    /// Nothing for text.
    format: Option<RowFormat>,
    first: Time,
    latest: Time,
    window: RangeInclusive<Time>,
}

impl TopicsOutput {
    pub fn new(format: Option<RowFormat>) -> Self {
        let window = Time(i64::MIN)..=Time::NEVER;
        Self { topics: Topics::default(), format, first: Time(0), latest: Time(0), window }
    }

    /// Without `by`, text has patterns where topics are many. `named` are the user's own patterns.
    ///
    /// Only each topic's last value is decoded, so `decoder` does that here.
    pub fn finish(
        self,
        mut out: Out,
        screen: Screen,
        decoder: Decoder,
        by: Option<Grouping>,
        named: &[String],
    ) -> io::Result<Omitted> {
        let span = self.latest.min(*self.window.end()) - self.first.max(*self.window.start());
        let reader = Reader { decoder, span };
        let omitted = match self.format {
            Some(format) if by == Some(Grouping::Pattern) => {
                format.push_header::<rows::PatternRow<'_>>(&mut out);
                self.topics.drain(Some(named), |entry| {
                    rows::push_pattern(&mut out, format, &entry, &reader);
                    out.check()
                })?
            }
            Some(format) => {
                format.push_header::<rows::TopicRow<'_>>(&mut out);
                self.topics.drain(None, |entry| {
                    rows::push(&mut out, format, &entry, &reader);
                    out.check()
                })?
            }
            None => {
                let mut page = text::Page::default();
                let named = Some(named).filter(|_| by != Some(Grouping::Topic));
                let omitted = self.topics.drain(named, |entry| {
                    page.add(&entry, &reader);
                    Ok(())
                })?;
                page.push(&mut out.buffer, screen, by == Some(Grouping::Pattern));
                omitted
            }
        };
        out.flush().map(|()| omitted)
    }
}

impl Sink for TopicsOutput {
    fn begin(&mut self, first: Time) {
        (self.first, self.latest) = (first, first);
    }

    #[inline]
    fn event(&mut self, session: &Session, event: Event<'_>) {
        self.topics.event(session, event, true);
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        self.latest = self.latest.max(clock.now);
        self.topics.check()
    }

    fn needs(&self) -> Needs {
        let payloads = match self.format {
            Some(_) => Payloads::Chosen(|_: &Packet<'_>| VALUE_BYTES),
            None => Decoder::PAYLOADS,
        };
        Needs { payloads, ..Needs::TOTALS }
    }
}

impl FilteredSink for TopicsOutput {
    fn window(&mut self, window: RangeInclusive<Time>) {
        self.window = window;
    }

    fn filtered_out(&mut self, session: &Session, event: Event<'_>) {
        self.topics.event(session, event, false);
    }
}
