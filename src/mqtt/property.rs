//! The properties of MQTT 5: their names, encodings, homes and ranges.

use super::PacketType::{self, *};
use super::TypeSet;

/// How a property's value is written, and which values are allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// One byte, 0 or 1.
    Switch,
    TwoBytes,
    NonZeroTwoBytes,
    FourBytes,
    NonZeroFourBytes,
    NonZeroVarint,
    Text,
    Binary,
    Pair,
}

macro_rules! properties {
    ($($id:literal $variant:ident $key:literal $name:literal $encoding:ident [$($home:ident)*] $($will:ident)?;)*) => {
        /// A property, by its identifier.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Property { $(#[doc = $name] $variant = $id),* }

        impl Property {
            /// The property with this identifier.
            pub const fn from_id(id: u8) -> Option<Self> {
                match id { $($id => Some(Self::$variant),)* _ => None }
            }

            /// The name in JSON.
            pub const fn key(self) -> &'static str {
                match self { $(Self::$variant => $key),* }
            }

            /// The specification's name.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub(super) const fn encoding(self) -> Encoding {
                match self { $(Self::$variant => Encoding::$encoding),* }
            }

            pub(super) const fn belongs_in(self, kind: PacketType) -> bool {
                match self { $(Self::$variant => const { TypeSet::of(&[$($home),*]) }),* }.contains(kind)
            }

            pub(super) const fn belongs_in_will(self) -> bool {
                match self { $(Self::$variant => !stringify!($($will)?).is_empty()),* }
            }
        }
    };
}

properties! {
    0x01 PayloadFormat "payload_format_indicator" "Payload Format Indicator" Switch [Publish] will;
    0x02 MessageExpiry "message_expiry_interval" "Message Expiry Interval" FourBytes [Publish] will;
    0x03 ContentType "content_type" "Content Type" Text [Publish] will;
    0x08 ResponseTopic "response_topic" "Response Topic" Text [Publish] will;
    0x09 CorrelationData "correlation_data" "Correlation Data" Binary [Publish] will;
    0x0b SubscriptionId "subscription_identifiers" "Subscription Identifier" NonZeroVarint [Publish Subscribe];
    0x11 SessionExpiry "session_expiry_interval" "Session Expiry Interval" FourBytes [Connect Connack Disconnect];
    0x12 AssignedClientId "assigned_client_identifier" "Assigned Client Identifier" Text [Connack];
    0x13 ServerKeepAlive "server_keep_alive" "Server Keep Alive" TwoBytes [Connack];
    0x15 AuthenticationMethod "authentication_method" "Authentication Method" Text [Connect Connack Auth];
    0x16 AuthenticationData "authentication_data" "Authentication Data" Binary [Connect Connack Auth];
    0x17 RequestProblemInformation "request_problem_information" "Request Problem Information" Switch [Connect];
    0x18 WillDelay "will_delay_interval" "Will Delay Interval" FourBytes [] will;
    0x19 RequestResponseInformation "request_response_information" "Request Response Information" Switch [Connect];
    0x1a ResponseInformation "response_information" "Response Information" Text [Connack];
    0x1c ServerReference "server_reference" "Server Reference" Text [Connack Disconnect];
    0x1f ReasonString "reason_string" "Reason String" Text
        [Connack Puback Pubrec Pubrel Pubcomp Suback Unsuback Disconnect Auth];
    0x21 ReceiveMaximum "receive_maximum" "Receive Maximum" NonZeroTwoBytes [Connect Connack];
    0x22 TopicAliasMaximum "topic_alias_maximum" "Topic Alias Maximum" TwoBytes [Connect Connack];
    0x23 TopicAlias "topic_alias" "Topic Alias" NonZeroTwoBytes [Publish];
    0x24 MaximumQos "maximum_qos" "Maximum QoS" Switch [Connack];
    0x25 RetainAvailable "retain_available" "Retain Available" Switch [Connack];
    0x26 User "user_properties" "User Property" Pair
        [Connect Connack Publish Puback Pubrec Pubrel Pubcomp Subscribe Suback Unsubscribe Unsuback Disconnect Auth] will;
    0x27 MaximumPacketSize "maximum_packet_size" "Maximum Packet Size" NonZeroFourBytes [Connect Connack];
    0x28 WildcardsAvailable "wildcard_subscription_available" "Wildcard Subscription Available" Switch [Connack];
    0x29 SubscriptionIdsAvailable "subscription_identifiers_available" "Subscription Identifiers Available" Switch [Connack];
    0x2a SharedAvailable "shared_subscription_available" "Shared Subscription Available" Switch [Connack];
}

/// The properties that a packet carries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PropertySet(u64);

impl PropertySet {
    pub(super) const EMPTY: Self = Self(0);

    /// Whether the packet has this property.
    pub const fn contains(self, property: Property) -> bool {
        self.0 & 1 << property as u8 != 0
    }

    /// Whether the packet has none.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) const fn insert(&mut self, property: Property) {
        self.0 |= 1 << property as u8;
    }
}
