//! A session on the page: its row in the list, and the sequence diagram that the row opens.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use askama::Template;

use super::stories::{Claim, Mark, Step, Story};
use super::{filters, name};
use crate::limits::report::PAGE_SESSION_BYTES;
use crate::model::{Elapsed, Side, Time};
use crate::report::Basis;
use crate::rules::Severity;
use crate::session::End;

#[derive(Template)]
#[template(path = "session.html", config = "src/output/html/askama.toml")]
struct Diagram<'a> {
    story: &'a Story,
    basis: Basis,
    /// When the capture began.
    origin: Time,
}

enum Line<'a> {
    Step(&'a Step),
    Mark(&'a Mark),
    /// So many packets are not drawn.
    Omitted(u64),
}

/// The markup of as many sessions as fit, by number. Those with the gravest findings get room first.
pub fn render_all(
    mut stories: Vec<Story>,
    basis: Basis,
    origin: Time,
) -> askama::Result<BTreeMap<u64, String>> {
    stories.sort_by_key(|story| Reverse(story.claim));
    let (mut rendered, mut room) = (BTreeMap::new(), PAGE_SESSION_BYTES);
    for mut story in stories {
        story.marks.sort_by_key(|mark| mark.frame);
        let markup = Diagram { story: &story, basis, origin }.render()?;
        if let Some(left) = room.checked_sub(markup.len()) {
            room = left;
            rendered.insert(story.session.number, markup);
        }
    }
    Ok(rendered)
}

impl<'a> Diagram<'a> {
    /// Packets in their order, with each mark after the packets of its frame.
    fn lines(&self) -> Vec<Line<'a>> {
        let (mut lines, mut next) = (Vec::new(), 0);
        let mut marks = self.story.marks.iter().peekable();
        for step in &self.story.steps {
            while let Some(mark) = marks.next_if(|mark| mark.frame < step.trace.frame) {
                lines.push(Line::Mark(mark));
            }
            lines.extend((step.ordinal > next).then(|| Line::Omitted(step.ordinal - next)));
            lines.push(Line::Step(step));
            next = step.ordinal + 1;
        }
        lines.extend(marks.map(Line::Mark));
        lines.extend((self.story.packets > next).then(|| Line::Omitted(self.story.packets - next)));
        lines
    }

    fn client_id(&self) -> String {
        self.story.session.client_id.as_deref().map(name).unwrap_or_default()
    }

    fn bytes(&self) -> u64 {
        self.story.volume.both().bytes(self.basis)
    }

    fn start(&self) -> Elapsed {
        self.story.session.started - self.origin
    }

    fn duration(&self) -> Elapsed {
        self.story.end.map_or(Elapsed::ZERO, |(_, time)| time - self.story.session.started)
    }

    /// Seconds into the session, to the millisecond.
    fn offset(&self, time: &Time) -> String {
        let millis = (*time - self.story.session.started).0 / 1_000_000;
        format!(
            "{}{}.{:03}",
            if millis < 0 { "-" } else { "" },
            millis.unsigned_abs() / 1000,
            millis.unsigned_abs() % 1000
        )
    }

    fn end(&self) -> &'static str {
        self.story.end.map_or("", |(end, _)| end.name())
    }

    fn ended_badly(&self) -> bool {
        let is_ordinary = |end| matches!(end, End::Disconnect | End::Open | End::ClientClosed);
        self.story.end.is_some_and(|(end, _)| !is_ordinary(end))
    }

    /// The severity of its gravest finding, as a number to sort by.
    fn gravity(&self) -> u8 {
        if let Claim::Finding(severity) = self.story.claim { severity as u8 + 1 } else { 0 }
    }

    /// The rules of the findings that it draws, the gravest first.
    fn rules(&self) -> Vec<(Severity, &'static str)> {
        let findings = self.story.marks.iter().filter_map(|mark| mark.finding);
        let mut rules: Vec<_> = findings.map(|(severity, rule, _)| (severity, rule)).collect();
        rules.sort_by_key(|&(severity, rule)| (Reverse(severity), rule));
        rules.dedup();
        rules
    }
}
