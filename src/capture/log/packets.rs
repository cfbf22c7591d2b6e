//! The little that a log's reader must know of MQTT: where packets begin, and who sends which.

use crate::model::Side;
use crate::mqtt::{Header, PacketType, Version};

/// Whether bytes begin with CONNECT, however wrong its lengths and flags are.
pub fn opens_connect(bytes: &[u8]) -> bool {
    let names_protocol = |it: &[u8]| it.eq_ignore_ascii_case(b"MQTT") || it == b"MQIs";
    bytes.first().is_some_and(|first| first >> 4 == 1)
        && bytes[..bytes.len().min(12)].windows(4).any(names_protocol)
}

/// Whether bytes are exactly one packet, or begin a CONNECT. Other bytes seldom are.
pub fn is_packet(bytes: &[u8]) -> bool {
    opens_connect(bytes)
        || Header::parse(bytes)
            .is_ok_and(|it| it.size() == bytes.len() && (it.remaining > 0 || bytes[0] >= 0xc0))
}

/// Whether bytes could be the start of a packet.
pub fn may_open_packet(bytes: &[u8]) -> bool {
    let has_sound_flags = |&first: &u8| {
        PacketType::of(first)
            .is_some_and(|kind| kind.fixed_flags().is_none_or(|flags| flags == first & 0x0f))
    };
    is_packet(bytes) || bytes.first().is_some_and(has_sound_flags)
}

/// The only side that sends packets with this first byte.
pub fn sole_sender(first_byte: u8) -> Option<Side> {
    PacketType::of(first_byte)?.only_sender(Version::V5)
}

/// Follows a stream from one fixed header to the next. It trusts the lengths, so it is only a guide.
#[derive(Clone, Default)]
pub struct Boundaries {
    header: Vec<u8>,
    /// Bytes of the current packet's body that are still to come.
    remaining: usize,
}

impl Boundaries {
    pub fn is_between_packets(&self) -> bool {
        self.header.is_empty() && self.remaining == 0
    }

    pub fn remaining(&self) -> usize {
        self.remaining
    }

    /// Takes bytes up to the end of the current packet, and says how many.
    pub fn take(&mut self, bytes: &[u8]) -> usize {
        let mut taken = 0;
        while self.remaining == 0
            && let Some(&byte) = bytes.get(taken)
        {
            self.header.push(byte);
            taken += 1;
            let header = Header::parse(&self.header);
            if header.is_ok() || self.header.len() == Header::LONGEST || self.header[0] < 0x10 {
                self.header.clear();
                self.remaining = header.map_or(0, |it| it.remaining);
                break;
            }
        }
        let body = self.remaining.min(bytes.len() - taken);
        self.remaining -= body;
        taken + body
    }

    /// Passes over bytes that are not known.
    pub fn skip(&mut self, len: usize) {
        self.header.clear();
        self.remaining = self.remaining.saturating_sub(len);
    }
}
