//! What the framer concludes about bytes that are wrong.

use super::{Examined, Excerpt, FaultKind, FieldName, PacketType, Version};
use crate::model::Origin;

/// A known mistake of an encoder, or of the code that writes to the socket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each has a rule that explains it")]
pub enum Mistake {
    LengthEncoding,
    LengthIncludesHeader,
    LengthMismatch,
    LengthInCharacters,
    StringLength,
    MissingPacketId,
    PacketIdOnQos0,
    MissingPropertyLength,
    UnexpectedPropertyLength,
    ShortWrite,
    InterleavedWrite,
    StrayBytes,
    Unfinished,
    WrongProtocol,
}

/// Why bytes are wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The sender's mistake is known.
    Mistake(Mistake),
    /// Only the fault in the packet is.
    Fault(FaultKind),
}

/// One thing wrong with a stream.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub cause: Cause,
    pub packet: Option<PacketType>,
    pub topic: Option<Vec<u8>>,
    pub field: Option<FieldName>,
    pub version: Version,
    /// The segment with the first bad byte.
    pub origin: Origin,
    /// The bytes prove a breach. Otherwise they are legal as sent, and probably not what was meant.
    pub proven: bool,
    /// The bytes are a fair answer to what the peer sent.
    pub blames_peer: bool,
    pub message: String,
    pub details: Vec<String>,
    pub excerpt: Excerpt,
    /// How many bytes the framer was given before those of the excerpt, modulo 2³².
    pub position: Option<u32>,
    /// The faults that the receiver met because of a mistake.
    pub symptoms: Vec<(FaultKind, FieldName)>,
}

impl Diagnosis {
    /// The bytes that it shows.
    pub fn examined(&self) -> Option<Examined<'_>> {
        let sent = &self.excerpt.sent;
        Some(Examined { position: self.position?, bytes: &sent.bytes, masked: &sent.masked })
    }
}
