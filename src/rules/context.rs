//! What a rule sees of a connection, and where it puts its findings.

use super::definition::{Check, Definition, Family, Ground, Severity};
use super::finding::{Finding, Problem};
use super::incidents::Incidents;
use crate::connection::{Connection, Evidence, PacketContext, Session};
use crate::model::{Elapsed, Origin, Side, Time};
use crate::mqtt::Version;

/// The problems that one connection has had.
#[derive(Default)]
pub struct Raised(Vec<Problem>);

/// A finding that is told later, perhaps after its session is released.
#[derive(Clone)]
pub struct Postponed {
    pub session: Session,
    pub finding: Finding,
}

pub struct Context<'a> {
    pub session: &'a Session,
    pub connection: &'a Connection,
    pub evidence: Evidence<'a>,
    pub incidents: &'a mut Incidents,
    pub raised: &'a mut Raised,
    /// What has been found in this call.
    pub findings: &'a mut Vec<Finding>,
    /// When the rules want their next tick.
    pub next_tick: Time,
}

impl Context<'_> {
    #[cold]
    pub fn raise(
        &mut self,
        check: &'static Check,
        sender: Option<Side>,
        at: Origin,
        message: impl Into<String>,
    ) -> &mut Finding {
        self.findings.push_mut(Finding::new(check, sender, at, message))
    }

    /// Blames a packet's sender.
    #[cold]
    pub fn blame(
        &mut self,
        check: &'static Check,
        packet: &PacketContext<'_>,
        message: impl Into<String>,
    ) -> &mut Finding {
        let finding = self.raise(check, Some(packet.sender), packet.origin, message);
        finding.topic = packet.topic.map(<[u8]>::to_vec);
        finding.about(packet.kind())
    }

    /// Takes the finding raised last out of this call, for a rule that tells it in a later review.
    pub fn postpone(&mut self) -> Option<Postponed> {
        let mut finding = self.findings.pop().filter(|it| has_ground(it, &self.evidence))?;
        finding.cite_own(self.version());
        finding.explain(self.explanation(finding.definition()));
        Some(Postponed { session: self.session.clone(), finding })
    }

    /// Takes back the finding raised last, for a rule that raises it again with its final figures when the connection
    /// closes. It explains its effects meanwhile. Someone who is watching is told now instead.
    pub fn defer_to_close(&mut self) {
        if let Some(mut finding) = self.findings.pop_if(|_| !self.evidence.live) {
            self.raised.0.push(finding.variant("deferred").problem());
        }
    }

    fn problems(&self) -> impl Iterator<Item = Problem> {
        self.raised.0.iter().copied().chain(self.findings.iter().map(Finding::problem))
    }

    pub fn has_raised(&self, check: &'static Check, sender: Option<Side>) -> bool {
        self.problems().any(|it| it.check == check && it.sender == sender)
    }

    /// Whether any finding has blamed this side for a breach.
    pub fn has_blamed(&self, side: Side) -> bool {
        self.problems()
            .any(|it| it.sender == Some(side) && it.check.rule.severity == Severity::Error)
    }

    /// The name of a rule that has been raised on this connection and explains `effect`, or else of what explains that.
    pub fn explanation(&self, effect: &Definition) -> Option<&'static str> {
        let causes = self.problems().filter(|it| it.check.rule.explains(effect));
        let mut names = causes.filter_map(|it| {
            it.explained_by.or((it.severity > Severity::Note).then_some(it.check.rule.name))
        });
        names.next()
    }

    /// Whether the capture proves that `patience` has passed since `since`. If that time is to come, asks for a tick.
    pub fn has_waited(&mut self, since: Time, patience: Elapsed) -> bool {
        self.wake_at(since + patience);
        self.evidence.watched_for(since) >= patience
    }

    /// Judges a connection that is still up by the capture's clock. What only that shows is a note.
    pub fn presuming(&mut self, judge: impl FnOnce(&mut Self)) {
        if self.evidence.link.hangup.is_some() || !self.evidence.shows_bare_segments() {
            return;
        }
        let earlier = self.findings.len();
        self.evidence.is_presumed = true;
        judge(self);
        self.evidence.is_presumed = false;
        for finding in &mut self.findings[earlier..] {
            finding
                .at_most(Severity::Note)
                .detail("No later segment confirms that the capture missed nothing.");
        }
    }

    /// Asks for a tick at `time`, unless that has passed.
    pub fn wake_at(&mut self, time: Time) {
        if time > self.evidence.now {
            self.next_tick = self.next_tick.min(time);
        }
    }

    pub fn version(&self) -> Version {
        self.session.version.unwrap_or(Version::V311)
    }

    /// Ends the call: gives each finding its statements and its cause, and remembers it.
    #[cold]
    pub fn conclude(&mut self) {
        self.findings.retain(|it| has_ground(it, &self.evidence));
        for place in 0..self.findings.len() {
            self.incidents.explain(self.session, &mut self.findings[place]);
        }
        // Twice, so that an effect of an effect names the first cause.
        for place in (0..self.findings.len()).chain(0..self.findings.len()) {
            if let Some(cause) = self.explanation(self.findings[place].definition()) {
                let finding = self.findings[place].explain(Some(cause));
                finding.explained_by = finding.explained_by.and(Some(cause));
            }
        }
        let version = self.version();
        for finding in self.findings.iter_mut() {
            if finding.cause.is_none() {
                finding.cite_own(version);
            }
            finding.repeat = self.raised.0.contains(&finding.problem());
            self.raised.0.extend((!finding.repeat).then(|| finding.problem()));
        }
    }
}

/// Whether the source shows what a finding's rule rests on.
fn has_ground(finding: &Finding, evidence: &Evidence<'_>) -> bool {
    let rule = finding.definition();
    match if rule.family == Family::Network { Ground::Segments } else { rule.rests_on } {
        Ground::Bytes => true,
        Ground::Times => evidence.has_times(),
        Ground::Segments => evidence.shows_network(),
    }
}
