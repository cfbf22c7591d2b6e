//! Which clients use some topics, in a fixed space.

use crate::model::{BySide, Side, digest};

/// Stands for a client. A level that spells its id gives the same number.
#[inline]
pub fn party(name: &[u8]) -> u32 {
    digest(name) as u32
}

/// The greatest and the least of a set of [`party`] numbers.
///
/// That tells whether the set has one member, and nearly always whether two sets are the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Extremes(pub u64);

impl Extremes {
    /// The least is stored inverted, so that both halves start at zero and merge by maximum.
    #[inline]
    fn of(party: u32) -> Self {
        Self(u64::from(party) << 32 | u64::from(!party))
    }

    #[inline]
    fn merge(&mut self, other: Self) {
        let half = |mask: u64| (self.0 & mask).max(other.0 & mask);
        self.0 = half(u64::MAX << 32) | half(u64::MAX >> 32);
    }

    fn ends(self) -> Option<[u32; 2]> {
        (self.0 != 0).then_some([(self.0 >> 32) as u32, !(self.0 as u32)])
    }

    pub(super) fn is_one(self) -> bool {
        self.ends().is_some_and(|[most, least]| most == least)
    }

    pub(super) fn is_several(self) -> bool {
        self.0 != 0 && !self.is_one()
    }
}

/// By the sender of PUBLISH: the clients that publish, and those that the broker delivers to.
pub type Parties = BySide<Extremes>;

impl Parties {
    #[inline]
    pub fn insert(&mut self, sender: Side, party: u32) {
        self[sender].merge(Extremes::of(party));
    }

    #[inline]
    pub fn join(&mut self, other: Self) {
        Side::BOTH.into_iter().for_each(|side| self[side].merge(other[side]));
    }

    /// Whether one of the clients is known to have this id.
    pub(super) fn has_client(&self, id: &[u8]) -> bool {
        self.0.iter().filter_map(|it| it.ends()).any(|ends| ends.contains(&party(id)))
    }
}
