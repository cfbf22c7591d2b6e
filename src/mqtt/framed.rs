//! A packet as it was found in a stream.

use std::ops::Range;

use super::decode::decode_into;
use super::header::{Header, read_varint};
use super::window::Window;
use super::{Dialect, Examined, Login, Packet, PacketType, Reading, Version};
use crate::model::{Origin, Seq, Time};

/// A packet, and what the capture holds of it.
#[derive(Clone, Copy, Debug)]
pub struct Framed<'a> {
    /// The packet, with secrets masked. After a repair, what the sender meant.
    pub packet: Packet<'a>,
    /// The connection's version, as far as it is known by now.
    pub version: Option<Version>,
    /// It is a PUBLISH whose version is a guess, and the other version would give it another payload.
    pub version_guessed: bool,
    /// The segment with its first byte. `sent` is that of the segment with its last.
    pub origin: Origin,
    /// When its last byte was captured.
    pub finished: Time,
    /// The bytes that it took in the stream. Differs from `packet.size` only after a repair.
    pub size: usize,
    /// How many of those are in no captured datagram.
    pub missed: usize,
    /// The capture holds only a part of it.
    pub partial: bool,
    /// It was sent with a mistake, which a finding names.
    pub repaired: bool,
    /// The bytes of `packet` that are masked.
    pub masked: &'a [Range<usize>],
    /// How many bytes its framer was given before it, modulo 2³².
    pub(crate) position: u32,
    /// What a CONNECT or an AUTH offered, before it was masked.
    pub(crate) login: Option<&'a Login>,
    /// PUBLISH's payload as it was sent, if it had tokens masked and nothing else.
    pub(crate) unmasked: Option<Unmasked<'a>>,
}

/// Bytes with secrets in them. They are for a decoder that masks what it makes of them.
#[derive(Clone, Copy)]
pub struct Unmasked<'a>(pub &'a [u8]);

impl std::fmt::Debug for Unmasked<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Unmasked")
    }
}

/// The lengths of PUBLISH's parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PublishSizes {
    pub topic: usize,
    pub properties: usize,
    /// Absent if a length before it is not in the capture.
    pub payload: Option<usize>,
}

impl<'a> Framed<'a> {
    /// A place to decode into.
    pub(crate) const BLANK: Self = Self {
        packet: Packet::BLANK,
        version: None,
        version_guessed: false,
        origin: Origin { frame: 0, time: Time(0), sent: Seq(0), heard: Seq(0) },
        finished: Time(0),
        size: 0,
        missed: 0,
        partial: false,
        repaired: false,
        masked: &[],
        position: 0,
        login: None,
        unmasked: None,
    };

    /// The packet that takes the first `end` bytes of a window.
    pub(super) fn at(packet: &Packet<'a>, window: &Window<'_>, end: usize) -> Self {
        let mut framed = Self { packet: *packet, ..Self::BLANK };
        framed.place(window, end);
        framed
    }

    /// Whether its bytes are whole, and neither corrected nor masked.
    #[inline]
    pub(crate) fn is_as_sent(&self) -> bool {
        !self.partial && !self.repaired && self.masked.is_empty() && self.size == self.packet.size
    }

    /// Decodes a copy of the bytes of such a packet.
    #[inline]
    pub(crate) fn read_again(&mut self, bytes: &'a [u8], dialect: Dialect) {
        decode_into(&mut self.packet, bytes, dialect);
        self.size = self.packet.size;
    }

    /// Notes that its packet takes the first `end` bytes of a window.
    #[inline(always)]
    pub(super) fn place(&mut self, window: &Window<'_>, end: usize) {
        let (first, last) = match window.marks {
            [only] => (only.origin, only.origin),
            _ => (window.origin_at(0), window.origin_before(end)),
        };
        (self.origin, self.finished) = (Origin { sent: last.sent, ..first }, last.time);
        (self.size, self.missed, self.partial) =
            (self.packet.size, window.hole.missed, window.hole.lost);
    }

    /// Notes what is known of the connection's version.
    pub(super) fn note_version(&mut self, reading: Reading) {
        let packet = &self.packet;
        self.version = reading.version();
        // Every PUBLISH of MQTT 5 with a topic is also one of 3.1.1, whose payload begins with the properties.
        self.version_guessed = matches!(reading, Reading::Leaning(0..))
            && packet.kind == PacketType::Publish
            && packet.topic.is_none_or(|topic| !topic.is_empty())
            && (packet.version.has_properties() || self.partial && packet.payload.is_empty());
    }

    /// Its bytes, unless they are a correction of those that were sent.
    pub(crate) fn examined(&self) -> Option<Examined<'a>> {
        let Self { position, masked, .. } = *self;
        (!self.repaired).then_some(Examined { position, bytes: self.packet.bytes, masked })
    }

    /// The length of PUBLISH's payload as it was sent: zero for other packets, and where the capture does not tell.
    pub fn payload_size(&self) -> usize {
        self.publish_sizes().payload.unwrap_or(0)
    }

    /// The lengths that a PUBLISH declares, even if the capture ends inside the fields that they count.
    #[inline]
    pub(crate) fn publish_sizes(&self) -> PublishSizes {
        let packet = &self.packet;
        match packet.payload_size {
            None if self.partial && packet.kind == PacketType::Publish => {
                declared_sizes(packet).unwrap_or_default()
            }
            payload => PublishSizes {
                topic: packet.topic.map_or(0, <[u8]>::len),
                properties: packet.properties_size,
                payload,
            },
        }
    }
}

fn declared_sizes(packet: &Packet<'_>) -> Option<PublishSizes> {
    let header = Header::parse(packet.bytes).ok()?;
    let topic = usize::from(u16::from_be_bytes(*packet.bytes[header.len..].first_chunk()?));
    let after_id = header.len + 2 + topic + if packet.qos() > 0 { 2 } else { 0 };
    let left = header.size().checked_sub(after_id)?;
    if !packet.version.has_properties() {
        return Some(PublishSizes { topic, properties: 0, payload: Some(left) });
    }
    Some(match read_varint(packet.bytes.get(after_id..).unwrap_or_default()) {
        Ok((properties, width)) => {
            PublishSizes { topic, properties, payload: Some(left.checked_sub(width + properties)?) }
        }
        Err(_) => PublishSizes { topic, properties: 0, payload: None },
    })
}
