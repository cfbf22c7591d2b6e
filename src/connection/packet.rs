//! One packet, with what the connection knows about it.

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::FixedState;

use super::evidence::Span;
use crate::model::{Origin, Side};
use crate::mqtt::{Framed, Health, Packet, PacketType};

/// How much of a payload tells one message from another, with its length and topic.
const HASHED_BYTES: usize = 64;

/// Equal for a request and its copies, on any connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    pub topic: u32,
    pub content: u32,
}

impl Fingerprint {
    #[inline(always)]
    pub fn of_message(topic: &[u8], payload: &[u8], payload_size: usize) -> Self {
        let start = &payload[..payload.len().min(HASHED_BYTES)];
        Self { topic: hash(topic, 0), content: hash(start, payload_size) }
    }

    #[inline(always)]
    fn of(packet: &Packet<'_>, topic: Option<&[u8]>) -> Self {
        match packet.kind {
            PacketType::Publish => Self::of_message(
                topic.unwrap_or_default(),
                packet.payload,
                packet.payload_size.unwrap_or(0),
            ),
            // The first byte is left out, for its DUP flag.
            PacketType::Subscribe | PacketType::Unsubscribe => {
                Self { topic: 0, content: hash(&packet.bytes[1..], 0) }
            }
            _ => Self::default(),
        }
    }
}

/// The same in every run, so that results are too.
#[inline(always)]
fn hash(bytes: &[u8], seed: usize) -> u32 {
    let mut hasher = FixedState::with_seed(seed as u64).build_hasher();
    hasher.write(bytes);
    hasher.finish() as u32
}

pub struct PacketContext<'a> {
    pub sender: Side,
    pub framed: &'a Framed<'a>,
    pub packet: &'a Packet<'a>,
    pub origin: Origin,
    pub span: Span,
    /// PUBLISH's topic, with an alias resolved.
    pub topic: Option<&'a [u8]>,
    pub fingerprint: Fingerprint,
}

impl<'a> PacketContext<'a> {
    /// Unless it `is_judged` by the rules, only a packet that may be sent again needs a fingerprint.
    #[inline(always)]
    pub fn new(
        sender: Side,
        framed: &'a Framed<'a>,
        span: Span,
        topic: Option<&'a [u8]>,
        is_judged: bool,
    ) -> Self {
        let (packet, origin) = (&framed.packet, framed.origin);
        let fingerprint = match is_judged || packet.id.is_some() {
            true => Fingerprint::of(packet, topic),
            false => Fingerprint::default(),
        };
        Self { sender, framed, packet, origin, span, topic, fingerprint }
    }

    pub fn kind(&self) -> PacketType {
        self.packet.kind
    }

    /// Its identifier, unless that is the forbidden 0.
    pub fn id(&self) -> Option<u16> {
        self.packet.id.filter(|&id| id != 0)
    }

    /// Whether its sender may send packets of its type.
    pub fn is_from_right_side(&self) -> bool {
        self.kind().only_sender(self.packet.version) != Some(self.sender.peer())
    }

    /// Whether what is held of it is as it was sent.
    pub fn is_intact(&self) -> bool {
        !self.framed.partial && !self.framed.repaired
    }

    /// Whether every field is at hand, as it was sent, so that the absence of one means something.
    pub fn is_complete(&self) -> bool {
        let packet = self.packet;
        self.is_intact() && packet.bytes.len() == packet.size && packet.health < Health::Broken
    }

    /// The topic of a PUBLISH that its receiver reads as its sender meant it.
    pub fn sound_topic(&self) -> Option<&'a [u8]> {
        self.topic.filter(|_| self.packet.health == Health::Clean && !self.framed.repaired)
    }
}
