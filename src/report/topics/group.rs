//! What is known of the topics of one pattern.

use std::collections::BTreeSet;

use super::totals::Totals;
use crate::limits::topics::PATTERN_VALUE_BYTES;
use crate::report::patterns::Total;

#[derive(Default)]
pub struct Group {
    /// The topic with the last message.
    pub latest: Vec<u8>,
    /// The counts of all, and the values of that one.
    pub totals: Totals,
    /// The places of the filters that match any.
    pub filters: BTreeSet<u32>,
}

impl Group {
    pub fn add(&mut self, topic: &[u8], totals: &Totals, filters: &[u32]) {
        self.totals.add_counts(totals);
        self.filters.extend(filters);
        let time = |totals: &Totals| totals.last.as_ref().map(|last| last.time);
        if time(totals) > time(&self.totals) {
            topic[..topic.len().min(PATTERN_VALUE_BYTES)].clone_into(&mut self.latest);
            [self.totals.last, self.totals.last_retained] = [&totals.last, &totals.last_retained]
                .map(|it| Some(it.as_ref()?.start(PATTERN_VALUE_BYTES)));
        }
    }
}

impl Total for Group {
    fn absorb(&mut self, other: Self) {
        self.add(&other.latest, &other.totals, &[]);
        self.filters.extend(other.filters);
    }
}
