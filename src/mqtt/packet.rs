//! A decoded packet: what every stage needs at once. The decoder gives the other fields on request.

use super::{Dialect, PacketType, PropertySet, Reason, Version, flags};
use crate::model::Side;

/// How far a packet is from the specification, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    /// Nothing is wrong.
    Clean,
    /// Legal, but receivers may reject it.
    Doubtful,
    /// Every field could be read, and one holds a forbidden value.
    Invalid,
    /// The fields do not fit the packet.
    Broken,
}

/// One MQTT packet, as far as it could be read.
#[derive(Clone, Copy, Debug)]
pub struct Packet<'a> {
    /// The packet from its first byte. Shorter than `size` where the end was not captured or not kept.
    pub bytes: &'a [u8],
    /// The packet's type.
    pub kind: PacketType,
    /// The lower half of the first byte.
    pub flags: u8,
    /// The version it was read as.
    pub version: Version,
    /// Who sent it, where that is known.
    pub sender: Option<Side>,
    /// Its length by its own header, with that header.
    pub size: usize,
    /// The worst of its faults.
    pub(crate) health: Health,
    /// The packet identifier.
    pub id: Option<u16>,
    /// The return or reason code, except in SUBACK and UNSUBACK. Zero where it is left out.
    pub code: u8,
    /// PUBLISH's topic as written: empty where an alias stands for it.
    pub topic: Option<&'a [u8]>,
    /// PUBLISH's topic alias.
    pub alias: Option<u16>,
    /// The properties that it carries, those of a will aside.
    pub(crate) properties: PropertySet,
    /// Their length, without the property length itself.
    pub properties_size: usize,
    /// PUBLISH's payload, as far as `bytes` goes.
    pub payload: &'a [u8],
    /// The length of PUBLISH's whole payload, if the fields before it could be read.
    pub payload_size: Option<usize>,
}

impl<'a> Packet<'a> {
    /// A place to decode into.
    pub(super) const BLANK: Self = Self {
        bytes: &[],
        kind: PacketType::Pingreq,
        flags: 0,
        version: Version::V311,
        sender: None,
        size: 0,
        health: Health::Clean,
        id: None,
        code: 0,
        topic: None,
        alias: None,
        properties: PropertySet::EMPTY,
        properties_size: 0,
        payload: &[],
        payload_size: None,
    };

    /// PUBLISH's quality of service.
    pub const fn qos(&self) -> u8 {
        flags::QOS.of(self.flags)
    }

    /// Whether it is marked as sent before.
    pub const fn dup(&self) -> bool {
        flags::DUP.is_set(self.flags)
    }

    /// PUBLISH's RETAIN flag.
    pub const fn retain(&self) -> bool {
        flags::RETAIN.is_set(self.flags)
    }

    /// The return or reason code, with its name.
    pub const fn reason(&self) -> Reason {
        Reason { code: self.code, kind: self.kind, version: self.version }
    }

    /// Whether `payload` is the whole payload.
    pub fn has_whole_payload(&self) -> bool {
        self.payload_size == Some(self.payload.len())
    }

    pub(crate) const fn dialect(&self) -> Dialect {
        Dialect { version: self.version, sender: self.sender }
    }
}
