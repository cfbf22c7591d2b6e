//! What one sender's packets have shown so far.

use super::shape::{self, is_printable};
use crate::mqtt::{Mistake, Packet, PacketType};

/// A counter may skip this far, where other packets or connections draw on it too.
const COUNTER_STEP: u16 = 16;
/// Senders count from 1, and a mistake is found out long before their identifiers get this far.
pub const EARLY_IDS: u16 = 0x0800;
/// The lowest identifier whose high byte is printable.
pub const FIRST_TEXT_ID: u16 = 0x2000;

/// How strongly one legal packet speaks for a mistake. Weights add up over consecutive packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// It fits the mistake, so it keeps a suspicion alive.
    Neutral = 0,
    /// Six such packets convince.
    Slight = 1,
    /// Three do.
    Moderate = 2,
    /// Two do.
    Strong = 3,
    /// One does.
    Decisive = 6,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct History {
    /// The last packet identifier, as the receiver saw it.
    pub(super) last_id: u16,
    /// The two bytes after the topic of the last suspicious packet.
    pub(super) last_prefix: Option<u16>,
    /// The mistake that the latest packets hint at, with the sum of their weights.
    suspicion: Option<(Mistake, u8)>,
    /// The mistakes that it is known to make, a bit for each.
    known: u16,
}

/// Whether `value` could be the next that a counter gives after `last`.
pub fn counts_on(last: u16, value: u16) -> bool {
    (1..=COUNTER_STEP).contains(&value.wrapping_sub(last))
}

impl History {
    pub(super) fn has_made(self, mistake: Mistake) -> bool {
        self.known & 1 << mistake as u16 != 0
    }

    pub(super) fn add(&mut self, mistake: Mistake) {
        self.known |= 1 << mistake as u16;
    }

    /// The weight that the latest packets have gathered for a mistake, if they hint at it.
    pub(super) fn suspicion_of(self, mistake: Mistake) -> Option<u8> {
        self.suspicion.filter(|&(suspected, _)| suspected == mistake).map(|(_, sum)| sum)
    }

    /// Takes note of a packet that hints at a mistake. Returns whether the evidence is now enough.
    pub(super) fn note_hint(
        &mut self,
        packet: &Packet<'_>,
        mistake: Mistake,
        weight: Weight,
    ) -> bool {
        let sum = self.suspicion_of(mistake).unwrap_or(0).saturating_add(weight as u8);
        (self.last_id, self.suspicion) = (packet.id.unwrap_or(self.last_id), Some((mistake, sum)));
        sum >= Weight::Decisive as u8 || self.has_made(mistake)
    }

    /// Takes note of a packet with nothing odd about it.
    #[inline(always)]
    pub fn note_ordinary(&mut self, packet: &Packet<'_>) {
        if packet.kind == PacketType::Publish {
            self.last_id = packet.id.unwrap_or(self.last_id);
            // A packet at another QoS says nothing about the code that writes identifiers.
            self.suspicion = self.suspicion.filter(|&(mistake, _)| match mistake {
                Mistake::MissingPacketId => packet.id.is_none(),
                Mistake::PacketIdOnQos0 => packet.id.is_some(),
                _ => false,
            });
        }
    }

    /// Whether a legal PUBLISH looks as if its payload began a few bytes too early or too late.
    /// Every packet is asked, so this must turn down healthy traffic cheaply.
    #[inline(always)]
    pub fn is_suspicious(&self, packet: &Packet<'_>) -> bool {
        !packet.payload.starts_with(b"{\"")
            && packet.topic.is_some_and(|topic| self.begins_oddly(packet, topic))
    }

    fn begins_oddly(&self, packet: &Packet<'_>, topic: &[u8]) -> bool {
        match *packet.payload {
            _ if self.id_looks_like_text(packet) => true,
            [first, second, third, ..] if first < b' ' || second < b' ' => {
                (is_printable(third) || third == 0) && self.is_text_behind_a_field(packet.payload)
            }
            [0, second] => is_printable(second),
            _ if topic.iter().rev().take(2).any(|byte| matches!(byte, b'{' | b'[')) => true,
            // A topic whose length counts characters leaves its last bytes before the JSON.
            _ => !topic.is_ascii() && shape::opens_json_late(packet.payload, 3 * topic.len()),
        }
    }

    fn id_looks_like_text(&self, packet: &Packet<'_>) -> bool {
        packet.id.filter(|&id| id >= FIRST_TEXT_ID).is_some_and(|id| {
            (is_printable(id.to_be_bytes()[0]) && !counts_on(self.last_id, id))
                || packet.payload.first() == Some(&b'.')
        })
    }

    fn is_text_behind_a_field(&self, payload: &[u8]) -> bool {
        shape::ends_in_text(payload) && (self.known != 0 || !shape::is_protobuf(payload))
    }
}
