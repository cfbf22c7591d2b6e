//! The problems as the page tells them, and the findings that its diagrams draw.

use super::excerpt::Bytes;
use super::text::{paragraph, sentence};
use crate::limits::report::{DRAWN_FINDINGS, DRAWN_PER_SESSION, DRAWN_SESSIONS};
use crate::model::Time;
use crate::output::capture_summary::wording;
use crate::output::finding::{closing, place};
use crate::output::{Spool, problem};
use crate::report::{self, CaptureSummary, Ranked};
use crate::rules::{Rule, Severity};

/// Chooses the findings that get a diagram.
#[derive(Default)]
pub struct Drawn {
    /// For each problem in the order first seen, the sessions whose diagrams show it, and how often each does.
    sessions: Vec<Vec<(u64, usize)>>,
    findings: usize,
}

/// The first finding of a problem, and how it recurred.
pub struct Fold {
    /// From 1, in the order first seen.
    pub number: usize,
    pub severity: Severity,
    pub rule: Rule,
    pub time: Time,
    /// From its first finding to its last.
    pub period: String,
    pub message: String,
    pub place: String,
    pub bytes: Option<Bytes>,
    pub paragraphs: Vec<String>,
    pub advice: String,
    pub count: u64,
    pub role: Role,
    /// The sessions that were given a diagram of it.
    pub drawn_in: Vec<u64>,
}

pub enum Role {
    /// With whom it hurts.
    Cause(String),
    /// With the number and the rule of its cause.
    Effect(usize, Rule),
}

impl Drawn {
    /// Whether a finding of this problem is to be drawn in this session.
    pub fn choose(&mut self, problem: usize, session: u64) -> bool {
        self.sessions.resize(self.sessions.len().max(problem), Vec::new());
        let sessions = &mut self.sessions[problem - 1];
        if !sessions.is_empty() && self.findings >= DRAWN_FINDINGS {
            return false;
        }
        let has_room = sessions.len() < DRAWN_SESSIONS;
        match sessions.iter_mut().find(|(number, _)| *number == session) {
            Some((_, drawn)) if *drawn < DRAWN_PER_SESSION => *drawn += 1,
            None if has_room => sessions.push((session, 1)),
            _ => return false,
        }
        self.findings += 1;
        true
    }
}

/// The cause first, and each followed by its effects.
pub fn folds(summary: &CaptureSummary<Spool>, ranked: &[Ranked<'_>], drawn: &Drawn) -> Vec<Fold> {
    let fold = |fold: &report::Fold, role, more: Vec<String>| {
        let finding = &fold.example;
        let paragraphs = [closing(finding)].into_iter().chain(more).filter(|it| !it.is_empty());
        Fold {
            number: fold.number,
            severity: finding.severity,
            rule: finding.rule(),
            time: finding.time,
            period: wording::period(summary.times_of(fold), &summary.activity.span()),
            message: sentence(&finding.message),
            place: sentence(place(&fold.session, finding)),
            bytes: finding.excerpt.as_ref().map(Bytes::of),
            paragraphs: paragraphs.map(paragraph).collect(),
            advice: paragraph(finding.advice()),
            count: fold.count,
            role,
            drawn_in: drawn.sessions[fold.number - 1].iter().map(|&(number, _)| number).collect(),
        }
    };
    let mut folds = Vec::new();
    for it in ranked {
        folds.push(fold(it.fold, Role::Cause(wording::reach(it)), problem::paragraphs(it)));
        let effect = || Role::Effect(it.fold.number, it.fold.example.rule());
        folds.extend(it.effects.iter().map(|it| fold(it, effect(), Vec::new())));
    }
    folds
}
