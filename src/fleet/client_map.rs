//! What is remembered of each client from one connection to the next.

use std::hash::Hash;
use std::net::IpAddr;
use std::rc::Rc;

use hashbrown::HashMap;

use crate::connection::Session;
use crate::limits::fleet::REMEMBERED_CLIENTS;
use crate::model::{Elapsed, Time};

/// A client id on one broker. A client without an id is known by its address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClientKey {
    broker: IpAddr,
    id: Result<Rc<[u8]>, IpAddr>,
}

impl ClientKey {
    pub fn of(session: &Session) -> Self {
        let id = session.own_id().cloned().ok_or(session.client.ip());
        Self { broker: session.server.ip(), id }
    }

    /// Whoever connects from the session's address, under any client id.
    pub fn of_address(session: &Session) -> Self {
        Self { broker: session.server.ip(), id: Err(session.client.ip()) }
    }
}

/// A value for each client, until it expires.
pub struct ClientMap<V, K = ClientKey> {
    /// With when each expires.
    values: HashMap<K, (V, Time)>,
    /// Expired values are dropped when there are this many, so that the cost for each insertion stays constant.
    purge_at: usize,
    has_overflowed: bool,
}

impl<V, K> Default for ClientMap<V, K> {
    fn default() -> Self {
        Self { values: HashMap::default(), purge_at: 0, has_overflowed: false }
    }
}

impl<V, K: Hash + Eq> ClientMap<V, K> {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn get(&self, key: &K, now: Time) -> Option<&V> {
        self.values.get(key).filter(|(_, expires)| now <= *expires).map(|(value, _)| value)
    }

    pub fn take(&mut self, key: &K, now: Time) -> Option<V> {
        self.values.remove(key).filter(|(_, expires)| now <= *expires).map(|(value, _)| value)
    }

    /// Keeps `value` for `lifetime` from `now`.
    pub fn insert(&mut self, key: K, value: V, now: Time, lifetime: Elapsed) {
        if self.values.len() >= self.purge_at {
            self.values.retain(|_, (_, expires)| now <= *expires);
            if self.values.len() >= REMEMBERED_CLIENTS {
                let mut times: Vec<_> = self.values.values().map(|(_, expires)| *expires).collect();
                let median = *times.select_nth_unstable(REMEMBERED_CLIENTS / 2).1;
                self.values.retain(|_, (_, expires)| *expires > median);
                self.has_overflowed = true;
            }
            self.purge_at = self.values.len() * 3 / 2 + 1024;
        }
        self.values.insert(key, (value, now + lifetime));
    }

    /// What the bound has cost since the last call, if anything.
    pub fn take_limit_reached(&mut self) -> Option<&'static str> {
        std::mem::take(&mut self.has_overflowed).then_some(
            "there are too many clients to remember, so a fault that spans connections may be missed",
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_expire_and_take_no_room_then() {
        let mut map = ClientMap::<u32, u32>::default();
        let at = |second: u32| Time(0) + Elapsed::seconds(second.into());
        (0..100_000).for_each(|n| map.insert(n, n, at(n), Elapsed::seconds(10)));
        assert_eq!(map.get(&99_995, at(100_000)), Some(&99_995));
        assert_eq!(map.take(&99_995, at(100_006)), None);
        assert!(map.values.len() < 2000);
    }
}
