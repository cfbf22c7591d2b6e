//! The last seconds of a live source.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::hash::Hash;
use std::rc::Rc;

use super::meter::rolled_up;
use super::table::Tally;
use super::{
    Client, ClientKey, Counts, Identity, Key, Order, Ranking, Row, Top, Volume, client_key,
};
use crate::limits::report::{RECENT_MEMORY, RECENT_SECONDS};
use crate::model::Side;
use crate::mqtt::PacketType;
use crate::sink::{Event, Session};

/// Totals by client and by topic, second by second. The caller keeps the time.
#[derive(Default)]
pub struct Recent {
    open: Second,
    /// The latest last.
    closed: VecDeque<Second>,
}

#[derive(Default)]
struct Second {
    total: Volume,
    clients: Names<ClientKey>,
    topics: Names<Option<Rc<[u8]>>>,
}

struct Names<K> {
    volumes: hashbrown::HashMap<K, Volume>,
    memory: usize,
    /// What came under further names once memory was full.
    unnamed: Volume,
}

impl<K> Default for Names<K> {
    fn default() -> Self {
        Self { volumes: Default::default(), memory: 0, unnamed: Volume::default() }
    }
}

/// A topic that is looked up without being copied.
#[derive(Hash)]
struct Topic<'a>(Option<&'a [u8]>);

impl hashbrown::Equivalent<Option<Rc<[u8]>>> for Topic<'_> {
    fn equivalent(&self, key: &Option<Rc<[u8]>>) -> bool {
        self.0 == key.as_deref()
    }
}

impl<K: Hash + Eq> Names<K> {
    /// `own` makes the key, and tells the length of its text.
    fn add(
        &mut self,
        name: &(impl Hash + hashbrown::Equivalent<K>),
        own: impl FnOnce() -> (K, usize),
        sender: Side,
        counts: Counts,
    ) {
        if let Some(volume) = self.volumes.get_mut(name) {
            volume[sender] += counts;
        } else if self.memory < RECENT_MEMORY {
            let (key, len) = own();
            self.memory += len + size_of::<(K, Volume)>();
            self.volumes.entry(key).or_default()[sender] += counts;
        } else {
            self.unnamed[sender] += counts;
        }
    }
}

impl Recent {
    /// Counts an event in the open second. Topics are cut to `depth` levels.
    pub fn event(&mut self, session: &Session, event: Event<'_>, depth: Option<usize>) {
        let (counts, sender) = match event {
            Event::Packet(sent) => (Counts::of_packet(sent), sent.sender),
            Event::Traffic(traffic) => (Counts::of_datagram(&traffic), traffic.sender),
            _ => return,
        };
        self.open.total[sender] += counts;
        let client = client_key(session);
        self.open.clients.add(&client, || (client.clone(), client.text().len()), sender, counts);
        if let Event::Packet(sent) = event
            && sent.framed.packet.kind == PacketType::Publish
        {
            let topic = sent.topic.map(|topic| rolled_up(topic, depth));
            self.open.topics.add(
                &Topic(topic),
                || (topic.map(Rc::from), topic.map_or(0, <[u8]>::len)),
                sender,
                counts,
            );
        }
    }

    /// Ends the open second, and gives its total.
    pub fn close_second(&mut self) -> Volume {
        let total = self.open.total;
        self.closed.push_back(std::mem::take(&mut self.open));
        if self.closed.len() > RECENT_SECONDS {
            self.closed.pop_front();
        }
        total
    }

    /// How many seconds the rankings cover.
    pub fn seconds(&self) -> usize {
        self.closed.len()
    }

    pub fn clients(&self, wanted: usize, order: Order) -> Ranking {
        rank(self.closed.iter().map(|second| &second.clients), Top::new(wanted, order), |key| {
            Key::Client(Client {
                name: key.text(),
                identity: if key.is_address() { Identity::Address } else { Identity::Id },
                sessions: 0,
                projection: None,
            })
        })
    }

    pub fn topics(&self, wanted: usize, order: Order) -> Ranking {
        rank(self.closed.iter().map(|second| &second.topics), Top::new(wanted, order), |topic| {
            Key::Topic(topic.as_deref().map(Cow::Borrowed))
        })
    }

    /// Whether some traffic is in the rankings' "other" only because there were too many names.
    pub fn is_crowded(&self) -> bool {
        self.closed
            .iter()
            .any(|second| !second.clients.unnamed.is_empty() || !second.topics.unnamed.is_empty())
    }
}

fn rank<'a, K: Hash + Eq + 'a>(
    seconds: impl Iterator<Item = &'a Names<K>>,
    mut top: Top,
    key: impl Fn(&'a K) -> Key<'a>,
) -> Ranking {
    let (mut totals, mut unnamed) =
        (hashbrown::HashMap::<&K, Volume>::default(), Volume::default());
    for names in seconds {
        names
            .volumes
            .iter()
            .for_each(|(name, volume)| totals.entry(name).or_default().merge(volume));
        unnamed.merge(&names.unnamed);
    }
    totals.into_iter().for_each(|(name, volume)| top.offer(Row { key: key(name), volume }));
    let mut ranking = top.finish();
    ranking.other.merge(&unnamed);
    ranking
}
