//! Passes on only the sessions, times and packets that the user asked for.

use std::io;

use regex::bytes::Regex;

use super::criteria::{ClientId, Host, Moment};
use super::grep::Grep;
use crate::model::{Elapsed, Time};
use crate::mqtt::{PacketType, Payloads, topic};
use crate::rules::{Finding, Rule, Severity};
use crate::sink::{Clock, End, Event, FilteredSink, Hop, Needs, Sent, Session, Sink};

/// What to show. Within a list any entry will do, and an empty list allows everything.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub sessions: Vec<u64>,
    pub client_ids: Vec<ClientId>,
    pub hosts: Vec<Host>,
    pub excluded_hosts: Vec<Host>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub topics: Vec<String>,
    pub patterns: Vec<Regex>,
    pub types: Vec<PacketType>,
    pub ignored: Vec<Rule>,
    pub rules: Vec<Rule>,
    /// The least.
    pub severity: Option<Severity>,
    /// `rules` and `severity` choose only among findings, and not the sessions that have one.
    pub keeps_other_sessions: bool,
    /// It takes effect by way of `chosen`.
    pub ends: Vec<End>,
    /// It takes effect by way of `since` and `until`.
    pub around: Option<Around>,
    /// From an earlier pass, by number: whether a session has the end and the finding that are asked for.
    pub chosen: Option<Vec<bool>>,
    /// From an earlier pass: the time of the capture's last frame.
    pub last_frame: Option<Time>,
}

/// The time on both sides of a frame.
#[derive(Clone, Copy, Debug)]
pub struct Around {
    pub frame: u64,
    pub margin: Elapsed,
}

impl Selection {
    /// Whether it picks among a session's packets by what they are, so that no datagram belongs to the result.
    pub fn is_by_packet(&self) -> bool {
        !self.topics.is_empty() || !self.patterns.is_empty() || !self.types.is_empty()
    }

    pub fn is_by_time(&self) -> bool {
        self.since.is_some() || self.until.is_some() || self.around.is_some()
    }

    /// Whether it picks sessions by their findings.
    pub fn is_by_finding(&self) -> bool {
        !self.keeps_other_sessions && self.picks_findings()
    }

    /// Whether it picks sessions by what is known only when they are over.
    pub fn is_by_outcome(&self) -> bool {
        self.is_by_finding() || !self.ends.is_empty()
    }

    pub fn picks_findings(&self) -> bool {
        !self.rules.is_empty() || self.severity.is_some()
    }

    pub fn allows_everything(&self) -> bool {
        self.sessions.is_empty()
            && self.client_ids.is_empty()
            && self.hosts.is_empty()
            && self.excluded_hosts.is_empty()
            && self.ends.is_empty()
            && self.ignored.is_empty()
            && !self.picks_findings()
            && !self.is_by_packet()
            && !self.is_by_time()
    }

    fn allows_session(&self, session: &Session) -> bool {
        let is_chosen = |chosen: &Vec<bool>| chosen.get(session.number as usize) == Some(&true);
        any(&self.sessions, |&number| number == session.number)
            && self.chosen.as_ref().is_none_or(is_chosen)
            && any(&self.hosts, |host| host.is_in(session))
            && !self.excluded_hosts.iter().any(|host| host.is_in(session))
            && any(&self.client_ids, |id| id.is_in(session))
    }

    pub fn allows_end(&self, end: End) -> bool {
        any(&self.ends, |&wanted| wanted == end)
    }

    pub fn allows_finding(&self, finding: &Finding) -> bool {
        self.allows_rule(finding.rule()) && Some(finding.severity) >= self.severity
    }

    /// Whether any of a rule's findings can pass.
    pub fn allows_rule(&self, rule: Rule) -> bool {
        any(&self.rules, |&wanted| wanted == rule)
            && !self.ignored.contains(&rule)
            && Some(rule.severity()) >= self.severity
    }

    fn allows_packet(&self, kind: Option<PacketType>, topic: Option<&[u8]>) -> bool {
        any(&self.types, |&wanted| Some(wanted) == kind)
            && any(&self.topics, |filter| {
                topic.is_some_and(|topic| topic::matches(filter.as_bytes(), topic))
            })
    }
}

fn any<T>(wanted: &[T], fits: impl FnMut(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(fits)
}

/// A sink behind a selection. A session is opened for it by the first thing that passes.
pub struct Selected<'a> {
    selection: &'a Selection,
    sink: &'a mut dyn FilteredSink,
    grep: Grep<'a>,
    since: Time,
    until: Time,
    /// By slot: the number of the session that has it, and whether the sink has heard of that.
    slots: Vec<(u64, bool)>,
    /// How many sessions have passed.
    pub sessions: u64,
}

impl<'a> Selected<'a> {
    pub fn new(selection: &'a Selection, sink: &'a mut dyn FilteredSink) -> Self {
        Self {
            selection,
            sink,
            grep: Grep::new(&selection.patterns),
            since: Time(i64::MIN),
            until: Time::NEVER,
            slots: Vec::new(),
            sessions: 0,
        }
    }

    fn in_window(&self, time: Time) -> bool {
        (self.since..=self.until).contains(&time)
    }

    fn open(&mut self, session: &Session) {
        // A finding may come after its session was released, whose slot may be another's by now.
        let (number, is_opened) = &mut self.slots[session.slot];
        if *number == session.number && !std::mem::replace(is_opened, true) {
            self.sessions += 1;
            self.sink.event(session, Event::Opened);
        }
    }

    fn allows(&self, session: &Session, event: Event<'_>) -> bool {
        let time = match event {
            Event::Packet(&Sent { framed, topic, .. }) => {
                return self.in_window(framed.origin.time)
                    && self.selection.allows_packet(Some(framed.packet.kind), topic);
            }
            Event::Record(record) => {
                return self.in_window(record.origin.time)
                    && (!self.selection.is_by_packet()
                        || self.selection.allows_packet(record.likely.packet(), None));
            }
            Event::Opened => session.started,
            Event::Traffic(traffic) => traffic.time,
            Event::Overhead { time, .. } => time,
            Event::Gap(_, gap) => gap.origin.time,
            Event::Skipped { origin, .. } | Event::Tcp { origin, .. } => origin.time,
            Event::Notice(notice) => notice.origin.time,
            // A session that was idle all through the window was still there.
            Event::Ended(ending) if ending.end == End::Open || ending.time >= self.since => {
                session.started.max(self.since)
            }
            Event::Ended(_) | Event::Released => return false,
        };
        self.in_window(time) && !self.selection.is_by_packet()
    }
}

impl Sink for Selected<'_> {
    fn begin(&mut self, first: Time) {
        let Selection { since, until, last_frame, .. } = *self.selection;
        let resolve =
            |moment: Moment, from| moment.resolve(first, from, last_frame.unwrap_or(from));
        self.since = since.map_or(self.since, |since| resolve(since, first));
        self.until = until.map_or(self.until, |until| resolve(until, first.max(self.since)));
        self.sink.begin(first);
        self.sink.window(self.since..=self.until);
    }

    fn event(&mut self, session: &Session, event: Event<'_>) {
        if let Event::Opened = event {
            self.slots.resize(self.slots.len().max(session.slot + 1), (0, false));
            self.slots[session.slot] = (session.number, false);
        }
        let passes = self.selection.allows_session(session)
            && self.allows(session, event)
            && self.grep.allows(event);
        if passes {
            self.open(session);
        }
        match event {
            Event::Opened => {}
            Event::Ended(_) | Event::Released if self.slots[session.slot].1 => {
                self.sink.event(session, event)
            }
            _ if passes => self.sink.event(session, event),
            _ => self.sink.filtered_out(session, event),
        }
        if let Event::Released = event {
            self.slots[session.slot] = (0, false);
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        let selection = self.selection;
        let wanted = selection.allows_finding(finding)
            && self.grep.allows_finding(finding)
            && selection.allows_packet(finding.packet, finding.topic.as_deref());
        if wanted && selection.allows_session(session) && self.in_window(finding.time) {
            self.open(session);
            self.sink.finding(session, finding);
        }
    }

    fn hop(&mut self, hop: &Hop<'_>) {
        let selection = self.selection;
        let mut ends = hop.publisher.into_iter().chain(hop.subscriber);
        if self.in_window(hop.time)
            && selection.allows_packet(Some(PacketType::Publish), hop.topic)
            && self.grep.allows_hop(hop)
            && ends.any(|session| selection.allows_session(session))
        {
            self.sink.hop(hop);
        }
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        self.sink.pause(clock)
    }

    fn needs(&self) -> Needs {
        match self.sink.needs() {
            needs if self.selection.patterns.is_empty() => needs,
            needs => Needs { payloads: Payloads::Whole, decoded: true, ..needs },
        }
    }
}
