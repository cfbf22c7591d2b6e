//! Totals by listener, and which listeners carry the same messages, as the two legs of a balancer do.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;

use super::patterns::party;
use super::table::Tally;
use super::{Key, Row, Volume};
use crate::limits::report::{LISTENERS, NEARBY_LEGS, UNPAIRED_LEGS};
use crate::model::{Elapsed, Time};
use crate::sink::Session;

/// Takes the sessions of the listeners that find no room.
const OTHERS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::UNSPECIFIED), 0);
/// A balancer makes its second leg within this time: after a TLS handshake over a slow link.
const LEG_DELAY: Elapsed = Elapsed::seconds(5);
/// It passes data on within this time.
const DATA_DELAY: Elapsed = Elapsed::millis(250);
/// Where no address or id ties two legs together, this many pairs from one source do.
const LEAST_PAIRS: u64 = 3;

#[derive(Default)]
pub struct Listeners {
    totals: BTreeMap<SocketAddr, Listener>,
    /// Until there is a second listener, no session can have another leg.
    first: Option<SocketAddr>,
    are_several: bool,
    /// By start and number.
    unpaired: BTreeMap<(Time, u64), Leg>,
    pairs: BTreeMap<Route, u64>,
}

#[derive(Clone, Copy, Default)]
struct Listener {
    sessions: u64,
    volume: Volume,
}

/// A session that may be one leg of a connection through a balancer.
struct Leg {
    listener: SocketAddr,
    client: SocketAddr,
    id: Option<u32>,
    /// The MQTT bytes from the client. TLS without keys hides their exact number.
    sent: RangeInclusive<u64>,
    /// When the client last sent data.
    spoke: Time,
    /// It is in a pair that nothing ties together. That may be chance, so it still waits for a pair that is tied.
    is_loosely_paired: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Route {
    front: SocketAddr,
    back: SocketAddr,
    /// Where the second legs come from. Absent if an address or an id has tied them to the first.
    source: Option<IpAddr>,
}

/// Sessions on `back` that repeat sessions on `front`.
#[derive(Clone, Copy, Debug)]
pub struct Repeat {
    pub front: SocketAddr,
    pub back: SocketAddr,
    pub sessions: u64,
}

impl Listeners {
    pub(super) fn open(&mut self, session: &Session) {
        self.are_several |= *self.first.get_or_insert(session.server) != session.server;
    }

    /// Takes a session that is over, the range of the MQTT bytes that its client sent, and when it last sent any.
    pub(super) fn add(
        &mut self,
        session: &Session,
        volume: &Volume,
        sent: RangeInclusive<u64>,
        spoke: Option<Time>,
    ) {
        let has_room = self.totals.len() < LISTENERS || self.totals.contains_key(&session.server);
        let listener =
            self.totals.entry(if has_room { session.server } else { OTHERS }).or_default();
        listener.sessions += 1;
        listener.volume.merge(volume);
        if let Some(spoke) = spoke.filter(|_| self.are_several && *sent.end() > 0) {
            let id = session.own_id().map(|id| party(id));
            let (listener, client) = (session.server, session.client);
            let leg = Leg { listener, client, id, sent, spoke, is_loosely_paired: false };
            self.pair((session.started, session.number), leg);
        }
    }

    fn pair(&mut self, key: (Time, u64), leg: Leg) {
        let earlier = self.unpaired.range((key.0 + -LEG_DELAY, 0)..key).rev().take(NEARBY_LEGS);
        let later = self.unpaired.range(key..=(key.0 + LEG_DELAY, u64::MAX)).take(NEARBY_LEGS);
        let earlier = earlier.filter_map(|(at, front)| Some((front.route_to(&leg)?, *at)));
        let later = later.filter_map(|(at, back)| Some((leg.route_to(back)?, *at)));
        let distance = |at: &(Time, u64)| at.0.0.abs_diff(key.0.0);
        match earlier.chain(later).min_by_key(|(route, at)| (route.source.is_some(), distance(at)))
        {
            Some((route, at)) => {
                let other = self.unpaired.remove_entry(&at);
                if route.source.is_some() {
                    for (key, leg) in other.into_iter().chain([(key, leg)]) {
                        self.unpaired.insert(key, Leg { is_loosely_paired: true, ..leg });
                    }
                }
                if self.pairs.len() < LISTENERS || self.pairs.contains_key(&route) {
                    *self.pairs.entry(route).or_default() += 1;
                }
            }
            None => _ = self.unpaired.insert(key, leg),
        }
        if self.unpaired.len() > UNPAIRED_LEGS {
            self.unpaired.pop_first();
        }
    }

    /// The most sessions first. Chance pairs a few sessions, so a balancer must account for half of its front's.
    pub fn repeats(&self) -> Vec<Repeat> {
        let mut sessions = BTreeMap::<_, u64>::new();
        for (route, &pairs) in &self.pairs {
            if route.source.is_none() || pairs >= LEAST_PAIRS {
                *sessions.entry((route.front, route.back)).or_default() += pairs;
            }
        }
        let mut passed_on = BTreeMap::<_, u64>::new();
        sessions
            .iter()
            .for_each(|((front, _), pairs)| *passed_on.entry(*front).or_default() += pairs);
        let is_balancer =
            |front| self.totals.get(&front).is_some_and(|it| 2 * passed_on[&front] >= it.sessions);
        let repeats =
            sessions.into_iter().map(|((front, back), sessions)| Repeat { front, back, sessions });
        let mut repeats: Vec<_> = repeats.filter(|it| is_balancer(it.front)).collect();
        repeats.sort_by_key(|it| std::cmp::Reverse(it.sessions));
        repeats
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'static>> {
        let fronts: BTreeMap<_, _> =
            self.repeats().iter().rev().map(|it| (it.back, it.front)).collect();
        self.totals.iter().map(move |(address, &Listener { sessions, volume })| {
            let text = |address: &SocketAddr| Cow::Owned(address.to_string().into_bytes());
            let repeats = fronts.get(address).map(text);
            Row { key: Key::Listener { address: text(address), sessions, repeats }, volume }
        })
    }
}

impl Leg {
    /// The route, if `back`, which began later, may carry on what this one brought.
    fn route_to(&self, back: &Self) -> Option<Route> {
        let sizes_agree =
            self.sent.start() <= back.sent.end() && back.sent.start() <= self.sent.end();
        let ids = self.id.zip(back.id);
        // A PROXY header names the first leg's client.
        let is_named = self.client == back.client;
        let is_in_step = self.spoke.0.abs_diff(back.spoke.0) <= DATA_DELAY.0.unsigned_abs();
        let may_be_same =
            is_named || (sizes_agree && ids.map_or(is_in_step, |(ours, theirs)| ours == theirs));
        let source = back.client.ip();
        let is_tied =
            is_named || ids.is_some() || source == self.listener.ip() || source.is_loopback();
        let are_free = is_tied || !(self.is_loosely_paired || back.is_loosely_paired);
        (self.listener != back.listener && may_be_same && are_free).then(|| Route {
            front: self.listener,
            back: back.listener,
            source: (!is_tied).then_some(source),
        })
    }
}
