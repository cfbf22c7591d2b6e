//! Finds the connection that probably evicted another, where no client id can be read.
//!
//! A broker closes the old connection the moment that it reads the new one's CONNECT.

use std::collections::VecDeque;
use std::net::IpAddr;

use super::client_map::ClientMap;
use crate::connection::{Evidence, Inference, InferredRecord, Session};
use crate::limits::fleet::{ARRIVALS, COMPARED_ARRIVALS};
use crate::model::{Elapsed, Origin, Side, SizeRange};

/// How long a broker may take over that, beside the round trip.
const EVICTION: Elapsed = Elapsed::millis(100);
/// On a broker where others arrive within this time, one arrival before a hang-up may be chance.
const CROWDED: Elapsed = Elapsed::seconds(1);
/// How long an arrival is kept: until the end of the connection that it evicted is certain.
const KEPT: Elapsed = Elapsed::seconds(30);
/// How long an eviction is kept, for the evicted client to come back.
const COMEBACK: Elapsed = Elapsed::seconds(3600);

#[derive(Clone, Copy)]
struct Arrival {
    number: u64,
    address: IpAddr,
    broker: IpAddr,
    connect: Origin,
    size: SizeRange,
}

/// A connection whose CONNECT came just before the broker dropped another.
#[derive(Clone, Copy, Debug)]
pub struct Rival {
    pub number: u64,
    pub address: IpAddr,
    pub connect: Origin,
    /// The dropped connection had itself come just before a drop of the rival's address.
    pub is_mutual: bool,
}

#[derive(Default)]
pub struct Arrivals {
    /// In the order of the capture.
    recent: VecDeque<Arrival>,
    /// By a session's number, the address that was dropped when it came.
    evicted: ClientMap<IpAddr, u64>,
}

impl Arrivals {
    pub fn connect(&mut self, session: &Session, connect: &InferredRecord) {
        let InferredRecord { origin, size, .. } = *connect;
        while self.recent.front().is_some_and(|it| origin.time - it.connect.time > KEPT)
            || self.recent.len() >= ARRIVALS
        {
            self.recent.pop_front();
        }
        let (number, address, broker) = (session.number, session.client.ip(), session.server.ip());
        self.recent.push_back(Arrival { number, address, broker, connect: origin, size });
    }

    /// Takes the end of a connection. Returns its rival, if chance is an unlikely explanation.
    pub fn leave(
        &mut self,
        session: &Session,
        inference: &Inference,
        evidence: &Evidence<'_>,
    ) -> Option<Rival> {
        let own_victim = self.evicted.take(&session.number, evidence.now);
        let dropped = inference.dropped_at(evidence.link)?;
        let size = inference.connect.map(|it| it.size);
        let spoke = inference.latest[Side::Client].filter(|it| dropped.had_heard(&it.origin));
        let window = EVICTION + evidence.link.round_trip().unwrap_or_default();
        let end = self.recent.partition_point(|it| it.connect.frame < dropped.frame);
        let others = self.recent.range(..end).rev().take(COMPARED_ARRIVALS).filter(|it| {
            it.broker == session.server.ip()
                && it.number > session.number
                && dropped.time - it.connect.time < CROWDED + window
        });
        // Of two reasons, the later one is what the hang-up answers, unless the two have evicted each other before.
        let candidates = others.clone().filter(|it| {
            dropped.time - it.connect.time < window
                && (own_victim == Some(it.address)
                    || spoke.is_none_or(|spoke| spoke.origin.frame < it.connect.frame))
        });
        // Two devices with one client id mostly run the same program, whose CONNECT has one size.
        let likeness = |it: &&Arrival| (own_victim == Some(it.address), size == Some(it.size));
        let best = candidates.min_by_key(|it| std::cmp::Reverse(likeness(it)))?;
        let (is_mutual, is_alike) = likeness(&best);
        let is_alone = others.filter(|it| it.size == best.size).count() == 1;
        let Arrival { number, address, connect, .. } = *best;
        self.evicted.insert(number, session.client.ip(), evidence.now, COMEBACK);
        (is_mutual || (is_alike && is_alone)).then_some(Rival {
            number,
            address,
            connect,
            is_mutual,
        })
    }
}
