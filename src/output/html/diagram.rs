//! A session's sequence diagram, whole or around one finding.

use askama::Template;

use super::filters;
use super::sessions::Row;
use super::steps::{Drawing, Note, Step};
use crate::limits::report::PRINTED_LINES;
use crate::model::{Side, Time};

#[derive(Template)]
#[template(path = "diagram.html", config = "src/output/html/askama.toml")]
pub struct Diagram<'a> {
    row: &'a Row,
    lines: Vec<Line<'a>>,
    /// Links lead into it. A part repeats lines of the whole, and must not repeat their ids.
    is_whole: bool,
}

#[derive(Clone, Copy)]
enum Line<'a> {
    Step(&'a Step),
    Note(&'a Note),
    /// So many packets are not drawn.
    Omitted(u64),
    End,
}

impl<'a> Diagram<'a> {
    pub fn whole(row: &'a Row, drawing: &'a Drawing) -> Self {
        let steps = drawing.steps.iter().map(|it| (it.ordinal, 1, 0, Line::Step(it)));
        let notes = drawing.notes.iter().map(|it| (it.after, 0, it.frame, Line::Note(it)));
        let mut placed: Vec<_> = steps.chain(notes).collect();
        placed.sort_by_key(|&(after, packets, frame, _)| (after, packets, frame));
        placed.push((row.packets, 0, 0, Line::End));
        let (mut lines, mut next) = (Vec::new(), 0);
        for (after, packets, _, line) in placed {
            lines.extend((after > next).then(|| Line::Omitted(after - next)));
            lines.push(line);
            next = after + packets;
        }
        Self { row, lines, is_whole: true }
    }

    /// The lines around the first finding of a problem, if it draws one.
    pub fn around(self, problem: usize) -> Option<Self> {
        let at = self.first_of(problem)?;
        let lines = at.saturating_sub(PRINTED_LINES)..self.lines.len().min(at + PRINTED_LINES);
        Some(Self { lines: self.lines[lines].to_vec(), is_whole: false, ..self })
    }

    fn first_of(&self, problem: usize) -> Option<usize> {
        self.lines.iter().position(|line| {
            matches!(line, Line::Note(Note { mark: Some(mark), .. }) if mark.problem == problem)
        })
    }

    /// Whether a problem's link leads to this line.
    fn is_target(&self, index: usize, problem: usize) -> bool {
        self.is_whole && self.first_of(problem) == Some(index)
    }

    /// Seconds into the session, to the millisecond.
    fn offset(&self, time: &Time) -> String {
        let Some(started) = self.row.session.started.known() else { return String::new() };
        let millis = (*time - started).0 / 1_000_000;
        let (sign, millis) = (if millis < 0 { "-" } else { "" }, millis.unsigned_abs());
        format!("{sign}{}.{:03}", millis / 1000, millis % 1000)
    }
}
