//! Findings, folded so that each problem is told once, and ranked so that the cause comes first.

use hashbrown::HashMap;

use super::victims::{Bystanders, Clue, Victims};
use crate::rules::{Family, Finding, Problem, Reach, Rule, Severity, rank};
use crate::sink::Session;

/// How many more of a problem's clients are kept to be named.
const NAMED_CLIENTS: usize = 3;

/// There are only so many checks, sides, packet types and codes, which bounds this.
#[derive(Default)]
pub struct Problems {
    /// By problem and [`Fold::cause`].
    places: HashMap<(Problem, usize), usize>,
    /// In the order first seen.
    folds: Vec<Fold>,
    bystanders: Bystanders,
}

/// The first finding of a problem, and how it recurred.
pub struct Fold {
    /// From 1, in the order first seen.
    pub number: usize,
    pub example: Finding,
    pub session: Session,
    /// The occurrences that its findings stand for.
    pub count: u64,
    pub sessions: u64,
    /// The first of those for each of the next few clients.
    pub others: Vec<Session>,
    /// Of an effect: its cause's place among the problems of that rule. One rule can have several.
    cause: usize,
    last_session: u64,
    victims: Victims,
}

/// A problem in its place, with those that are only its effects.
pub struct Ranked<'a> {
    pub fold: &'a Fold,
    pub effects: Vec<&'a Fold>,
    /// What its victims have in common, where others are spared.
    pub clue: Option<Clue>,
}

impl Problems {
    /// Takes a session, whether or not it has a finding.
    pub fn session(&mut self, session: &Session) {
        self.bystanders.add(session);
    }

    /// Takes a finding. Returns its problem, and whether that is new to its session.
    pub fn add(&mut self, session: &Session, finding: &Finding) -> (&Fold, bool) {
        let cause = self
            .causes(finding)
            .enumerate()
            .min_by_key(|(_, it)| (it.last_session != session.number, !it.victims.has(session)));
        let cause = cause.map_or(0, |(place, _)| place);
        let place = *self.places.entry((finding.problem(), cause)).or_insert(self.folds.len());
        if place == self.folds.len() {
            self.folds.push(Fold {
                number: place + 1,
                example: finding.clone(),
                session: session.clone(),
                count: 0,
                sessions: 0,
                others: Vec::new(),
                cause,
                last_session: 0,
                victims: Victims::default(),
            });
        }
        let fold = &mut self.folds[place];
        fold.count += finding.count;
        let is_new = fold.sessions == 0 || !(finding.repeat || fold.last_session == session.number);
        if is_new {
            (fold.sessions, fold.last_session) = (fold.sessions + finding.sessions, session.number);
            let is_named = |it: &Session| {
                (it.client.ip(), it.own_id()) == (session.client.ip(), session.own_id())
            };
            if fold.others.len() < NAMED_CLIENTS
                && !fold.others.iter().chain([&fold.session]).any(is_named)
            {
                fold.others.push(session.clone());
            }
            if finding.severity > Severity::Note || finding.explained_by.is_some() {
                fold.victims.add(session, finding);
            }
        }
        (fold, is_new)
    }

    /// The problems of the rule that explains a finding.
    fn causes(&self, effect: &Finding) -> impl Iterator<Item = &Fold> {
        effect.explained_by.into_iter().flat_map(|name| {
            self.folds
                .iter()
                .filter(move |it| it.name() == name && it.example.explained_by.is_none())
        })
    }

    /// Whether the finding of `effect` names `cause`.
    fn names(&self, effect: &Fold, cause: &Fold) -> bool {
        match self.causes(&effect.example).nth(effect.cause) {
            Some(named) => named.number == cause.number,
            // Its cause has proved to be an effect too.
            None => effect.example.explained_by == Some(cause.name()),
        }
    }

    fn explains(&self, ranked: &Ranked<'_>, other: &Fold) -> bool {
        let is_cause = |cause: &Fold| {
            // The first effects come before their cause is clear, and are known by having the same victims.
            self.names(other, cause)
                || other.is_case_of(cause)
                || (other.example.severity == Severity::Warning
                    && cause.example.definition().explains(other.example.definition())
                    && cause.victims.include(&other.victims))
        };
        ranked.effects.iter().copied().chain([ranked.fold]).any(is_cause)
    }

    /// In the order of their numbers.
    pub fn folds(&self) -> &[Fold] {
        &self.folds
    }

    /// The cause first, and each with its effects.
    pub fn ranked(&self) -> Vec<Ranked<'_>> {
        let mut folds: Vec<_> = self.folds.iter().collect();
        rank(&mut folds, |fold| {
            let effects =
                self.folds.iter().filter(|it| self.names(it, fold) || it.is_case_of(fold));
            let clients = effects.chain([*fold]).map(|it| it.victims.clients()).max().unwrap_or(0);
            let is_secondary =
                self.folds.iter().any(|it| fold.is_aftermath_of(it) || fold.is_case_of(it));
            Reach {
                problem: fold.example.problem(),
                clients,
                frame: fold.example.frame,
                is_secondary,
                is_incidental: self.folds.iter().any(|it| fold.is_incidental_to(it)),
            }
        });
        let mut ranked: Vec<Ranked<'_>> = Vec::new();
        for fold in folds {
            match ranked.iter_mut().find(|it| self.explains(it, fold)) {
                Some(cause) => cause.effects.push(fold),
                None => {
                    let clue = fold.victims.clue(&self.bystanders, &fold.example);
                    ranked.push(Ranked { fold, effects: Vec::new(), clue })
                }
            }
        }
        ranked
    }
}

impl Fold {
    /// How many clients it has hurt.
    pub fn clients(&self) -> u64 {
        self.victims.clients()
    }

    /// Many clients send what is left of a broken connection out of turn, once for each failure.
    fn is_aftermath_of(&self, failure: &Self) -> bool {
        self.example.definition().family == Family::Conversation
            && (failure.example.severity == Severity::Warning
                || failure.example.explained_by.is_some())
            && failure.example.definition().explains(Rule::ReconnectLoop.definition())
            && failure.example.frame < self.example.frame
            && failure.sessions >= self.sessions
            && failure.victims.include_addresses(&self.victims)
    }

    /// Hang-ups that come at any moment sometimes follow CONNECT or a first message, or cut an exchange short.
    fn is_incidental_to(&self, cycle: &Self) -> bool {
        cycle.name() == Rule::ReconnectLoop.name()
            && cycle.example.severity == Severity::Warning
            && matches!(
                self.example.rule(),
                Rule::ConnectDropped | Rule::ClosedOnPacket | Rule::UnexpectedAck
            )
            && self.sessions * 2 < cycle.sessions
            && cycle.victims.include_addresses(&self.victims)
    }

    /// Whether `cause` confirms what this one could only suspect, or corrects each of its guesses.
    fn is_case_of(&self, cause: &Self) -> bool {
        let is_corrected =
            cause.example.corrects == Some(self.name()) && cause.sessions >= self.sessions;
        (is_corrected || self.example.suspected == Some(cause.name()))
            && cause.victims.include_addresses(&self.victims)
    }

    fn name(&self) -> &'static str {
        self.example.definition().name
    }
}
