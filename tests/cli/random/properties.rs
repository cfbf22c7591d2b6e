//! MQTT 5 properties: random values as JSON has them, and the independent encoder's form of each.

use fastrand::Rng;
use mqtt_protocol_core::mqtt::packet::*;
use serde_json::{Value, json};

use super::{one_in, values};

/// Gives `packet` a random third of these properties, with values that bind neither side to anything.
pub fn add_some(random: &mut Rng, packet: &mut Value, names: &[&str]) {
    for &name in names {
        if one_in(random, 3) {
            packet[name] = match name {
                "user_properties" => (0..random.u8(1..4))
                    .map(|_| json!([values::text(random), values::text(random)]))
                    .collect(),
                "response_topic" => values::topic(random).into(),
                "receive_maximum" | "server_keep_alive" => random.u16(100..).into(),
                "maximum_packet_size" => random.u32(100_000..).into(),
                _ if name.ends_with("_interval") => random.u32(..).into(),
                _ if name.ends_with("_available") => 1.into(),
                _ => values::text(random).into(),
            };
        }
    }
}

/// The properties among the fields of `packet`.
pub fn encode(packet: &Value) -> Properties {
    let fields = packet.as_object().unwrap().iter();
    let one_by_one = fields.flat_map(|(name, value)| match value {
        Value::Array(values) => values.iter().map(|value| (name, value)).collect(),
        _ => vec![(name, value)],
    });
    one_by_one.filter_map(|(name, value)| property(name, value)).collect()
}

fn property(name: &str, value: &Value) -> Option<Property> {
    let number = || value.as_u64().unwrap();
    let text = || value.as_str().unwrap();
    macro_rules! new {
        ($property:ident, $($argument:expr),*) => {
            Some(Property::$property($property::new($($argument),*).unwrap()))
        };
    }
    match name {
        "payload_format_indicator" => {
            new!(
                PayloadFormatIndicator,
                if number() == 1 { PayloadFormat::String } else { PayloadFormat::Binary }
            )
        }
        "message_expiry_interval" => new!(MessageExpiryInterval, number() as u32),
        "content_type" => new!(ContentType, text()),
        "response_topic" => new!(ResponseTopic, text()),
        "correlation_data" => new!(CorrelationData, text().as_bytes().to_vec()),
        "subscription_identifiers" => new!(SubscriptionIdentifier, number() as u32),
        "session_expiry_interval" => new!(SessionExpiryInterval, number() as u32),
        "assigned_client_identifier" => new!(AssignedClientIdentifier, text()),
        "server_keep_alive" => new!(ServerKeepAlive, number() as u16),
        "authentication_method" => new!(AuthenticationMethod, text()),
        "authentication_data" => new!(AuthenticationData, text().as_bytes().to_vec()),
        "request_problem_information" => new!(RequestProblemInformation, number() as u8),
        "will_delay_interval" => new!(WillDelayInterval, number() as u32),
        "request_response_information" => new!(RequestResponseInformation, number() as u8),
        "response_information" => new!(ResponseInformation, text()),
        "server_reference" => new!(ServerReference, text()),
        "reason_string" => new!(ReasonString, text()),
        "receive_maximum" => new!(ReceiveMaximum, number() as u16),
        "topic_alias_maximum" => new!(TopicAliasMaximum, number() as u16),
        "topic_alias" => new!(TopicAlias, number() as u16),
        "maximum_qos" => new!(MaximumQos, number() as u8),
        "retain_available" => new!(RetainAvailable, number() as u8),
        "user_properties" => {
            new!(UserProperty, value[0].as_str().unwrap(), value[1].as_str().unwrap())
        }
        "maximum_packet_size" => new!(MaximumPacketSize, number() as u32),
        "wildcard_subscription_available" => new!(WildcardSubscriptionAvailable, number() as u8),
        "subscription_identifiers_available" => {
            new!(SubscriptionIdentifierAvailable, number() as u8)
        }
        "shared_subscription_available" => new!(SharedSubscriptionAvailable, number() as u8),
        _ => None,
    }
}
