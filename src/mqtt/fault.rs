//! What can be wrong within one packet, and how to say it.

use std::ops::Range;

use super::{FieldName, Health, Packet, Property, Version};

/// One thing that is wrong with a packet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What is wrong.
    pub kind: FaultKind,
    /// Where.
    pub field: FieldName,
    /// The bytes at fault.
    pub span: Range<usize>,
    /// The offending value, or for [`FaultKind::Truncated`] the bytes that the field needs.
    pub value: usize,
    /// For [`FaultKind::Truncated`], the bytes that were left for it.
    pub room: usize,
}

/// The ways in which one packet can be wrong. [`Fault::describe`] words each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "`Fault::describe` words each")]
pub enum FaultKind {
    ReservedType,
    FifthLengthByte,
    Truncated,
    Surplus,
    PaddedLength,
    ReservedFlags,
    WrongSender,
    NotUtf8,
    NulCharacter,
    ControlCharacter,
    QosThree,
    DupOnQosZero,
    PacketIdZero,
    EmptyTopic,
    WildcardInTopic,
    MisplacedHash,
    MisplacedPlus,
    EmptyShareName,
    BadShare,
    NoFilters,
    ReservedOptionBits,
    ReservedConnectFlag,
    ReservedConnackFlags,
    RetainHandlingThree,
    NoLocalOnShare,
    WrongProtocolName,
    UnknownLevel,
    WillQosWithoutWill,
    WillRetainWithoutWill,
    PasswordWithoutUser,
    EmptyClientId,
    LongClientId,
    SessionPresentOnRefusal,
    UnknownReason,
    ReasonFromWrongSender,
    UnknownProperty,
    ForeignProperty,
    PropertyFromWrongSender,
    RepeatedProperty,
    PropertyOutOfRange,
    /// Repeated or out of range where no sentence forbids it, though brokers reject it.
    OddProperty,
    NoAuthenticationMethod,
    PayloadNotUtf8,
}

impl FaultKind {
    /// What such a fault does to a packet's health.
    pub const fn health(self, version: Version) -> Health {
        use FaultKind::*;
        match self {
            ReservedType | FifthLengthByte | Truncated | Surplus | UnknownProperty => {
                Health::Broken
            }
            ControlCharacter | LongClientId | OddProperty => Health::Doubtful,
            PaddedLength if !version.has_properties() => Health::Doubtful,
            _ => Health::Invalid,
        }
    }
}

/// `1 byte`, `2 bytes`.
pub fn byte_count(count: usize) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

impl Fault {
    /// Which field of `packet` failed, and why. It quotes no text from the packet, so no secret.
    pub fn describe(&self, packet: &Packet<'_>) -> String {
        use FaultKind::*;
        let (kind, field, value) = (packet.kind, self.field.label_in(packet.version), self.value);
        let sender = packet.sender.map_or("sender", |side| side.noun());
        match self.kind {
            ReservedType => {
                format!("packet type {value} is reserved in MQTT {}", packet.version.name())
            }
            FifthLengthByte => format!("the {field} of {kind} runs past four bytes"),
            Truncated if self.room == 0 && self.span.is_empty() => {
                format!("{kind} ends before its {field}")
            }
            Truncated => {
                let left = match self.room {
                    0 => "none are".to_owned(),
                    1 => "only 1 is".to_owned(),
                    room => format!("only {room} are"),
                };
                format!("the {field} of {kind} needs {}, but {left} left", byte_count(value))
            }
            Surplus => format!("{kind} has {} after its last field", byte_count(value)),
            PaddedLength => format!(
                "the {field} of {kind} takes {} to say {value}",
                byte_count(self.span.len())
            ),
            ReservedFlags => {
                format!(
                    "{kind} must have flags {:04b}, but has {value:04b}",
                    kind.fixed_flags().unwrap_or(0)
                )
            }
            WrongSender => {
                format!("a {sender} may not send {kind} in MQTT {}", packet.version.name())
            }
            NotUtf8 => format!("the {field} of {kind} is not UTF-8"),
            NulCharacter => format!("the {field} of {kind} holds a NUL character"),
            ControlCharacter => {
                format!("the {field} of {kind} holds U+{value:04X}, which receivers may reject")
            }
            QosThree if self.field == FieldName::ConnectFlags => {
                "CONNECT asks for will QoS 3".to_owned()
            }
            QosThree => format!("{kind} asks for QoS 3, but the highest is 2"),
            DupOnQosZero => "PUBLISH at QoS 0 has DUP set".to_owned(),
            PacketIdZero => format!("{kind} has packet identifier 0"),
            EmptyTopic => format!("the {field} of {kind} is empty"),
            WildcardInTopic => {
                format!("the {field} of {kind} holds the wildcard {}", char::from(value as u8))
            }
            MisplacedHash => format!("# must be the whole last level of a {field}"),
            MisplacedPlus => format!("+ must be a whole level of a {field}"),
            EmptyShareName => "a $share filter has no group name".to_owned(),
            BadShare => {
                "a $share filter must be $share/GROUP/FILTER, with no wildcard in GROUP".to_owned()
            }
            NoFilters => format!("{kind} lists no topic filter"),
            ReservedOptionBits | ReservedConnectFlag | ReservedConnackFlags => {
                format!("a reserved bit is set in the {field} of {kind} ({value:08b})")
            }
            RetainHandlingThree => {
                "SUBSCRIBE asks for retain handling 3, but the highest is 2".to_owned()
            }
            NoLocalOnShare => "SUBSCRIBE sets No Local on a shared subscription".to_owned(),
            WrongProtocolName if packet.version == Version::V31 => {
                "level 3 needs the protocol name MQIsdp".to_owned()
            }
            WrongProtocolName => "the protocol name of CONNECT must be MQTT".to_owned(),
            UnknownLevel => {
                format!(
                    "CONNECT has protocol level {value}, but it must be 4 for MQTT 3.1.1 or 5 for MQTT 5"
                )
            }
            WillQosWithoutWill => "CONNECT sets a will QoS without the will flag".to_owned(),
            WillRetainWithoutWill => "CONNECT sets will retain without the will flag".to_owned(),
            PasswordWithoutUser => {
                "CONNECT sets the password flag without the user name flag".to_owned()
            }
            EmptyClientId if packet.version == Version::V31 => {
                "MQTT 3.1 needs a client id".to_owned()
            }
            EmptyClientId => "CONNECT has an empty client id without clean session".to_owned(),
            LongClientId => format!("the client id has {value} characters, and MQTT 3.1 allows 23"),
            SessionPresentOnRefusal => {
                "CONNACK refuses the client, yet says that a session is present".to_owned()
            }
            UnknownReason => {
                format!(
                    "{kind} has {field} 0x{value:02x}, which MQTT {} does not define for it",
                    packet.version.name()
                )
            }
            ReasonFromWrongSender => {
                format!("a {sender} may not send {kind} with code 0x{value:02x}")
            }
            UnknownProperty => {
                format!("{kind} has a property 0x{value:02x}, which MQTT does not define")
            }
            ForeignProperty if matches!(self.field, FieldName::WillProperty(_)) => {
                format!("a will may not have the property {field}")
            }
            ForeignProperty => format!("{kind} may not have the property {field}"),
            PropertyFromWrongSender => {
                format!("a {sender}'s {kind} may not have the property {field}")
            }
            RepeatedProperty => format!("{kind} has the property {field} twice"),
            PropertyOutOfRange => format!("the {field} of {kind} may not be {value}"),
            OddProperty if self.field.property() == Some(Property::PayloadFormat) && value > 1 => {
                format!("the {field} of {kind} is {value}, which has no meaning")
            }
            OddProperty => format!("{kind} has the property {field} twice, which brokers reject"),
            NoAuthenticationMethod => {
                format!("{kind} authenticates without an Authentication Method")
            }
            PayloadNotUtf8 => format!("the {field} of {kind} is declared to be UTF-8, and is not"),
        }
    }
}
