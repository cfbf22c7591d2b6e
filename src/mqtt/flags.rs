//! The bytes of a packet that are read bit by bit.

use super::{PacketType, Version};

/// A run of bits within a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    /// The name in JSON.
    pub key: &'static str,
    /// The name for people.
    pub name: &'static str,
    /// The bits that it takes.
    pub mask: u8,
}

impl Bits {
    /// The number that these bits of `byte` hold.
    pub const fn of(self, byte: u8) -> u8 {
        (byte & self.mask) >> self.mask.trailing_zeros()
    }

    /// Whether any of these bits is set in `byte`.
    pub const fn is_set(self, byte: u8) -> bool {
        byte & self.mask != 0
    }
}

const fn bits(key: &'static str, name: &'static str, mask: u8) -> Bits {
    Bits { key, name, mask }
}

pub const fn reserved(mask: u8) -> Bits {
    bits(RESERVED, "reserved", mask)
}

/// The key of every reserved run.
pub const RESERVED: &str = "reserved";

pub const TYPE: Bits = bits("type", "type", 0xf0);
pub const DUP: Bits = bits("dup", "DUP", 0x08);
pub const QOS: Bits = bits("qos", "QoS", 0x06);
pub const RETAIN: Bits = bits("retain", "RETAIN", 0x01);

pub const USER_NAME: Bits = bits("user_name_flag", "user name", 0x80);
pub const PASSWORD: Bits = bits("password_flag", "password", 0x40);
pub const WILL_RETAIN: Bits = bits("will_retain", "will retain", 0x20);
pub const WILL_QOS: Bits = bits("will_qos", "will QoS", 0x18);
pub const WILL: Bits = bits("will_flag", "will", 0x04);
pub const CLEAN_SESSION: Bits = bits("clean_session", "clean session", 0x02);
pub const CLEAN_START: Bits = bits("clean_start", "clean start", 0x02);

pub const SESSION_PRESENT: Bits = bits("session_present", "session present", 0x01);

pub const RETAIN_HANDLING: Bits = bits("retain_handling", "retain handling", 0x30);
pub const RETAIN_AS_PUBLISHED: Bits = bits("retain_as_published", "retain as published", 0x08);
pub const NO_LOCAL: Bits = bits("no_local", "no local", 0x04);
pub const MAXIMUM_QOS: Bits = bits("qos", "QoS", 0x03);

/// The parts of a packet's first byte.
pub const fn of_first_byte(kind: PacketType) -> &'static [Bits] {
    match kind {
        PacketType::Publish => &[TYPE, DUP, QOS, RETAIN],
        _ => const { &[TYPE, reserved(0x0f)] },
    }
}

/// The parts of CONNECT's flags.
pub const fn of_connect(version: Version) -> &'static [Bits] {
    match version {
        Version::V5 => {
            const { &[USER_NAME, PASSWORD, WILL_RETAIN, WILL_QOS, WILL, CLEAN_START, reserved(0x01)] }
        }
        _ => {
            const { &[USER_NAME, PASSWORD, WILL_RETAIN, WILL_QOS, WILL, CLEAN_SESSION, reserved(0x01)] }
        }
    }
}

/// The parts of CONNACK's flags.
pub const fn of_connack(version: Version) -> &'static [Bits] {
    match version {
        Version::V31 => const { &[reserved(0xff)] },
        _ => const { &[reserved(0xfe), SESSION_PRESENT] },
    }
}

/// The parts of a subscription's options.
pub const fn of_subscription(version: Version) -> &'static [Bits] {
    match version {
        Version::V5 => {
            const { &[reserved(0xc0), RETAIN_HANDLING, RETAIN_AS_PUBLISHED, NO_LOCAL, MAXIMUM_QOS] }
        }
        _ => const { &[reserved(0xfc), MAXIMUM_QOS] },
    }
}
