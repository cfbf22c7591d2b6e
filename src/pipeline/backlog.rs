//! Keeps what looks like MQTT on an unknown port, until another connection's CONNECT shows that a broker is there.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use hashbrown::HashMap;

use super::feed::Stored;
use crate::limits::pipeline::{BACKLOG_BYTES, BACKLOG_DOUBT_BYTES};
use crate::model::Segment;
use crate::mqtt::looks_like_mqtt;
use crate::net::ConnectionKey;

/// What a connection costs beside its segments.
const CONNECTION_BYTES: usize = 512;

/// The segments of one connection.
#[derive(Default)]
pub struct Kept {
    /// Each with the end of its payload in `payloads`.
    segments: Vec<(Stored, usize)>,
    payloads: Vec<u8>,
    /// Payload bytes since the last segment that looked like MQTT.
    doubtful: usize,
}

impl Kept {
    /// The segments in capture order.
    pub fn segments(&self) -> impl Iterator<Item = (&Stored, Segment<'_>)> {
        self.segments.iter().scan(0, |start, (stored, end)| {
            let payload = &self.payloads[std::mem::replace(start, *end)..*end];
            Some((stored, stored.headers.segment(payload)))
        })
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.segments[..]) + self.payloads.len()
    }

    fn ports(&self) -> impl Iterator<Item = u16> {
        let ends = self.segments.first().map(|(first, _)| first.headers.addresses());
        ends.into_iter().flat_map(|(from, to)| [from.port(), to.port()])
    }
}

#[derive(Default)]
pub struct Backlog {
    connections: HashMap<ConnectionKey, Kept>,
    /// Each connection is under both of its ends, since either may be the broker.
    by_end: HashMap<SocketAddr, Vec<ConnectionKey>>,
    bytes: usize,
    /// The ports of connections that were dropped for lack of room.
    dropped: BTreeSet<u16>,
}

impl Backlog {
    /// Whether it has segments of this connection.
    pub fn has(&self, key: &ConnectionKey) -> bool {
        !self.connections.is_empty() && self.connections.contains_key(key)
    }

    pub fn push(&mut self, key: ConnectionKey, stored: &Stored, payload: &[u8]) {
        if self.bytes > BACKLOG_BYTES {
            self.dropped.extend(self.connections.values().flat_map(Kept::ports));
            (self.connections, self.by_end, self.bytes) = Default::default();
        }
        let kept = self.connections.entry(key).or_insert_with(|| {
            let (from, to) = stored.headers.addresses();
            [from, to].into_iter().for_each(|end| self.by_end.entry(end).or_default().push(key));
            self.bytes += CONNECTION_BYTES;
            Kept::default()
        });
        self.bytes -= kept.bytes();
        kept.payloads.extend_from_slice(payload);
        kept.segments.push((*stored, kept.payloads.len()));
        self.bytes += kept.bytes();
        let is_sound = !payload.is_empty() && looks_like_mqtt(payload);
        kept.doubtful = if is_sound { 0 } else { kept.doubtful + payload.len() };
        if kept.doubtful > BACKLOG_DOUBT_BYTES {
            self.dropped.extend(kept.ports());
            self.remove(&key);
        }
    }

    pub fn remove(&mut self, key: &ConnectionKey) -> Option<Kept> {
        self.connections.remove(key).inspect(|kept| self.bytes -= kept.bytes())
    }

    /// Takes out the connections to a broker.
    pub fn take(&mut self, listener: SocketAddr) -> Vec<Kept> {
        let keys = self.by_end.remove(&listener).unwrap_or_default();
        keys.iter().filter_map(|key| self.remove(key)).collect()
    }

    /// Whether segments from or to this port were dropped.
    pub fn has_dropped(&self, port: u16) -> bool {
        self.dropped.contains(&port)
    }
}
