//! The totals that say what happened in a capture: what it holds, its problems, and its connections over time.

use std::ops::RangeInclusive;

use super::activity::Activity;
use super::completeness::Completeness;
use super::endings::Endings;
use super::problems::{Fold, Problems};
use super::table::Overflow;
use crate::model::Time;
use crate::mqtt::{PacketType, Payloads};
use crate::rules::Finding;
use crate::sink::{End, Event, FilteredSink, Needs, Session, Sink};

pub struct CaptureSummary<O> {
    pub sessions: u64,
    pub packets: u64,
    /// PUBLISH packets, in both directions.
    pub messages: u64,
    pub ip_bytes: u64,
    pub problems: Problems,
    pub completeness: Completeness,
    pub endings: Endings,
    pub activity: Activity<O>,
    /// For each problem, in the order of their numbers: its earliest and its latest finding.
    times: Vec<(Time, Time)>,
    window: RangeInclusive<Time>,
}

impl<O: Overflow> Default for CaptureSummary<O> {
    fn default() -> Self {
        Self {
            sessions: 0,
            packets: 0,
            messages: 0,
            ip_bytes: 0,
            problems: Problems::default(),
            completeness: Completeness::default(),
            endings: Endings::default(),
            activity: Activity::default(),
            times: Vec::new(),
            window: Time(i64::MIN)..=Time::NEVER,
        }
    }
}

impl<O> CaptureSummary<O> {
    /// Takes a finding, and returns the number of its problem.
    pub fn add_finding(&mut self, session: &Session, finding: &Finding) -> usize {
        let (fold, _) = self.problems.add(session, finding);
        match self.times.get_mut(fold.number - 1) {
            Some(times) => *times = (times.0.min(finding.time), times.1.max(finding.time)),
            None => self.times.push((finding.time, finding.time)),
        }
        fold.number
    }

    /// When a problem was first and last found.
    pub fn times_of(&self, fold: &Fold) -> (Time, Time) {
        self.times[fold.number - 1]
    }
}

impl<O: Overflow> Sink for CaptureSummary<O> {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        match event {
            Event::Opened => self.sessions += 1,
            Event::Traffic(traffic) => {
                self.ip_bytes += u64::from(traffic.ip_bytes);
                self.activity.reach(traffic.time);
            }
            Event::Packet(sent) => {
                self.packets += 1;
                self.messages += u64::from(sent.framed.packet.kind == PacketType::Publish);
                self.activity.reach(sent.framed.origin.time);
            }
            Event::Ended(ending) => {
                let end = if ending.time > *self.window.end() { End::Open } else { ending.end };
                // A session that is idle all through a window still gives the chart its ends.
                let [since, until] = [self.window.start(), self.window.end()];
                for time in [session.started, ending.time] {
                    self.activity.reach(time.min(*until).max(*since));
                }
                self.problems.session(session);
                self.completeness.add(session, ending);
                if !ending.is_health_check {
                    self.endings.add(session.client.ip(), end);
                    self.activity.add(session, end, ending, *self.window.start());
                }
            }
            _ => {}
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        self.add_finding(session, finding);
    }

    fn needs(&self) -> Needs {
        Needs { payloads: Payloads::Unread, ..Needs::default() }
    }
}

impl<O: Overflow> FilteredSink for CaptureSummary<O> {
    fn window(&mut self, window: RangeInclusive<Time>) {
        self.window = window;
    }
}
