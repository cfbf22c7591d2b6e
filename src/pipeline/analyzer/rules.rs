//! Shows a connection to the rules, and takes over what they find.

use super::{Analyzer, Judgement, boxed};
use crate::fleet::Fleet;
use crate::model::Time;
use crate::pipeline::analysis::{Analysis, Below};
use crate::rules::{Context, Detectors, Input, Postponed, RuleStates};

impl Analyzer {
    /// Shows `input` to every rule, if the sink needs findings. Returns when they want a tick.
    // Inlined so that the kind of input is known, and a rule that ignores it costs nothing.
    #[inline(always)]
    pub(super) fn show(
        &mut self,
        input: Input<'_>,
        below: Below<'_>,
        analysis: &mut Analysis<'_>,
    ) -> Time {
        if !analysis.needs.findings {
            return Time::NEVER;
        }
        self.run_rules(
            below,
            analysis,
            #[inline(always)]
            |states, detectors, fleet, cx| {
                states.take(input, cx);
                detectors.take(states, input, fleet, cx);
            },
        )
    }

    #[inline(always)]
    pub(super) fn run_rules(
        &mut self,
        below: Below<'_>,
        analysis: &mut Analysis<'_>,
        run: impl FnOnce(&mut RuleStates, &mut Detectors, &mut Fleet, &mut Context<'_>),
    ) -> Time {
        let connection = &self.state.get_or_insert_with(boxed).connection;
        let Judgement { rules, raised } = &mut **self.judgement.get_or_insert_with(boxed);
        let mut cx = Context {
            session: &self.reporter.session,
            connection,
            evidence: below.evidence(&self.coverage, analysis),
            incidents: &mut analysis.incidents,
            raised,
            findings: &mut analysis.findings,
            next_tick: Time::NEVER,
        };
        run(rules, &mut analysis.detectors, &mut analysis.fleet, &mut cx);
        let next_tick = cx.next_tick;
        if !cx.findings.is_empty() {
            cx.conclude();
            self.hold_findings(analysis);
        }
        next_tick
    }

    /// Takes over what the rules have just found.
    #[cold]
    fn hold_findings(&mut self, analysis: &mut Analysis<'_>) {
        let connection = &mut self.state.get_or_insert_with(boxed).connection;
        let mut findings = std::mem::take(&mut analysis.findings);
        for finding in findings.drain(..) {
            if let Some(offence) = finding.offence(connection) {
                connection.offence = Some(Box::new(offence));
            }
            if finding.awaits_cause && finding.explained_by.is_none() {
                self.reporter.open(analysis.sink);
                analysis.postpone(Postponed { session: self.reporter.session.clone(), finding });
            } else {
                self.reporter.held.push(finding);
            }
        }
        analysis.findings = findings;
    }
}
