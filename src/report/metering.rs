//! Which packets a cloud bills as messages, and as how many.

use crate::model::Side;
use crate::mqtt::PacketType;
use crate::sink::Sent;

/// AWS bills no message for what goes straight to its rules, by Basic Ingest.
const BASIC_INGEST: &[u8] = b"$aws/rules/";

/// A packet that is billed counts once for each step of bytes that it begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metering {
    /// PUBLISH alone, in steps of this size.
    Steps(u64),
    /// AWS IoT Core.
    Aws,
    /// Azure IoT Hub.
    Azure,
}

impl Metering {
    /// Each PUBLISH is one message.
    pub const WHOLE: Self = Self::Steps(u64::MAX);

    pub const fn step(self) -> u64 {
        match self {
            Self::Steps(size) => size,
            Self::Aws => 5 * 1024,
            Self::Azure => 4 * 1024,
        }
    }

    pub fn messages(self, sent: &Sent<'_>) -> u64 {
        use PacketType::*;
        let (packet, topic) = (&sent.framed.packet, sent.topic.unwrap_or_default());
        let steps = |bytes: usize| (bytes as u64).div_ceil(self.step()).max(1);
        let message =
            |topic: &[u8]| steps(sent.framed.payload_size() + topic.len() + packet.properties_size);
        match (self, packet.kind, sent.sender) {
            (Self::Aws, Connect | Subscribe | Puback, Side::Client) => steps(sent.framed.size),
            (Self::Aws, Publish, _) if topic.starts_with(BASIC_INGEST) => 0,
            (Self::Aws, Publish, Side::Client) if packet.retain() => 2 * message(topic),
            // Azure bills a message's properties, which are the last level of its topic.
            (Self::Azure, Publish, _) => {
                message(topic.rsplit(|&byte| byte == b'/').next().unwrap_or_default())
            }
            (_, Publish, _) => message(topic),
            _ => 0,
        }
    }
}
