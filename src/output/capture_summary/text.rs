//! A capture on one screen. The problems take the lines that the other parts leave.

use unicode_width::UnicodeWidthStr;

use super::next::{self, Invocation, Suggestion};
use super::{chart, wording};
use crate::limits::output::SUMMARY_SCREEN;
use crate::output::escape::visible;
use crate::output::style::{self, Screen};
use crate::output::table::shortened;
use crate::output::units::{counted, grouped};
use crate::output::{Spool, problem};
use crate::report::{CaptureSummary, Cause, Ranked};
use crate::rules::{Finding, Severity};

/// The lines that a problem's message may take, if all problems then fit, from the most to the least.
const MESSAGE_LINES: [usize; 3] = [3, 2, 1];
/// The lines that name the problems for which there is no room, and the notes.
const REST_LINES: usize = 2;

pub struct Layout<'a> {
    pub screen: Screen,
    pub invocation: &'a Invocation,
    /// The timeline was asked for, and is too long.
    pub replaces_timeline: bool,
    /// A filter lets only some findings through, so their absence does not mean that all is well.
    pub is_narrowed: bool,
}

pub fn push_text(out: &mut Vec<u8>, summary: &CaptureSummary<Spool>, layout: Layout<'_>) {
    let (height, width) = SUMMARY_SCREEN;
    let width = Some(layout.screen.page_width().min(width));
    let layout = Layout { screen: Screen { width, ..layout.screen }, ..layout };
    let (ranked, causes) = (summary.problems.ranked(), summary.endings.causes());
    let mut parts = vec![
        layout.opening(summary),
        chart::lines(&summary.activity, layout.screen),
        layout.endings(&causes, summary.endings.is_exact()),
        layout.next(&ranked, &causes),
    ];
    parts.retain(|lines| !lines.is_empty());
    let taken: usize = parts.iter().map(|lines| lines.len() + 1).sum();
    parts.insert(1, layout.problems(summary, &ranked, height.saturating_sub(taken)));
    let parts: Vec<_> = parts.iter().map(|lines| lines.join("\n") + "\n").collect();
    out.extend_from_slice(parts.join("\n").as_bytes());
}

impl Layout<'_> {
    fn heading(&self, text: &str) -> String {
        self.screen.paint(style::HEADING, text)
    }

    /// A paragraph in at most `most` lines, which ends between words.
    fn paragraph(&self, first: &str, rest: &str, text: &str, most: usize) -> Vec<String> {
        let width = self.screen.page_width();
        let mut lines = self.screen.wrap(first, rest, text);
        if lines.len() > most {
            lines.truncate(most);
            let last = &mut lines[most - 1];
            if last.width() >= width {
                last.truncate(last.rfind(' ').unwrap_or(0));
            }
            last.push('…');
        }
        lines
    }

    fn opening(&self, summary: &CaptureSummary<Spool>) -> Vec<String> {
        let mut sentences = vec![self.heading(&wording::span(summary)), wording::contents(summary)];
        sentences.extend(problem::not_judged(&summary.completeness));
        self.screen.wrap("", "", &sentences.join("\n"))
    }

    fn problems(
        &self,
        summary: &CaptureSummary<Spool>,
        ranked: &[Ranked<'_>],
        room: usize,
    ) -> Vec<String> {
        let grave = ranked.iter().filter(|it| it.fold.example.severity > Severity::Note).count();
        let heading = self.heading(&wording::verdict(summary, grave, self.is_narrowed));
        // Where room is short, each rule's first problem goes before any rule's second.
        let rule = |place: usize| ranked[place].fold.example.rule();
        let mut places = Vec::from_iter(0..grave);
        places.sort_by_cached_key(|&place| (0..place).any(|earlier| rule(earlier) == rule(place)));
        let lay_out = |(count, message_lines): (usize, usize)| {
            let (mut lines, mut rest) = (vec![heading.clone()], Vec::new());
            for (place, it) in ranked.iter().enumerate() {
                match places[..count].contains(&place) {
                    true => lines.extend(self.problem(summary, it, message_lines)),
                    false => rest.push(&it.fold.example),
                }
            }
            [lines, self.rest(&rest)].concat()
        };
        let most = grave.min(room / 2);
        let fewer = (1..most).rev().map(|shown| (shown, 1));
        let mut attempts = MESSAGE_LINES.map(|lines| (most, lines)).into_iter().chain(fewer);
        let fitting = attempts.find(|&attempt| lay_out(attempt).len() <= room);
        lay_out(fitting.unwrap_or((grave.min(1), 1)))
    }

    fn problem(
        &self,
        summary: &CaptureSummary<Spool>,
        ranked: &Ranked<'_>,
        message_lines: usize,
    ) -> Vec<String> {
        let example = &ranked.fold.example;
        let title = format!("{}[{}]", example.severity.name(), example.rule().name());
        let title = self.screen.paint(style::of_severity(example.severity), &title);
        let period = wording::period(summary.times_of(ranked.fold), &summary.activity.span());
        let heading = format!("{title} {period}, {}", wording::reach(ranked));
        let message = visible(example.message.as_bytes());
        let room = self.screen.page_width() - "  …".chars().count();
        let words: Vec<_> = message.split(' ').map(|word| shortened(word, room)).collect();
        let mut lines = self.paragraph("", "    ", &heading, 2);
        lines.extend(self.paragraph("  ", "  ", &words.join(" "), message_lines));
        lines
    }

    /// Names the rules of problems that are not shown.
    fn rest(&self, rest: &[&Finding]) -> Vec<String> {
        let list = |label: &str, notes: bool| {
            let mut names = Vec::new();
            for example in rest {
                let name = example.rule().name();
                if (example.severity == Severity::Note) == notes && !names.contains(&name) {
                    names.push(name);
                }
            }
            (!names.is_empty()).then(|| format!("{label}: {}.", names.join(", ")))
        };
        let lists: Vec<_> = list("Also", false).into_iter().chain(list("Notes", true)).collect();
        if lists.is_empty() {
            Vec::new()
        } else {
            self.paragraph("", "  ", &lists.join(" "), REST_LINES)
        }
    }

    fn endings(&self, causes: &[Cause], is_exact: bool) -> Vec<String> {
        let (drops, others): (Vec<_>, Vec<_>) = causes.iter().partition(|it| it.end.is_drop());
        let dropped = drops.iter().map(|cause| cause.sessions).sum();
        let others = others.iter().map(|it| format!("{} {}", grouped(it.sessions), it.end.name()));
        let totals: Vec<_> = others.chain([counted(dropped, "drop")]).collect();
        let mut lines = vec![format!("{} {}", self.heading("Endings:"), totals.join(", "))];
        let digits = drops.first().map_or(0, |most| grouped(most.sessions).len());
        let letters = drops.iter().map(|cause| cause.end.name().len()).max().unwrap_or(0);
        for cause in drops {
            let (count, name) = (grouped(cause.sessions), cause.end.name());
            let (mut line, mut separator) = (format!("  {count:>digits$} {name:letters$}"), "  ");
            for source in wording::sources(cause, is_exact) {
                if line.len() + separator.len() + source.len() <= self.screen.page_width() {
                    line = line + std::mem::replace(&mut separator, ", ") + &source;
                }
            }
            lines.push(line.trim_end().to_owned());
        }
        lines
    }

    fn next(&self, ranked: &[Ranked<'_>], causes: &[Cause]) -> Vec<String> {
        let mut suggestions = next::suggestions(ranked, causes);
        suggestions.extend(self.replaces_timeline.then(Suggestion::timeline));
        let purposes: Vec<_> = suggestions.iter().map(|it| it.purpose.as_str()).collect();
        let heading = format!("{} {}.", self.heading("Next:"), purposes.join("; "));
        let mut lines = self.screen.wrap("", "", &heading);
        let width = self.screen.page_width();
        lines.extend(suggestions.iter().flat_map(|it| it.lines(self.invocation, width)));
        if self.replaces_timeline {
            let why = "The timeline is too long to show unasked. The last command prints it.";
            lines.extend(self.screen.wrap("", "", why));
        }
        lines
    }
}
