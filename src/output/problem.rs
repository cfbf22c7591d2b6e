//! A problem for people: how far it reaches, what it explains, and what to try next. Each text is safe to show.

use super::escape::visible;
use super::finding::{place_and_time, push_finding};
use super::style::{self, Screen};
use super::units::{self, counted, grouped};
use crate::report::{Clue, Completeness, Fold, Ranked};
use crate::rules::{Finding, Severity};
use crate::sink::Session;

/// Appends a whole problem, and an empty line.
pub fn push(out: &mut Vec<u8>, ranked: &Ranked<'_>, screen: Screen) {
    let Fold { session, example, .. } = ranked.fold;
    push_finding(out, example, Some(&place_and_time(session, example)), "", screen);
    let next = advice(example).map(|it| format!("{} {it}", screen.paint(style::HEADING, "Next:")));
    for paragraph in paragraphs(ranked).into_iter().chain(next) {
        screen.paragraph(out, "  ", "  ", &paragraph);
    }
    out.push(b'\n');
}

/// `7 times in 3 sessions`.
pub fn spread(fold: &Fold) -> String {
    format!("{} times in {}", grouped(fold.count), counted(fold.sessions, "session"))
}

/// What is said of a problem beyond its first finding.
pub fn paragraphs(ranked: &Ranked<'_>) -> Vec<String> {
    let fold = ranked.fold;
    let name = |session: &Session| match session.client_name() {
        None => format!("session {}", session.number),
        Some(id) => format!("{} (session {})", visible(id), session.number),
    };
    let mut reach = Vec::new();
    if fold.count > 1 {
        let others: Vec<_> = fold.others.iter().map(name).collect();
        let also =
            if others.is_empty() { String::new() } else { format!(": also {}", others.join(", ")) };
        let more = if !others.is_empty() && fold.clients() > 1 + others.len() as u64 {
            ", and more"
        } else {
            ""
        };
        reach.push(format!("{}{also}{more}.", spread(fold)));
    }
    reach.extend(ranked.clue.map(clue));
    let mut paragraphs: Vec<_> = (!reach.is_empty()).then(|| reach.join(" ")).into_iter().collect();
    let mut rules: Vec<_> = Vec::new();
    for effect in &ranked.effects {
        let rule = effect.example.rule();
        if !rules.contains(&rule) {
            rules.push(rule);
            let count = ranked
                .effects
                .iter()
                .filter(|it| it.example.rule() == rule)
                .map(|it| it.count)
                .sum();
            let times =
                if count > 1 { format!(" ({} times)", grouped(count)) } else { String::new() };
            let message = visible(effect.example.message.as_bytes());
            paragraphs.push(format!("It explains {}{times}: {message}.", rule.name()));
        }
    }
    paragraphs
}

/// A sentence on what a problem's victims have in common.
pub fn clue(clue: Clue) -> String {
    let (count, all, words) = match clue {
        Clue::From { place, count, all } => {
            (count, all, format!("come from {}", units::place(place)))
        }
        Clue::To { listener, count, all } => (count, all, format!("go to {listener}")),
        Clue::Age(age) => return format!("Each of these connections was about {age} old."),
    };
    let share = match all {
        _ if count < all => format!("{count} of the {all}"),
        2 => "Both".to_owned(),
        _ => format!("All {all}"),
    };
    format!("{share} connections {words}, and others are spared.")
}

/// What to try next. A note needs nothing.
pub fn advice(finding: &Finding) -> Option<String> {
    (finding.severity > Severity::Note).then(|| visible(finding.advice().as_bytes()).into_owned())
}

/// A sentence on the connections that did not end in good order.
pub fn bad_endings(completeness: &Completeness) -> Option<String> {
    let endings = &completeness.bad_endings;
    let each: Vec<_> =
        endings.iter().map(|(end, &count)| format!("{} {}", grouped(count), end.name())).collect();
    let all = counted(endings.values().sum(), "connection");
    (!each.is_empty()).then(|| {
        format!(
            "But {all} did not end in good order: {}. `mqttscope sessions` says how.",
            each.join(", ")
        )
    })
}

/// A sentence on what the capture does not let the rules see.
pub fn not_judged(completeness: &Completeness) -> Option<String> {
    let Completeness { encrypted, joined_late, incomplete, .. } = *completeness;
    let parts = [
        (encrypted, "the packets inside", "of TLS without keys"),
        (joined_late, "whatever rests on CONNECT in", "that began before the capture"),
        (incomplete, "absent packets in", "that could be read only in part"),
    ];
    let parts = parts.into_iter().filter(|(count, ..)| *count > 0);
    let parts: Vec<_> = parts
        .map(|(count, what, which)| format!("{what} {} {which}", counted(count, "session")))
        .collect();
    (!parts.is_empty()).then(|| format!("Not judged: {}.", parts.join("; ")))
}
