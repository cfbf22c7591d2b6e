//! Findings, folded so that each problem is told once.

use super::text::sentence;
use crate::limits::report::{DRAWN_FINDINGS, DRAWN_PER_SESSION, DRAWN_SESSIONS};
use crate::model::Time;
use crate::mqtt::Redacted;
use crate::output::finding::{ExcerptLine, closing, excerpt_lines, masked_hex, place};
use crate::output::problem;
use crate::report;
use crate::rules::{Finding, Rule, Severity};
use crate::sink::Session;

/// The lines of an excerpt that are shown.
const EXCERPT_LINES: usize = 12;
/// The corrected bytes that are shown.
const FIX_BYTES: usize = 60;
/// As many to a line as in the excerpt above them, so that the two line up.
const FIX_LINE_BYTES: usize = 20;

#[derive(Default)]
pub struct Problems {
    pub all: report::Problems,
    /// For each problem in the order first seen, the sessions whose diagrams show it, and how often each does.
    drawn_in: Vec<Vec<(u64, usize)>>,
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
        let number = self.all.add(session, finding).0.number;
        self.drawn_in.resize(self.drawn_in.len().max(number), Vec::new());
        let sessions = &mut self.drawn_in[number - 1];
        if !sessions.is_empty() && self.drawn >= DRAWN_FINDINGS {
            return None;
        }
        let has_room = sessions.len() < DRAWN_SESSIONS;
        match sessions.iter_mut().find(|(number, _)| *number == session.number) {
            Some((_, drawn)) if *drawn < DRAWN_PER_SESSION => *drawn += 1,
            None if has_room => sessions.push((session.number, 1)),
            _ => return None,
        }
        self.drawn += 1;
        Some(number)
    }

    /// The cause first, and each followed by its effects.
    pub fn into_sorted(self) -> Vec<Fold> {
        let ranked = self.all.ranked();
        let all = ranked.iter().flat_map(|it| {
            [(it.fold, it.clue.map(problem::clue))]
                .into_iter()
                .chain(it.effects.iter().map(|&fold| (fold, None)))
        });
        all.map(|(fold, clue)| Fold::new(fold, clue, self.drawn_in[fold.number - 1].clone()))
            .collect()
    }
}

impl Fold {
    fn new(fold: &report::Fold, clue: Option<String>, sessions: Vec<(u64, usize)>) -> Self {
        let report::Fold { number, count, example: ref finding, ref session, .. } = *fold;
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
            closing: sentence(
                closing(finding) + &clue.map_or(String::new(), |clue| format!(" {clue}")),
            ),
            count,
            sessions,
        }
    }

    /// How many of its findings no diagram shows.
    pub fn undrawn(&self) -> u64 {
        self.count - self.sessions.iter().map(|&(_, drawn)| drawn as u64).sum::<u64>()
    }
}
