//! The totals of any number of topics, in bounded memory and in the order of a tree.

use std::io;

use hashbrown::HashMap;

use super::totals::Totals;
use crate::report::Overflow;

/// A row, its name's place in the index and what the allocator adds.
const ROW_BYTES: usize = size_of::<Totals>() + 96;

pub struct TopicTable<O> {
    memory: usize,
    used: usize,
    places: HashMap<Box<[u8]>, u32>,
    rows: Vec<Totals>,
    overflow: Option<O>,
}

impl<O: Overflow<Box<[u8]>>> TopicTable<O> {
    pub fn new(memory: usize) -> Self {
        Self { memory, used: 0, places: HashMap::new(), rows: Vec::new(), overflow: None }
    }

    #[inline]
    pub fn update(&mut self, topic: &[u8], update: impl FnOnce(&mut Totals)) {
        let place = self.places.get(topic).copied().unwrap_or_else(|| self.add(topic));
        let totals = &mut self.rows[place as usize];
        self.used -= totals.heap_size();
        update(totals);
        self.used += totals.heap_size();
        if self.used > self.memory {
            self.spill();
        }
    }

    fn add(&mut self, topic: &[u8]) -> u32 {
        let place = self.rows.len() as u32;
        self.places.insert(topic.into(), place);
        self.rows.push(Totals::default());
        self.used += ROW_BYTES + topic.len();
        place
    }

    #[cold]
    fn spill(&mut self) {
        let overflow = self.overflow.get_or_insert_default();
        for (mut name, place) in self.places.drain() {
            swap_separator(&mut name);
            overflow.add(name, |out| self.rows[place as usize].save(out));
        }
        self.rows.clear();
        self.used = 0;
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.overflow.as_mut().map_or(Ok(()), O::check)
    }

    /// Visits each topic once, and straight after it those below it.
    pub fn drain(
        mut self,
        mut visit: impl FnMut(&[u8], &Totals) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut visit = |key: &mut [u8], totals: &Totals| {
            swap_separator(key);
            visit(key, totals)
        };
        if self.overflow.is_none() {
            let mut places = Vec::from_iter(self.places);
            places.iter_mut().for_each(|(name, _)| swap_separator(name));
            places.sort_unstable();
            return places
                .iter_mut()
                .try_for_each(|(key, at)| visit(key, &self.rows[*at as usize]));
        }
        self.spill();
        drop((self.places, self.rows));
        let mut current: Option<(Box<[u8]>, Totals)> = None;
        self.overflow.unwrap_or_default().drain(|key, record| {
            let part = Totals::load(record)?;
            match &mut current {
                Some((same, totals)) if same == key => totals.merge(part),
                _ => {
                    if let Some((mut key, totals)) = current.replace((key.clone(), part)) {
                        visit(&mut key, &totals)?;
                    }
                }
            }
            Ok(())
        })?;
        current.map_or(Ok(()), |(mut key, totals)| visit(&mut key, &totals))
    }
}

/// Turns a name into a key and back. With `/` as the lowest byte, `a/b` sorts before `a-b`.
fn swap_separator(name: &mut [u8]) {
    for byte in name {
        *byte = match *byte {
            b'/' => 0,
            0 => b'/',
            other => other,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::super::clients::Client;
    use super::super::totals::{Age, Message};
    use super::*;
    use crate::model::Time;
    use crate::report::table::tests::InMemory;
    use crate::sink::Session;

    fn filled(memory: usize) -> Vec<String> {
        let mut table = TopicTable::<InMemory<_>>::new(memory);
        let mut random = fastrand::Rng::with_seed(1);
        for serial in 0..3000 {
            let topic: Vec<_> = (0..3).map(|_| *random.choice(b"a-/").unwrap()).collect();
            let address = ([192, 0, 2, random.u8(..90)], 1).into();
            let client = Client::of(&Session::new(0, address, address, 1, Time(0), true));
            table.update(&topic, |totals| {
                totals.messages += 1;
                totals.publishers.insert(&client);
                let age = if random.bool() { Age::New } else { Age::Repeated };
                Message::merge(
                    &mut totals.last,
                    Some(Message { age, size: serial, ..Message::default() }),
                );
            });
        }
        assert_eq!(table.overflow.is_some(), memory < usize::MAX);
        let mut rows = Vec::new();
        let note = |topic: &[u8], totals: &Totals| {
            let (topic, last) = (topic.escape_ascii(), totals.last.as_ref().unwrap().size);
            rows.push(format!("{topic} {} {:?} {last}", totals.messages, totals.publishers()));
            Ok(())
        };
        table.drain(note).unwrap();
        rows
    }

    #[test]
    fn totals_and_order_stay_the_same_past_memory() {
        let rows = filled(usize::MAX);
        assert!(rows.len() == 27 && rows[0].starts_with("/// ") && rows[26].starts_with("aaa "));
        assert_eq!(filled(5000), rows);
    }
}
