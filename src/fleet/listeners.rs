//! A value for each address and port that a broker listens on.

use std::net::SocketAddr;

use hashbrown::HashMap;

use crate::limits::fleet::WATCHED_LISTENERS;

/// Where a connection's listener is among them, once it has been looked up.
#[derive(Clone, Copy, Default)]
pub struct ListenerId(Option<u32>);

#[derive(Default)]
pub struct Listeners<T> {
    ids: HashMap<SocketAddr, u32>,
    values: Vec<T>,
    /// The one that was looked up last.
    latest: Option<(SocketAddr, u32)>,
}

impl<T: Default> Listeners<T> {
    /// The value for a listener. Past the bound, which only a port scan reaches, a new listener has none.
    #[inline]
    pub fn of(&mut self, listener: SocketAddr, id: &mut ListenerId) -> Option<&mut T> {
        if id.0.is_none() {
            id.0 = self.look_up(listener);
        }
        self.values.get_mut(id.0? as usize)
    }

    #[inline(never)]
    fn look_up(&mut self, listener: SocketAddr) -> Option<u32> {
        // Most captures have one listener, whose address then need not be hashed.
        if let Some((_, id)) = self.latest.filter(|&(latest, _)| latest == listener) {
            return Some(id);
        }
        let id = self.ids.get(&listener).copied().or_else(|| {
            let next = Some(self.values.len()).filter(|&len| len < WATCHED_LISTENERS)? as u32;
            self.ids.insert(listener, next);
            self.values.push(T::default());
            Some(next)
        })?;
        self.latest = Some((listener, id));
        Some(id)
    }

    /// In the order first seen.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.values.iter_mut()
    }
}
