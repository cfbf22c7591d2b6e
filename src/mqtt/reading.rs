//! Which version a connection speaks: as CONNECT names it, as the user gives it, or as its packets suggest.

use super::decode::decode_into;
use super::{Dialect, FieldName, Health, Packet, PacketType, Version, decode};
use crate::model::Side;

/// A packet that only one version can read outweighs this many that merely suit the other.
const PROOF: i8 = 4;
/// Past this much evidence, the other version is tried only when a packet fails.
const SETTLED: i8 = 2 * PROOF;

/// What is known of a connection's version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Known(Version),
    /// By the user, until a CONNECT says otherwise.
    Assumed(Version),
    /// Evidence for MQTT 5 counts up, and for 3.1.1 down.
    Leaning(i8),
}

impl Reading {
    pub fn new(given: Option<Version>) -> Self {
        given.map_or(Self::Leaning(0), Self::Assumed)
    }

    /// The version, once anything speaks for one.
    pub fn version(self) -> Option<Version> {
        match self {
            Self::Known(version) | Self::Assumed(version) => Some(version),
            Self::Leaning(0) => None,
            Self::Leaning(1..) => Some(Version::V5),
            Self::Leaning(_) => Some(Version::V311),
        }
    }

    pub fn dialect(self, sender: Option<Side>) -> Dialect {
        Dialect { version: self.version().unwrap_or(Version::V311), sender }
    }

    /// Decodes the packet that opens `bytes`. While the version is a guess, no packet is blamed for it.
    pub fn decode(self, bytes: &[u8], sender: Option<Side>) -> Option<Packet<'_>> {
        let mut packet = Packet::BLANK;
        self.decode_into(&mut packet, bytes, sender).then_some(packet)
    }

    /// The same in place. Says whether there is a packet.
    #[inline(always)]
    pub fn decode_into<'a>(
        self,
        packet: &mut Packet<'a>,
        bytes: &'a [u8],
        sender: Option<Side>,
    ) -> bool {
        let found = !bytes.is_empty() && decode_into(packet, bytes, self.dialect(sender));
        if let Self::Leaning(lean) = self
            && found
            && (packet.health != Health::Clean
                || (lean.abs() < SETTLED && packet.kind != PacketType::Connect))
        {
            *packet = choose(*packet, lean);
        }
        found
    }

    /// Takes note of a packet that is really there. Returns whether that changed anything.
    #[inline(always)]
    pub fn learn(&mut self, packet: &Packet<'_>) -> bool {
        !matches!(self, Self::Known(_)) && self.weigh(packet)
    }

    #[cold]
    fn weigh(&mut self, packet: &Packet<'_>) -> bool {
        let after = match *self {
            _ if packet.kind == PacketType::Connect => {
                let is_whole = packet.health == Health::Clean && packet.bytes.len() == packet.size;
                if !is_whole && packet.field(FieldName::ProtocolLevel).is_none() {
                    return false;
                }
                Self::Known(packet.version)
            }
            Self::Leaning(lean)
                if lean.abs() < SETTLED || (lean > 0) != packet.version.has_properties() =>
            {
                Self::Leaning((lean + evidence(packet)).clamp(-SETTLED, SETTLED))
            }
            _ => return false,
        };
        std::mem::replace(self, after) != after
    }
}

fn read_as<'a>(packet: &Packet<'a>, version: Version) -> Packet<'a> {
    decode(packet.bytes, Dialect { version, sender: packet.sender }).unwrap_or(*packet)
}

/// Which way a packet tips the scale.
fn evidence(packet: &Packet<'_>) -> i8 {
    let (old, new) = (read_as(packet, Version::V311), read_as(packet, Version::V5));
    match (old.health <= Health::Doubtful, new.health <= Health::Doubtful) {
        (true, false) => -PROOF,
        (false, true) => PROOF,
        // A payload of 3.1.1 seldom begins with a valid list of properties.
        (true, true) if new.payload_size.is_some() => 1,
        _ => 0,
    }
}

#[cold]
fn choose(first_try: Packet<'_>, lean: i8) -> Packet<'_> {
    let order = match lean + evidence(&first_try) {
        1.. => [Version::V5, Version::V311, Version::V31],
        _ => [Version::V311, Version::V5, Version::V31],
    };
    // MQTT 3.1 would excuse any flags, so it is tried only for its DUP on a request.
    let tried =
        if first_try.flags == 0b1010 && first_try.kind != PacketType::Publish { 3 } else { 2 };
    let readings = order.into_iter().take(tried).map(|version| read_as(&first_try, version));
    readings.min_by_key(|packet| packet.health).unwrap_or(first_try)
}
