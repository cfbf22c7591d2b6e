//! One packet under examination, with what every check needs to know around it.

use std::hash::{BuildHasher, Hasher};

use crate::model::{Origin, Side};
use crate::mqtt::{Health, Packet, PacketType};
use crate::rules::{Check, Finding, Severity};

/// How much of a payload tells one message from another, with its length and topic.
const PRINTED_BYTES: usize = 64;
/// Fixed keys, so that two runs agree. Nothing is stored under these hashes.
const PRINTS: ahash::RandomState = ahash::RandomState::with_seeds(1, 2, 3, 4);

pub struct Turn<'a> {
    pub sender: Side,
    pub packet: &'a Packet<'a>,
    pub origin: Origin,
    /// PUBLISH's topic, with an alias resolved.
    pub topic: Option<&'a [u8]>,
    /// Nothing that either side sent since the capture began is missing, misread or still undecided.
    pub unbroken: bool,
    /// That, and the capture began before the conversation did.
    pub whole: bool,
    /// What is held of the packet is as it was sent.
    pub intact: bool,
    /// Findings about this packet.
    pub findings: Vec<Finding>,
}

impl Turn<'_> {
    pub fn kind(&self) -> PacketType {
        self.packet.kind
    }

    /// Whether every field is at hand, as it was sent, so that the absence of one means something.
    pub fn is_complete(&self) -> bool {
        let packet = self.packet;
        self.intact && packet.bytes.len() == packet.size && packet.health < Health::Broken
    }

    /// Blames this packet's sender.
    #[cold]
    pub fn blame(&mut self, check: Check, message: String) -> &mut Finding {
        let mut finding =
            Finding::new(check, Some(self.sender), self.origin, message).about(self.kind());
        finding.topic = self.topic.map(<[u8]>::to_vec);
        self.findings.push_mut(finding)
    }

    /// Blames this packet's sender, where an innocent explanation survives.
    #[cold]
    pub fn warn(&mut self, check: Check, message: String) -> &mut Finding {
        self.accuse(false, check, message)
    }

    /// [`blame`](Self::blame) if `proven`, and otherwise [`warn`](Self::warn).
    #[cold]
    pub fn accuse(&mut self, proven: bool, check: Check, message: String) -> &mut Finding {
        let finding = self.blame(check, message);
        if !proven {
            finding.severity = finding.severity.min(Severity::Warning);
        }
        finding
    }

    /// Says that a bound was hit at this packet, and what that costs.
    #[cold]
    pub fn limit_reached(&mut self, message: &str) {
        self.findings.push(Finding::new(
            Check::LimitReached,
            None,
            self.origin,
            message.to_owned(),
        ));
    }

    /// Tells of a request that this packet turns down, which is no one's fault.
    #[cold]
    pub fn refused(&mut self, message: String) -> &mut Finding {
        let code = self.packet.code;
        let finding = self.blame(Check::Refused, message);
        (finding.sender, finding.code) = (None, Some(code));
        finding
    }

    /// Equal for a message and its copies, on any connection.
    #[inline]
    pub fn fingerprint(&self) -> u32 {
        let payload = self.packet.payload;
        let mut hasher = PRINTS.build_hasher();
        hasher.write(self.topic.unwrap_or_default());
        hasher.write(&payload[..payload.len().min(PRINTED_BYTES)]);
        hasher.write_usize(self.packet.payload_size.unwrap_or(0));
        hasher.finish() as u32
    }

    /// Equal for a SUBSCRIBE or UNSUBSCRIBE and its copies, whatever their DUP flag.
    pub fn request_fingerprint(&self) -> u32 {
        PRINTS.hash_one(&self.packet.bytes[1..]) as u32
    }
}
