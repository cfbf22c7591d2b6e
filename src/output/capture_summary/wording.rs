//! A capture's totals in words. Everything here is safe to show.

use crate::model::{Elapsed, Time};
use crate::output::Spool;
use crate::output::bandwidth::wording::{date_time, tick};
use crate::output::finding::session_name;
use crate::output::table::shortened;
use crate::output::units::{counted, grouped, place, size};
use crate::report::{CaptureSummary, Cause, Clue, Ranked, Span};

const SECOND: Elapsed = Elapsed::seconds(1);
/// The columns for a session and its client id.
const NAME_ROOM: usize = 48;

/// `15 min from 2025-06-01 12:00:00 to 12:15:00 UTC.`
pub fn span(summary: &CaptureSummary<Spool>) -> String {
    let span @ Span { first, last, duration, jumps } = summary.activity.span();
    if !span.has_times() {
        return "The log has no times.".to_owned();
    }
    let (from, to) = (date_time(first, SECOND), tick(last, SECOND, first, last));
    let mut text = format!("{duration} from {from} to {to} {}.", first.zone());
    if jumps > 0 {
        text += &format!(" That leaves out {} of the clock.", counted(jumps, "jump"));
    }
    text
}

/// `37 sessions and 1,204 packets, 700 of them PUBLISH, in 180 kB.`
pub fn contents(summary: &CaptureSummary<Spool>) -> String {
    let bytes = (summary.ip_bytes > 0).then(|| format!(", in {}", size(summary.ip_bytes)));
    format!(
        "{} and {}, {} of them PUBLISH{}.",
        counted(summary.sessions, "session"),
        counted(summary.packets, "packet"),
        grouped(summary.messages),
        bytes.unwrap_or_default()
    )
}

/// The heading over `grave` errors and warnings.
pub fn verdict(summary: &CaptureSummary<Spool>, grave: usize, is_narrowed: bool) -> String {
    match (grave, summary.completeness.bad_endings.is_empty()) {
        (0, _) if is_narrowed => "No error or warning passes the filters".to_owned(),
        (0, true) if summary.completeness.health_checks > 0 => "No error or warning".to_owned(),
        (0, true) => "Nothing wrong".to_owned(),
        (0, false) => "No error or warning, but not every connection ended well".to_owned(),
        _ => counted(grave as u64, "problem"),
    }
}

/// `14:19:02 to 14:22:10`, with dates if the capture has several.
pub fn period((first, last): (Time, Time), span: &Span) -> String {
    let [first, last] = [first, last].map(|time| tick(time, SECOND, span.first, span.last));
    if first == last { first } else { format!("{first} to {last}") }
}

/// Whom a problem hurts: `48 sessions, all from 192.0.2.7`.
pub fn reach(ranked: &Ranked<'_>) -> String {
    let fold = ranked.fold;
    let whom = match (fold.sessions, fold.clients()) {
        (sessions, clients) if clients > sessions => counted(clients, "client"),
        (1, _) => shortened(&session_name(&fold.session), NAME_ROOM),
        (sessions, _) => counted(sessions, "session"),
    };
    let share = |count, all| if count == all { "all".to_owned() } else { grouped(count) };
    match ranked.clue {
        None => whom,
        Some(Clue::From { place: from, count, all }) => {
            format!("{whom}, {} from {}", share(count, all), place(from))
        }
        Some(Clue::To { listener, count, all }) => {
            format!("{whom}, {} to {listener}", share(count, all))
        }
        Some(Clue::Age(age)) => format!("{whom}, each {age} old"),
    }
}

/// For each address that stands out: `40 from 192.0.2.7`.
pub fn sources(cause: &Cause, is_exact: bool) -> impl Iterator<Item = String> {
    cause.sources.iter().map(move |&(source, count)| match (count == cause.sessions, is_exact) {
        (true, _) => format!("all from {}", place(source)),
        (false, true) => format!("{} from {}", grouped(count), place(source)),
        (false, false) => format!("at least {} from {}", grouped(count), place(source)),
    })
}
