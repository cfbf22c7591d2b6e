//! Joins the legs of a connection that the capture holds before and after address translation.
//!
//! A NAT rewrites addresses and ports, and leaves sequence numbers and payload alone. So two connections are legs of
//! one when their first payloads have the same bytes at the same sequence and acknowledgement numbers. An equal SYN
//! proves less, because identical devices pick the same initial sequence number. Loss or reordering can make two legs
//! begin with different payloads from the broker, so the client's first one is compared too.

mod recent;

use hashbrown::HashMap;
use recent::Recent;

use super::feed::Stored;

use crate::connection::SKEW;
use crate::limits::net::COPY_WITHIN;
use crate::limits::pipeline::{CONNECTIONS, FORWARDED_WITHIN, LINGER, RECENT_STARTS, ROUTER_QUEUE};
use crate::model::digest;
use crate::model::{BySide, Elapsed, Goodbye, Segment, Seq, Side, TcpFlags, Time};
use crate::net::ConnectionKey;
use crate::tcp::Connection;

/// How much of two first payloads is compared. Offload cuts the legs differently, but never shorter than this.
const COMPARED: usize = 512;

/// Marks the number of a leg that is seen after a router, which need not have changed the addresses.
pub const DOWNSTREAM: u8 = 0x80;

/// A connection as another leg refers to it.
#[derive(Clone, Copy)]
pub struct Original {
    pub key: ConnectionKey,
    pub hash: u32,
    /// The two keys list the client in different places.
    pub is_flipped: bool,
}

/// How far a connection that has carried no payload seems to be a leg of another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resemblance {
    None,
    /// Its SYN has the same numbers.
    SameNumbers,
    /// Its SYN also came as a router would forward it.
    Forwarded,
}

/// The SYN or the first payload of a connection.
struct Start {
    stored: Stored,
    payload: Sample,
}

/// Enough of a payload to know it again.
#[derive(Default)]
struct Sample {
    head: [u8; 32],
    len: usize,
    digest: u64,
}

impl Sample {
    fn of(payload: &[u8]) -> Self {
        let compared = &payload[..payload.len().min(COMPARED)];
        let mut head = [0; 32];
        let len = compared.len().min(head.len());
        head[..len].copy_from_slice(&compared[..len]);
        Self { head, len: compared.len(), digest: digest(compared) }
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let common = self.len.min(other.len).min(self.head.len());
        match self.len == other.len {
            true => self.digest == other.digest,
            false => self.head[..common] == other.head[..common],
        }
    }
}

/// What a start is looked up by.
#[derive(Hash)]
enum Position {
    Syn(Seq, Seq),
    AtPayload(Seq, Seq),
    /// Where both directions stand after the payload, the lower number first.
    AfterPayload(u32, u32),
}

impl Position {
    fn after(seq: Seq, ack: Seq) -> Self {
        Self::AfterPayload(seq.0.min(ack.0), seq.0.max(ack.0))
    }
}

/// A further leg of a connection.
#[derive(Clone, Copy)]
pub struct Leg {
    pub original: Original,
    /// Tells it from the connection's other legs. The original's is 0.
    pub number: u8,
    last_seen: Time,
}

#[derive(Default)]
pub struct Translations {
    starts: Recent<Start, RECENT_STARTS>,
    legs: HashMap<ConnectionKey, Leg>,
    last_number: u8,
    tidy_at: usize,
}

impl Translations {
    /// The connection that began with the same SYN as this one a moment ago, and how alike the two are.
    pub fn same_syn(
        &mut self,
        stored: &Stored,
        syn: &Segment<'_>,
    ) -> Option<(Original, Resemblance)> {
        let key = digest(Position::Syn(syn.seq, syn.ack));
        let found = self.start_at(key, stored, syn).and_then(|Start { stored: first, .. }| {
            let (earlier, delay) = (first.headers.segment(&[]), delay(first, syn)?);
            let same_sender = first.headers.addresses().0 == stored.headers.addresses().0;
            let limit =
                if same_sender || syn.ttl < earlier.ttl { COPY_WITHIN } else { FORWARDED_WITHIN };
            let is_forwarded =
                syn.ip_id == earlier.ip_id && syn.ttl <= earlier.ttl && delay < limit;
            let resemblance =
                if is_forwarded { Resemblance::Forwarded } else { Resemblance::SameNumbers };
            Some((original(first, stored, true), resemblance))
        });
        self.starts.insert([key; 2], Start { stored: *stored, payload: Sample::default() });
        found
    }

    /// The connection that has just shown this very payload.
    pub fn copy_of(&self, stored: &Stored, segment: &Segment<'_>) -> Option<Original> {
        let key = digest(Position::AtPayload(segment.seq, segment.ack));
        let start = self.start_at(key, stored, segment)?;
        delay(&start.stored, segment)?;
        let is_copy = start.payload.agrees_with(&Sample::of(segment.payload));
        is_copy.then(|| original(&start.stored, stored, true))
    }

    /// The connection of which this one is a leg, judged by its first payload.
    pub fn same_payload(&self, stored: &Stored, segment: &Segment<'_>) -> Option<Original> {
        if let Some(original) = self.copy_of(stored, segment) {
            return Some(original);
        }
        let start_at = |position| self.start_at(digest(position), stored, segment);
        // A tap with two clocks shows the answer first, and dropped this leg's copy of it.
        if let Some(Start { stored: answer, .. }) =
            start_at(Position::AtPayload(segment.ack, segment.seq + segment.payload_len))
            && (Elapsed::ZERO..SKEW).contains(&(segment.time - answer.headers.segment(&[]).time))
        {
            return Some(original(answer, stored, false));
        }
        // The capture began between two copies of a segment, or dropped one of them.
        let first = &start_at(Position::after(segment.seq, segment.ack))?.stored;
        Some(original(first, stored, first.headers.segment(&[]).ack == segment.ack))
    }

    /// Keeps a connection's first payload, for its other legs to find.
    pub fn remember_payload(&mut self, stored: &Stored, segment: &Segment<'_>) {
        let (seq, ack) = (segment.seq, segment.ack);
        let keys = [Position::AtPayload(seq, ack), Position::after(seq + segment.payload_len, ack)];
        self.starts.insert(
            keys.map(digest),
            Start { stored: *stored, payload: Sample::of(segment.payload) },
        );
    }

    /// The start of another connection under `key`.
    fn start_at(&self, key: u64, stored: &Stored, segment: &Segment<'_>) -> Option<&Start> {
        let start = self.starts.get(key)?;
        let (theirs, ours) = (&start.stored.headers, &stored.headers);
        let (from, to) = ours.addresses();
        // Equal addresses in two tunnels are two connections, unless a router lies between the tunnels.
        let is_untranslated = [(from, to), (to, from)].contains(&theirs.addresses());
        let is_routed = theirs.segment(&[]).ttl != segment.ttl;
        (theirs.connection_key().0 != ours.connection_key().0 && (is_routed || !is_untranslated))
            .then_some(start)
    }

    /// Makes the connection under `key` a leg of `original`.
    pub fn join(&mut self, key: ConnectionKey, original: Original, now: Time) {
        self.legs.remove(&original.key);
        self.last_number = self.last_number % (DOWNSTREAM - 1) + 1;
        if self.legs.len() < CONNECTIONS {
            self.legs.insert(key, Leg { original, number: self.last_number, last_seen: now });
        }
    }

    /// The leg that has this key, if it is one.
    pub fn leg(&mut self, key: &ConnectionKey, now: Time) -> Option<Leg> {
        let leg = self.legs.get_mut(key)?;
        leg.last_seen = now;
        Some(*leg)
    }

    /// Says that a connection of its own has taken this key.
    pub fn separate(&mut self, key: &ConnectionKey) {
        if !self.legs.is_empty() {
            self.legs.remove(key);
        }
    }

    /// Forgets the idle legs of connections that are over, whenever the legs have doubled in number.
    pub fn tidy(&mut self, now: Time, is_followed: impl Fn(&Original) -> bool) {
        if self.legs.len() > self.tidy_at {
            let is_busy = |leg: &Leg| (Elapsed::ZERO..LINGER).contains(&(now - leg.last_seen));
            self.legs.retain(|_, leg| is_busy(leg) || is_followed(&leg.original));
            self.tidy_at = RECENT_STARTS.max(2 * self.legs.len());
        }
    }
}

/// The connection of `first`, as that of `second` refers to it. The two segments may have the same sender.
fn original(first: &Stored, second: &Stored, same_sender: bool) -> Original {
    let ((key, forward), (_, second_forward)) =
        (first.headers.connection_key(), second.headers.connection_key());
    Original { key, hash: first.hash, is_flipped: (forward == second_forward) != same_sender }
}

/// The time between two segments, if it is short enough for one to be a copy of the other.
fn delay(first: &Stored, second: &Segment<'_>) -> Option<Elapsed> {
    let first = first.headers.segment(&[]);
    let delay = (second.time - first.time).max(first.time - second.time);
    // A router lowers the TTL, and may queue the segment or wait for ARP.
    let is_routed = first.ttl != second.ttl;
    (delay <= if is_routed { ROUTER_QUEUE } else { COPY_WITHIN }).then_some(delay)
}

/// For each direction of a connection, the leg that it is read from: the one that shows new bytes first.
///
/// All that this leg repeats is a true retransmission. Another leg counts only where it shows more,
/// so the legs need not cut the stream into the same segments.
#[derive(Default)]
pub struct Leading(BySide<u8>);

impl Leading {
    /// Whether a segment on this leg counts.
    #[inline(always)]
    pub fn accepts(
        &mut self,
        leg: u8,
        side: Side,
        segment: &Segment<'_>,
        tcp: &Connection,
    ) -> bool {
        if self.0[side] != leg && is_new(side, segment, tcp) {
            self.0[side] = leg;
        }
        self.0[side] == leg
    }
}

#[cold]
fn is_new(side: Side, segment: &Segment<'_>, tcp: &Connection) -> bool {
    let link = tcp.link();
    let (own, peer, has) =
        (&link.ends[side], &link.ends[side.peer()], |flag| segment.flags.has(flag));
    let end = segment.seq + segment.payload_len;
    tcp.awaits(side, segment)
        || segment.payload_len > 0 && own.sent.is_none_or(|sent| end - sent > 0)
        || has(TcpFlags::ACK) && !has(TcpFlags::RST) && !peer.got_through(segment.ack)
        || has(TcpFlags::FIN) && own.goodbye.is_none()
        || has(TcpFlags::RST) && own.goodbye != Some(Goodbye::Reset)
}
