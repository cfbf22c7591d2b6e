//! Mistakes that leave a legal PUBLISH. They show in its payload, and in the sender doing it again.

use super::case::Case;
use super::edit::{self, Edit};
use super::layout::Layout;
use super::shape::{self, Shape};
use crate::mqtt::{Mistake, Packet, PacketType};

/// The points of suspicion at which a mistake is named.
const CONVINCED: u8 = 6;
/// An honest counter may skip this far, where other packets or connections draw on it too.
const COUNTER_STEP: u16 = 16;
/// A sender with a wrong topic length is found out long before its identifiers get this far.
const EARLY_IDS: u16 = 0x0800;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What one sender's packets have shown so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// The last packet identifier, as the receiver saw it.
    last_id: u16,
    /// The first two bytes of the last payload at QoS 0 that was looked at.
    last_prefix: Option<u16>,
    /// The mistake that the latest packets hint at, with its points.
    hunch: Option<(Mistake, u8)>,
    /// The mistakes that it is known to make.
    known: u16,
}

impl Habits {
    pub fn include(self, mistake: Mistake) -> bool {
        self.known & 1 << mistake as u16 != 0
    }

    pub fn add(&mut self, mistake: Mistake) {
        self.known |= 1 << mistake as u16;
    }

    /// The cheap signs, one of which each of these mistakes leaves.
    #[inline]
    pub fn deserve_a_look(&self, packet: &Packet<'_>) -> bool {
        let Some(topic) = packet.topic else { return false };
        let id_is_text =
            packet.id.is_some_and(|id| {
                id >= 0x2000 && id.to_be_bytes()[0] < 0x7f && !self.continues_counter(id)
            }) || packet.id.is_some_and(|id| id >= 0x2000 && packet.payload.first() == Some(&b'.'));
        match packet.payload {
            [b'{', b'"', ..] => false,
            [first, second, third, ..] if *first < b' ' || *second < b' ' => {
                id_is_text || is_printable(*third) || *third == 0
            }
            [0, second] => is_printable(*second),
            _ => {
                id_is_text
                    || !topic.is_ascii()
                    || topic.iter().rev().take(2).any(|byte| matches!(byte, b'{' | b'['))
            }
        }
    }

    /// Takes note of a packet with nothing odd about it.
    #[inline]
    pub fn note_honest(&mut self, packet: &Packet<'_>) {
        if packet.kind == PacketType::Publish {
            self.last_id = packet.id.unwrap_or(self.last_id);
            // A packet at another QoS says nothing about the code that writes identifiers.
            self.hunch = self.hunch.filter(|&(mistake, _)| match mistake {
                Mistake::MissingPacketId => packet.id.is_none(),
                Mistake::PacketIdOnQos0 => packet.id.is_some(),
                _ => false,
            });
        }
    }

    fn continues_counter(&self, id: u16) -> bool {
        (1..=COUNTER_STEP).contains(&id.wrapping_sub(self.last_id))
    }

    /// What the sender of a clean PUBLISH meant, once the evidence is enough.
    pub fn inspect(&mut self, case: &Case<'_>, packet: &Packet<'_>) -> Option<Layout> {
        let hint = self.deserve_a_look(packet).then(|| self.hint(case, packet)).flatten();
        let Some((layout, mistake, points)) = hint else {
            self.note_honest(packet);
            return None;
        };
        self.last_id = packet.id.unwrap_or(self.last_id);
        let earlier = self.hunch.filter(|hunch| hunch.0 == mistake).map_or(0, |hunch| hunch.1);
        self.hunch = Some((mistake, earlier.saturating_add(points)));
        (earlier.saturating_add(points) >= CONVINCED || self.include(mistake)).then_some(layout)
    }

    fn hint(&mut self, case: &Case<'_>, packet: &Packet<'_>) -> Option<(Layout, Mistake, u8)> {
        let before = case.literal_shape().filter(|&shape| shape != Shape::Whole)?;
        let after_topic = 2 + packet.topic?.len();
        let mut edits = Vec::new();
        if before == Shape::Binary {
            // Random bytes are turned down here, before anything is built.
            shape::text(
                &packet.payload
                    [packet.payload.len().saturating_sub(4).max(1).min(packet.payload.len())..],
            )
            .or_else(|| {
                shape::text(packet.payload.last_chunk::<1>().filter(|_| packet.payload.len() <= 6)?)
            })?;
        }
        match packet.id {
            Some(_) => edits.push(Edit::insert_id(after_topic)),
            None if before == Shape::Binary && packet.payload.len() > 2 => {
                edits.push(Edit::remove_id(after_topic))
            }
            None => {}
        }
        if before == Shape::Binary && !packet.version.has_properties() {
            edits.extend(edit::without_properties(packet));
        }
        edits.extend(edit::string_lengths(packet));
        let layouts = edits.into_iter().filter_map(|edit| Layout::edited(case, edit));
        let scored: Vec<_> = layouts
            .filter(|layout| layout.shape >= Shape::Text)
            .filter_map(|layout| {
                let mistake = layout.edit.as_ref()?.mistake;
                let points = self.points(packet, before, &layout, layout.edit.as_ref()?)?;
                Some((layout, mistake, points))
            })
            .collect();
        self.last_prefix = (packet.payload.len() >= 2).then(|| prefix(packet, after_topic));
        let hunch = self.hunch.map(|hunch| hunch.0);
        scored.into_iter().rev().max_by_key(|(layout, mistake, points)| {
            (layout.shape, hunch == Some(*mistake), *points)
        })
    }

    /// How strongly one packet speaks for an edit. `None` rules the edit out, and 0 only keeps a streak alive.
    fn points(
        &self,
        packet: &Packet<'_>,
        before: Shape,
        layout: &Layout,
        edit: &Edit,
    ) -> Option<u8> {
        let after = layout.shape;
        let rest = packet.payload.len().saturating_add_signed(edit.growth());
        // A few bytes of a binary reading, such as a float, are often text by chance.
        let weight = match (after, rest) {
            (Shape::Whole, _) | (Shape::Scalar, 3..) | (_, 8..) => Some(3),
            (Shape::Scalar, 2) if packet.payload.last().is_some_and(u8::is_ascii_alphabetic) => {
                Some(3)
            }
            (_, 5..) => Some(1),
            (_, 2..) => Some(0),
            _ => None,
        };
        let prefix = prefix(packet, 2 + packet.topic?.len());
        let is_length_prefix = opens_with_its_length(packet.payload);
        let suspected = matches!(self.hunch, Some((mistake, 1..)) if mistake == edit.mistake);
        match edit.mistake {
            Mistake::MissingPacketId => self.points_for_missing_id(packet, before, after),
            Mistake::PacketIdOnQos0 if is_length_prefix && !self.counts_on(prefix) => None,
            Mistake::PacketIdOnQos0 if !self.counts_on(prefix) => weight.and(Some(0)),
            Mistake::PacketIdOnQos0 if is_length_prefix && !suspected => Some(0),
            Mistake::PacketIdOnQos0 if after == Shape::Whole => Some(CONVINCED),
            Mistake::PacketIdOnQos0 => weight,
            Mistake::UnexpectedPropertyLength => weight.filter(|_| !is_length_prefix),
            _ if is_length_prefix || packet.payload.starts_with(BYTE_ORDER_MARK) => None,
            _ if packet.id.is_some_and(|id| id >= 0x2000 && self.continues_counter(id)) => None,
            _ => points_for_topic_length(packet, before, after, edit),
        }
    }

    fn counts_on(&self, prefix: u16) -> bool {
        self.last_prefix.is_some_and(|last| (1..=COUNTER_STEP).contains(&prefix.wrapping_sub(last)))
    }

    fn points_for_missing_id(
        &self,
        packet: &Packet<'_>,
        before: Shape,
        after: Shape,
    ) -> Option<u8> {
        let id = packet.id?;
        let jumps = id != self.last_id && !self.continues_counter(id);
        let is_retry = packet.flags & 0b1000 != 0;
        let stump = matches!(packet.payload, [b'.', b'0'..=b'9', ..]);
        Some(match after {
            Shape::Whole => CONVINCED,
            Shape::Scalar if stump && jumps => CONVINCED,
            Shape::Scalar if stump => 3,
            // Two letters that complete a word, such as `on` or `tr` + `ue`.
            Shape::Scalar
                if !shape::is_number(&id.to_be_bytes()[1..]) && id.to_be_bytes()[1] != b'.' =>
            {
                if before == Shape::Empty {
                    3
                } else {
                    CONVINCED
                }
            }
            Shape::Scalar => 2 * u8::from(jumps),
            // The same words, sent again, give the same two letters.
            _ if id == self.last_id && !is_retry && is_start_of_word(id.to_be_bytes()) => 3,
            _ if id.to_be_bytes().iter().all(u8::is_ascii_alphanumeric) => u8::from(jumps),
            _ => return self.include(Mistake::MissingPacketId).then_some(0),
        })
    }
}

fn points_for_topic_length(
    packet: &Packet<'_>,
    before: Shape,
    after: Shape,
    edit: &Edit,
) -> Option<u8> {
    let topic = packet.topic?;
    let meant = usize::from(u16::from_be_bytes(*edit.splices.first()?.with.first_chunk()?));
    // The identifier's low byte then opens the payload, and its high byte is a letter of the topic.
    let shifted_id = before == Shape::Binary
        && packet.id.is_some_and(|id| is_printable(id.to_be_bytes()[0]))
        && prefix(packet, 2 + meant) < EARLY_IDS;
    let rest = (packet.payload.len() + topic.len()).saturating_sub(meant);
    let telling = rest >= if after == Shape::Scalar { 2 } else { 8 };
    let convincing = match (edit.exact, after) {
        (true, Shape::Whole) => {
            edit.mistake == Mistake::LengthInCharacters
                && (packet.id.is_none() || prefix(packet, 2 + meant) < EARLY_IDS)
        }
        // The last few bytes of a binary payload are often text by chance.
        (true, _) if shifted_id && !telling => return Some(2),
        (true, _) if shifted_id => true,
        (false, Shape::Whole) => meant < topic.len() || shifted_id,
        (false, Shape::Scalar) => {
            shifted_id && packet.payload.len() >= 4 && packet.id.is_some_and(|id| id & 0xff == 0)
        }
        _ => false,
    };
    (convincing && after > before).then_some(CONVINCED)
}

/// Some formats put the length of a text before it: in 8 or 16 bits, or as protobuf's first field.
fn opens_with_its_length(payload: &[u8]) -> bool {
    match *payload {
        [first, second, ref rest @ ..] => {
            usize::from(u16::from_be_bytes([first, second])) == rest.len()
                || usize::from(first) == rest.len() + 1
                || (first == 0x0a && usize::from(second) == rest.len())
        }
        _ => false,
    }
}

const fn is_start_of_word([first, second]: [u8; 2]) -> bool {
    first.is_ascii_alphabetic() && second.is_ascii_lowercase()
}

/// The two bytes after the topic.
fn prefix(packet: &Packet<'_>, after_topic: usize) -> u16 {
    let header = crate::mqtt::Header::parse(packet.bytes).map_or(0, |header| header.len);
    packet
        .bytes
        .get(header + after_topic..)
        .and_then(<[u8]>::first_chunk)
        .map_or(0, |&bytes| u16::from_be_bytes(bytes))
}

const fn is_printable(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}
