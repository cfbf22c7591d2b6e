//! What is wrong: every finding as a row, or each problem once with its count.

use std::io;

use ahash::AHashMap;

use super::escape::visible;
use super::finding::{place, push_finding};
use super::rows::CheckRow;
use super::style::{self, Screen};
use super::units::{counted, grouped};
use super::{Out, RowFormat};
use crate::mqtt::Payloads;
use crate::rules::{Finding, Problem, Reach, Severity, rank};
use crate::sink::{Clock, Event, Needs, Session, Sink};

/// How many more of a problem's sessions are named.
const NAMED_SESSIONS: usize = 3;

/// One problem, wherever it was found.
struct Folded {
    example: Finding,
    place: String,
    count: u64,
    sessions: u64,
    last_session: u64,
    others: Vec<String>,
}

pub struct CheckOutput {
    out: Out,
    format: Option<RowFormat>,
    screen: Screen,
    problems: AHashMap<Problem, Folded>,
    /// Someone is watching, so problems are printed as they are found.
    live: bool,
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
            problems: AHashMap::new(),
            live: false,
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
        if self.format.is_none() && self.sessions + self.problems.len() as u64 > 0 {
            if !self.live {
                self.print_problems();
            }
            self.print_summary();
        }
        self.out.flush()
    }

    fn ranked(problems: &AHashMap<Problem, Folded>) -> Vec<&Folded> {
        let mut ranked: Vec<_> = problems.values().collect();
        rank(&mut ranked, |it| Reach {
            problem: it.example.problem(),
            clients: it.sessions.max(it.example.clients),
            frame: it.example.frame,
        });
        ranked
    }

    fn print_problems(&mut self) {
        for problem in Self::ranked(&self.problems) {
            let out = &mut self.out.buffer;
            push_finding(out, &problem.example, Some(&problem.place), "", self.screen);
            if problem.count > 1 {
                let more = if problem.sessions > 1 + problem.others.len() as u64 {
                    ", and more"
                } else {
                    ""
                };
                let also = if problem.others.is_empty() {
                    String::new()
                } else {
                    format!(": also {}{more}", problem.others.join(", "))
                };
                let count = self.screen.paint(style::HEADING, &spread(problem));
                self.screen.paragraph(out, "  ", "  ", &format!("{count}{also}."));
            }
            self.out.push("\n");
        }
    }

    fn print_summary(&mut self) {
        let ranked = Self::ranked(&self.problems);
        let out = &mut self.out.buffer;
        for problem in ranked.iter().filter(|problem| self.live && problem.count > 1) {
            out.extend(format!("{}: {}\n", problem.example.rule().name(), spread(problem)).bytes());
        }
        let tally = [Severity::Error, Severity::Warning, Severity::Note].into_iter().filter_map(
            |severity| {
                let count =
                    ranked.iter().filter(|problem| problem.example.severity == severity).count()
                        as u64;
                (count > 0).then(|| {
                    self.screen
                        .paint(style::of_severity(severity), &counted(count, severity.name()))
                })
            },
        );
        let tally = Some(tally.collect::<Vec<_>>().join(", "))
            .filter(|it| !it.is_empty())
            .unwrap_or("Nothing wrong".to_owned());
        let mut summary = format!(
            "{tally} in {} and {}.",
            counted(self.sessions, "session"),
            counted(self.packets, "packet")
        );
        if let Some(first) = ranked.first() {
            summary += &format!(
                "\nFor the reason and the fix: mqttscope explain {}",
                first.example.rule().name()
            );
        }
        self.screen.paragraph(out, "", "", &summary);
    }

    fn fold(&mut self, session: &Session, finding: &Finding) {
        let new = || Folded {
            example: finding.clone(),
            place: place(session, finding),
            count: 0,
            sessions: 0,
            last_session: 0,
            others: Vec::new(),
        };
        let problem = self.problems.entry(finding.problem()).or_insert_with(new);
        problem.count += finding.count;
        if problem.sessions > 0 && (finding.repeat || problem.last_session == session.number) {
            return;
        }
        problem.sessions += 1;
        problem.last_session = session.number;
        if problem.sessions > 1 && problem.others.len() < NAMED_SESSIONS {
            let id = session.client_id.as_deref().filter(|id| !id.is_empty());
            problem.others.push(id.map_or_else(
                || format!("session {}", session.number),
                |id| format!("{} (session {})", visible(id), session.number),
            ));
        }
        if self.live && problem.sessions == 1 {
            push_finding(&mut self.out.buffer, finding, Some(&problem.place), "", self.screen);
            self.out.push("\n");
        } else if self.live {
            let title = format!("{}[{}]", finding.severity.name(), finding.rule().name());
            self.out.push(format!(
                "{} again: {}\n",
                self.screen.paint(style::of_severity(finding.severity), &title),
                place(session, finding)
            ));
        }
    }
}

fn spread(problem: &Folded) -> String {
    format!("{} times in {}", grouped(problem.count), counted(problem.sessions, "session"))
}

impl Sink for CheckOutput {
    #[inline]
    fn event(&mut self, _: &Session, event: Event<'_>) {
        self.packets += u64::from(matches!(event, Event::Packet(_)));
        self.sessions += u64::from(matches!(event, Event::Opened));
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
