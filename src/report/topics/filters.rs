//! Every filter that clients subscribed to, and the subscribers that this gives each topic.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::clients::{Client, Clients, Crowd};
use crate::connection::shared_filter;
use crate::fleet::FilterIndex;
use crate::limits::topics::{COUNTED_UNIONS, FILTER_BYTES};

/// The topics of all brokers are taken together.
const ANY_BROKER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);
/// A filter's entries here and in the index, beside its text.
const FILTER_OVERHEAD: usize = 256;
/// The subscribers of a filter with no more than these are counted again for each topic.
const FEW: u64 = 4;

struct Filter {
    text: Rc<[u8]>,
    subscribers: Clients,
    /// A SUBSCRIBE for it passed the user's filters.
    is_chosen: bool,
    is_matched: bool,
}

#[derive(Default)]
pub struct Filters {
    all: Vec<Filter>,
    places: HashMap<Rc<[u8]>, u32>,
    /// Its members are places in `all`.
    index: FilterIndex,
    bytes: usize,
    /// Some were left out for lack of room.
    pub is_incomplete: bool,
    /// How many subscribers some popular filters have together.
    unions: HashMap<Vec<u32>, u64>,
}

impl Filters {
    pub fn insert(&mut self, text: &Rc<[u8]>, client: &Client, is_chosen: bool) {
        let Some(place) = self.place_of(text).filter(|_| self.bytes < FILTER_BYTES) else {
            self.is_incomplete = true;
            return;
        };
        let filter = &mut self.all[place as usize];
        self.bytes -= filter.subscribers.heap_size();
        filter.subscribers.insert(client);
        self.bytes += filter.subscribers.heap_size();
        filter.is_chosen |= is_chosen;
    }

    fn place_of(&mut self, text: &Rc<[u8]>) -> Option<u32> {
        let known = self.places.get(text).copied();
        if known.is_some() || self.bytes + FILTER_OVERHEAD + text.len() >= FILTER_BYTES {
            return known;
        }
        let place = self.all.len() as u32;
        let inner = shared_filter(text).map_or_else(|| text.clone(), Rc::from);
        self.index.insert(ANY_BROKER, &inner, place)?;
        self.places.insert(text.clone(), place);
        self.all.push(Filter {
            text: text.clone(),
            subscribers: Clients::default(),
            is_chosen: false,
            is_matched: false,
        });
        self.bytes += FILTER_OVERHEAD + text.len();
        Some(place)
    }

    /// The places of the filters that match `topic`.
    pub fn find(&mut self, topic: &[u8], places: &mut Vec<u32>) {
        places.clear();
        places.extend(self.index.matching(ANY_BROKER, topic).flat_map(|group| &group.members));
        places.iter().for_each(|&place| self.all[place as usize].is_matched = true);
    }

    /// The clients of the `matching` filters, together with other `receivers`.
    pub fn subscribers<'a>(&'a mut self, matching: &[u32], receivers: &'a Clients) -> Crowd<'a> {
        let Self { all, unions, .. } = self;
        let all = &*all;
        let of = |place: &u32| &all[*place as usize].subscribers;
        match (matching, receivers.crowd()) {
            ([], crowd) => return crowd,
            ([only], Crowd { count: 0, .. }) => return of(only).crowd(),
            _ => {}
        }

        let (popular, small): (Vec<u32>, Vec<u32>) =
            matching.iter().partition(|place| of(place).crowd().count > FEW);
        let mut others: Vec<_> =
            small.iter().map(of).chain([receivers]).flat_map(Clients::hashes).collect();
        others.retain(|&hash| !popular.iter().any(|place| of(place).contains(hash)));
        others.sort_unstable();
        others.dedup();
        if unions.len() >= COUNTED_UNIONS {
            unions.clear();
        }
        let in_popular = *unions.entry(popular).or_insert_with_key(|popular| {
            popular.iter().map(of).flat_map(Clients::hashes).collect::<HashSet<_>>().len() as u64
        });
        Crowd { count: in_popular + others.len() as u64, first: of(&matching[0]).crowd().first }
    }

    /// In order, those that match none of the topics given to [`Filters::find`].
    pub fn unmatched(&self) -> impl Iterator<Item = (&[u8], Crowd<'_>)> {
        let mut all: Vec<_> = self.all.iter().filter(|it| it.is_chosen && !it.is_matched).collect();
        all.sort_unstable_by_key(|filter| &filter.text);
        all.into_iter().map(|filter| (&*filter.text, filter.subscribers.crowd()))
    }
}
