//! The fixed header and variable-length integers.

use super::PacketType;

/// The most that four length bytes can say.
pub const MAX_REMAINING_LENGTH: usize = 268_435_455;

/// Why a header or an integer cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// More bytes are needed.
    Incomplete,
    /// The fourth length byte promises a fifth.
    FifthLengthByte,
    /// Packet type 0.
    ReservedType,
}

/// A packet's first byte and Remaining Length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: PacketType,
    pub flags: u8,
    /// The header's own length: 2 to 5.
    pub len: usize,
    pub remaining: usize,
}

impl Header {
    /// The most bytes that one takes.
    pub const LONGEST: usize = 5;

    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        let (&first, rest) = bytes.split_first().ok_or(Unreadable::Incomplete)?;
        let kind = PacketType::of(first).ok_or(Unreadable::ReservedType)?;
        let (remaining, width) = read_varint(rest)?;
        Ok(Self { kind, flags: first & 0x0f, len: 1 + width, remaining })
    }

    /// The whole packet's length.
    pub const fn size(&self) -> usize {
        self.len + self.remaining
    }
}

/// The value and the width of the variable-length integer that opens `bytes`.
#[inline]
pub fn read_varint(bytes: &[u8]) -> Result<(usize, usize), Unreadable> {
    let mut value = 0;
    for index in 0..4 {
        let byte = *bytes.get(index).ok_or(Unreadable::Incomplete)?;
        value |= usize::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Ok((value, index + 1));
        }
    }
    Err(Unreadable::FifthLengthByte)
}

/// The value of bytes that are a Remaining Length, and cannot be the start of a packet.
pub fn lone_length(bytes: &[u8]) -> Option<usize> {
    let (value, _) = read_varint(bytes).ok()?;
    let flags_are_wrong =
        PacketType::of(bytes[0])?.fixed_flags().is_some_and(|flags| flags != bytes[0] & 0x0f);
    (bytes.len() > 1 && varint(value) == bytes && flags_are_wrong).then_some(value)
}

/// The shortest encoding of `value`.
pub fn varint(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(4);
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_round_trip_at_every_width() {
        assert_eq!(read_varint(&[0xc1, 0x02]), Ok((321, 2)));
        for (value, width) in
            [(0, 1), (127, 1), (128, 2), (16_383, 2), (16_384, 3), (MAX_REMAINING_LENGTH, 4)]
        {
            assert_eq!(read_varint(&varint(value)), Ok((value, width)));
        }
    }

    #[test]
    fn unreadable_headers_say_why() {
        assert_eq!(Header::parse(&[0x30, 0x80]), Err(Unreadable::Incomplete));
        assert_eq!(
            Header::parse(&[0x30, 0xff, 0xff, 0xff, 0xff]),
            Err(Unreadable::FifthLengthByte)
        );
        assert_eq!(Header::parse(&[0x0a]), Err(Unreadable::ReservedType));
    }
}
