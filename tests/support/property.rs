//! The MQTT 5 properties, each encoded with its identifier.

use super::{Encode, string, varint};

macro_rules! numbers {
    ($($name:ident: $type:ty = $id:literal,)*) => {$(
        pub fn $name(value: $type) -> Vec<u8> {
            [$id].and(value.to_be_bytes())
        }
    )*};
}

macro_rules! strings {
    ($($name:ident = $id:literal,)*) => {$(
        pub fn $name(value: impl AsRef<[u8]>) -> Vec<u8> {
            [$id].and(string(value))
        }
    )*};
}

numbers! {
    payload_format: u8 = 0x01,
    message_expiry: u32 = 0x02,
    session_expiry: u32 = 0x11,
    server_keep_alive: u16 = 0x13,
    request_problem_information: u8 = 0x17,
    will_delay: u32 = 0x18,
    request_response_information: u8 = 0x19,
    receive_maximum: u16 = 0x21,
    topic_alias_maximum: u16 = 0x22,
    topic_alias: u16 = 0x23,
    maximum_qos: u8 = 0x24,
    retain_available: u8 = 0x25,
    maximum_packet_size: u32 = 0x27,
    wildcards_available: u8 = 0x28,
    subscription_ids_available: u8 = 0x29,
    shared_subscriptions_available: u8 = 0x2a,
}

strings! {
    content_type = 0x03,
    response_topic = 0x08,
    correlation_data = 0x09,
    assigned_client_id = 0x12,
    auth_method = 0x15,
    auth_data = 0x16,
    response_information = 0x1a,
    server_reference = 0x1c,
    reason_string = 0x1f,
}

pub fn subscription_id(value: usize) -> Vec<u8> {
    [0x0b].and(varint(value))
}

pub fn user(name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> Vec<u8> {
    [0x26].and(string(name)).and(string(value))
}
