//! One packet under examination, with what every check needs to know around it.

use std::hash::{BuildHasher, Hasher};

use crate::model::{Origin, Side};
use crate::mqtt::{Packet, PacketType};
use crate::rules::{Check, Finding, Severity};

/// How much of a payload tells one message from another, with its length and topic.
const PRINTED_BYTES: usize = 64;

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
        let finding = self.blame(check, message);
        finding.severity = finding.severity.min(Severity::Warning);
        finding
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
    pub fn fingerprint(&self) -> u64 {
        let payload = self.packet.payload;
        // Fixed keys, so that two runs agree. Nothing is stored under this hash.
        let mut hasher = const { ahash::RandomState::with_seeds(1, 2, 3, 4) }.build_hasher();
        hasher.write(self.topic.unwrap_or_default());
        hasher.write(&payload[..payload.len().min(PRINTED_BYTES)]);
        hasher.write_usize(self.packet.payload_size.unwrap_or(0));
        hasher.finish()
    }
}
