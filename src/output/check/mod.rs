//! What is wrong: every finding as a row, each problem once with its count, or each rule as a test case.

mod junit;
mod repeats;

use std::io;

pub use self::junit::Gate;
use self::junit::Junit;
use self::repeats::Repeats;
use super::problem;
use super::rows::CheckRow;
use super::style::{self, Screen};
use super::units::counted;
use super::{Out, RowFormat};
use crate::model::Time;
use crate::mqtt::Payloads;
use crate::report::{Completeness, Problems, Ranked};
use crate::rules::{Finding, Severity};
use crate::sink::{Clock, Event, FilteredSink, Needs, Session, Sink};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Rows(RowFormat),
    Junit,
}

pub struct CheckOutput {
    out: Out,
    format: Format,
    screen: Screen,
    problems: Problems,
    completeness: Completeness,
    /// The time, once someone is watching the text. Problems are then printed as they are found.
    live: Option<Time>,
    repeats: Repeats,
    /// A filter lets only some findings through, so their absence does not mean that all is well.
    pub is_narrowed: bool,
    worst: Option<Severity>,
    sessions: u64,
    packets: u64,
}

impl CheckOutput {
    pub fn new(mut out: Out, format: Format, screen: Screen) -> Self {
        if let Format::Rows(format) = format {
            format.push_header::<CheckRow<'_>>(&mut out);
        }
        Self {
            out,
            format,
            screen,
            problems: Problems::default(),
            completeness: Completeness::default(),
            live: None,
            repeats: Repeats::default(),
            is_narrowed: false,
            worst: None,
            sessions: 0,
            packets: 0,
        }
    }

    /// The gravest finding so far.
    pub fn worst(&self) -> Option<Severity> {
        self.worst
    }

    pub fn finish(&mut self) -> io::Result<()> {
        if self.format == Format::Text && (self.sessions > 0 || self.worst.is_some()) {
            if self.live.is_none() {
                self.print_problems();
            }
            self.print_summary();
        }
        self.out.flush()
    }

    /// Prints the test cases, if that is the format. It comes last, since they tell how the run ended.
    pub fn finish_junit(&mut self, gate: &Gate<'_>) -> io::Result<()> {
        if self.format == Format::Junit {
            self.out.push(Junit::new(&self.problems, gate).to_string());
        }
        self.out.flush()
    }

    fn print_problems(&mut self) {
        for ranked in self.problems.ranked() {
            problem::push(&mut self.out.buffer, &ranked, self.screen);
        }
    }

    fn print_summary(&mut self) {
        let ranked = self.problems.ranked();
        let mut lines = Vec::new();
        for Ranked { fold, clue, .. } in
            ranked.iter().filter(|it| self.live.is_some() && it.fold.count > 1)
        {
            let clue = clue.map_or(String::new(), |clue| format!(". {}", problem::clue(clue)));
            lines.push(format!("{}: {}{clue}", fold.example.rule().name(), problem::spread(fold)));
        }
        let tally = |severity| {
            let count = ranked.iter().filter(|it| it.fold.example.severity == severity).count();
            let words = counted(count as u64, severity.name());
            (count > 0).then(|| self.screen.paint(style::of_severity(severity), &words))
        };
        let tally: Vec<_> = [Severity::Error, Severity::Warning, Severity::Note]
            .into_iter()
            .filter_map(tally)
            .collect();
        let bad_endings = problem::bad_endings(&self.completeness)
            .filter(|_| self.worst <= Some(Severity::Note) && !self.is_narrowed);
        let verdict = match (&tally[..], &bad_endings) {
            ([], _) if self.is_narrowed => "No such finding".to_owned(),
            ([], None) => "Nothing wrong".to_owned(),
            ([], Some(_)) => "No finding".to_owned(),
            _ => tally.join(", "),
        };
        lines.push(format!(
            "{verdict} in {} and {}.",
            counted(self.sessions, "session"),
            counted(self.packets, "packet")
        ));
        lines.extend(bad_endings);
        lines.extend(problem::not_judged(&self.completeness));
        lines.extend(ranked.first().map(|first| {
            format!(
                "For the reason and the fix: mqttscope explain {}",
                first.fold.example.rule().name()
            )
        }));
        self.screen.paragraph(&mut self.out.buffer, "", "", &lines.join("\n"));
    }

    fn fold(&mut self, session: &Session, finding: &Finding) {
        let (fold, _) = self.problems.add(session, finding);
        let Some(now) = self.live else { return };
        match self.repeats.is_new(fold, now) {
            _ if finding.explained_by.is_some() => {}
            true => {
                let alone = Ranked { fold, effects: Vec::new(), clue: None };
                problem::push(&mut self.out.buffer, &alone, self.screen);
            }
            false => self.repeats.add(fold, session, finding),
        }
    }
}

impl Sink for CheckOutput {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        match event {
            Event::Packet(_) => self.packets += 1,
            Event::Opened => self.sessions += 1,
            Event::Ended(ending) if self.format == Format::Text => {
                self.problems.session(session);
                self.completeness.add(session, ending);
            }
            _ => {}
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        self.worst = self.worst.max(Some(finding.severity));
        let Format::Rows(format) = self.format else { return self.fold(session, finding) };
        format.push(&mut self.out, &CheckRow::new(session, finding));
    }

    fn needs(&self) -> Needs {
        Needs { payloads: Payloads::Unread, traffic: false, ..Needs::default() }
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        if clock.live && self.format == Format::Text {
            if self.live.replace(clock.now).is_none() {
                self.print_problems();
                self.problems.folds().iter().for_each(|it| _ = self.repeats.is_new(it, clock.now));
            }
            self.repeats.push_due(&mut self.out.buffer, &self.problems, clock.now, self.screen);
        }
        self.out.pause(clock.live)
    }
}

impl FilteredSink for CheckOutput {}
