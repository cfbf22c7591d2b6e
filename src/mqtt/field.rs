//! The one description of a packet's fields that every output draws on.

use std::ops::Range;

use super::{Bits, Property, Reason, Version};

/// A field, and the bytes of the packet that it was read from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    /// Which field it is.
    pub name: FieldName,
    /// Its bytes, with a string's length and a property's identifier.
    pub span: Range<usize>,
    /// What they mean.
    pub value: Value<'a>,
}

/// What a field holds. Text is as it was sent: not always UTF-8, and never to be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// A byte, and the runs of bits in it.
    Flags(u8, &'static [Bits]),
    /// An integer.
    Number(u32),
    /// A return code or reason code.
    Code(Reason),
    /// A string with a two-byte length.
    Text(&'a [u8]),
    /// Data with a two-byte length.
    Binary(&'a [u8]),
    /// A name and a value, each with a two-byte length.
    Pair(&'a [u8], &'a [u8]),
    /// Bytes that run to the end of the packet, as far as they are held.
    Rest(&'a [u8]),
}

impl<'a> Value<'a> {
    /// The value of a flags byte, an integer or a code.
    pub fn number(self) -> Option<u32> {
        match self {
            Self::Flags(byte, _) | Self::Code(Reason { code: byte, .. }) => Some(byte.into()),
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// The content of a string or of data.
    pub fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Text(bytes) | Self::Binary(bytes) | Self::Rest(bytes) => Some(bytes),
            _ => None,
        }
    }
}

/// The three parts of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the specification's own names")]
pub enum Section {
    FixedHeader,
    VariableHeader,
    Payload,
}

/// The fields of all packet types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the specification's own names")]
pub enum FieldName {
    FirstByte,
    RemainingLength,
    ProtocolName,
    ProtocolLevel,
    ConnectFlags,
    KeepAlive,
    AcknowledgeFlags,
    Topic,
    PacketId,
    ReasonCode,
    PropertyLength,
    Property(Property),
    ClientId,
    WillPropertyLength,
    WillProperty(Property),
    WillTopic,
    WillPayload,
    UserName,
    Password,
    Filter,
    Options,
    /// The answer to one filter, in SUBACK or UNSUBACK.
    FilterCode,
    Payload,
    /// Bytes that belong to no field.
    Unread,
}

impl FieldName {
    /// The name in sentences.
    pub const fn label(self) -> &'static str {
        match self {
            Self::FirstByte => "first byte",
            Self::RemainingLength => "Remaining Length",
            Self::ProtocolName => "protocol name",
            Self::ProtocolLevel => "protocol level",
            Self::ConnectFlags => "connect flags",
            Self::KeepAlive => "keep-alive",
            Self::AcknowledgeFlags => "acknowledge flags",
            Self::Topic => "topic",
            Self::PacketId => "packet identifier",
            Self::ReasonCode | Self::FilterCode => "reason code",
            Self::PropertyLength => "property length",
            Self::Property(property) | Self::WillProperty(property) => property.name(),
            Self::ClientId => "client id",
            Self::WillPropertyLength => "will property length",
            Self::WillTopic => "will topic",
            Self::WillPayload => "will payload",
            Self::UserName => "user name",
            Self::Password => "password",
            Self::Filter => "topic filter",
            Self::Options => "subscription options",
            Self::Payload => "payload",
            Self::Unread => "unread bytes",
        }
    }

    /// The label, as the specification of `version` has it.
    pub(crate) fn label_in(self, version: Version) -> &'static str {
        match self {
            Self::ReasonCode | Self::FilterCode if !version.has_properties() => "return code",
            _ => self.label(),
        }
    }

    /// The part of the packet that holds it.
    pub(crate) const fn section(self) -> Section {
        match self {
            Self::FirstByte | Self::RemainingLength => Section::FixedHeader,
            Self::ProtocolName
            | Self::ProtocolLevel
            | Self::ConnectFlags
            | Self::KeepAlive
            | Self::AcknowledgeFlags
            | Self::Topic
            | Self::PacketId
            | Self::ReasonCode
            | Self::PropertyLength
            | Self::Property(_) => Section::VariableHeader,
            _ => Section::Payload,
        }
    }

    /// The property that it is, of the packet or of its will.
    pub const fn property(self) -> Option<Property> {
        match self {
            Self::Property(property) | Self::WillProperty(property) => Some(property),
            _ => None,
        }
    }

    /// Whether it is masked unless the user asks to see it.
    pub const fn is_secret(self) -> bool {
        matches!(self, Self::Password)
            || matches!(self.property(), Some(Property::AuthenticationData))
    }
}
