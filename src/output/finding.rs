//! A finding for people: what is wrong, where, the bytes, and the fix, in that order.

use std::ops::Range;

use super::escape::visible;
use super::style::{self, Screen};
use super::units::WallClock;
use crate::mqtt::{Excerpt, Redacted, hex_digits};
use crate::rules::Finding;
use crate::sink::Session;

/// Bytes on a line of an excerpt: as many as fit 80 columns inside the timeline.
const BYTES_PER_LINE: usize = 20;

/// `session 3 (pump-7)`.
pub fn session_name(session: &Session) -> String {
    match session.client_name() {
        None => format!("session {}", session.number),
        Some(id) => format!("session {} ({})", session.number, visible(id)),
    }
}

/// `session 3 (pump-7), frame 41, sent by the client`.
pub fn place(session: &Session, finding: &Finding) -> String {
    format!("{}, {}", session_name(session), frame_and_side(finding))
}

/// `session 3 (pump-7) from 192.0.2.20, frame 41, sent by the client`, and the time on a second line.
pub fn place_and_time(session: &Session, finding: &Finding) -> String {
    let (name, address) = (session_name(session), session.client.ip());
    let place = format!("{name} from {address}, {}", frame_and_side(finding));
    match session.provenance.has_times() {
        true => format!("{place}\nat {}", WallClock::at(finding.time).whole()),
        false => place,
    }
}

fn frame_and_side(finding: &Finding) -> String {
    let blame = match (finding.sender, &finding.excerpt) {
        (Some(side), Some(_)) => format!(", sent by the {}", side.noun()),
        (Some(side), None) => format!(", on the {}'s side", side.noun()),
        (None, _) => String::new(),
    };
    format!("frame {}{blame}", finding.frame)
}

/// The statements, then what followed, as sentences that are safe to show.
pub fn closing(finding: &Finding) -> String {
    let statements: Vec<_> = finding.spec.iter().map(ToString::to_string).collect();
    let cited = (!statements.is_empty()).then(|| format!("{}.", statements.join(", ")));
    let cited = cited.map(|text| {
        text.strip_prefix("section").map_or_else(|| text.clone(), |rest| format!("Section{rest}"))
    });
    let details = finding.details.iter().map(|sentence| visible(sentence.as_bytes()).into_owned());
    cited.into_iter().chain(details).collect::<Vec<_>>().join(" ")
}

/// One line of an excerpt.
enum ExcerptLine {
    /// Bytes in hex.
    Bytes(String),
    /// Carets under the line above, and a remark.
    Pointer(String),
}

/// The lines of an excerpt that are worth showing: all of a few, or else the first and those at fault.
pub fn shown_spans(excerpt: &Excerpt) -> Vec<Range<usize>> {
    let len = excerpt.sent.bytes.len();
    let mut shown: Vec<_> = excerpt.pointers.iter().map(|it| line_of(it.span.start, len)).collect();
    shown.extend(if len <= 3 * BYTES_PER_LINE { 0..line_of(len, len) + 1 } else { 0..1 });
    shown.sort_unstable();
    shown.dedup();
    shown.iter().map(|line| line * BYTES_PER_LINE..len.min((line + 1) * BYTES_PER_LINE)).collect()
}

fn line_of(offset: usize, len: usize) -> usize {
    offset.min(len.saturating_sub(1)) / BYTES_PER_LINE
}

/// The bytes at fault with a line of carets under each, for a font of fixed width.
fn excerpt_lines(excerpt: &Excerpt) -> Vec<ExcerptLine> {
    let (len, shown) = (excerpt.sent.bytes.len(), shown_spans(excerpt));
    let mut lines = Vec::new();
    for (index, &Range { start, end }) in shown.iter().enumerate() {
        let skips = end < len && shown.get(index + 1).is_none_or(|next| next.start != end);
        lines.push(ExcerptLine::Bytes(
            masked_hex(&excerpt.sent, start..end) + if skips { " …" } else { "" },
        ));
        let line = start / BYTES_PER_LINE;
        for pointer in excerpt.pointers.iter().filter(|it| line_of(it.span.start, len) == line) {
            let column = 3 * (pointer.span.start.min(end) - start);
            let (column, width) = match pointer.span.end.min(end).saturating_sub(pointer.span.start)
            {
                0 => (column.saturating_sub(1), 1),
                bytes => (column, 3 * bytes - 1),
            };
            let (carets, label) = ("^".repeat(width), visible(pointer.label.as_bytes()));
            // A remark that would run off the line goes before its carets.
            lines.push(ExcerptLine::Pointer(
                if column + width + label.len() > 70 && column > label.len() {
                    format!("{label:>indent$} {carets}", indent = column - 1)
                } else {
                    format!("{:column$}{carets} {label}", "").trim_end().to_owned()
                },
            ));
        }
    }
    lines
}

/// Some of the bytes in hex, with `**` for each masked one.
pub fn masked_hex(redacted: &Redacted, span: Range<usize>) -> String {
    let digits = |at| if redacted.is_masked(at) { *b"**" } else { hex_digits(redacted.bytes[at]) };
    let mut text: String =
        span.flat_map(|at| digits(at).into_iter().chain(*b" ")).map(char::from).collect();
    text.pop();
    text
}

/// `error[reserved-flags]`.
pub fn title(finding: &Finding, screen: Screen) -> String {
    let text = format!("{}[{}]", finding.severity.name(), finding.rule().name());
    screen.paint(style::of_severity(finding.severity), &text)
}

/// Appends a finding. `place` is the line under its heading, and `indent` begins every line.
pub fn push_finding(
    out: &mut Vec<u8>,
    finding: &Finding,
    place: Option<&str>,
    indent: &str,
    screen: Screen,
) {
    let colour = style::of_severity(finding.severity);
    let inner = format!("{indent}  ");
    let title = title(finding, screen);
    let message = screen.paint(style::HEADING, &visible(finding.message.as_bytes()));
    screen.paragraph(out, indent, &format!("{inner}  "), &format!("{title}: {message}"));
    if let Some(place) = place {
        screen.paragraph(out, &inner, &inner, place);
    }
    for line in finding.excerpt.iter().flat_map(excerpt_lines) {
        let text = match line {
            ExcerptLine::Bytes(text) => text,
            ExcerptLine::Pointer(text) => screen.paint(colour, &text),
        };
        out.extend_from_slice(format!("{inner}{text}\n").as_bytes());
    }
    let closing = closing(finding);
    if !closing.is_empty() {
        screen.paragraph(out, &inner, &inner, &closing);
    }
}
