//! Turns rows by topic into rows by pattern.

use std::borrow::Cow;

use super::patterns::{Parties, Pattern, Patterns, Total, are_clearer};
use super::table::Tally;
use super::{Key, Order, Ranking, Row, Top, Volume};

/// An overview ranks up to so many topics, and patterns in place of more.
const FEW_TOPICS: u64 = 20;

pub struct Folding {
    patterns: Patterns<Volume>,
    has_named: bool,
    /// The row of the topics that the capture does not tell.
    unknown: Option<Volume>,
}

impl Total for Volume {
    fn absorb(&mut self, other: Self) {
        self.merge(&other);
    }
}

impl Folding {
    /// `named` are the user's own filters.
    pub fn new(named: &[String]) -> Self {
        Self { patterns: Patterns::new(named), has_named: !named.is_empty(), unknown: None }
    }

    pub fn add(&mut self, row: &Row<'_>, parties: Parties) {
        match &row.key {
            Key::Topic(Some(topic)) => self.patterns.add(topic, parties).merge(&row.volume),
            _ => self.unknown = Some(row.volume),
        }
    }

    pub fn rows(self) -> impl Iterator<Item = Row<'static>> {
        rows(self.patterns.finish(), self.unknown)
    }

    /// The first patterns, if the user named some or they are clearer than the topics.
    pub fn ranking(self, wanted: usize, order: Order) -> Option<Ranking> {
        let (patterns, mut top) = (self.patterns.finish(), Top::new(wanted, order));
        let topics = patterns.iter().map(|pattern| pattern.topics).sum();
        (self.has_named || are_clearer(patterns.len(), topics, FEW_TOPICS)).then(|| {
            rows(patterns, self.unknown).for_each(|row| top.offer(row));
            top.finish()
        })
    }
}

fn rows(
    patterns: Vec<Pattern<Volume>>,
    unknown: Option<Volume>,
) -> impl Iterator<Item = Row<'static>> {
    let known = patterns.into_iter().map(|Pattern { filter, topics, total }| Row {
        key: Key::Pattern { filter: Cow::Owned(filter), topics },
        volume: total,
    });
    unknown.map(|volume| Row { key: Key::Topic(None), volume }).into_iter().chain(known)
}
