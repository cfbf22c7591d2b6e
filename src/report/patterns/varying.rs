//! Decides which of the levels under one parent vary by device.
//!
//! The evidence is their spelling, which clients use each, and whether the same topics follow them.

use std::hash::Hash;

use hashbrown::HashMap;

use super::level::{self, Kind};
use super::parties::Parties;
use super::schemes::Role;
use crate::model::Side;

/// So many levels that look alike are no coincidence.
const MANY: usize = 8;
/// More kinds than this in one series, such as `temp1` to `temp40`, are devices after all.
const MOST_IN_A_SERIES: usize = 32;
/// More words than this, with nothing else to go by, are names.
pub const MOST_WORDS: usize = 1000;

/// One of the levels under a parent.
pub struct Sibling<'a> {
    pub name: &'a [u8],
    pub role: Role,
    pub parties: Parties,
    /// Its parent is folded, and several of the parent's values have it.
    pub is_repeated: bool,
    /// The last level of each topic below it, with its distance. Empty for a leaf.
    pub endings: Vec<Ending<'a>>,
    /// The next level is folded or numbered.
    pub precedes_id: bool,
    /// How many values the next level has had.
    pub forks: usize,
}

/// The level is absent where it is folded or numbered.
pub type Ending<'a> = (usize, Option<&'a [u8]>);

/// What is known of the parent.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub is_root: bool,
    /// A level above has named the client.
    pub is_within_device: bool,
    /// There are so many topics that even a lone id is one of a fleet.
    pub is_in_fleet: bool,
    /// How many levels were folded here before, how many of them were words, their series, and the endings below them.
    pub folded: usize,
    pub folded_words: usize,
    pub folded_series: &'a [u32],
    pub folded_endings: &'a [Ending<'a>],
}

/// Which siblings to fold.
pub struct Varying {
    pub varies: Vec<bool>,
    /// Most of those have one client each.
    pub names_clients: bool,
}

struct Siblings<'a> {
    all: &'a [Sibling<'a>],
    place: Place<'a>,
    /// For each: one client publishes or receives there, and under no other sibling.
    is_owned: Vec<bool>,
}

pub fn judge(all: &[Sibling<'_>], place: Place<'_>) -> Varying {
    let users = Side::BOTH.map(|side| tally(all.iter().map(|it| it.parties[side])));
    let is_owned = |it: &Sibling<'_>| {
        let mut sides = it.parties.0.iter().zip(&users);
        sides.any(|(clients, users)| clients.is_one() && users[clients] == 1)
    };
    let siblings = Siblings { all, place, is_owned: all.iter().map(is_owned).collect() };
    let mut varies = vec![false; all.len()];
    for at in siblings.by_scheme().chain(siblings.by_client_id()).chain(siblings.by_number()) {
        varies[at] = true;
    }
    siblings.by_likeness(&varies).into_iter().for_each(|at| varies[at] = true);
    let folded: Vec<_> = (0..all.len()).filter(|&at| varies[at]).collect();
    Varying { names_clients: most(&folded, |at| siblings.is_owned[at]), varies }
}

impl Siblings<'_> {
    /// The places of those that may be folded and pass a test. No wildcard matches a leading `$`.
    fn those(&self, test: impl Fn(&Sibling<'_>) -> bool) -> Vec<usize> {
        let is_open = |it: &Sibling<'_>| {
            it.role != Role::Kind && !(self.place.is_root && it.name.starts_with(b"$"))
        };
        (0..self.all.len()).filter(|&at| is_open(&self.all[at]) && test(&self.all[at])).collect()
    }

    /// One value does not vary, unless it is plainly one of a fleet.
    fn if_several(
        &self,
        found: Vec<usize>,
        is_plain: impl Fn(&Sibling<'_>) -> bool,
    ) -> impl Iterator<Item = usize> {
        let are_several = found.len() + self.place.folded > 1;
        let is_plain = move |at: usize| self.place.is_in_fleet && is_plain(&self.all[at]);
        found.into_iter().filter(move |&at| are_several || is_plain(at))
    }

    /// How many of some siblings have each ending.
    fn endings(&self, places: &[usize]) -> HashMap<Ending<'_>, usize> {
        tally(places.iter().flat_map(|&at| self.all[at].endings.iter().copied()))
    }

    /// Whether at least half of its endings occur `least` times among `endings`.
    fn is_like(&self, at: usize, endings: &HashMap<Ending<'_>, usize>, least: usize) -> bool {
        let own = &self.all[at].endings;
        2 * own.iter().filter(|it| endings.get(*it).is_some_and(|&count| count >= least)).count()
            >= own.len()
    }

    fn by_scheme(&self) -> impl Iterator<Item = usize> {
        let found = self.those(|it| it.role != Role::Unknown && !level::is_kind(it.name));
        self.if_several(found, |it| it.role == Role::Device)
    }

    fn by_client_id(&self) -> impl Iterator<Item = usize> {
        let is_measurement = |it: &Sibling<'_>| it.endings.is_empty() && level::is_kind(it.name);
        let mut found = self.those(|it| it.parties.has_client(it.name) && !is_measurement(it));
        // A few devices that have nothing in common are better told by their names.
        if found.len() < MANY && !self.place.is_in_fleet {
            let endings = self.endings(&found);
            found.retain(|&at| self.is_like(at, &endings, 2));
        }
        self.if_several(found, |it| level::is_numbered(it.name))
    }

    fn by_number(&self) -> Vec<usize> {
        let mut all_series = HashMap::<u32, Vec<usize>>::default();
        for at in self.those(|it| level::is_numbered(it.name)) {
            all_series.entry(level::series(self.all[at].name)).or_default().push(at);
        }
        let is_repeated = |members: &[usize]| members.iter().any(|&at| self.all[at].is_repeated);
        // Random letters and digits form no series.
        let unique = all_series.values().filter(|it| !is_repeated(it)).flatten();
        let are_random =
            unique.filter(|&&at| level::last_kind(self.all[at].name).is_none()).count()
                + self.place.folded
                >= MANY;
        let varies = |(series, members): &(u32, Vec<usize>)| {
            let (count, name) = (members.len(), self.all[members[0]].name);
            let is_leaf = most(members, |at| self.all[at].endings.is_empty());
            let is_owned = count > 1 && most(members, |at| self.is_owned[at]);
            if self.place.folded_series.contains(series) {
                true
            } else if level::is_serial(name) {
                self.all.len() > 1 || self.place.is_in_fleet
            } else if level::is_kind(name) {
                count > MOST_IN_A_SERIES || (is_owned && !is_leaf)
            } else if !is_repeated(members) {
                count > 1 || are_random
            } else if self.place.is_within_device {
                // Each device has these, so they are its parts or its measurements.
                let least = if is_leaf { MANY } else { 2 };
                count >= least && !most(members, |at| level::is_code(self.all[at].name))
            } else {
                count > 1
            }
        };
        all_series.into_iter().filter(varies).flat_map(|(_, members)| members).collect()
    }

    /// Words that the same topics follow. `varies` marks the siblings that are folded already.
    fn by_likeness(&self, varies: &[bool]) -> Vec<usize> {
        let mut words = self.those(|it| !level::is_numbered(it.name));
        words.retain(|&at| !varies[at]);
        if words.is_empty() {
            return words;
        }
        let ids: Vec<_> = (0..varies.len()).filter(|&at| varies[at]).collect();
        let (mut id_endings, ids) = (self.endings(&ids), ids.len() + self.place.folded);
        id_endings.extend(self.place.folded_endings.iter().map(|&ending| (ending, 1)));
        let is_crowd = words.len() + self.place.folded_words > MOST_WORDS;
        let (leaves, branches): (Vec<_>, Vec<_>) =
            words.iter().partition(|&&at| self.all[at].endings.is_empty());
        let (like_ids, mut others): (Vec<_>, Vec<_>) =
            branches.iter().partition(|&&at| self.is_like(at, &id_endings, 1));
        let endings = self.endings(&others);
        others
            .retain(|&at| self.is_like(at, &endings, 2) || (is_crowd && self.all[at].forks < MANY));

        let is_kind = |at: &usize| level::last_kind(self.all[*at].name).is_some();
        let mut names = Vec::new();
        for (group, ids) in
            [(leaves, ids), (like_ids, ids), (others, if is_crowd { ids } else { 0 })]
        {
            let are_kinds = 3 * group.iter().filter(|at| is_kind(at)).count() >= group.len();
            if !are_kinds && self.are_names(&group, ids) {
                names.extend(group.into_iter().filter(|&at| !level::is_kind(self.all[at].name)));
            }
        }
        names
    }

    /// `words` are all leaves or all branches, beside `ids` siblings that vary.
    fn are_names(&self, words: &[usize], ids: usize) -> bool {
        let Place { is_root, is_within_device, .. } = self.place;
        let mostly = |test: &dyn Fn(&Sibling<'_>) -> bool| most(words, |at| test(&self.all[at]));
        let (count, is_leaf) = (words.len() + ids, self.all[words[0]].endings.is_empty());
        let (is_repeated, is_owned) =
            (mostly(&|it| it.is_repeated), most(words, |at| self.is_owned[at]));
        let publishers = tally(words.iter().map(|&at| self.all[at].parties[Side::Client]));
        let shares_publishers = |it: &Sibling<'_>| publishers[&it.parties[Side::Client]] > 1;
        let has_many = |it: &Sibling<'_>| it.parties[Side::Client].is_several();
        // The same devices use each of them.
        if (is_repeated && (is_within_device || is_leaf))
            || mostly(&|it| has_many(it) && shares_publishers(it))
        {
            return false;
        }
        if is_leaf {
            let is_named_client = is_owned && !is_within_device && count >= MANY;
            return is_named_client || ids >= MANY.max(words.len()) || count > MOST_WORDS;
        }
        // With only ids after it, this level is all that could say what a message is.
        let is_described = mostly(&|it| it.endings.iter().any(|(_, last)| last.is_some()));
        let is_measured = |it: &Sibling<'_>| {
            let mut lasts = it.endings.iter().filter_map(|(_, last)| *last);
            lasts.any(|last| level::last_kind(last) == Some(Kind::Measurement))
        };
        let is_place = mostly(&|it| !shares_publishers(it) || it.precedes_id || is_measured(it));
        match (is_described, is_root) {
            (true, false) if is_place => count >= 2,
            (true, true) if is_owned => count >= 3,
            _ => count >= MANY && !is_repeated,
        }
    }
}

/// Whether more than half pass a test.
fn most(places: &[usize], test: impl Fn(usize) -> bool) -> bool {
    2 * places.iter().filter(|&&at| test(at)).count() > places.len()
}

fn tally<T: Hash + Eq>(things: impl Iterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::default();
    things.for_each(|thing| *counts.entry(thing).or_default() += 1);
    counts
}
