//! A second sink that listens beside a command's own.

use std::io;
use std::ops::RangeInclusive;

use crate::model::Time;
use crate::rules::Finding;
use crate::sink::{Clock, Event, FilteredSink, Hop, Needs, Session, Sink};

/// `second` is told of events, findings and pauses.
pub struct Beside<'a, S> {
    first: &'a mut dyn FilteredSink,
    second: S,
}

/// Both sinks, which are kept in `place`, or `first` alone at no cost.
pub fn beside<'a, 'b: 'a, S: Sink + 'a>(
    first: &'b mut dyn FilteredSink,
    second: Option<S>,
    place: &'a mut Option<Beside<'b, S>>,
) -> &'a mut dyn FilteredSink {
    match second {
        Some(second) => place.insert(Beside { first, second }),
        None => first,
    }
}

impl<S: Sink> Sink for Beside<'_, S> {
    fn begin(&mut self, first: Time) {
        self.first.begin(first);
    }

    fn event(&mut self, session: &Session, event: Event<'_>) {
        self.second.event(session, event);
        self.first.event(session, event);
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        self.second.finding(session, finding);
        self.first.finding(session, finding);
    }

    fn hop(&mut self, hop: &Hop<'_>) {
        self.first.hop(hop);
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        self.second.pause(clock)?;
        self.first.pause(clock)
    }

    fn needs(&self) -> Needs {
        let (first, second) = (self.first.needs(), self.second.needs());
        Needs {
            findings: first.findings || second.findings,
            traffic: first.traffic || second.traffic,
            ..first
        }
    }
}

impl<S: Sink> FilteredSink for Beside<'_, S> {
    fn window(&mut self, window: RangeInclusive<Time>) {
        self.first.window(window);
    }

    fn filtered_out(&mut self, session: &Session, event: Event<'_>) {
        self.first.filtered_out(session, event);
    }
}
