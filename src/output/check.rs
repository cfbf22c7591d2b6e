//! What is wrong: every finding as a row, or each problem once with its count.

use std::io;

use super::finding::{place, place_and_time, push_finding};
use super::problem;
use super::rows::CheckRow;
use super::style::{self, Screen};
use super::units::counted;
use super::{Out, RowFormat};
use crate::mqtt::Payloads;
use crate::report::{Completeness, Problems, Ranked};
use crate::rules::{Finding, Severity};
use crate::sink::{Clock, Event, Needs, Session, Sink};

pub struct CheckOutput {
    out: Out,
    format: Option<RowFormat>,
    screen: Screen,
    problems: Problems,
    completeness: Completeness,
    /// Someone is watching, so problems are printed as they are found.
    live: bool,
    /// A filter lets only some findings through, so their absence does not mean that all is well.
    pub is_narrowed: bool,
    worst: Option<Severity>,
    sessions: u64,
    packets: u64,
}

impl CheckOutput {
    /// Without a `format`, it writes text.
    pub fn new(mut out: Out, format: Option<RowFormat>, screen: Screen) -> Self {
        format.into_iter().for_each(|format| format.push_header::<CheckRow<'_>>(&mut out));
        Self {
            out,
            format,
            screen,
            problems: Problems::default(),
            completeness: Completeness::default(),
            live: false,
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
        if self.format.is_none() && (self.sessions > 0 || !self.problems.is_empty()) {
            if !self.live {
                self.print_problems();
            }
            self.print_summary();
        }
        self.out.flush()
    }

    fn print_problems(&mut self) {
        for ranked in self.problems.ranked() {
            let (out, fold) = (&mut self.out.buffer, ranked.fold);
            let place = place_and_time(&fold.session, &fold.example);
            push_finding(out, &fold.example, Some(&place), "", self.screen);
            for paragraph in problem::paragraphs(&ranked) {
                self.screen.paragraph(out, "  ", "  ", &paragraph);
            }
            if let Some(advice) = problem::advice(&fold.example) {
                let label = self.screen.paint(style::HEADING, "Next:");
                self.screen.paragraph(out, "  ", "  ", &format!("{label} {advice}"));
            }
            out.push(b'\n');
        }
    }

    fn print_summary(&mut self) {
        let ranked = self.problems.ranked();
        let mut lines = Vec::new();
        for Ranked { fold, clue, .. } in ranked.iter().filter(|it| self.live && it.fold.count > 1) {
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
        let (fold, is_new_to_session) = self.problems.add(session, finding);
        if !self.live || !is_new_to_session || finding.explained_by.is_some() {
            return;
        }
        if fold.sessions == finding.sessions {
            let place = place_and_time(session, finding);
            push_finding(&mut self.out.buffer, finding, Some(&place), "", self.screen);
            self.out.push("\n");
        } else {
            let title = format!("{}[{}]", finding.severity.name(), finding.rule().name());
            let title = self.screen.paint(style::of_severity(finding.severity), &title);
            let line = format!(
                "{title} again at {}: {}",
                finding.time.time_of_day(),
                place(session, finding)
            );
            self.screen.paragraph(&mut self.out.buffer, "", "    ", &line);
        }
    }
}

impl Sink for CheckOutput {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        match event {
            Event::Packet(_) => self.packets += 1,
            Event::Opened => self.sessions += 1,
            Event::Ended(ending) if self.format.is_none() => {
                self.problems.session(session);
                self.completeness.add(session, ending);
            }
            _ => {}
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        self.worst = self.worst.max(Some(finding.severity));
        let Some(format) = self.format else { return self.fold(session, finding) };
        format.push(&mut self.out, &CheckRow::new(session, finding));
    }

    fn needs(&self) -> Needs {
        Needs { payloads: Payloads::Unread, ..Needs::default() }
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        if clock.live && !std::mem::replace(&mut self.live, true) {
            self.print_problems();
        }
        self.out.pause(clock.live)
    }
}
