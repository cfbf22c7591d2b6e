//! The list of sessions: as many rows and diagrams as the page has room for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;

use super::diagram::Diagram;
use super::filters;
use super::sessions::{Priority, Row};
use super::steps::{Drawing, Mark};
use super::text::client_name;
use crate::model::Elapsed;
use crate::output::bandwidth::wording::tick;
use crate::report::Span;

/// The sessions that were kept, in the order of their numbers.
pub struct Listing {
    pub sessions: Vec<(Row, Option<(Priority, Drawing)>)>,
    pub span: Span,
}

/// The markup of a session.
pub struct Entry {
    pub summary: String,
    pub diagram: Option<String>,
    /// What it opens into without a diagram.
    pub verdict: String,
}

#[derive(Template)]
#[template(path = "session.html", config = "src/output/html/askama.toml")]
struct Summary<'a> {
    row: &'a Row,
    span: &'a Span,
}

/// The tags that `sessions.html` puts around an entry, at most.
const ENTRY_TAGS: usize = 80;

impl Listing {
    /// The diagram of a session, if it has one.
    pub fn diagram(&self, number: u64) -> Option<Diagram<'_>> {
        let at = self.sessions.binary_search_by_key(&number, |(row, _)| row.session.number).ok()?;
        let (row, diagram) = &self.sessions[at];
        diagram.as_ref().map(|(_, drawing)| Diagram::whole(row, drawing))
    }

    /// The entries that fit in `room` bytes, by session number.
    pub fn fit(&self, mut room: usize) -> askama::Result<BTreeMap<u64, Entry>> {
        let mut wishes = Vec::new();
        for (row, diagram) in &self.sessions {
            let (priority, drawing) = diagram.as_ref().map(|(it, drawing)| (*it, drawing)).unzip();
            wishes.push((row.priority.max(priority), row, None));
            wishes.extend(drawing.map(|drawing| (priority, row, Some(drawing))));
        }
        wishes.sort_by_key(|&(priority, ..)| Reverse(priority));
        // Diagrams go first where they show a finding, but must not crowd the clients out.
        let mut diagram_room = room / 2;
        let mut entries = BTreeMap::new();
        for (_, row, drawing) in wishes {
            match (drawing, entries.get_mut(&row.session.number)) {
                (None, _) if room > ENTRY_TAGS => {
                    let summary = Summary { row, span: &self.span }.render()?;
                    let verdict = filters::markup_of_prose(&row.reason);
                    if let Some(left) = room.checked_sub(ENTRY_TAGS + summary.len() + verdict.len())
                    {
                        room = left;
                        entries
                            .insert(row.session.number, Entry { summary, diagram: None, verdict });
                    }
                }
                (Some(drawing), Some(entry)) => {
                    let markup = Diagram::whole(row, drawing).render()?;
                    if markup.len() <= room.min(diagram_room) {
                        (room, diagram_room) = (room - markup.len(), diagram_room - markup.len());
                        entry.diagram = Some(markup);
                    }
                }
                _ => {}
            }
        }
        Ok(entries)
    }
}

impl Summary<'_> {
    fn client_id(&self) -> String {
        self.row.session.client_name().map(client_name).unwrap_or_default()
    }

    fn start(&self) -> String {
        let started = self.row.session.started;
        tick(started, Elapsed::seconds(1), started.min(self.span.first), self.span.last)
    }

    /// The start and the length in milliseconds, to sort by.
    fn millis(&self) -> [i64; 2] {
        [self.row.session.started - self.span.first, self.length()].map(|it| it.0 / 1_000_000)
    }

    fn length(&self) -> Elapsed {
        self.row.ended - self.row.session.started
    }

    /// One for each rule, the gravest first.
    fn marks(&self) -> Vec<Mark> {
        let mut marks = self.row.marks.clone();
        marks.sort_by_key(|mark| (mark.rule, Reverse(mark.severity)));
        marks.dedup_by_key(|mark| mark.rule);
        marks.sort_by_key(|mark| Reverse(mark.severity));
        marks
    }

    /// The severity of its gravest finding, as a number to sort by.
    fn worst_severity(&self) -> u8 {
        self.row.marks.iter().map(|mark| mark.severity as u8 + 1).max().unwrap_or(0)
    }
}
