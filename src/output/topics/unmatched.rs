//! The filters that no message matches, in text.

use crate::limits::report::TEXT_ROWS;
use crate::output::units::counted;
use crate::report::topics::{Crowd, parties};
use crate::report::{Patterns, Total};

/// A filter or a pattern of them, and a few words on whose it is.
pub type Line = (Vec<u8>, String);

pub struct Unmatched {
    /// The first of them.
    lines: Vec<Line>,
    count: u64,
    /// Each with the words of one filter.
    patterns: Patterns<String>,
}

impl Total for String {
    fn absorb(&mut self, other: Self) {
        *self = other;
    }
}

impl Default for Unmatched {
    fn default() -> Self {
        Self { lines: Vec::new(), count: 0, patterns: Patterns::new(&[]) }
    }
}

impl Unmatched {
    /// `who` words the subscribers.
    pub fn add(&mut self, filter: &[u8], subscribers: Crowd<'_>, who: &str) {
        let words = format!("from {who}");
        self.count += 1;
        self.patterns.add(filter, parties(Crowd::default(), subscribers)).clone_from(&words);
        self.lines.extend((self.lines.len() < TEXT_ROWS).then(|| (filter.to_vec(), words)));
    }

    /// The first lines, and how many there are in all.
    pub fn lines(self, is_folded: bool) -> (Vec<Line>, u64) {
        if !is_folded {
            return (self.lines, self.count);
        }
        let patterns = self.patterns.finish();
        let count = patterns.len() as u64;
        let lines = patterns.into_iter().take(TEXT_ROWS).map(|pattern| match pattern.topics {
            1 => (pattern.filter, pattern.total),
            filters => (pattern.filter, counted(filters, "filter")),
        });
        (lines.collect(), count)
    }
}
