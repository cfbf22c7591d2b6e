//! Gives both directions of a tunnelled connection one number.
//!
//! Headers cannot: GTP, MPLS and some GRE label each direction apart, a handover changes the label,
//! and a load balancer's replies use no tunnel at all. TCP's sequence numbers tie the parts together.

use std::mem;

use ahash::AHashMap;

use super::Headers;
use super::layer::{Label, digest};
use crate::limits::net::{
    SYN_DATA_BYTES, TUNNEL_CHANGE_BYTES, TUNNELLED_CONNECTIONS, TUNNELS_PER_ADDRESS,
};
use crate::model::{Segment, Seq, TcpFlags};

/// The number of nearly every tunnelled connection, so forgetting an idle one changes nothing.
const FIRST: u32 = 1;

/// One connection among those with the same addresses and ports. Its arrays are by direction.
struct Lane {
    number: u32,
    labels: [Option<Label>; 2],
    reached: [Option<Seq>; 2],
}

impl Lane {
    /// How far the segment's sequence numbers are from this lane's, if near enough to belong.
    fn distance(&self, segment: &Segment<'_>, way: usize) -> Option<u32> {
        let ack = segment.flags.has(TcpFlags::ACK).then_some(segment.ack);
        let pairs = [self.reached[way].zip(Some(segment.seq)), self.reached[1 - way].zip(ack)];
        let distance =
            pairs.into_iter().flatten().map(|(known, seen)| (seen - known).unsigned_abs()).max()?;
        let limit =
            if segment.flags.has(TcpFlags::SYN) { SYN_DATA_BYTES } else { TUNNEL_CHANGE_BYTES };
        (distance <= limit).then_some(distance)
    }

    /// Ranks the lane as the segment's home: first by label, then by sequence numbers. Lower is better.
    fn fit(&self, segment: &Segment<'_>, way: usize, label: Option<Label>) -> Option<(u8, u32)> {
        let (own, opposite) = (self.labels[way], self.labels[1 - way]);
        let opens = segment.flags.has(TcpFlags::SYN) && !segment.flags.has(TcpFlags::ACK);
        let near = |rank| self.distance(segment, way).map(|distance| (rank, distance));
        match label {
            None => near(0).filter(|&(_, distance)| !opens || distance == 0),
            Some(_) if own == label => Some((0, 0)),
            Some(_) if own.is_none() && opposite == label => Some((1, 0)),
            // Like devices behind like routers pick the same port and even the same first number.
            Some(_) if opens => None,
            Some(_) if own.is_none() => near(2),
            Some(label) => near(3).filter(|_| label.may_change),
        }
    }

    /// Makes the segment this lane's, and gives the lane's number.
    fn take(&mut self, segment: &Segment<'_>, way: usize, label: Option<Label>) -> u32 {
        self.labels[way] = label.or(self.labels[way]);
        self.reached[way] = Some(segment.seq);
        if segment.flags.has(TcpFlags::ACK) {
            self.reached[1 - way] = Some(segment.ack);
        }
        self.number
    }
}

/// The lanes by their addresses and ports. When `recent` is full it replaces `older`.
#[derive(Default)]
pub struct Lanes {
    recent: AHashMap<u64, Vec<Lane>>,
    older: AHashMap<u64, Vec<Lane>>,
    recent_lanes: usize,
}

impl Lanes {
    /// True until the first tunnel.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty()
    }

    /// The number for `Headers::tunnel`. `seen_bare` says that this very datagram has just passed outside
    /// any tunnel, as on the host where one begins.
    pub fn number(&mut self, headers: &Headers, label: Option<Label>, seen_bare: bool) -> u32 {
        let ((from, to), segment) = (headers.addresses(), &headers.segment(&[]));
        let (key, way) = if from < to { (digest((from, to)), 0) } else { (digest((to, from)), 1) };
        if label.is_none() && !self.recent.contains_key(&key) && !self.older.contains_key(&key) {
            return 0;
        }
        if self.recent_lanes >= TUNNELLED_CONNECTIONS {
            self.older = mem::take(&mut self.recent);
            self.recent_lanes = 0;
        }
        let lanes = self.recent.entry(key).or_insert_with(|| {
            let lanes = self.older.remove(&key).unwrap_or_else(|| Vec::with_capacity(1));
            self.recent_lanes += lanes.len();
            lanes
        });
        let best = lanes
            .iter()
            .enumerate()
            .filter_map(|(at, lane)| Some((lane.fit(segment, way, label)?, at)))
            .min();
        if let Some((_, at)) = best {
            return lanes[at].take(segment, way, label);
        }
        let number = match label.filter(|_| !seen_bare) {
            None => 0,
            Some(_) if lanes.is_empty() => FIRST,
            Some(label) => label.id.max(FIRST + 1),
        };
        if lanes.len() == TUNNELS_PER_ADDRESS {
            lanes.remove(0);
        }
        self.recent_lanes += 1;
        lanes
            .push_mut(Lane { number, labels: [None; 2], reached: [None; 2] })
            .take(segment, way, label)
    }
}
