//! The commands to run after a summary, ready to paste into a shell.

use crate::output::escape::visible;
use crate::output::units::place;
use crate::report::{Cause, Ranked};
use crate::rules::Severity;

/// Stands for captures that cannot be named, or whose names would fill the screen.
const PLACEHOLDER: &str = "CAPTURE";
/// The most that the names of several captures may take.
const CAPTURES_ROOM: usize = 76;

/// What a further command must be given to read the same sessions.
#[derive(Default)]
pub struct Invocation {
    /// None, if the input cannot be read again.
    pub captures: Vec<String>,
    /// The long name of each option, and its value if it takes one.
    pub options: Vec<(String, Option<String>)>,
}

pub struct Suggestion {
    pub purpose: String,
    command: &'static str,
    options: Vec<(&'static str, String)>,
}

/// The way from the first problem, or else from the commonest drop, to its cause.
pub fn suggestions(problems: &[Ranked<'_>], causes: &[Cause]) -> Vec<Suggestion> {
    let suggest = |purpose: &str, command, options: &[(&'static str, &dyn ToString)]| {
        let options = options.iter().map(|(name, value)| (*name, value.to_string())).collect();
        Suggestion { purpose: purpose.to_owned(), command, options }
    };
    let first = problems.first().filter(|it| it.fold.example.severity > Severity::Note);
    let drop = causes.first().filter(|cause| cause.end.is_drop());
    match (first.map(|it| it.fold), drop) {
        (Some(fold), _) => {
            let (rule, session) = (fold.example.rule().name(), fold.session.number);
            let (frame, file) = (fold.example.frame, format!("session-{session}.pcapng"));
            // A finding that sums up many clients is in the session of only one.
            let victims = if fold.clients() > fold.sessions {
                suggest("who was there for the first", "sessions", &[("around", &frame)])
            } else {
                suggest("the victims of the first", "sessions", &[("rule", &rule)])
            };
            vec![
                suggest("all problems in full", "check", &[]),
                victims,
                suggest("one victim", "timeline", &[("session", &session), ("around", &frame)]),
                suggest("its frames", "extract", &[("session", &session), ("output", &file)]),
            ]
        }
        (None, Some(cause)) => {
            let mut drops = suggest("why these ended", "sessions", &[("end", &cause.end.name())]);
            drops.options.extend(cause.sources.first().map(|it| ("host", place(it.0))));
            vec![drops, suggest("what was noted", "check", &[])]
        }
        (None, None) => vec![
            suggest("who connected", "sessions", &[]),
            suggest("what was published", "topics", &[]),
            suggest("where the bytes go", "bandwidth", &[]),
        ],
    }
}

impl Suggestion {
    pub fn timeline() -> Self {
        Self { purpose: "every packet".to_owned(), command: "timeline", options: Vec::new() }
    }

    /// A page of what one filter picks.
    pub fn report(filter: &'static str, value: &str) -> Self {
        let options = vec![(filter, value.to_owned()), ("output", "part.html".to_owned())];
        Self { purpose: "a page of its own".to_owned(), command: "report", options }
    }

    /// The command in lines of at most `width` columns, as far as its words allow.
    pub fn lines(&self, invocation: &Invocation, width: usize) -> Vec<String> {
        let mut lines = vec![format!("  mqttscope {}", self.command)];
        for words in self.arguments(invocation) {
            let line = lines.last_mut().expect("there is a first line");
            if line.chars().count() + " ".len() + words.chars().count() + " \\".len() <= width {
                *line += &format!(" {words}");
            } else {
                *line += " \\";
                lines.push(format!("    {words}"));
            }
        }
        lines
    }

    /// Each capture, and each option with its value.
    fn arguments(&self, Invocation { captures, options }: &Invocation) -> Vec<String> {
        let mut words: Vec<_> = captures.iter().map(|path| quoted(path)).collect();
        if words.is_empty() || (words.len() > 1 && words.join(" ").len() > CAPTURES_ROOM) {
            words = vec![PLACEHOLDER.to_owned()];
        }
        // Two values of one filter would let both through, and --around sets the times.
        let is_replaced = |name: &str| {
            let is_time = ["since", "until", "margin"].contains(&name);
            self.options.iter().any(|&(own, _)| own == name || (own == "around" && is_time))
        };
        let kept = options.iter().filter(|(name, _)| !is_replaced(name));
        let kept = kept.map(|(name, value)| (name.as_str(), value.as_ref()));
        let own = self.options.iter().map(|(name, value)| (*name, Some(value)));
        words.extend(kept.chain(own).map(|(name, value)| option(name, value.map(String::as_str))));
        words
    }
}

/// An option with its value, as a shell takes it.
pub fn option(name: &str, value: Option<&str>) -> String {
    match value {
        Some(value) if value.starts_with('-') => format!("--{name}={}", quoted(value)),
        Some(value) => format!("--{name} {}", quoted(value)),
        None => format!("--{name}"),
    }
}

fn quoted(word: &str) -> String {
    let word = visible(word.as_bytes());
    shlex::try_quote(&word).expect("a visible word has no NUL").into_owned()
}
