//! Finds the filters that a topic matches, or would match but for case and slashes, without trying each.
//!
//! Filters with their wildcards in the same places share a form. A topic is looked up once for each form.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hasher};
use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use crate::limits::fleet::{FILTER_FORMS, SPELLINGS};
use crate::mqtt::topic;

/// Deeper filters are not indexed.
const LEVELS: usize = 32;

/// One filter on one broker.
pub struct Group {
    pub filter: Rc<[u8]>,
    /// Its subscribers, each by a number of the index's owner.
    pub members: BTreeSet<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Form {
    levels: u8,
    /// A bit for each level that is `+`.
    wildcards: u32,
    ends_in_hash: bool,
}

#[derive(Default)]
pub struct FilterIndex {
    groups: HashMap<u64, Vec<Group>>,
    /// With how many groups have each.
    forms: Vec<(Form, usize)>,
    state: RandomState,
}

/// A topic's levels, without case, surrounding blanks or empty ones.
struct Folded {
    hashes: [u32; LEVELS],
    count: usize,
}

impl Folded {
    /// Hashes the first `depth` levels, and counts at most one more.
    fn of(topic: &[u8], depth: usize) -> Self {
        let mut folded = Self { hashes: [0; LEVELS], count: 0 };
        for level in significant_levels(topic).take(depth + 1) {
            if let Some(hash) = folded.hashes[..depth].get_mut(folded.count) {
                *hash = level.iter().fold(0, |hash: u32, byte| {
                    (hash.rotate_left(7) ^ u32::from(byte.to_ascii_lowercase()))
                        .wrapping_mul(0x9e37_79b1)
                });
            }
            folded.count += 1;
        }
        folded
    }
}

fn significant_levels(topic: &[u8]) -> impl Iterator<Item = &[u8]> {
    topic::levels(topic).map(<[u8]>::trim_ascii).filter(|level| !level.is_empty())
}

impl FilterIndex {
    pub fn is_empty(&self) -> bool {
        self.forms.is_empty()
    }

    fn key(&self, broker: SocketAddr, form: Form, folded: &Folded) -> u64 {
        let mut hasher = self.state.build_hasher();
        hasher.write_u128(match broker.ip() {
            IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
            IpAddr::V6(address) => address.to_bits(),
        });
        hasher.write_u64(
            u64::from(broker.port()) << 48
                | u64::from(form.levels) << 33
                | u64::from(form.ends_in_hash) << 32
                | u64::from(form.wildcards),
        );
        let literal = folded.hashes[..form.levels.into()]
            .iter()
            .enumerate()
            .filter(|(level, _)| form.wildcards >> level & 1 == 0);
        literal.for_each(|(_, &hash)| hasher.write_u32(hash));
        hasher.finish()
    }

    fn place(&self, broker: SocketAddr, filter: &[u8]) -> Option<(Form, u64)> {
        let folded = Folded::of(filter, LEVELS);
        let ends_in_hash = filter.ends_with(b"#") && folded.count > 0;
        let levels = Some(folded.count - usize::from(ends_in_hash))
            .filter(|_| folded.count <= LEVELS)? as u8;
        let wildcards = significant_levels(filter)
            .enumerate()
            .map(|(level, name)| u32::from(name == b"+") << level)
            .sum();
        let form = Form { levels, wildcards, ends_in_hash };
        Some((form, self.key(broker, form, &folded)))
    }

    /// Returns whether the subscriber is new to this filter, or nothing if there is no room for it.
    pub fn insert(&mut self, broker: SocketAddr, filter: &Rc<[u8]>, member: u32) -> Option<bool> {
        let (form, key) = self.place(broker, filter)?;
        let known = self.forms.iter().position(|(other, _)| *other == form);
        if known.is_none() && self.forms.len() >= FILTER_FORMS {
            return None;
        }
        let groups = self.groups.entry(key).or_default();
        if let Some(group) = groups.iter_mut().find(|group| group.filter == *filter) {
            return Some(group.members.insert(member));
        }
        if groups.len() >= SPELLINGS {
            return None;
        }
        groups.reserve_exact(1);
        groups.push(Group { filter: filter.clone(), members: [member].into() });
        match known {
            Some(index) => self.forms[index].1 += 1,
            None => self.forms.push((form, 1)),
        }
        Some(true)
    }

    pub fn remove(&mut self, broker: SocketAddr, filter: &[u8], member: u32) {
        let Some((form, key)) = self.place(broker, filter) else { return };
        let Some(groups) = self.groups.get_mut(&key) else { return };
        let before = groups.len();
        groups.retain_mut(|group| {
            if *group.filter == *filter {
                group.members.remove(&member);
            }
            !group.members.is_empty()
        });
        let emptied = before - groups.len();
        if groups.is_empty() {
            self.groups.remove(&key);
        }
        self.forms.retain_mut(|(other, count)| {
            *count -= if *other == form { emptied } else { 0 };
            *count > 0
        });
    }

    /// The groups whose filters match `topic`.
    pub fn matching(&self, broker: SocketAddr, topic: &[u8]) -> impl Iterator<Item = &Group> {
        self.near(broker, topic).filter(move |group| topic::matches(&group.filter, topic))
    }

    /// The groups whose filters match `topic`, or may do so but for case, blanks and slashes.
    pub fn near(&self, broker: SocketAddr, topic: &[u8]) -> impl Iterator<Item = &Group> {
        let depth = self.forms.iter().map(|(form, _)| form.levels).max().unwrap_or(0);
        let folded = Folded::of(topic, depth.into());
        let count = folded.count;
        let fits = move |form: &Form| {
            count == usize::from(form.levels)
                || (form.ends_in_hash && count > usize::from(form.levels))
        };
        let keys = self
            .forms
            .iter()
            .map(|&(form, _)| form)
            .filter(fits)
            .map(move |form| self.key(broker, form, &folded));
        keys.filter_map(|key| self.groups.get(&key)).flatten()
    }
}

/// Whether a topic would match a filter but for case, blanks and slashes.
pub fn nearly_matches(filter: &[u8], topic: &[u8]) -> bool {
    let folded =
        |text| significant_levels(text).collect::<Vec<_>>().join(&b'/').to_ascii_lowercase();
    topic::matches(&folded(filter), &folded(topic))
}
