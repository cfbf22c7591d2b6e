//! An encrypted record, with what it probably holds.

use crate::connection::exchanges::Answer;
use crate::model::{Origin, Side, SizeRange};
use crate::mqtt::PacketType;

/// A TLS record that no key opens.
#[derive(Clone, Copy, Debug)]
pub struct InferredRecord {
    /// Who sent it.
    pub sender: Side,
    /// What it probably holds.
    pub likely: Likely,
    /// Of its plaintext, without a WebSocket frame's header.
    pub size: SizeRange,
    /// Where it begins.
    pub origin: Origin,
    /// The request that it probably answers.
    pub answers: Option<Answer>,
}

/// What an encrypted record probably holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likely {
    /// Part of the TLS handshake.
    Handshake,
    /// A TLS session ticket.
    Ticket,
    /// A TLS alert, most often the goodbye.
    Alert,
    /// A WebSocket upgrade, its answer or a control frame.
    WebSocket,
    /// CONNECT.
    Connect,
    /// CONNACK, with any code.
    Connack,
    /// PUBLISH, or another packet too long to be an acknowledgement, such as SUBSCRIBE.
    Message,
    /// PUBACK, or another packet as short, such as SUBACK.
    Acknowledgement,
    /// PINGREQ.
    Pingreq,
    /// PINGRESP.
    Pingresp,
    /// DISCONNECT.
    Disconnect,
    /// The first bytes of a packet that is written in pieces.
    PacketStart,
    /// Any number of records whose headers the capture lacks.
    Unknown,
}

impl Likely {
    /// The commonest packet of its size and place, if it is a packet.
    pub const fn packet(self) -> Option<PacketType> {
        Some(match self {
            Self::Connect => PacketType::Connect,
            Self::Connack => PacketType::Connack,
            Self::Message => PacketType::Publish,
            Self::Acknowledgement => PacketType::Puback,
            Self::Pingreq => PacketType::Pingreq,
            Self::Pingresp => PacketType::Pingresp,
            Self::Disconnect => PacketType::Disconnect,
            _ => return None,
        })
    }

    /// The packet's name, or a few words.
    pub const fn name(self) -> &'static str {
        match (self.packet(), self) {
            (Some(packet), _) => packet.name(),
            (_, Self::Handshake) => "TLS handshake",
            (_, Self::Ticket) => "TLS session ticket",
            (_, Self::Alert) => "TLS goodbye or alert",
            (_, Self::WebSocket) => "WebSocket upgrade or control frame",
            (_, Self::PacketStart) => "start of a packet",
            _ => "records that the capture lacks",
        }
    }
}
