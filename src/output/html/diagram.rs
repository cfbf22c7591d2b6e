//! A session on the page: its row in the list, and the sequence diagram that the row opens.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;

use super::filters;
use super::sessions::{ListedSession, Note, Priority, Step};
use super::text::name;
use crate::limits::report::PAGE_SESSION_BYTES;
use crate::model::{Elapsed, Side, Time};
use crate::report::Basis;
use crate::rules::Severity;
use crate::sink::End;

#[derive(Template)]
#[template(path = "session.html", config = "src/output/html/askama.toml")]
struct Diagram<'a> {
    listed: &'a ListedSession,
    basis: Basis,
    /// When the capture began.
    origin: Time,
}

enum Line<'a> {
    Step(&'a Step),
    Note(&'a Note),
    /// So many packets are not drawn.
    Omitted(u64),
}

/// The markup of as many sessions as fit, by number. Those with the gravest findings get room first.
pub fn render_all(
    mut sessions: Vec<ListedSession>,
    basis: Basis,
    origin: Time,
) -> askama::Result<BTreeMap<u64, String>> {
    sessions.sort_by_key(|listed| Reverse(listed.priority));
    let (mut rendered, mut room) = (BTreeMap::new(), PAGE_SESSION_BYTES);
    for mut listed in sessions {
        listed.notes.sort_by_key(|note| note.frame);
        let markup = Diagram { listed: &listed, basis, origin }.render()?;
        if let Some(left) = room.checked_sub(markup.len()) {
            room = left;
            rendered.insert(listed.session.number, markup);
        }
    }
    Ok(rendered)
}

impl<'a> Diagram<'a> {
    /// Packets in their order, with each note after the packets of its frame.
    fn lines(&self) -> Vec<Line<'a>> {
        let (mut lines, mut next) = (Vec::new(), 0);
        let mut notes = self.listed.notes.iter().peekable();
        for step in &self.listed.steps {
            while let Some(note) = notes.next_if(|note| note.frame < step.head.frame) {
                lines.push(Line::Note(note));
            }
            lines.extend((step.ordinal > next).then(|| Line::Omitted(step.ordinal - next)));
            lines.push(Line::Step(step));
            next = step.ordinal + 1;
        }
        lines.extend(notes.map(Line::Note));
        lines.extend(
            (self.listed.packets > next).then(|| Line::Omitted(self.listed.packets - next)),
        );
        lines
    }

    fn client_id(&self) -> String {
        self.listed.session.client_name().map(name).unwrap_or_default()
    }

    fn bytes(&self) -> u64 {
        self.listed.volume.both().bytes(self.basis)
    }

    fn start(&self) -> Elapsed {
        self.listed.session.started - self.origin
    }

    fn duration(&self) -> Elapsed {
        self.listed.end.map_or(Elapsed::ZERO, |(_, time)| time - self.listed.session.started)
    }

    /// Seconds into the session, to the millisecond.
    fn offset(&self, time: &Time) -> String {
        let millis = (*time - self.listed.session.started).0 / 1_000_000;
        format!(
            "{}{}.{:03}",
            if millis < 0 { "-" } else { "" },
            millis.unsigned_abs() / 1000,
            millis.unsigned_abs() % 1000
        )
    }

    fn end(&self) -> &'static str {
        self.listed.end.map_or("", |(end, _)| end.name())
    }

    fn ended_badly(&self) -> bool {
        let is_ordinary = |end| matches!(end, End::Disconnect | End::Open | End::ClientClosed);
        self.listed.end.is_some_and(|(end, _)| !is_ordinary(end))
    }

    /// The severity of its gravest finding, as a number to sort by.
    fn worst_severity(&self) -> u8 {
        if let Priority::Finding(severity) = self.listed.priority { severity as u8 + 1 } else { 0 }
    }

    /// The rules of the findings that it draws, the gravest first.
    fn rules(&self) -> Vec<(Severity, &'static str)> {
        let findings = self.listed.notes.iter().filter_map(|note| note.finding);
        let mut rules: Vec<_> = findings.map(|(severity, rule, _)| (severity, rule)).collect();
        rules.sort_by_key(|&(severity, rule)| (Reverse(severity), rule));
        rules.dedup();
        rules
    }
}
