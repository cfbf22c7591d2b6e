//! Findings, folded so that each problem is told once.

use std::cmp::Reverse;

use super::text::sentence;
use crate::limits::report::{DRAWN_FINDINGS, DRAWN_PER_SESSION, DRAWN_SESSIONS};
use crate::model::Time;
use crate::mqtt::Redacted;
use crate::output::finding::{ExcerptLine, closing, excerpt_lines, masked_hex, place};
use crate::rules::{Finding, Problem, Rule, Severity};
use crate::sink::Session;

/// The lines of an excerpt that are shown.
const EXCERPT_LINES: usize = 12;
/// The corrected bytes that are shown.
const FIX_BYTES: usize = 60;
/// As many to a line as in the excerpt above them, so that the two line up.
const FIX_LINE_BYTES: usize = 20;

/// There are only so many checks, sides and packet types, which bounds this.
#[derive(Default)]
pub struct Problems {
    folds: ahash::HashMap<Problem, Fold>,
    /// Findings that were chosen for diagrams.
    drawn: usize,
}

/// The first finding of a problem, and how it recurred.
pub struct Fold {
    /// From 1, in the order first seen.
    pub number: usize,
    pub severity: Severity,
    pub rule: Rule,
    pub time: Time,
    pub message: String,
    pub place: String,
    pub excerpt: Vec<ExcerptLine>,
    pub fix: Option<String>,
    pub closing: String,
    pub count: u64,
    /// The sessions whose diagrams show it, and how often each does.
    pub sessions: Vec<(u64, usize)>,
}

impl Problems {
    /// Counts a finding. If it is to be drawn in its session, the result is the number of its problem.
    pub fn add(&mut self, session: &Session, finding: &Finding) -> Option<usize> {
        let number = self.folds.len() + 1;
        let fold = self
            .folds
            .entry(finding.problem())
            .or_insert_with(|| Fold::new(number, session, finding));
        fold.count += finding.count;
        if !fold.sessions.is_empty() && self.drawn >= DRAWN_FINDINGS {
            return None;
        }
        let has_room = fold.sessions.len() < DRAWN_SESSIONS;
        match fold.sessions.iter_mut().find(|(number, _)| *number == session.number) {
            Some((_, drawn)) if *drawn < DRAWN_PER_SESSION => *drawn += 1,
            None if has_room => fold.sessions.push((session.number, 1)),
            _ => return None,
        }
        self.drawn += 1;
        Some(fold.number)
    }

    /// The gravest first, and then the most specific.
    pub fn into_sorted(self) -> Vec<Fold> {
        let mut folds: Vec<_> = self.folds.into_values().collect();
        folds.sort_by_key(|fold| (Reverse(fold.severity), fold.rule.family(), fold.number));
        folds
    }
}

impl Fold {
    fn new(number: usize, session: &Session, finding: &Finding) -> Self {
        let lines = finding.excerpt.iter().flat_map(excerpt_lines).take(EXCERPT_LINES);
        let fix = |fix: &Redacted| {
            let shown = fix.bytes.len().min(FIX_BYTES);
            let line = |start| masked_hex(fix, start..shown.min(start + FIX_LINE_BYTES));
            (0..shown).step_by(FIX_LINE_BYTES).map(line).collect::<Vec<_>>().join("\n")
                + if shown < fix.bytes.len() { " …" } else { "" }
        };
        Self {
            number,
            severity: finding.severity,
            rule: finding.rule(),
            time: finding.time,
            message: sentence(&finding.message),
            place: sentence(place(session, finding)),
            excerpt: lines.collect(),
            fix: finding.excerpt.as_ref().and_then(|excerpt| excerpt.fix.as_ref()).map(fix),
            closing: sentence(closing(finding)),
            count: 0,
            sessions: Vec::new(),
        }
    }

    /// How many of its findings no diagram shows.
    pub fn undrawn(&self) -> u64 {
        self.count - self.sessions.iter().map(|&(_, drawn)| drawn as u64).sum::<u64>()
    }
}
