//! A tree of topics that folds itself whenever it has grown, so that any number of them fits.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::level;
use super::parties::{Parties, party};
use super::schemes::{Role, roles};
use super::varying::{Ending, MOST_WORDS, Place, Sibling, Varying, judge};
use crate::limits::report::{PATTERN_DEPTH, PATTERN_MEMORY, PATTERN_STEP};
use crate::mqtt::topic;

const ANY: &[u8] = b"+";
const REST: &[u8] = b"#";
/// A node with its place in its parent, beside its name.
const NODE_BYTES: usize = 512;
/// From so many topics on, they come from a fleet.
const FLEET_TOPICS: u64 = 32;

/// What is added up for each pattern.
pub trait Total: Default {
    fn absorb(&mut self, other: Self);
}

/// A topic filter, and the total of the topics that were given to it.
#[derive(Default)]
pub struct Pattern<T> {
    /// Captured, so untrusted.
    pub filter: Vec<u8>,
    pub topics: u64,
    pub total: T,
}

/// Gives each topic to exactly one pattern.
pub struct Patterns<T> {
    /// The user's own. The first that matches takes a topic.
    named: Vec<Pattern<T>>,
    root: Node<T>,
    topics: u64,
    memory: usize,
    /// The tree is folded when it reaches this size, and then when it has taken a further step.
    fold_at: usize,
}

#[derive(Default)]
struct Node<T> {
    children: BTreeMap<Box<[u8]>, Box<Self>>,
    /// The topics that end here.
    end: Option<Box<Pattern<T>>>,
    role: Role,
    parties: Parties,
    /// A hash of the levels above it, in the topic that made it.
    origin: u32,
    /// A topic with other levels above it has come here too.
    is_repeated: bool,
    /// How many children went into the child `+`, how many of them were words, and the series of the rest.
    folded: usize,
    folded_words: usize,
    folded_series: Vec<u32>,
    folded_clients: bool,
}

impl<T: Total> Patterns<T> {
    pub fn new(named: &[String]) -> Self {
        let pattern = |it: &String| Pattern { filter: it.clone().into(), ..Pattern::default() };
        let named = named.iter().map(pattern).collect();
        Self { named, root: Node::default(), topics: 0, memory: 0, fold_at: PATTERN_STEP }
    }

    /// Counts a topic, and gives the total that it belongs to.
    pub fn add(&mut self, topic: &[u8], parties: Parties) -> &mut T {
        self.topics += 1;
        let pattern = match self.named.iter().position(|it| topic::matches(&it.filter, topic)) {
            Some(at) => &mut self.named[at],
            None => self.grow(topic, parties),
        };
        pattern.topics += 1;
        &mut pattern.total
    }

    fn grow(&mut self, topic: &[u8], parties: Parties) -> &mut Pattern<T> {
        if self.memory >= self.fold_at {
            self.fold();
            // Doubling keeps the work for each topic constant. A tree that stays full is left as it is.
            self.fold_at = match 4 * self.memory < 3 * PATTERN_MEMORY {
                true => (2 * self.memory + PATTERN_STEP).min(PATTERN_MEMORY),
                false => usize::MAX,
            };
        }
        let (mut node, mut start) = (&mut self.root, 0);
        for (depth, (level, role)) in topic::levels(topic).zip(roles(topic)).enumerate() {
            let name = node.route(level, role, depth, self.memory < PATTERN_MEMORY);
            let origin = || party(&topic[..start]);
            if !node.children.contains_key(name) {
                self.memory += NODE_BYTES + name.len();
                node.children.insert(
                    name.into(),
                    Box::new(Node { role, origin: origin(), ..Node::default() }),
                );
            }
            node = node.children.get_mut(name).expect("it was just added");
            node.parties.join(parties);
            node.is_repeated = node.is_repeated || node.origin != origin();
            start += level.len() + 1;
            if name == REST {
                break;
            }
        }
        node.end.get_or_insert_default()
    }

    fn fold(&mut self) {
        let is_in_fleet = self.topics >= FLEET_TOPICS;
        self.memory = self.root.fold(Place { is_root: true, is_in_fleet, ..Place::default() });
    }

    /// The patterns that have a topic: the user's own, and then the others in the order of a tree.
    pub fn finish(mut self) -> Vec<Pattern<T>> {
        self.fold();
        self.named.retain(|pattern| pattern.topics > 0);
        self.root.list(&mut Vec::new(), &mut self.named);
        self.named
    }
}

impl<T: Total> Node<T> {
    /// The name of the child that takes a level.
    fn route<'a>(&self, level: &'a [u8], role: Role, depth: usize, has_room: bool) -> &'a [u8] {
        let is_reserved = depth == 0 && level.starts_with(b"$");
        let may_fold = self.folded > 0 && role != Role::Kind && !is_reserved;
        if depth == PATTERN_DEPTH {
            REST
        } else if self.children.contains_key(level) {
            level
        } else if may_fold && (!has_room || self.has_folded_such(level)) {
            ANY
        } else if has_room {
            level
        } else {
            REST
        }
    }

    /// Whether a level is like those that were folded here, so that it needs no node of its own.
    fn has_folded_such(&self, level: &[u8]) -> bool {
        match level::is_numbered(level) {
            true => self.folded_series.contains(&level::series(level)),
            false => self.folded_words > MOST_WORDS && !level::is_kind(level),
        }
    }

    /// Folds from the top down, since merged parents show which children recur. Returns the size that is left.
    fn fold(&mut self, above: Place<'_>) -> usize {
        let folded_endings = &self.children.get(ANY).map(|any| any.endings()).unwrap_or_default();
        let place = Place {
            folded: self.folded,
            folded_words: self.folded_words,
            folded_series: &self.folded_series,
            folded_endings,
            ..above
        };
        let named = || self.children.iter().filter(|(name, _)| ![ANY, REST].contains(&&name[..]));
        let siblings: Vec<_> = named().map(|(name, child)| child.describe(name)).collect();
        let Varying { varies, names_clients } = judge(&siblings, place);
        let varying = named().zip(varies).filter(|(_, varies)| *varies);
        for name in Vec::from_iter(varying.map(|((name, _), _)| name.clone())) {
            let child = self.children.remove(&name).unwrap_or_default();
            self.adopt(ANY.into(), child);
            self.folded += 1;
            self.folded_clients |= names_clients;
            match level::is_numbered(&name) {
                true => self.note_series([level::series(&name)]),
                false => self.folded_words += 1,
            }
        }
        let mut size = 0;
        for (name, child) in &mut self.children {
            let is_within_device =
                above.is_within_device || (self.folded_clients && **name == *ANY);
            size += NODE_BYTES
                + name.len()
                + child.fold(Place { is_root: false, is_within_device, ..above });
        }
        size
    }

    /// Keeps the first few. Members of further series become children until the next fold.
    fn note_series(&mut self, all: impl IntoIterator<Item = u32>) {
        const KEPT: usize = 16;
        for series in all {
            if self.folded_series.len() < KEPT && !self.folded_series.contains(&series) {
                self.folded_series.push(series);
            }
        }
    }

    fn describe<'a>(&'a self, name: &'a [u8]) -> Sibling<'a> {
        let precedes_id = self.children.keys().any(|next| is_id(next));
        let Self { role, parties, is_repeated, .. } = *self;
        Sibling {
            name,
            role,
            parties,
            is_repeated,
            endings: self.endings(),
            precedes_id,
            forks: self.children.len() + self.folded,
        }
    }

    fn endings(&self) -> Vec<Ending<'_>> {
        let mut endings = Vec::new();
        self.push_endings(1, &mut endings);
        endings.sort_unstable();
        endings.dedup();
        endings
    }

    fn push_endings<'a>(&'a self, distance: usize, endings: &mut Vec<Ending<'a>>) {
        for (name, child) in &self.children {
            if child.end.is_some() {
                endings.push((distance, Some(&name[..]).filter(|name| !is_id(name))));
            }
            child.push_endings(distance + 1, endings);
        }
    }

    fn adopt(&mut self, name: Box<[u8]>, child: Box<Self>) {
        match self.children.entry(name) {
            Entry::Occupied(mut ours) => ours.get_mut().merge(*child),
            Entry::Vacant(place) => _ = place.insert(child),
        }
    }

    fn merge(&mut self, other: Self) {
        self.parties.join(other.parties);
        self.is_repeated |= other.is_repeated || self.origin != other.origin;
        self.folded += other.folded;
        self.folded_words += other.folded_words;
        self.folded_clients |= other.folded_clients;
        self.note_series(other.folded_series);
        if let Some(theirs) = other.end {
            let ours = self.end.get_or_insert_default();
            ours.topics += theirs.topics;
            ours.total.absorb(theirs.total);
        }
        other.children.into_iter().for_each(|(name, child)| self.adopt(name, child));
    }

    /// `path` holds the levels down to this node, each with a slash after it.
    fn list(self, path: &mut Vec<u8>, all: &mut Vec<Pattern<T>>) {
        let len = path.len();
        all.extend(self.end.map(|end| Pattern { filter: path[..len - 1].to_vec(), ..*end }));
        for (name, child) in self.children {
            path.extend([&name[..], b"/"].concat());
            child.list(path, all);
            path.truncate(len);
        }
    }
}

fn is_id(name: &[u8]) -> bool {
    name == ANY || (level::is_numbered(name) && !level::is_kind(name))
}

/// Whether there are more than `few` topics, and their patterns say the same in half the lines.
pub fn are_clearer(patterns: usize, topics: u64, few: u64) -> bool {
    topics > few && topics >= 2 * patterns as u64
}
