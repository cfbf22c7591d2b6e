//! The order in which problems are told: the cause first.

use std::cmp::Reverse;

use super::definition::{Impact, Severity};
use super::finding::Problem;

/// How far a problem reaches.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    pub problem: Problem,
    /// How many clients it has hurt.
    pub clients: u64,
    /// The frame of its first finding.
    pub frame: u64,
    /// It is a case of another problem, or only how the victims of that one go on.
    pub is_secondary: bool,
    /// It marks only a few of a loop's connections, so it is not what keeps that going.
    pub is_incidental: bool,
}

/// Sorts problems: failures before what only slows or endangers, those that hurt more clients first, and each
/// cause ahead of whatever it may explain. Notes come last.
pub fn rank<T>(problems: &mut Vec<T>, reach: impl Fn(&T) -> Reach) {
    problems.sort_by_cached_key(|it| {
        let Reach {
            problem: Problem { check, severity, .. },
            clients,
            frame,
            is_secondary,
            is_incidental,
        } = reach(it);
        let impact = if severity == Severity::Error { Impact::Failure } else { check.rule.impact };
        let rule = (check.rule.family, frame, check.rule.name);
        (
            severity == Severity::Note,
            impact,
            Reverse(clients),
            is_secondary || is_incidental,
            Reverse(severity),
            rule,
        )
    });
    let mut rest = std::mem::take(problems);
    while !rest.is_empty() {
        let mut next = 0;
        // No rule explains itself, even by way of others, so this ends.
        while let Some(cause) = rest.iter().position(|it| {
            let Reach { problem: cause, is_incidental, .. } = reach(it);
            let effect = reach(&rest[next]).problem;
            !is_incidental
                && cause.severity >= effect.severity
                && cause.check.rule.explains(effect.check.rule)
        }) {
            next = cause;
        }
        problems.push(rest.remove(next));
    }
}
