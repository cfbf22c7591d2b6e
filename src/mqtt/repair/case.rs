//! The evidence about the bytes at the start of a window.

use super::Habits;
use super::shape::Shape;
use crate::limits::mqtt::DIAGNOSIS_WINDOW;
use crate::mqtt::chain::{CONVINCING, Chain, ChainEnd, Lens};
use crate::mqtt::header::Unreadable;
use crate::mqtt::window::{Urgency, Window};
use crate::mqtt::{Header, Health, Packet, PacketType};

/// How far past a packet's declared end the next one is searched for, byte by byte.
const SEARCH_PAST_END: usize = 256;
/// How many places are tried as a packet's true end.
const ENDS_TRIED: usize = 24;

/// The bytes as the receiver reads them, and what is known around them.
pub struct Case<'a> {
    pub window: Window<'a>,
    pub lens: Lens,
    pub urgency: Urgency,
    pub habits: Habits,
    /// The first packet, if its header can be read.
    pub literal: Option<Packet<'a>>,
    /// Where it ends, if it is all here.
    pub end: Option<usize>,
    /// What follows it.
    pub outlook: Outlook,
    pub opens_stream: bool,
}

/// What follows a whole packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    Nothing,
    /// Too little to tell.
    Unclear,
    Sound,
    Wrong,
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

    /// Whether so much follows that it cannot be one packet written into another.
    pub fn is_well_followed(&self) -> bool {
        self.followed.is_some_and(|chain| chain.packets >= 2)
    }
}

impl<'a> Case<'a> {
    pub fn new(window: Window<'a>, lens: Lens, urgency: Urgency, habits: Habits) -> Self {
        let literal = lens.decode(window.head());
        let end = literal.and_then(|packet| window.end_of(packet.size));
        let mut lens = lens;
        if let Some(connect) = literal.filter(|packet| packet.kind == PacketType::Connect) {
            // What follows a CONNECT speaks its version, even if CONNECT itself is broken.
            lens.reading.learn(&connect);
        }
        let outlook = end.map_or(Outlook::Nothing, |end| outlook(&window.bytes[end..], lens));
        let mut case =
            Self { window, lens, urgency, habits, literal, end, outlook, opens_stream: false };
        // A few bytes that end their write, with a packet of its own after them, began nothing.
        let is_left_over = |end: usize| {
            window
                .write_ends()
                .any(|at| (end + 1..end + 8).contains(&at) && case.boundary(at).followed.is_some())
        };
        if outlook == Outlook::Unclear && end.is_some_and(is_left_over) {
            case.outlook = Outlook::Wrong;
        }
        case
    }

    pub fn placed(self, opens_stream: bool) -> Self {
        Self { opens_stream, ..self }
    }

    /// The case for the bytes from `offset` on.
    pub fn at(&self, offset: usize) -> Self {
        Self::new(self.window.after(offset), self.lens, self.urgency, self.habits)
    }

    /// The literal packet's health. Bytes that cannot begin one are broken.
    pub fn health(&self) -> Health {
        match (self.literal, Header::parse(self.window.bytes)) {
            // MQTT 3.1 allows odd flags, and would let any text begin a packet.
            (Some(packet), _)
                if self.end.is_none() && !self.lens.could_open(&packet.bytes[..1]) =>
            {
                packet.health.max(Health::Invalid)
            }
            (Some(packet), _) => packet.health,
            (None, Err(Unreadable::Incomplete)) if self.lens.could_open(self.window.bytes) => {
                Health::Clean
            }
            (None, _) => Health::Broken,
        }
    }

    /// Whether the literal packet ends where a write does, or where a sound packet begins.
    pub fn lines_up(&self) -> bool {
        self.end.is_some_and(|end| self.outlook == Outlook::Sound || self.window.ends_write_at(end))
    }

    /// Whether a write inside the first packet may begin another, which is still coming.
    /// To pass on the first now would count those bytes twice, if it proves to have ended earlier.
    pub fn may_end_in_another_packet(&self) -> bool {
        let Some(end) = self.end.filter(|_| self.outlook != Outlook::Sound) else { return false };
        let is_begun = |at| {
            let chain = self.lens.chain(self.window.after(at), CONVINCING);
            chain.end == ChainEnd::Unfinished && chain.packets == 0
        };
        let inside = self.window.hole.at.max(2)..end;
        self.window.write_ends().any(|at| inside.contains(&at) && is_begun(at))
    }

    /// Whether more bytes are worth waiting for, when those here settle nothing.
    pub fn can_wait(&self) -> bool {
        let mid_write = !self.window.ends_write_at(self.window.len());
        self.window.len() < DIAGNOSIS_WINDOW
            && (self.urgency == Urgency::Open || (self.urgency == Urgency::Paused && mid_write))
    }

    pub fn boundary(&self, at: usize) -> Boundary {
        let (ends_write, last) = (self.window.ends_write_at(at), at == self.window.len());
        let could_open =
            at >= self.window.hole.at && self.lens.could_open(&self.window.bytes[at..]);
        let chain = could_open.then(|| self.lens.chain(self.window.after(at), CONVINCING));
        let followed = chain.filter(|chain| match chain.end {
            ChainEnd::Broken => {
                chain.bits >= CONVINCING
                    || (ends_write && chain.packets > 0 && chain.first_bits > 16)
            }
            _ => chain.bits >= if ends_write { 16 } else { 24 },
        });
        Boundary { at, ends_write, last, followed }
    }

    /// The places where the first packet may really end, in order. `likely` ones are tried in any case.
    pub fn boundaries(&self, likely: &[usize]) -> Vec<Boundary> {
        let window = &self.window;
        let searched =
            self.end.unwrap_or(window.len()).saturating_add(SEARCH_PAST_END).min(window.len());
        let openings = (window.hole.at.max(1)..searched)
            .filter(|&at| self.lens.could_open(&window.bytes[at..]));
        let mut found: Vec<_> = openings
            .map(|at| self.boundary(at))
            .filter(|it| it.followed.is_some())
            .take(3)
            .collect();
        let mut writes = window.write_ends().filter(|&at| at > 0).map(|at| self.boundary(at));
        found.extend(writes.by_ref().take(ENDS_TRIED));
        found.extend(writes.filter(Boundary::lines_up).take(3));
        let likely = likely.iter().filter(|&&at| at <= window.len()).map(|&at| self.boundary(at));
        found.extend(
            likely.filter(|it| it.ends_write || it.followed.is_some() || Some(it.at) == self.end),
        );
        found.retain(|it| it.at >= window.hole.at);
        found.sort_by_key(|it| it.at);
        found.dedup_by_key(|it| it.at);
        found
    }

    /// The shape of `packet`, if it were to end at `end`.
    pub fn shape(&self, packet: &Packet<'_>, end: usize) -> Shape {
        let Window { bytes, hole, .. } = self.window;
        match packet.payload_size {
            _ if packet.kind != PacketType::Publish => Shape::Whole,
            Some(size) if hole.len > 0 => {
                match (end + hole.len).checked_sub(size).filter(|&start| start <= hole.at) {
                    Some(start) => Shape::of_ends(&bytes[start..hole.at], &bytes[hole.at..end]),
                    None => Shape::Binary,
                }
            }
            Some(size) => {
                end.checked_sub(size).map_or(Shape::Binary, |start| Shape::of(&bytes[start..end]))
            }
            None => Shape::Binary,
        }
    }

    /// The shape of the packet as the receiver reads it, if it can read it.
    pub fn literal_shape(&self) -> Option<Shape> {
        let (packet, end) =
            self.literal.zip(self.end).filter(|(packet, _)| packet.health < Health::Broken)?;
        Some(self.shape(&packet, end))
    }

    /// `broker`, `client`, or `receiver` where the sender is unknown.
    pub fn receiver(&self) -> &'static str {
        self.lens.sender.map_or("receiver", |sender| sender.peer().noun())
    }
}

fn outlook(rest: &[u8], lens: Lens) -> Outlook {
    match (lens.decode(rest), Header::parse(rest)) {
        _ if rest.is_empty() => Outlook::Nothing,
        (Some(next), _) if next.health > Health::Doubtful => Outlook::Wrong,
        (Some(next), _) if next.size <= rest.len() || next.payload_size.is_some() => Outlook::Sound,
        (None, Err(Unreadable::ReservedType | Unreadable::FifthLengthByte)) => Outlook::Wrong,
        _ if lens.could_open(rest) => Outlook::Unclear,
        _ => Outlook::Wrong,
    }
}
