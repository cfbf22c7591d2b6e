//! The bytes at the start of a window as the receiver reads them, and what is known around them.

use std::cell::Cell;

use super::history::History;
use super::shape::{self, Shape};
use crate::limits::mqtt::{DIAGNOSIS_WINDOW, KEPT_BYTES};
use crate::mqtt::chain::{CONVINCING, Chain, ChainEnd, SHORT_PACKET};
use crate::mqtt::decoder::Decoder;
use crate::mqtt::header::Unreadable;
use crate::mqtt::window::{Urgency, Window};
use crate::mqtt::{Header, Health, Packet, PacketType};

/// How far past a packet's declared end the next one is searched for, byte by byte.
pub const SEARCH_PAST_END: usize = 256;
/// The evidence for a packet at a place that no end of a write points to: a topic of a few letters.
pub const JOINED_BITS: u32 = SHORT_PACKET + 1;
/// How many ends of writes are tried as a packet's true end.
const WRITES_TRIED: usize = 24;
/// How many places where packets begin are tried.
const STARTS_TRIED: usize = 3;
/// So many faulty packets in a row show that their lengths are right.
const FAULTY_RUN: usize = 3;
/// Fewer bytes than this at the end of a write are too few to be the start of a long packet.
const LEFT_OVER: usize = 8;
/// Trying a packet costs about as much as reading this many bytes, beside its own.
const COST_OF_A_TRY: usize = 64;

pub struct Evidence<'a> {
    pub window: Window<'a>,
    pub decoder: Decoder,
    pub urgency: Urgency,
    pub history: History,
    /// The first packet, if its header can be read.
    pub packet: Option<Packet<'a>>,
    /// Where it ends by its own length, if it is all here.
    pub end: Option<usize>,
    pub next: Next,
    /// The window begins with the stream's first byte.
    pub opens_stream: bool,
    /// How many bytes the search has read.
    cost: Cell<usize>,
}

/// What follows a whole packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Nothing,
    /// Too little to tell.
    Unclear,
    SoundPacket,
    /// Packets with faults in their fields, and the right lengths.
    FaultyPackets,
    Garbage,
}

impl Next {
    pub fn is_packet(self) -> bool {
        matches!(self, Self::SoundPacket | Self::FaultyPackets)
    }
}

/// An offset at which a packet may really end.
#[derive(Clone, Copy, Debug)]
pub struct Boundary {
    pub at: usize,
    pub ends_write: bool,
    /// Nothing is held after it.
    pub last: bool,
    /// The sound packets that begin there, if any do.
    pub followed: Option<Chain>,
}

impl Boundary {
    /// Whether packets follow it, or the sender's last write ends there.
    pub fn lines_up(&self) -> bool {
        self.followed.is_some() || (self.last && self.ends_write)
    }

    /// Whether two packets or more follow it.
    pub fn is_well_followed(&self) -> bool {
        self.followed.is_some_and(|chain| chain.packets >= 2)
    }
}

impl<'a> Evidence<'a> {
    pub fn new(
        window: Window<'a>,
        mut decoder: Decoder,
        urgency: Urgency,
        history: History,
    ) -> Self {
        let packet = decoder.decode(window.head());
        let end = packet.and_then(|packet| window.end_of(packet.size));
        if let Some(connect) = packet.filter(|packet| packet.kind == PacketType::Connect) {
            // What follows a CONNECT speaks its version, even if CONNECT itself is broken.
            decoder.reading.learn(&connect);
        }
        let (next, opens_stream, cost) = (Next::Nothing, false, Cell::new(0));
        let mut evidence =
            Self { window, decoder, urgency, history, packet, end, next, opens_stream, cost };
        evidence.next = end.map_or(Next::Nothing, |end| evidence.what_follows(end));
        evidence
    }

    /// Applies `question` to the evidence for the bytes from `offset` on.
    pub fn ask_at(&self, offset: usize, question: fn(&Self) -> bool) -> bool {
        let later = Self::new(self.window.after(offset), self.decoder, self.urgency, self.history);
        let answer = question(&later);
        self.spend(later.cost());
        answer
    }

    /// Counts one try that reads `bytes`.
    pub fn spend(&self, bytes: usize) {
        self.cost.update(|cost| cost + COST_OF_A_TRY + bytes);
    }

    pub fn cost(&self) -> usize {
        self.cost.get()
    }

    fn what_follows(&self, end: usize) -> Next {
        let rest = &self.window.bytes[end..];
        let is_left_over =
            |at| (end + 1..end + LEFT_OVER).contains(&at) && self.boundary(at).followed.is_some();
        match (self.decoder.decode(rest), Header::parse(rest)) {
            _ if rest.is_empty() => Next::Nothing,
            (Some(next), _) if next.health > Health::Doubtful => {
                match self.faulty_packets_begin_at(end) {
                    true => Next::FaultyPackets,
                    false => Next::Garbage,
                }
            }
            (Some(next), _) if next.size <= rest.len() || next.payload_size.is_some() => {
                Next::SoundPacket
            }
            (None, Err(Unreadable::ReservedType | Unreadable::FifthLengthByte)) => Next::Garbage,
            _ if !self.decoder.could_open(rest) || self.window.write_ends().any(is_left_over) => {
                Next::Garbage
            }
            _ => Next::Unclear,
        }
    }

    /// Whether the packets from `at` on each end where they say, whatever is wrong inside them.
    fn faulty_packets_begin_at(&self, mut at: usize) -> bool {
        let Self { window, decoder, .. } = self;
        for count in 0..FAULTY_RUN {
            let rest = &window.bytes[at..];
            let Some(packet) = decoder.decode(rest) else {
                return count > 0 && (rest.is_empty() || decoder.could_open(rest));
            };
            let fields_fit = packet.health < Health::Broken && decoder.could_open(rest);
            let repeats_first = self
                .packet
                .is_some_and(|first| first.bytes[0] == rest[0] && first.health == packet.health);
            if !(fields_fit || repeats_first) || shape::begins_with_text(rest) {
                return false;
            }
            at += packet.size;
            if at > window.len() {
                return count > 0 || packet.topic.is_some_and(|topic| !topic.is_empty());
            }
            if packet.health == Health::Clean || window.ends_write_at(at) {
                return true;
            }
        }
        true
    }

    /// The first packet's health. Bytes that cannot begin one are broken.
    pub fn health(&self) -> Health {
        match (self.packet, Header::parse(self.window.bytes)) {
            // MQTT 3.1 allows odd flags, and would let any text begin a packet.
            (Some(packet), _)
                if self.end.is_none() && !self.decoder.could_open(&packet.bytes[..1]) =>
            {
                packet.health.max(Health::Invalid)
            }
            (Some(packet), _) => packet.health,
            (None, Err(Unreadable::Incomplete)) if self.could_be_packet() => Health::Clean,
            (None, _) => Health::Broken,
        }
    }

    /// Whether the first packet breaks the specification.
    pub fn is_faulty(&self) -> bool {
        self.health() > Health::Doubtful
    }

    pub fn could_be_packet(&self) -> bool {
        self.decoder.could_open(self.window.bytes)
    }

    pub fn is_kind(&self, kind: PacketType) -> bool {
        self.packet.is_some_and(|packet| packet.kind == kind)
    }

    /// Where the payload begins, if the first packet is a PUBLISH that can be read so far.
    pub fn payload_start(&self) -> Option<usize> {
        self.packet.and_then(|packet| Some(packet.size - packet.payload_size?))
    }

    /// How much of the first packet's payload lies before `end`.
    pub fn payload_before(&self, end: usize) -> usize {
        self.payload_start().map_or(0, |start| (end + self.window.hole.len).saturating_sub(start))
    }

    /// Whether the first packet ends where a write does, or where another packet begins.
    pub fn lines_up(&self) -> bool {
        self.end.is_some_and(|end| self.next.is_packet() || self.window.ends_write_at(end))
    }

    /// Whether the first packet ends where it says, and that is unlikely to be chance.
    pub fn has_true_length(&self) -> bool {
        let window = &self.window;
        let fills_write = |end| {
            window.opens_write
                && window.ends_write_at(end)
                && shape::text(&window.bytes[..end]).is_none()
        };
        self.lines_up()
            && (self.health() < Health::Broken
                || self.could_be_packet()
                || self.end.is_some_and(fills_write))
    }

    /// Whether so much follows an early end that it cannot be one packet written into the first.
    pub fn confirms_early_end(&self, early: Boundary) -> bool {
        let is_past = |chain: Chain| {
            self.end.is_some_and(|end| end + chain.first_end + SEARCH_PAST_END <= self.window.len())
        };
        early.is_well_followed()
            || early.followed.is_some_and(|chain| chain.packets > 0 && is_past(chain))
    }

    /// Whether more bytes are worth waiting for, when those here settle nothing.
    pub fn can_wait(&self) -> bool {
        let mid_write = !self.window.ends_write_at(self.window.len());
        self.window.len() < DIAGNOSIS_WINDOW
            && (self.urgency == Urgency::Open || (self.urgency == Urgency::Paused && mid_write))
    }

    pub fn boundary(&self, at: usize) -> Boundary {
        let Self { window, decoder, .. } = self;
        let (ends_write, last) = (window.ends_write_at(at), at == window.len());
        let could_open = at >= window.hole.at && decoder.could_open(&window.bytes[at..]);
        let chain = could_open.then(|| {
            self.spend(0);
            Chain::walk(*decoder, window.after(at), CONVINCING)
        });
        let followed = chain.filter(|chain| match chain.end {
            _ if self.repeats_its_start(at, chain) => true,
            ChainEnd::Broken => {
                chain.bits >= CONVINCING
                    || (ends_write && chain.packets > 0 && chain.first_bits > SHORT_PACKET)
            }
            _ if ends_write => chain.bits >= SHORT_PACKET,
            _ => chain.bits >= Chain::FILLS_WRITE,
        });
        Boundary { at, ends_write, last, followed }
    }

    /// Whether the first packet has gone wrong, and one like it begins at `at`. A sender with a wrong length
    /// in every packet never gives a chain of sound ones.
    fn repeats_its_start(&self, at: usize, chain: &Chain) -> bool {
        let Some(first) = self.packet.filter(|_| self.next == Next::Garbage) else { return false };
        self.decoder.decode(&self.window.bytes[at..]).is_some_and(|later| {
            let has_same_topic =
                later.topic.is_some_and(|topic| !topic.is_empty()) && later.topic == first.topic;
            later.kind == first.kind && (has_same_topic || chain.first_bits >= JOINED_BITS)
        })
    }

    /// The places where the first packet may really end, in order. `likely` ones are tried in any case.
    pub fn boundaries(&self, likely: &[usize]) -> Vec<Boundary> {
        let window = &self.window;
        let mut searched =
            self.end.unwrap_or(window.len()).saturating_add(SEARCH_PAST_END).min(window.len());
        // A sound packet that ends in its place is not searched further than every command holds it.
        if self.lines_up() && !self.is_faulty() && self.end > Some(KEPT_BYTES) {
            searched = KEPT_BYTES;
        }
        let offsets = window.hole.at.max(1)..searched;
        self.spend(offsets.len());
        let starts = offsets
            .filter(|&at| self.decoder.could_open(&window.bytes[at..]))
            .map(|at| self.boundary(at));
        let mut found: Vec<_> =
            starts.filter(|it| it.followed.is_some()).take(STARTS_TRIED).collect();
        let mut writes = window.write_ends().filter(|&at| at > 0).map(|at| self.boundary(at));
        found.extend(writes.by_ref().take(WRITES_TRIED));
        found.extend(writes.filter(Boundary::lines_up).take(STARTS_TRIED));
        let likely = likely.iter().filter(|&&at| at <= window.len()).map(|&at| self.boundary(at));
        found.extend(
            likely.filter(|it| it.ends_write || it.followed.is_some() || Some(it.at) == self.end),
        );
        found.retain(|it| it.at >= window.hole.at);
        found.sort_by_key(|it| it.at);
        found.dedup_by_key(|it| it.at);
        found
    }

    /// The first places before `end` where a packet with a topic begins, for when TCP has joined the writes.
    pub fn packets_within(&self, end: usize) -> impl Iterator<Item = usize> {
        let Self { window, decoder, .. } = *self;
        let end = end.min(window.head().len()).min(KEPT_BYTES);
        self.spend(end);
        let begins_packet = move |&at: &usize| {
            decoder.could_open(&window.head()[at..])
                && Chain::walk(decoder, window.after(at), 0).first_bits >= JOINED_BITS
        };
        (1..end).filter(begins_packet).take(STARTS_TRIED)
    }

    /// The payload of `packet` if it were to end at `end`: the bytes before the hole, and those after it.
    pub fn payload_of(&self, packet: &Packet<'_>, end: usize) -> Option<[&'a [u8]; 2]> {
        let Window { bytes, hole, .. } = self.window;
        let start = (end + hole.len).checked_sub(packet.payload_size?)?;
        let split = if hole.len > 0 { hole.at } else { end };
        Some([bytes.get(start..split)?, bytes.get(split..end)?])
    }

    /// The shape of `packet`, if it were to end at `end`.
    pub fn shape(&self, packet: &Packet<'_>, end: usize) -> Shape {
        match self.payload_of(packet, end) {
            _ if packet.kind != PacketType::Publish => Shape::Whole,
            Some([head, tail]) if self.window.hole.len > 0 => Shape::of_ends(head, tail),
            Some([payload, _]) => {
                self.spend(payload.len().min(shape::LONGEST_PARSED));
                Shape::of(payload)
            }
            None => Shape::Binary,
        }
    }

    /// The shape of the first packet as the receiver reads it, if it can read it.
    pub fn shape_as_read(&self) -> Option<Shape> {
        let packet = self.packet.filter(|packet| packet.health < Health::Broken)?;
        Some(self.shape(&packet, self.end?))
    }

    /// `broker`, `client`, or `receiver` where the sender is unknown.
    pub fn receiver(&self) -> &'static str {
        self.decoder.sender.map_or("receiver", |sender| sender.peer().noun())
    }
}
