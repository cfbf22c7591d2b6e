//! Passes on only the sessions, times and packets that the user asked for.

use std::io;
use std::net::{IpAddr, SocketAddr};

use crate::model::{Elapsed, Time};
use crate::mqtt::{PacketType, topic};
use crate::rules::{Finding, Rule};
use crate::sink::{Clock, End, Event, Hop, Needs, Sent, Session, Sink};

/// What to show. Within a list any entry will do, and an empty list allows everything.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub sessions: Vec<u64>,
    pub client_ids: Vec<String>,
    pub hosts: Vec<Host>,
    pub since: Option<Moment>,
    pub until: Option<Moment>,
    pub topics: Vec<String>,
    pub types: Vec<PacketType>,
    pub ignored: Vec<Rule>,
}

/// Either end of a connection.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub address: IpAddr,
    pub port: Option<u16>,
}

/// An instant, as the user gives it.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    At(Time),
    /// After the first frame.
    After(Elapsed),
}

impl Selection {
    /// Whether it picks among a session's packets by what they are, so that no datagram belongs to the result.
    pub fn is_by_packet(&self) -> bool {
        !self.topics.is_empty() || !self.types.is_empty()
    }

    pub fn is_by_time(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    pub fn allows_everything(&self) -> bool {
        self.sessions.is_empty()
            && self.client_ids.is_empty()
            && self.hosts.is_empty()
            && self.ignored.is_empty()
            && !self.is_by_packet()
            && !self.is_by_time()
    }

    fn allows_session(&self, session: &Session) -> bool {
        let is_host = |host: &Host, end: SocketAddr| {
            host.address == end.ip() && host.port.is_none_or(|port| port == end.port())
        };
        any(&self.sessions, |&number| number == session.number)
            && any(&self.client_ids, |id| session.client_id.as_deref() == Some(id.as_bytes()))
            && any(&self.hosts, |host| {
                is_host(host, session.client) || is_host(host, session.server)
            })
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
    sink: &'a mut dyn Sink,
    since: Time,
    until: Time,
    /// By slot: the number of the session that has it, and whether the sink has heard of that.
    slots: Vec<(u64, bool)>,
    /// How many sessions have passed.
    pub sessions: u64,
}

impl<'a> Selected<'a> {
    pub fn new(selection: &'a Selection, sink: &'a mut dyn Sink) -> Self {
        Self {
            selection,
            sink,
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
        let resolve = |moment| match moment {
            Moment::At(time) => time,
            Moment::After(elapsed) => first + elapsed,
        };
        self.since = self.selection.since.map_or(self.since, resolve);
        self.until = self.selection.until.map_or(self.until, resolve);
        self.sink.begin(first);
        self.sink.window(self.since..=self.until);
    }

    fn event(&mut self, session: &Session, event: Event<'_>) {
        if let Event::Opened = event {
            self.slots.resize(self.slots.len().max(session.slot + 1), (0, false));
            self.slots[session.slot] = (session.number, false);
        }
        let passes = self.selection.allows_session(session) && self.allows(session, event);
        if passes {
            self.open(session);
        }
        match event {
            Event::Opened => {}
            Event::Ended(_) | Event::Released if self.slots[session.slot].1 => {
                self.sink.event(session, event)
            }
            _ if passes => self.sink.event(session, event),
            _ => {}
        }
        if let Event::Released = event {
            self.slots[session.slot] = (0, false);
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        let selection = self.selection;
        let wanted = !selection.ignored.contains(&finding.rule())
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
            && ends.any(|session| selection.allows_session(session))
        {
            self.sink.hop(hop);
        }
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        self.sink.pause(clock)
    }

    fn needs(&self) -> Needs {
        self.sink.needs()
    }
}
