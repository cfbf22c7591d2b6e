//! What the analysis of all connections shares: the fleet, the rules that span it, the sink and the clock.

use std::collections::{BTreeSet, VecDeque};

use super::tap::Tap;
use crate::connection::{Coverage, Evidence};
use crate::fleet::{Fleet, Tracer};
use crate::limits::fleet::{CAUSE_WAIT, POSTPONED_FINDINGS};
use crate::model::{BySide, Link, Time};
use crate::mqtt::Settings;
use crate::payload::{Decoder, MessageTypes};
use crate::rules::{Detectors, Finding, Incidents, Postponed, Review};
use crate::sink::{Needs, Sink};

pub struct Analysis<'s> {
    pub settings: Settings,
    pub needs: Needs,
    pub fleet: Fleet,
    /// Only if the sink needs hops.
    pub tracer: Option<Box<Tracer>>,
    pub detectors: Detectors,
    pub incidents: Incidents,
    pub sink: &'s mut dyn Sink,
    pub tap: Option<&'s mut dyn Tap>,
    pub now: Time,
    /// The end of the latest long time without any frame, which may be a step of the clock.
    pub watched_since: Time,
    pub live: bool,
    /// Where the rules put the findings of one call.
    pub findings: Vec<Finding>,
    /// What bounds have cost, for the end of every command.
    pub limits_reached: BTreeSet<&'static str>,
    pub payloads: Decoder,
    /// Findings that wait for a wider cause, each with the end of its wait.
    postponed: VecDeque<(Time, Postponed)>,
}

impl<'s> Analysis<'s> {
    pub fn new(settings: Settings, types: MessageTypes, sink: &'s mut dyn Sink) -> Self {
        Self {
            settings,
            needs: sink.needs(),
            fleet: Fleet::default(),
            tracer: sink.needs().hops.then(Box::default),
            detectors: Detectors::default(),
            incidents: Incidents::default(),
            sink,
            tap: None,
            now: Time(0),
            watched_since: Time(0),
            live: false,
            findings: Vec::new(),
            limits_reached: BTreeSet::new(),
            payloads: Decoder::new(types, settings.secrets),
            postponed: VecDeque::new(),
        }
    }

    /// Holds a finding back, in case a wider cause comes to light.
    pub fn postpone(&mut self, postponed: Postponed) {
        if self.postponed.len() >= POSTPONED_FINDINGS
            && let Some((_, oldest)) = self.postponed.pop_front()
        {
            self.tell(oldest);
        }
        self.postponed.push_back((self.now + CAUSE_WAIT.of(self.live), postponed));
    }

    /// Tells what is settled by `now`. At the end of the capture, that is [`Time::NEVER`].
    pub fn review(&mut self, now: Time) {
        self.tell_hops(now);
        let mut review = Review {
            now,
            capture_time: self.now,
            live: self.live,
            incidents: &mut self.incidents,
            findings: Vec::new(),
        };
        self.detectors.review(&mut review);
        review.findings.into_iter().for_each(|postponed| self.tell(postponed));
        while let Some((_, postponed)) = self.postponed.pop_front_if(|(until, _)| *until <= now) {
            self.tell(postponed);
        }
    }

    /// Tells the traced messages that are settled by `now`.
    #[inline(always)]
    pub fn tell_hops(&mut self, now: Time) {
        let Some(tracer) = &mut self.tracer else { return };
        std::hint::cold_path();
        tracer.tell(now, |hop| self.sink.hop(hop));
        if tracer.has_overflowed {
            self.limits_reached.insert(
                "messages are too many to wait for, so some deliveries are not traced to them",
            );
        }
    }

    fn tell(&mut self, Postponed { session, mut finding }: Postponed) {
        self.incidents.explain(&session, &mut finding);
        self.sink.finding(&session, &finding);
    }
}

/// What the layers below know of a connection at one moment.
#[derive(Clone, Copy)]
pub struct Below<'a> {
    pub link: &'a Link,
    /// Whether each side is known to have sent bytes that have not come out as packets yet.
    pub unread: BySide<bool>,
}

impl<'a> Below<'a> {
    pub fn evidence(self, coverage: &'a Coverage, analysis: &Analysis<'_>) -> Evidence<'a> {
        let Self { link, unread } = self;
        Evidence {
            link,
            coverage,
            unread,
            now: analysis.now,
            is_presumed: false,
            live: analysis.live,
        }
    }
}
