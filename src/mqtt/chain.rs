//! How surely packets begin at some offset: the evidence in bits, against bytes that are random.

use super::decoder::Decoder;
use super::window::Window;
use super::{FieldName, Header, Health, Packet, PacketType, header::Unreadable};
use crate::limits::mqtt::DIAGNOSIS_WINDOW;

/// Enough to believe a chain at any offset: chance gives one in many terabytes.
pub const CONVINCING: u32 = 44;
/// For beginning where a write does, which few offsets do.
pub const OPENS_WRITE: u32 = 10;
/// For a packet that ends exactly where a write does.
const ENDS_WRITE: u32 = 8;
/// For a packet with nothing to check but its fixed header, such as a ping.
pub const SHORT_PACKET: u32 = 16;

/// The run of sound packets at the start of a window.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chain {
    pub bits: u32,
    /// The evidence of the first packet alone.
    pub first_bits: u32,
    /// How many packets are whole.
    pub packets: usize,
    /// Where the first packet ends, if it is whole.
    pub first_end: usize,
    pub end: ChainEnd,
}

/// What stopped the walk along a chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChainEnd {
    /// Bytes that are no sound packet.
    #[default]
    Broken,
    /// The window, inside a packet.
    Unfinished,
    /// The window, between packets.
    Flush,
    /// There was evidence enough.
    Convinced,
}

impl Chain {
    /// The evidence of a short packet that ends where a write does.
    pub const FILLS_WRITE: u32 = SHORT_PACKET + ENDS_WRITE;

    /// Walks packets from the start of `window` until it has `enough` evidence and two packets, or cannot go on.
    pub fn walk(decoder: Decoder, window: Window<'_>, enough: u32) -> Self {
        let mut chain = Self::default();
        let mut at = 0;
        chain.end = loop {
            let rest = &window.bytes[at..];
            if rest.is_empty() {
                break ChainEnd::Flush;
            }
            if chain.bits >= enough && chain.packets >= 2 {
                break ChainEnd::Convinced;
            }
            let packet = match decoder.could_open(rest).then(|| decoder.decode(rest)) {
                Some(Some(packet)) if packet.health <= Health::Doubtful => packet,
                Some(None) if Header::parse(rest) == Err(Unreadable::Incomplete) => {
                    break ChainEnd::Unfinished;
                }
                _ => break ChainEnd::Broken,
            };
            let bits = evidence(&packet);
            chain.bits += bits;
            if at == 0 {
                chain.first_bits = bits;
            }
            if packet.size > rest.len() {
                // Its end will never be seen, so what shows now is all the evidence there will be.
                let hopeless =
                    packet.size > DIAGNOSIS_WINDOW && bits < CONVINCING / 2 && rest.len() > 512;
                break if hopeless { ChainEnd::Broken } else { ChainEnd::Unfinished };
            }
            at += packet.size;
            if chain.packets == 0 {
                chain.first_end = at;
            }
            chain.packets += 1;
            chain.bits += if window.ends_write_at(at) { ENDS_WRITE } else { 0 };
        };
        chain
    }
}

fn text_evidence(len: usize) -> u32 {
    (len.min(40) * 7 / 5) as u32
}

/// For PUBLISH's header and its topic.
fn topic_evidence(topic: &[u8]) -> u32 {
    12 + text_evidence(topic.len()) + if topic.contains(&b'/') { 3 } else { 0 }
}

/// For a PUBLISH that `bytes` end in the topic of. Under a short snap length, every one does.
pub fn cut_topic_evidence(bytes: &[u8]) -> Option<u32> {
    let header = Header::parse(bytes).ok().filter(|header| header.kind == PacketType::Publish)?;
    let (len, held) = bytes[header.len..].split_first_chunk()?;
    if held.len() >= u16::from_be_bytes(*len).into() {
        return None;
    }
    // The cut may fall inside a character.
    let is_utf8 = str::from_utf8(held).err().is_none_or(|error| error.error_len().is_none());
    (is_utf8 && !held.iter().any(u8::is_ascii_control)).then(|| topic_evidence(held))
}

/// How unlikely random bytes are to decode as this packet. Zeros are common in payloads, and count for little.
fn evidence(packet: &Packet<'_>) -> u32 {
    let properties = (packet.properties_size.min(8) * 4) as u32;
    let whole = packet.bytes.len() == packet.size;
    match packet.kind {
        _ if packet.health != Health::Clean => 4,
        PacketType::Publish => packet.topic.map_or(0, |topic| {
            let json = if packet.payload.starts_with(b"{\"") { 12 } else { 0 };
            topic_evidence(topic) + json + properties
        }),
        PacketType::Connect if packet.field(FieldName::ProtocolLevel).is_some() => 64,
        _ if !whole => 0,
        PacketType::Subscribe | PacketType::Unsubscribe => {
            SHORT_PACKET + text_evidence(packet.size.saturating_sub(6))
        }
        _ => SHORT_PACKET + properties,
    }
}
