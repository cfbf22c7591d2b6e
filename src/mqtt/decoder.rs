//! Decodes the packets of one direction, as the version that its connection seems to speak.

use super::header::Unreadable;
use super::{Header, Packet, PacketType, Reading};
use crate::model::Side;

/// The bytes that a packet can begin with. A table, since branches on random bytes cost more than decoding.
const OPENERS: [bool; 256] = {
    let (mut openers, mut first) = ([false; 256], 0x10);
    while first < 256 {
        let flags = first as u8 & 0x0f;
        openers[first] = match PacketType::of(first as u8).unwrap().fixed_flags() {
            // MQTT 3.1 may set DUP where it sets QoS 1.
            Some(fixed) => flags == fixed || (fixed != 0 && flags & 0x07 == fixed),
            None => true,
        };
        first += 1;
    }
    openers
};

#[derive(Clone, Copy, Debug)]
pub struct Decoder {
    pub reading: Reading,
    pub sender: Option<Side>,
}

impl Decoder {
    pub fn decode(self, bytes: &[u8]) -> Option<Packet<'_>> {
        self.reading.decode(bytes, self.sender)
    }

    /// Whether a packet could begin with these bytes. A quick test that turns down most offsets.
    pub fn could_open(self, bytes: &[u8]) -> bool {
        let Some(&first) = bytes.first().filter(|&&first| OPENERS[usize::from(first)]) else {
            return false;
        };
        match (PacketType::of(first), Header::parse(bytes)) {
            // A real topic is under 1,024 bytes, so its length begins with a byte that text never has.
            (Some(PacketType::Publish), Ok(header)) => {
                bytes.get(header.len).is_none_or(|&high| high < 4)
            }
            (Some(PacketType::Publish), Err(why)) => why == Unreadable::Incomplete,
            _ => true,
        }
    }
}
