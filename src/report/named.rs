//! Rows under names, in the order in which they came, with no allocation for each.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::model::widened;

#[derive(Default)]
pub struct Named<T> {
    names: Vec<u8>,
    /// Each with the span of its name.
    rows: Vec<(Range<u32>, T)>,
    index: HashTable<Entry>,
    hasher: DefaultHashBuilder,
}

/// Keeps its hash, so that the index grows without reading any name.
struct Entry {
    hash: u32,
    place: u32,
}

impl<T: Default> Named<T> {
    /// The row under a name, which may be new, and its place.
    #[inline]
    pub fn row(&mut self, name: &[u8]) -> (u32, &mut T) {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name);
        let hash = hasher.finish() as u32;
        let is_named = |it: &Entry| it.hash == hash && self.name(it.place) == Some(name);
        let place = match self.index.find(widened(hash), is_named) {
            Some(entry) => entry.place,
            None => self.add(name, hash),
        };
        (place, &mut self.rows[place as usize].1)
    }

    #[inline(never)]
    fn add(&mut self, name: &[u8], hash: u32) -> u32 {
        let (place, start) = (self.len(), self.names.len() as u32);
        self.names.extend_from_slice(name);
        self.rows.push((start..self.names.len() as u32, T::default()));
        self.index.insert_unique(widened(hash), Entry { hash, place }, |it| widened(it.hash));
        place
    }

    #[inline]
    pub fn name(&self, place: u32) -> Option<&[u8]> {
        self.rows.get(place as usize).map(|(span, _)| self.slice(span))
    }

    fn slice(&self, span: &Range<u32>) -> &[u8] {
        &self.names[span.start as usize..span.end as usize]
    }

    pub fn len(&self) -> u32 {
        self.rows.len() as u32
    }

    /// The bytes of the rows and their names.
    #[inline]
    pub fn size(&self) -> usize {
        self.names.len() + size_of_val(&self.rows[..])
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &T)> {
        self.rows.iter().map(|(span, row)| (self.slice(span), row))
    }

    pub fn clear(&mut self) {
        self.names.clear();
        self.rows.clear();
        self.index.clear();
    }
}
