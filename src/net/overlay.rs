//! Gives both directions of a tunnelled connection one number.
//!
//! Headers cannot: GTP, MPLS and some GRE label each direction apart, a handover changes the label,
//! and a load balancer's replies use no tunnel at all. TCP's sequence numbers tie the parts together.

use std::mem;

use hashbrown::HashMap;

use super::layer::Label;
use super::tcp::Headers;
use crate::limits::net::{
    IDLE_TUNNELLED_CONNECTIONS, SYN_DATA_BYTES, TUNNEL_CHANGE_BYTES, TUNNEL_IDLE,
    TUNNELLED_CONNECTIONS, TUNNELS_PER_ADDRESS,
};
use crate::model::digest;
use crate::model::{Segment, Seq, TcpFlags, Time};

/// The number of nearly every tunnelled connection, so forgetting an idle one changes nothing.
const FIRST: u32 = 1;

/// One connection among those with the same addresses and ports. Its arrays are by direction.
struct Connection {
    number: u32,
    labels: [Option<Label>; 2],
    reached: [Option<Seq>; 2],
}

impl Connection {
    /// How far the segment's sequence numbers are from this connection's, if near enough to belong.
    fn distance(&self, segment: &Segment<'_>, direction: usize) -> Option<u32> {
        let ack = segment.flags.has(TcpFlags::ACK).then_some(segment.ack);
        let pairs =
            [self.reached[direction].zip(Some(segment.seq)), self.reached[1 - direction].zip(ack)];
        let distance =
            pairs.into_iter().flatten().map(|(known, seen)| (seen - known).unsigned_abs()).max()?;
        let limit =
            if segment.flags.has(TcpFlags::SYN) { SYN_DATA_BYTES } else { TUNNEL_CHANGE_BYTES };
        (distance <= limit).then_some(distance)
    }

    /// How well the segment fits this connection: first by label, then by sequence numbers. Lower is better.
    fn fit(
        &self,
        segment: &Segment<'_>,
        direction: usize,
        label: Option<Label>,
    ) -> Option<(u8, u32)> {
        let (own, opposite) = (self.labels[direction], self.labels[1 - direction]);
        let opens = segment.flags.has(TcpFlags::SYN) && !segment.flags.has(TcpFlags::ACK);
        let near = |rank| self.distance(segment, direction).map(|distance| (rank, distance));
        match label {
            None => near(0).filter(|&(_, distance)| !opens || distance == 0),
            Some(_) if own == label => Some((0, 0)),
            Some(_) if own.is_none() && opposite == label => Some((1, 0)),
            // Identical devices in different tunnels can pick the same port and initial sequence number.
            Some(_) if opens => None,
            Some(_) if own.is_none() => near(2),
            Some(label) => near(3).filter(|_| label.may_change),
        }
    }

    /// Makes the segment this connection's, and gives the connection's number.
    fn take(&mut self, segment: &Segment<'_>, direction: usize, label: Option<Label>) -> u32 {
        self.labels[direction] = label.or(self.labels[direction]);
        self.reached[direction] = Some(segment.seq);
        if segment.flags.has(TcpFlags::ACK) {
            self.reached[1 - direction] = Some(segment.ack);
        }
        self.number
    }
}

/// The connections by their addresses and ports. From time to time `recent` replaces `older`, so idle ones are forgotten.
#[derive(Default)]
pub struct Overlay {
    recent: HashMap<u64, Vec<Connection>>,
    older: HashMap<u64, Vec<Connection>>,
    recent_count: usize,
    recent_since: Time,
    /// Connections that were forgotten because too many others had their addresses and ports.
    pub crowded_out: u64,
}

impl Overlay {
    /// True until the first tunnel.
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty()
    }

    /// The number of the connection whose segment an ICMP error quotes.
    pub fn number_of_quoted(&self, headers: &Headers) -> u32 {
        let ((key, direction), segment) = (key_of(headers), &headers.segment(&[]));
        let known = self.recent.get(&key).or_else(|| self.older.get(&key)).into_iter().flatten();
        let near = known.filter_map(|it| Some((it.distance(segment, direction)?, it.number)));
        near.min().map_or(0, |(_, number)| number)
    }

    /// The number of the segment's tunnel. `seen_bare` says that this very datagram has just passed outside
    /// any tunnel, as on the host where one begins.
    pub fn number(&mut self, headers: Headers, label: Option<Label>, seen_bare: bool) -> u32 {
        let ((key, direction), segment) = (key_of(&headers), &headers.segment(&[]));
        if label.is_none() && !self.recent.contains_key(&key) && !self.older.contains_key(&key) {
            return 0;
        }
        if self.recent_count >= TUNNELLED_CONNECTIONS
            || segment.time - self.recent_since > TUNNEL_IDLE
                && self.recent_count >= IDLE_TUNNELLED_CONNECTIONS
        {
            self.older = mem::take(&mut self.recent);
            (self.recent_count, self.recent_since) = (0, segment.time);
        }
        let connections = self.recent.entry(key).or_insert_with(|| {
            let connections = self.older.remove(&key).unwrap_or_else(|| Vec::with_capacity(1));
            self.recent_count += connections.len();
            connections
        });
        let best = connections
            .iter()
            .enumerate()
            .filter_map(|(at, connection)| Some((connection.fit(segment, direction, label)?, at)))
            .min();
        if let Some((_, at)) = best {
            return connections[at].take(segment, direction, label);
        }
        let number = match label.filter(|_| !seen_bare) {
            None => 0,
            Some(_) if connections.is_empty() => FIRST,
            Some(label) => label.id.max(FIRST + 1),
        };
        if connections.len() == TUNNELS_PER_ADDRESS {
            connections.remove(0);
            self.crowded_out += 1;
        }
        self.recent_count += 1;
        connections
            .push_mut(Connection { number, labels: [None; 2], reached: [None; 2] })
            .take(segment, direction, label)
    }
}

/// A digest of the addresses and ports that both directions share, and the segment's direction.
fn key_of(headers: &Headers) -> (u64, usize) {
    let (from, to) = headers.addresses();
    if from < to { (digest((from, to)), 0) } else { (digest((to, from)), 1) }
}
