//! Counts the messages that match the filters of subscribers who are away.
//!
//! All who left with one filter share its count, so a message costs the same however many have missed it.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::net::SocketAddr;
use std::rc::Rc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::filter_index::FilterIndex;
use crate::model::Moment;
use crate::mqtt::topic;

/// One filter on one listener. It is watched for as long as someone holds this.
pub struct Watch {
    listener: SocketAddr,
    pub filter: Rc<[u8]>,
    pub messages: Cell<u64>,
    pub latest: Cell<Moment>,
}

#[derive(Default)]
pub struct Absences {
    watches: HashTable<Rc<Watch>>,
    /// Those of their filters that have a wildcard.
    patterns: FilterIndex,
    /// Watches that no one holds are dropped when there are this many in all.
    purge_at: usize,
    state: RandomState,
}

impl Absences {
    pub fn is_empty(&self) -> bool {
        self.watches.is_empty()
    }

    fn find(&self, listener: SocketAddr, filter: &[u8]) -> Option<&Rc<Watch>> {
        let is_it = |it: &Rc<Watch>| it.listener == listener && *it.filter == *filter;
        self.watches.find(self.state.hash_one((listener.port(), filter)), is_it)
    }

    /// Returns nothing if there is no room for the filter.
    pub fn watch(&mut self, listener: SocketAddr, filter: &Rc<[u8]>) -> Option<Rc<Watch>> {
        if let Some(watch) = self.find(listener, filter) {
            return Some(watch.clone());
        }
        if self.watches.len() >= self.purge_at {
            self.purge();
        }
        if topic::has_wildcard(filter) {
            self.patterns.insert(listener, filter, 0)?;
        }
        let (messages, latest) = Default::default();
        let watch = Rc::new(Watch { listener, filter: filter.clone(), messages, latest });
        let hash = |it: &Rc<Watch>| self.state.hash_one((it.listener.port(), &*it.filter));
        self.watches.insert_unique(hash(&watch), watch.clone(), hash);
        Some(watch)
    }

    fn purge(&mut self) {
        for watch in self.watches.extract_if(|it| Rc::strong_count(it) == 1) {
            if topic::has_wildcard(&watch.filter) {
                self.patterns.remove(watch.listener, &watch.filter, 0);
            }
        }
        self.purge_at = self.watches.len() * 3 / 2 + 1024;
    }

    /// Visits the watches that someone holds and that match `topic`.
    pub fn each_match(&self, listener: SocketAddr, topic: &[u8], visit: impl FnMut(&Rc<Watch>)) {
        let groups = (!self.patterns.is_empty()).then(|| self.patterns.matching(listener, topic));
        let filters = groups.into_iter().flatten().map(|group| &*group.filter).chain([topic]);
        let watches = filters.filter_map(|filter| self.find(listener, filter));
        watches.filter(|it| Rc::strong_count(it) > 1).for_each(visit);
    }
}
