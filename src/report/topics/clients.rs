//! Counts distinct clients.

use std::io;
use std::rc::Rc;

use hashbrown::HashSet;

use super::record::{push_bytes, take_bytes};
use crate::model::Side;
use crate::model::digest;
use crate::report::client_key;
use crate::report::patterns::{Parties, party};
use crate::report::table::{push_word, take_word};
use crate::sink::Session;

/// A client across its sessions.
#[derive(Clone)]
pub struct Client {
    pub hash: u64,
    name: Rc<[u8]>,
}

impl Client {
    pub fn of(session: &Session) -> Self {
        let key = client_key(session);
        Self { hash: digest(&key), name: key.text().into() }
    }
}

/// How many clients there are, and the name of one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Crowd<'a> {
    pub count: u64,
    pub first: Option<&'a [u8]>,
}

/// A set of clients. Most have one, which takes no allocation.
#[derive(Default)]
pub struct Clients {
    first: Option<Client>,
    others: HashSet<u64>,
}

/// What patterns need to know of a topic's clients. Two numbers stand for any crowd of several.
pub fn parties(publishers: Crowd<'_>, subscribers: Crowd<'_>) -> Parties {
    let mut parties = Parties::default();
    for (sender, crowd) in Side::BOTH.into_iter().zip([publishers, subscribers]) {
        if let Some(first) = crowd.first.map(party) {
            parties.insert(sender, first);
            parties.insert(sender, first ^ u32::from(crowd.count > 1));
        }
    }
    parties
}

impl Clients {
    #[inline]
    pub fn insert(&mut self, client: &Client) {
        if self.first.get_or_insert_with(|| client.clone()).hash != client.hash {
            self.others.insert(client.hash);
        }
    }

    pub fn contains(&self, hash: u64) -> bool {
        self.first.as_ref().is_some_and(|first| first.hash == hash) || self.others.contains(&hash)
    }

    pub fn hashes(&self) -> impl Iterator<Item = u64> {
        self.first.iter().map(|first| first.hash).chain(self.others.iter().copied())
    }

    pub fn crowd(&self) -> Crowd<'_> {
        Crowd {
            count: u64::from(self.first.is_some()) + self.others.len() as u64,
            first: self.first.as_ref().map(|first| &*first.name),
        }
    }

    #[inline]
    pub fn heap_size(&self) -> usize {
        self.first.as_ref().map_or(0, |first| first.name.len()) + 2 * 8 * self.others.len()
    }

    pub fn merge(&mut self, later: &Self) {
        later.first.iter().for_each(|client| self.insert(client));
        let first = self.first.as_ref().map(|first| first.hash);
        self.others.extend(later.others.iter().filter(|&&hash| Some(hash) != first));
    }

    pub fn save(&self, out: &mut Vec<u8>) {
        push_word(out, self.crowd().count);
        self.first.iter().for_each(|first| push_bytes(out, &first.name));
        self.hashes().for_each(|hash| push_word(out, hash));
    }

    pub fn load(record: &mut &[u8]) -> io::Result<Self> {
        let Some(others) = take_word(record)?.checked_sub(1) else { return Ok(Self::default()) };
        let first = Client { name: take_bytes(record)?.into(), hash: take_word(record)? };
        let others = (0..others).map(|_| take_word(record)).collect::<io::Result<_>>()?;
        Ok(Self { first: Some(first), others })
    }
}
