//! Exact totals under any number of names, in bounded memory.

use std::io;

use prost::encoding::{decode_varint, encode_varint};

use super::named::Named;
use crate::model::digest;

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
    rows: Named<T>,
    /// The id of the first row. It starts at 1, so that the default id names no row.
    first_id: u32,
    overflow: Option<O>,
}

impl<T: Tally, O: Overflow> Table<T, O> {
    pub fn new(memory: usize) -> Self {
        Self { memory, rows: Named::default(), first_id: 1, overflow: None }
    }

    /// The name of a row, if it is still in memory.
    #[inline]
    pub fn name(&self, id: RowId) -> Option<&[u8]> {
        self.rows.name(id.0.wrapping_sub(self.first_id))
    }

    /// The totals under a name.
    #[inline]
    pub fn row(&mut self, name: &[u8]) -> (RowId, &mut T) {
        if self.rows.size() > self.memory {
            self.spill();
        }
        let (place, tally) = self.rows.row(name);
        (RowId(self.first_id.wrapping_add(place)), tally)
    }

    #[cold]
    fn spill(&mut self) {
        let overflow = self.overflow.get_or_insert_default();
        self.first_id = self.first_id.wrapping_add(self.rows.len());
        self.rows.iter().for_each(|(name, tally)| put_aside(overflow, name, *tally));
        self.rows.clear();
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.overflow.as_mut().map_or(Ok(()), O::check)
    }

    /// Visits every name once with its whole total, in an order that is the same on every run.
    pub fn drain(mut self, mut visit: impl FnMut(&[u8], &T) -> io::Result<()>) -> io::Result<()> {
        if self.overflow.is_none() {
            return self.rows.iter().try_for_each(|(name, tally)| visit(name, tally));
        }
        self.merge_overflow(visit)
    }

    /// Like [`Table::drain`], and keeps the totals.
    pub fn scan(&mut self, mut visit: impl FnMut(&[u8], &T)) -> io::Result<()> {
        if self.overflow.is_none() {
            self.rows.iter().for_each(|(name, tally)| visit(name, tally));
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
        self.rows = Named::default();
        let mut group = Group::default();
        self.overflow.take().unwrap_or_default().drain(|&hash, mut record| {
            if std::mem::replace(&mut group.hash, hash) != hash {
                group.drain(&mut visit)?;
            }
            let tally = T::load(&mut record)?;
            group.rows.row(record).1.merge(&tally);
            Ok(())
        })?;
        group.drain(&mut visit)
    }
}

/// The names that share one hash in the overflow: nearly always one.
#[derive(Default)]
struct Group<T> {
    hash: u64,
    rows: Named<T>,
}

impl<T: Tally> Group<T> {
    fn drain(&mut self, visit: &mut impl FnMut(&[u8], &T) -> io::Result<()>) -> io::Result<()> {
        self.rows.iter().try_for_each(|(name, tally)| visit(name, tally))?;
        self.rows.clear();
        Ok(())
    }
}

fn put_aside(overflow: &mut impl Overflow, name: &[u8], tally: impl Tally) {
    overflow.add(digest(name), |out| {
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
