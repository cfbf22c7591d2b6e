//! What a scenario asserts of its recordings.

use crate::support::{CaptureFile, Side};

pub struct Recording {
    pub name: String,
    /// The end at which it was made.
    pub at: Side,
    pub file: CaptureFile,
}

pub struct Recordings(pub Vec<Recording>);

impl Recordings {
    /// Those made at one end, for a failure that the other cannot see.
    pub fn at(mut self, side: Side) -> Self {
        self.0.retain(|recording| recording.at == side);
        self
    }

    /// Those without TLS, for a failure that only the packets show.
    pub fn in_plain_text(mut self) -> Self {
        self.0.retain(|recording| recording.name.contains("-plain-at-"));
        self
    }

    fn each(&self, arguments: &str, holds: impl Fn(&str) -> bool) -> &Self {
        for Recording { name, file, .. } in &self.0 {
            let text = file.text(arguments);
            assert!(holds(&text), "{name}:\n{text}");
        }
        self
    }

    /// The first problem that `check` prints is of one of these rules.
    pub fn lead_with(&self, rules: &[&str]) -> &Self {
        self.each("check", |text| problems(text).next().is_some_and(|rule| rules.contains(&rule)))
    }

    /// `check` has no warning and no error.
    pub fn are_quiet(&self) -> &Self {
        self.each("check", |text| problems(text).next().is_none())
    }

    /// A command prints these words.
    pub fn show(&self, arguments: &str, words: &str) -> &Self {
        self.each(arguments, |text| {
            text.split_whitespace().collect::<Vec<_>>().join(" ").contains(words)
        })
    }
}

/// The rules of the errors and warnings, in the order printed.
fn problems(check: &str) -> impl Iterator<Item = &str> {
    check.lines().filter_map(|line| {
        let rest = line.strip_prefix("error[").or(line.strip_prefix("warning["))?;
        Some(rest.split_once(']')?.0)
    })
}
