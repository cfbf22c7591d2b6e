//! Protocol versions and packet types.

use std::fmt;

use crate::model::Side;

/// A version of MQTT.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Version {
    /// MQTT 3.1, protocol name `MQIsdp`.
    V31,
    /// MQTT 3.1.1.
    V311,
    /// MQTT 5.0.
    V5,
}

impl Version {
    /// `3.1`, `3.1.1` or `5.0`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::V31 => "3.1",
            Self::V311 => "3.1.1",
            Self::V5 => "5.0",
        }
    }

    /// Whether packets of this version carry properties and reason codes.
    pub const fn has_properties(self) -> bool {
        matches!(self, Self::V5)
    }
}

/// The upper half of a packet's first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "the specification's own names")]
pub enum PacketType {
    Connect = 1,
    Connack,
    Publish,
    Puback,
    Pubrec,
    Pubrel,
    Pubcomp,
    Subscribe,
    Suback,
    Unsubscribe,
    Unsuback,
    Pingreq,
    Pingresp,
    Disconnect,
    Auth,
}

use PacketType::*;

impl PacketType {
    /// Every type, in the order of their numbers.
    pub const ALL: [Self; 15] = [
        Connect,
        Connack,
        Publish,
        Puback,
        Pubrec,
        Pubrel,
        Pubcomp,
        Subscribe,
        Suback,
        Unsubscribe,
        Unsuback,
        Pingreq,
        Pingresp,
        Disconnect,
        Auth,
    ];

    /// The type that a first byte names. Type 0 is reserved.
    pub const fn of(first_byte: u8) -> Option<Self> {
        match first_byte >> 4 {
            0 => None,
            number => Some(Self::ALL[number as usize - 1]),
        }
    }

    /// `CONNECT` to `AUTH`.
    pub const fn name(self) -> &'static str {
        const NAMES: [&str; 15] = [
            "CONNECT",
            "CONNACK",
            "PUBLISH",
            "PUBACK",
            "PUBREC",
            "PUBREL",
            "PUBCOMP",
            "SUBSCRIBE",
            "SUBACK",
            "UNSUBSCRIBE",
            "UNSUBACK",
            "PINGREQ",
            "PINGRESP",
            "DISCONNECT",
            "AUTH",
        ];
        NAMES[self as usize - 1]
    }

    /// Whether it has a string in every version.
    pub(super) const fn has_strings(self) -> bool {
        matches!(self, Connect | Publish | Subscribe | Unsubscribe)
    }

    /// Whether it ends with a code for each filter.
    pub(super) const fn lists_codes(self) -> bool {
        matches!(self, Suback | Unsuback)
    }

    /// The flags that this type must have. PUBLISH is free to choose.
    pub const fn fixed_flags(self) -> Option<u8> {
        match self {
            Publish => None,
            Pubrel | Subscribe | Unsubscribe => Some(0b0010),
            _ => Some(0),
        }
    }

    /// The one side that may send it, unless both may.
    pub const fn only_sender(self, version: Version) -> Option<Side> {
        match self {
            Connect | Subscribe | Unsubscribe | Pingreq => Some(Side::Client),
            Connack | Suback | Unsuback | Pingresp => Some(Side::Server),
            Disconnect if !version.has_properties() => Some(Side::Client),
            _ => None,
        }
    }
}

impl fmt::Display for PacketType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A set of packet types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeSet(u16);

impl TypeSet {
    pub const fn of(types: &[PacketType]) -> Self {
        match types {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u16 | Self::of(rest).0),
        }
    }

    pub const fn contains(self, kind: PacketType) -> bool {
        self.0 & 1 << kind as u16 != 0
    }
}

/// What bytes are read as: the connection's version, and who sent them where that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// The version in force. CONNECT names its own.
    pub version: Version,
    /// Unknown for pasted bytes.
    pub sender: Option<Side>,
}
