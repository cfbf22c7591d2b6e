//! What is remembered of each client from one connection to the next.

use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::rc::Rc;

use ahash::AHashMap;

use super::Overflow;
use crate::limits::session::REMEMBERED_CLIENTS;
use crate::model::{Origin, Time};
use crate::session::Session;
use crate::session::poison::FatalRun;
use crate::session::resends::Unanswered;
use crate::session::takeover::Evictions;

/// A client id on one broker. A client without an id is known by its address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClientKey {
    broker: IpAddr,
    id: Result<Rc<[u8]>, IpAddr>,
}

impl ClientKey {
    pub fn of(session: &Session) -> Self {
        Self {
            broker: session.server.ip(),
            id: session.own_id().cloned().ok_or(session.client.ip()),
        }
    }
}

/// A later connection that asked for the same client id.
#[derive(Clone, Copy, Debug)]
pub struct Successor {
    pub number: u64,
    pub address: IpAddr,
    /// The port that it connected to. Another port may be another broker.
    pub listener: u16,
    /// Its CONNECT.
    pub origin: Origin,
    /// Absent until CONNACK.
    pub accepted: Option<bool>,
}

/// A run of short connections.
#[derive(Clone, Copy, Debug, Default)]
pub struct Streak {
    pub count: u32,
    pub first: Time,
    pub latest: Time,
    /// When the latest ended.
    pub ended: Time,
    pub ip_bytes: u64,
}

/// What a client's earlier connections showed. Most clients need none.
#[derive(Default)]
pub struct History {
    pub seen: Time,
    /// Some of the filters that it last held.
    pub subscribed: Vec<Rc<[u8]>>,
    /// The last session that defined a topic alias.
    pub aliased_in: Option<u64>,
    /// The first of the messages that its last connection left unanswered.
    pub unanswered: Vec<Unanswered>,
    pub fatal_run: Option<FatalRun>,
    pub evictions: Evictions,
    pub streak: Streak,
}

#[derive(Default)]
pub struct Clients {
    /// The session that holds each client id.
    holders: AHashMap<ClientKey, u64>,
    /// By the number of the session that they would evict.
    successors: AHashMap<u64, Successor>,
    histories: AHashMap<ClientKey, Box<History>>,
    pub(in crate::session) overflow: Overflow,
}

impl Clients {
    /// Takes a CONNECT. Returns the session that held its client id until now.
    pub fn connect(&mut self, session: &Session, origin: Origin) -> Option<u64> {
        let key = ClientKey::of(session);
        key.id.as_ref().ok()?;
        let earlier = self.holders.insert(key, session.number)?;
        self.successors.insert(
            earlier,
            Successor {
                number: session.number,
                address: session.client.ip(),
                listener: session.server.port(),
                origin,
                accepted: None,
            },
        );
        Some(earlier)
    }

    /// Takes the answer to a CONNECT that would evict the session `earlier`.
    pub fn answer(&mut self, session: &Session, earlier: u64, accepted: bool) {
        if accepted {
            self.successors
                .get_mut(&earlier)
                .into_iter()
                .for_each(|successor| successor.accepted = Some(true));
        } else if self.successors.remove(&earlier).is_some() {
            self.holders.insert(ClientKey::of(session), earlier);
        }
    }

    pub fn is_superseded(&self, session: &Session) -> bool {
        self.successors
            .get(&session.number)
            .is_some_and(|successor| successor.accepted == Some(true))
    }

    /// Takes the end of a connection that sent CONNECT. Returns the connection that took its client id.
    pub fn leave(&mut self, session: &Session) -> Option<Successor> {
        if let Entry::Occupied(holder) = self.holders.entry(ClientKey::of(session))
            && *holder.get() == session.number
        {
            holder.remove();
        }
        if self.successors.is_empty() { None } else { self.successors.remove(&session.number) }
    }

    pub fn known(&mut self, session: &Session) -> Option<&mut History> {
        if self.histories.is_empty() {
            None
        } else {
            self.histories.get_mut(&ClientKey::of(session)).map(|it| &mut **it)
        }
    }

    /// The client's history, begun if need be. Past the limit, the half that was seen longest ago is forgotten.
    pub fn history(&mut self, session: &Session) -> &mut History {
        if self.histories.len() >= REMEMBERED_CLIENTS {
            let mut times: Vec<_> = self.histories.values().map(|history| history.seen).collect();
            let median = *times.select_nth_unstable(REMEMBERED_CLIENTS / 2).1;
            self.histories.retain(|_, history| history.seen > median);
            self.overflow.hit();
        }
        let history = self.histories.entry(ClientKey::of(session)).or_default();
        history.seen = session.started;
        history
    }
}
