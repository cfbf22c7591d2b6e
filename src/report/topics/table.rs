//! The totals of any number of topics, in bounded memory and in the order of a tree.

use std::io;

use super::totals::Totals;
use crate::report::Overflow;
use crate::report::named::Named;

pub struct TopicTable<O> {
    memory: usize,
    rows: Named<Totals>,
    /// What the rows point to.
    heap_size: usize,
    overflow: Option<O>,
}

impl<O: Overflow<Box<[u8]>>> TopicTable<O> {
    pub fn new(memory: usize) -> Self {
        Self { memory, rows: Named::default(), heap_size: 0, overflow: None }
    }

    #[inline]
    pub fn update(&mut self, topic: &[u8], update: impl FnOnce(&mut Totals)) {
        let (_, totals) = self.rows.row(topic);
        self.heap_size -= totals.heap_size();
        update(totals);
        self.heap_size += totals.heap_size();
        if self.rows.size() + self.heap_size > self.memory {
            self.spill();
        }
    }

    #[cold]
    fn spill(&mut self) {
        let overflow = self.overflow.get_or_insert_default();
        for (name, totals) in self.rows.iter() {
            overflow.add(name.iter().map(swap_separator).collect(), |out| totals.save(out));
        }
        self.rows.clear();
        self.heap_size = 0;
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.overflow.as_mut().map_or(Ok(()), O::check)
    }

    /// Visits each topic once, and straight after it those below it.
    pub fn drain(
        mut self,
        mut visit: impl FnMut(&[u8], &Totals) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.overflow.is_none() {
            let mut rows = Vec::from_iter(self.rows.iter());
            rows.sort_by_cached_key(|(name, _)| Box::from_iter(name.iter().map(swap_separator)));
            return rows.into_iter().try_for_each(|(name, totals)| visit(name, totals));
        }
        self.spill();
        drop(self.rows);
        let (mut name, mut current) = (Vec::new(), None::<Totals>);
        self.overflow.unwrap_or_default().drain(|key, record| {
            let (part, next) = (Totals::load(record)?, key.iter().map(swap_separator));
            match &mut current {
                Some(totals) if next.clone().eq(name.iter().copied()) => totals.merge(part),
                _ => {
                    current.replace(part).map_or(Ok(()), |totals| visit(&name, &totals))?;
                    name.clear();
                    name.extend(next);
                }
            }
            Ok(())
        })?;
        current.map_or(Ok(()), |totals| visit(&name, &totals))
    }
}

/// Turns a name into a key and back. With `/` as the lowest byte, `a/b` sorts before `a-b`.
fn swap_separator(&byte: &u8) -> u8 {
    match byte {
        b'/' => 0,
        0 => b'/',
        other => other,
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
