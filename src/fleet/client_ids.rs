//! Which connection holds each client id, and which one has asked to take it over.

use std::net::IpAddr;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::client_map::ClientKey;
use crate::connection::Session;
use crate::model::Origin;

/// A later connection that asked for the same client id.
#[derive(Clone, Copy, Debug)]
pub struct Successor {
    pub number: u64,
    pub address: IpAddr,
    /// Its CONNECT.
    pub connect: Origin,
    /// The CONNACK that accepted it.
    pub accepted: Option<Origin>,
}

#[derive(Default)]
pub struct ClientIds {
    /// The session that holds each.
    holders: HashMap<ClientKey, u64>,
    /// By the number of the session that they would evict.
    successors: HashMap<u64, Successor>,
}

impl ClientIds {
    /// Takes a CONNECT. Returns the session that held its client id until now.
    pub fn connect(&mut self, session: &Session, connect: Origin) -> Option<u64> {
        session.own_id()?;
        let earlier = self.holders.insert(ClientKey::of(session), session.number)?;
        let (number, address) = (session.number, session.client.ip());
        self.successors.insert(earlier, Successor { number, address, connect, accepted: None });
        Some(earlier)
    }

    /// The broker accepts the connection that would evict the session `earlier`.
    pub fn accept(&mut self, earlier: u64, connack: Origin) {
        if let Some(successor) = self.successors.get_mut(&earlier) {
            successor.accepted = Some(connack);
        }
    }

    /// The broker refuses `session`, so `earlier` keeps the client id.
    pub fn refuse(&mut self, session: &Session, earlier: u64) {
        if self.successors.remove(&earlier).is_some() {
            self.holders.insert(ClientKey::of(session), earlier);
        }
    }

    pub fn successor_of(&self, session: &Session) -> Option<&Successor> {
        if self.successors.is_empty() { None } else { self.successors.get(&session.number) }
    }

    /// Takes the end of a connection that sent CONNECT.
    pub fn leave(&mut self, session: &Session) {
        if let Entry::Occupied(holder) = self.holders.entry(ClientKey::of(session))
            && *holder.get() == session.number
        {
            holder.remove();
        }
        if !self.successors.is_empty() {
            self.successors.remove(&session.number);
        }
    }
}
