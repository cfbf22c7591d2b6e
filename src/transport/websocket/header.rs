//! A frame's header, and how to find one in bytes that begin anywhere.

use crate::limits::transport::{FRAME_GUESSES, FRAMES_TO_CONFIRM};
use crate::model::Side;
use crate::transport::context::Context;
use crate::transport::prefix::Match;

pub const LONGEST_HEADER: usize = 14;
/// The first byte of a binary message in one frame, which is how nearly all MQTT travels.
const WHOLE_BINARY: u8 = 0x82;
/// The same, of a message in fragments.
const FIRST_FRAGMENT: u8 = 0x02;
const COMPRESSED: u8 = 0x40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Continuation,
    Text,
    Binary,
    Close,
    /// A ping or a pong.
    Heartbeat,
}

impl Opcode {
    pub fn is_control(self) -> bool {
        matches!(self, Self::Close | Self::Heartbeat)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub opcode: Opcode,
    /// The frame ends its message.
    pub last: bool,
    pub compressed: bool,
    pub mask: Option<[u8; 4]>,
    pub len: usize,
    pub payload_len: u64,
}

impl Header {
    pub fn parse(bytes: &[u8]) -> Match<Self> {
        let &[first, second, ..] = bytes else { return Match::Maybe };
        // The two reserved bits that no extension in use sets are matched along with the opcode.
        let opcode = match first & 0x3f {
            0 => Opcode::Continuation,
            1 => Opcode::Text,
            2 => Opcode::Binary,
            8 => Opcode::Close,
            9 | 10 => Opcode::Heartbeat,
            _ => return Match::No,
        };
        let (last, compressed, masked) =
            (first & 0x80 != 0, first & COMPRESSED != 0, second & 0x80 != 0);
        let (short_len, extended) = match second & 0x7f {
            126 => (0, 2),
            127 => (0, 8),
            len => (u64::from(len), 0),
        };
        if opcode.is_control() && (!last || compressed || extended > 0) {
            return Match::No;
        }
        let len = 2 + extended + if masked { 4 } else { 0 };
        let Some(rest) = bytes.get(2..len) else { return Match::Maybe };
        let payload_len =
            rest[..extended].iter().fold(short_len, |sum, &byte| sum << 8 | u64::from(byte));
        if payload_len > u32::MAX.into() {
            return Match::No;
        }
        Match::Yes(Self {
            opcode,
            last,
            compressed,
            mask: rest[extended..].try_into().ok(),
            len,
            payload_len,
        })
    }

    /// Only clients mask.
    pub fn sender(&self) -> Side {
        if self.mask.is_some() { Side::Client } else { Side::Server }
    }

    /// Appends the bytes that lie `offset` into the payload, unmasked.
    pub fn unmask(&self, offset: u64, bytes: &[u8], unmasked: &mut Vec<u8>) {
        let start = unmasked.len();
        unmasked.extend_from_slice(bytes);
        let Some(mut mask) = self.mask else { return };
        mask.rotate_left((offset % 4) as usize);
        let (words, rest) = unmasked[start..].as_chunks_mut::<4>();
        for word in words {
            *word = (u32::from_ne_bytes(*word) ^ u32::from_ne_bytes(mask)).to_ne_bytes();
        }
        rest.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
    }
}

/// The frames that `side` would have sent, if a frame begins `bytes`. The last may run past their end.
fn frames(mut bytes: &[u8], side: Side) -> impl Iterator<Item = Option<(Header, &[u8])>> {
    let next = move || match Header::parse(bytes) {
        Match::Yes(header) if header.sender() == side => {
            let rest = &bytes[header.len..];
            let payload;
            (payload, bytes) = rest.split_at(rest.len().min(header.payload_len as usize));
            Some(Some((header, payload)))
        }
        _ if bytes.is_empty() => None,
        _ => Some(None),
    };
    std::iter::from_fn(next).take(FRAMES_TO_CONFIRM)
}

/// Who sent `bytes`, if they begin with binary frames that hold MQTT.
#[inline]
pub fn sender_of_mqtt_frames(bytes: &[u8], context: &Context) -> Option<Side> {
    let &[WHOLE_BINARY | FIRST_FRAGMENT, second, ..] = bytes else { return None };
    let side = if second & 0x80 == 0 { Side::Server } else { Side::Client };
    if !frames(bytes, side).all(|frame| frame.is_some()) {
        return None;
    }
    let mut stream = Vec::new();
    for (header, payload) in
        frames(bytes, side).flatten().filter(|(header, _)| !header.opcode.is_control())
    {
        // Chance gives a short frame that runs past the end far more often than a sender does.
        if stream.is_empty()
            && header.payload_len < 126
            && payload.len() < header.payload_len as usize
        {
            return None;
        }
        header.unmask(0, payload, &mut stream);
    }
    let frame_len = frames(bytes, side).flatten().next()?.0.payload_len;
    let is_mqtt = || (context.looks_like_mqtt)(&stream) || begins_long_publish(&stream, frame_len);
    (!stream.is_empty() && is_mqtt()).then_some(side)
}

/// Whether `stream` is the start of a PUBLISH that goes on in later segments. A short topic is too little
/// to tell MQTT from chance by itself, but it is enough behind a frame's header.
fn begins_long_publish(stream: &[u8], frame_len: u64) -> bool {
    let [0x30..=0x3d, rest @ ..] = stream else { return false };
    let Some(last) = rest.iter().take(4).position(|byte| byte & 0x80 == 0) else { return false };
    let (digits, body) = rest.split_at(last + 1);
    let body_len = digits.iter().rfold(0, |sum, digit| sum << 7 | usize::from(digit & 0x7f));
    let Some((&topic_len, after)) = body.split_first_chunk() else { return false };
    let topic = after.get(..u16::from_be_bytes(topic_len).into());
    body.len() < body_len
        && match topic.map(str::from_utf8) {
            // With a topic alias the topic is empty, so only the lengths can be checked.
            Some(Ok("")) => (1 + digits.len() + body_len) as u64 == frame_len,
            Some(Ok(topic)) => !topic.contains(char::is_control),
            _ => false,
        }
}

/// Whether whole messages from `side` fill the bytes exactly.
fn are_whole_frames(bytes: &[u8], side: Side) -> bool {
    let is_whole = |(header, payload): (Header, &[u8])| {
        header.last && payload.len() as u64 == header.payload_len
    };
    frames(bytes, side).all(|frame| frame.is_some_and(is_whole))
}

/// The same, beginning with a binary message. That is all there is to go by where the message
/// is compressed, or is only a piece of a packet.
pub fn are_binary_frames(bytes: &[u8], side: Side) -> bool {
    bytes.first().is_some_and(|first| first & !COMPRESSED == WHOLE_BINARY)
        && are_whole_frames(bytes, side)
}

/// Where the next frame from `side` begins, in bytes that begin anywhere.
pub fn find_frame(bytes: &[u8], side: Side, context: &Context) -> Option<usize> {
    if are_whole_frames(bytes, side) || sender_of_mqtt_frames(bytes, context) == Some(side) {
        return Some(0);
    }
    let mut guesses = memchr::memchr_iter(WHOLE_BINARY, bytes).take(FRAME_GUESSES);
    guesses.find(|&at| sender_of_mqtt_frames(&bytes[at..], context) == Some(side))
}
