//! Failures of a whole broker, which explain what happens to its connections meanwhile.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use super::definition::Definition;
use super::finding::Finding;
use crate::connection::Session;
use crate::limits::fleet::INCIDENTS;
use crate::model::Time;

struct Incident {
    rule: &'static Definition,
    broker: IpAddr,
    span: RangeInclusive<Time>,
}

/// The latest incidents.
#[derive(Default)]
pub struct Incidents(VecDeque<Incident>);

impl Incidents {
    /// Declares an incident, or moves the end of one with the same start.
    pub fn declare(
        &mut self,
        rule: &'static Definition,
        broker: IpAddr,
        span: RangeInclusive<Time>,
    ) {
        self.0.retain(|it| {
            (it.rule.name, it.broker, it.span.start()) != (rule.name, broker, span.start())
        });
        if self.0.len() >= INCIDENTS {
            self.0.pop_front();
        }
        self.0.push_back(Incident { rule, broker, span });
    }

    /// Makes a finding a note if an incident explains it.
    pub fn explain(&self, session: &Session, finding: &mut Finding) {
        let cause = self.0.iter().find(|it| {
            it.broker == session.server.ip()
                && it.span.contains(&finding.time)
                && it.rule.explains(finding.definition())
        });
        finding.explain(cause.map(|it| it.rule.name));
    }
}
