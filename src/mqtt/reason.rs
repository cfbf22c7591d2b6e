//! Return codes and reason codes: their names, and where each is allowed.

use super::PacketType::{self, *};
use super::{TypeSet, Version};
use crate::model::Side;

/// A code, with what is needed to name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reason {
    /// The byte as sent.
    pub code: u8,
    /// The packet that carries it.
    pub kind: PacketType,
    /// The version that gives it its meaning.
    pub version: Version,
}

impl Reason {
    pub(crate) const NO_SUBSCRIPTION_EXISTED: u8 = 0x11;
    pub(crate) const CONTINUE_AUTHENTICATION: u8 = 0x18;
    pub(crate) const REAUTHENTICATE: u8 = 0x19;
    pub(crate) const SERVER_SHUTTING_DOWN: u8 = 0x8b;
    pub(crate) const KEEP_ALIVE_TIMEOUT: u8 = 0x8d;
    pub(crate) const SESSION_TAKEN_OVER: u8 = 0x8e;
    pub(crate) const ID_NOT_FOUND: u8 = 0x92;
    pub(crate) const TOPIC_ALIAS_INVALID: u8 = 0x94;
    pub(crate) const QOS_NOT_SUPPORTED: u8 = 0x9b;

    /// The code's meaning, unless this packet may not carry it.
    pub fn name(self) -> Option<&'static str> {
        Some(match (self.kind, self.code) {
            (Connack, 0) => "accepted",
            (Suback, 0) => "granted QoS 0",
            (Suback, 1) => "granted QoS 1",
            (Suback, 2) => "granted QoS 2",
            (Disconnect, 0) => "normal disconnection",
            (_, 0) => "success",
            _ if self.version.has_properties() => return self.name_in_version_5(),
            (Connack, 1) => "unacceptable protocol version",
            (Connack, 2) => "identifier rejected",
            (Connack, 3) => "server unavailable",
            (Connack, 4) => "bad user name or password",
            (Connack, 5) => "not authorized",
            (Suback, 0x80) => "failure",
            _ => return None,
        })
    }

    /// The name, or a word for a code that has none here.
    pub fn label(self) -> &'static str {
        self.name().unwrap_or("unknown code")
    }

    /// Whether the request was turned down.
    pub fn is_failure(self) -> bool {
        self.code >= 0x80 || (self.kind == Connack && self.code != 0)
    }

    /// Whether a DISCONNECT with this code blames a packet that the peer sent.
    pub fn blames_a_packet(self) -> bool {
        matches!(self.code, 0x81 | 0x82 | 0x8f | 0x90 | 0x93..=0x95 | 0x99..=0x9b | 0x9e | 0xa1 | 0xa2)
    }

    /// The one side that may send it, unless both may.
    pub(super) fn only_sender(self) -> Option<Side> {
        match (self.kind, self.code) {
            (Disconnect, 0x04) | (Auth, Self::REAUTHENTICATE) => Some(Side::Client),
            // The specification has clients send 0x8c and 0x9b too, whatever its table says.
            (Disconnect, 0x87 | 0x89 | 0x8b | 0x8d..=0x8f | 0x9a | 0x9c..=0xa2) | (Auth, 0) => {
                Some(Side::Server)
            }
            _ => None,
        }
    }

    fn name_in_version_5(self) -> Option<&'static str> {
        macro_rules! table {
            ($($code:literal $name:literal [$($home:ident)*])*) => {
                match self.code {
                    $($code => const { TypeSet::of(&[$($home),*]) }.contains(self.kind).then_some($name),)*
                    _ => None,
                }
            };
        }
        table! {
            0x04 "disconnect with will message" [Disconnect]
            0x10 "no matching subscribers" [Puback Pubrec]
            0x11 "no subscription existed" [Unsuback]
            0x18 "continue authentication" [Auth]
            0x19 "re-authenticate" [Auth]
            0x80 "unspecified error" [Connack Puback Pubrec Suback Unsuback Disconnect]
            0x81 "malformed packet" [Connack Disconnect]
            0x82 "protocol error" [Connack Disconnect]
            0x83 "implementation specific error" [Connack Puback Pubrec Suback Unsuback Disconnect]
            0x84 "unsupported protocol version" [Connack]
            0x85 "client identifier not valid" [Connack]
            0x86 "bad user name or password" [Connack]
            0x87 "not authorized" [Connack Puback Pubrec Suback Unsuback Disconnect]
            0x88 "server unavailable" [Connack]
            0x89 "server busy" [Connack Disconnect]
            0x8a "banned" [Connack]
            0x8b "server shutting down" [Disconnect]
            0x8c "bad authentication method" [Connack Disconnect]
            0x8d "keep alive timeout" [Disconnect]
            0x8e "session taken over" [Disconnect]
            0x8f "topic filter invalid" [Suback Unsuback Disconnect]
            0x90 "topic name invalid" [Connack Puback Pubrec Disconnect]
            0x91 "packet identifier in use" [Puback Pubrec Suback Unsuback]
            0x92 "packet identifier not found" [Pubrel Pubcomp]
            0x93 "receive maximum exceeded" [Disconnect]
            0x94 "topic alias invalid" [Disconnect]
            0x95 "packet too large" [Connack Disconnect]
            0x96 "message rate too high" [Disconnect]
            0x97 "quota exceeded" [Connack Puback Pubrec Suback Disconnect]
            0x98 "administrative action" [Disconnect]
            0x99 "payload format invalid" [Connack Puback Pubrec Disconnect]
            0x9a "retain not supported" [Connack Disconnect]
            0x9b "QoS not supported" [Connack Disconnect]
            0x9c "use another server" [Connack Disconnect]
            0x9d "server moved" [Connack Disconnect]
            0x9e "shared subscriptions not supported" [Suback Disconnect]
            0x9f "connection rate exceeded" [Connack Disconnect]
            0xa0 "maximum connect time" [Disconnect]
            0xa1 "subscription identifiers not supported" [Suback Disconnect]
            0xa2 "wildcard subscriptions not supported" [Suback Disconnect]
        }
    }
}
