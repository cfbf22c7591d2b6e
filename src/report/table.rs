//! Exact totals under any number of names, in bounded memory.

use std::hash::{BuildHasher, DefaultHasher, Hasher};
use std::io;
use std::ops::Range;

use hashbrown::{DefaultHashBuilder, HashTable};
use prost::encoding::{decode_varint, encode_varint};

use crate::model::widened;

/// A place outside memory for records under keys.
pub trait Overflow<K = u64>: Default {
    /// Adds whatever `write` appends.
    fn add(&mut self, key: K, write: impl FnOnce(&mut Vec<u8>));
    /// The first failure since the last call.
    fn check(&mut self) -> io::Result<()>;
    /// Visits every record in the order of their keys and then as they were added, and forgets them.
    fn drain(&mut self, visit: impl FnMut(&K, &[u8]) -> io::Result<()>) -> io::Result<()>;
}

/// Totals that can be put aside in parts and added up later.
pub trait Tally: Copy + Default {
    fn merge(&mut self, other: &Self);

    /// Every number in it.
    fn words(&mut self) -> impl Iterator<Item = &mut u64>;

    fn save(mut self, out: &mut Vec<u8>) {
        self.words().for_each(|word| push_word(out, *word));
    }

    /// Reads what `save` wrote, and leaves the rest.
    fn load(bytes: &mut &[u8]) -> io::Result<Self> {
        let mut tally = Self::default();
        tally.words().try_for_each(|word| take_word(bytes).map(|taken| *word = taken))?;
        Ok(tally)
    }
}

/// Appends a number, in one byte if it is small, as nearly all are.
#[inline]
pub(super) fn push_word(out: &mut Vec<u8>, word: u64) {
    if word < 0x80 { out.push(word as u8) } else { encode_varint(word, out) }
}

#[inline]
pub(super) fn take_word(bytes: &mut &[u8]) -> io::Result<u64> {
    if let [small @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Ok(u64::from(*small));
    }
    Ok(decode_varint(bytes)?)
}

/// Names a row for as long as it stays in memory, and no other row after that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RowId(u32);

/// Totals by name. When memory is full they all move to the overflow, and the table starts again.
pub struct Table<T, O> {
    memory: usize,
    names: Vec<u8>,
    rows: Vec<(Range<u32>, T)>,
    index: HashTable<Entry>,
    hasher: DefaultHashBuilder,
    /// The id of `rows[0]`. It starts at 1, so that the default id names no row.
    first_id: u32,
    overflow: Option<O>,
}

/// Keeps its hash, so that the index grows without reading any name.
struct Entry {
    hash: u32,
    at: u32,
}

impl<T: Tally, O: Overflow> Table<T, O> {
    pub fn new(memory: usize) -> Self {
        Self {
            memory,
            names: Vec::new(),
            rows: Vec::new(),
            index: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            first_id: 1,
            overflow: None,
        }
    }

    /// The name of a row, if it is still in memory.
    #[inline]
    pub fn name(&self, id: RowId) -> Option<&[u8]> {
        let (span, _) = self.rows.get(id.0.wrapping_sub(self.first_id) as usize)?;
        Some(slice(&self.names, span))
    }

    /// The totals under a name.
    #[inline]
    pub fn row(&mut self, name: &[u8]) -> (RowId, &mut T) {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name);
        let hash = hasher.finish() as u32;
        let is_named = |it: &Entry| {
            it.hash == hash && slice(&self.names, &self.rows[it.at as usize].0) == name
        };
        let at = match self.index.find(widened(hash), is_named) {
            Some(entry) => entry.at,
            None => self.add(name, hash),
        };
        (RowId(self.first_id.wrapping_add(at)), &mut self.rows[at as usize].1)
    }

    #[inline(never)]
    fn add(&mut self, name: &[u8], hash: u32) -> u32 {
        if self.names.len() + self.rows.len() * size_of::<(Range<u32>, T)>() >= self.memory {
            self.spill();
        }
        let (at, start) = (self.rows.len() as u32, self.names.len() as u32);
        self.names.extend_from_slice(name);
        self.rows.push((start..self.names.len() as u32, T::default()));
        self.index.insert_unique(widened(hash), Entry { hash, at }, |it| widened(it.hash));
        at
    }

    #[cold]
    fn spill(&mut self) {
        let overflow = self.overflow.get_or_insert_default();
        self.first_id = self.first_id.wrapping_add(self.rows.len() as u32);
        for (span, tally) in self.rows.drain(..) {
            put_aside(overflow, slice(&self.names, &span), tally);
        }
        self.names.clear();
        self.index.clear();
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.overflow.as_mut().map_or(Ok(()), O::check)
    }

    /// Visits every name once with its whole total, in an order that is the same on every run.
    pub fn drain(mut self, mut visit: impl FnMut(&[u8], &T) -> io::Result<()>) -> io::Result<()> {
        if self.overflow.is_none() {
            return self
                .rows
                .iter()
                .try_for_each(|(span, tally)| visit(slice(&self.names, span), tally));
        }
        self.merge_overflow(visit)
    }

    /// Like [`Table::drain`], and keeps the totals.
    pub fn scan(&mut self, mut visit: impl FnMut(&[u8], &T)) -> io::Result<()> {
        if self.overflow.is_none() {
            self.rows.iter().for_each(|(span, tally)| visit(slice(&self.names, span), tally));
            return Ok(());
        }
        let mut kept = O::default();
        self.merge_overflow(|name, tally| {
            visit(name, tally);
            put_aside(&mut kept, name, *tally);
            Ok(())
        })?;
        self.overflow = Some(kept);
        Ok(())
    }

    fn merge_overflow(
        &mut self,
        mut visit: impl FnMut(&[u8], &T) -> io::Result<()>,
    ) -> io::Result<()> {
        self.spill();
        (self.names, self.rows, self.index) = Default::default();
        let mut group = Group::default();
        self.overflow.take().unwrap_or_default().drain(|&hash, mut record| {
            if std::mem::replace(&mut group.hash, hash) != hash {
                group.drain(&mut visit)?;
            }
            let tally = T::load(&mut record)?;
            group.add(record, &tally);
            Ok(())
        })?;
        group.drain(&mut visit)
    }
}

/// The names that share one hash in the overflow: nearly always one.
#[derive(Default)]
struct Group<T> {
    hash: u64,
    names: Vec<u8>,
    rows: Vec<(Range<u32>, T)>,
}

impl<T: Tally> Group<T> {
    fn add(&mut self, name: &[u8], tally: &T) {
        if let Some((_, total)) =
            self.rows.iter_mut().find(|(span, _)| slice(&self.names, span) == name)
        {
            return total.merge(tally);
        }
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        self.rows.push((start..self.names.len() as u32, *tally));
    }

    fn drain(&mut self, visit: &mut impl FnMut(&[u8], &T) -> io::Result<()>) -> io::Result<()> {
        self.rows
            .drain(..)
            .try_for_each(|(span, tally)| visit(slice(&self.names, &span), &tally))?;
        self.names.clear();
        Ok(())
    }
}

#[inline]
fn slice<'a>(names: &'a [u8], span: &Range<u32>) -> &'a [u8] {
    &names[span.start as usize..span.end as usize]
}

fn put_aside(overflow: &mut impl Overflow, name: &[u8], tally: impl Tally) {
    // This hash has no random seed, because it decides the order of equal rows.
    let mut hasher = DefaultHasher::new();
    hasher.write(name);
    overflow.add(hasher.finish(), |out| {
        tally.save(out);
        out.extend_from_slice(name);
    });
}

#[cfg(test)]
pub(super) mod tests {
    use std::collections::BTreeMap;

    use super::*;

    impl Tally for u64 {
        fn merge(&mut self, other: &Self) {
            *self += other;
        }

        fn words(&mut self) -> impl Iterator<Item = &mut u64> {
            [self].into_iter()
        }
    }

    #[derive(Default)]
    pub struct InMemory<K = u64>(Vec<(K, Vec<u8>)>);

    impl<K: Ord + Default> Overflow<K> for InMemory<K> {
        fn add(&mut self, key: K, write: impl FnOnce(&mut Vec<u8>)) {
            let mut record = Vec::new();
            write(&mut record);
            self.0.push((key, record));
        }

        fn check(&mut self) -> io::Result<()> {
            Ok(())
        }

        fn drain(&mut self, mut visit: impl FnMut(&K, &[u8]) -> io::Result<()>) -> io::Result<()> {
            self.0.sort_by(|one, next| one.0.cmp(&next.0));
            self.0.drain(..).try_for_each(|(key, record)| visit(&key, &record))
        }
    }

    #[test]
    fn totals_stay_exact_past_memory() {
        let mut table = Table::<u64, InMemory>::new(500);
        let mut expected = BTreeMap::new();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (name, bytes) = (random.u8(..).to_string().into_bytes(), random.u64(..1 << 40));
            *table.row(&name).1 += bytes;
            *expected.entry(name).or_insert(0) += bytes;
        }
        assert!(table.overflow.is_some());
        let (mut scanned, mut drained) = (Vec::new(), Vec::new());
        table.scan(|name, bytes| scanned.push((name.to_vec(), *bytes))).unwrap();
        let note = |name: &[u8], bytes: &u64| {
            drained.push((name.to_vec(), *bytes));
            Ok(())
        };
        table.drain(note).unwrap();
        assert_eq!(scanned, drained);
        drained.sort();
        assert_eq!(drained, Vec::from_iter(expected));
    }
}
