//! What the clients that a problem hurts have in common, where others are spared.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use hashbrown::HashSet;
use ipnet::IpNet;

use crate::limits::report::{BYSTANDERS, VICTIMS};
use crate::model::{Elapsed, digest};
use crate::rules::{Family, Finding, Impact};
use crate::sink::Session;

/// Victims have something in common if this many hundredths of them have it.
const MOST: u64 = 80;
/// Fewer than this share a subnet, a listener or an age by chance.
const PATTERN: u64 = 3;
/// A shorter age is only the start of a connection.
const LEAST_AGE: Elapsed = Elapsed::seconds(10);

/// Where a connection comes from and goes to.
type Path = (IpAddr, SocketAddr);

fn path_of(session: &Session) -> Path {
    (session.client.ip(), session.server)
}

fn client_of(session: &Session) -> u64 {
    digest((session.client.ip(), session.own_id()))
}

/// What `count` of a problem's connections have in common, out of `all`.
#[derive(Clone, Copy, Debug)]
pub enum Clue {
    From {
        place: IpNet,
        count: u64,
        all: u64,
    },
    To {
        listener: SocketAddr,
        count: u64,
        all: u64,
    },
    /// Each was about this old.
    Age(Elapsed),
}

/// A sample of all connections, to tell whether any is spared.
#[derive(Default)]
pub struct Bystanders(HashSet<Path>);

impl Bystanders {
    pub fn add(&mut self, session: &Session) {
        if self.0.len() < BYSTANDERS {
            self.0.insert(path_of(session));
        }
    }
}

#[derive(Default)]
pub struct Victims {
    /// Connections by their path, as far as the bound goes.
    paths: BTreeMap<Path, u64>,
    connections: u64,
    /// Hashes of address and client id, as far as the bound goes.
    clients: HashSet<u64>,
    /// The most clients that one finding has summed up.
    summed: u64,
    /// The least and the greatest age of a connection at its finding.
    ages: Option<(Elapsed, Elapsed)>,
}

impl Victims {
    pub fn add(&mut self, session: &Session, finding: &Finding) {
        self.connections += 1;
        self.summed = self.summed.max(finding.clients);
        if self.clients.len() < VICTIMS {
            self.clients.insert(client_of(session));
            *self.paths.entry(path_of(session)).or_default() += 1;
        }
        let age = if session.from_start { finding.time - session.started } else { Elapsed::ZERO };
        self.ages =
            Some(self.ages.map_or((age, age), |(least, most)| (least.min(age), most.max(age))));
    }

    pub fn clients(&self) -> u64 {
        self.summed.max(self.clients.len() as u64)
    }

    pub fn has(&self, session: &Session) -> bool {
        self.clients.contains(&client_of(session))
    }

    /// Whether every client of `other` is among these.
    pub fn include(&self, other: &Self) -> bool {
        other.clients.is_subset(&self.clients)
    }

    /// Whether each of the others has the address of one of these.
    pub fn include_addresses(&self, other: &Self) -> bool {
        let addresses: HashSet<_> = self.paths.keys().map(|path| path.0).collect();
        other.paths.keys().all(|path| addresses.contains(&path.0))
    }

    /// What they share and others do not.
    pub fn clue(&self, bystanders: &Bystanders, example: &Finding) -> Option<Clue> {
        if self.connections < 2 || self.summed > 2 || example.definition().impact == Impact::Risk {
            return None;
        }
        let all = self.connections;
        let from = |(place, count)| Clue::From { place, count, all };
        let address = self.shared(bystanders, |path| IpNet::from(path.0)).map(from);
        let subnet = || self.shared(bystanders, |path| subnet_of(path.0)).map(from);
        let listener = || {
            let (listener, count) = self.shared(bystanders, |path| path.1)?;
            Some(Clue::To { listener, count, all })
        };
        let wider = || subnet().or_else(listener).filter(|_| self.paths.len() as u64 >= PATTERN);
        address.or_else(wider).or_else(|| {
            let (least, most) = self
                .ages
                .filter(|_| example.rule().family() == Family::Network && all >= PATTERN)?;
            (least >= LEAST_AGE && most <= least.percent(110)).then_some(Clue::Age(least))
        })
    }

    /// The value of `key` that most of them have, and how many do, if a connection without it is spared.
    fn shared<K: Ord + Copy>(
        &self,
        bystanders: &Bystanders,
        key: impl Fn(&Path) -> K,
    ) -> Option<(K, u64)> {
        let mut counts = BTreeMap::<K, u64>::new();
        self.paths.iter().for_each(|(path, count)| *counts.entry(key(path)).or_default() += count);
        let (value, count) = counts.into_iter().max_by_key(|&(_, count)| count)?;
        let is_spared = |path: &Path| key(path) != value && !self.paths.contains_key(path);
        (count * 100 >= self.connections * MOST && bystanders.0.iter().any(is_spared))
            .then_some((value, count))
    }
}

/// The usual subnet of an address.
pub fn subnet_of(address: IpAddr) -> IpNet {
    IpNet::new_assert(address, if address.is_ipv4() { 24 } else { 64 }).trunc()
}
