//! Turns the row that the timeline should print into bytes, with an encoder that shares no code with ours.

use base64::prelude::*;
use mqtt_protocol_core::mqtt::packet::{Qos, SubEntry, SubOpts, v3_1_1, v5_0};
use serde_json::Value;

use super::properties;
use crate::support::{Encode, V5, V31, Version, raw_packet, string};

pub fn encode(version: Version, packet: &Value) -> Vec<u8> {
    macro_rules! build {
        ($builder:expr) => {
            $builder
                .build()
                .unwrap_or_else(|why| panic!("{why:?}: {packet}"))
                .to_continuous_buffer()
        };
    }
    // The builders of the two versions are different types with the same methods.
    macro_rules! either {
        ($type:ident, |$builder:ident| $shared:expr, |$old:ident| $old_only:expr, |$new:ident| $new_only:expr) => {
            if version == V5 {
                let $builder = v5_0::$type::builder();
                let $new = $shared;
                build!($new_only)
            } else {
                let $builder = v3_1_1::$type::builder();
                let $old = $shared;
                build!($old_only)
            }
        };
    }
    let id = packet["packet_id"].as_u64().map(|id| id as u16);
    let props = properties::encode(packet);
    // MQTT 5 lets these packets end before the properties, or before the reason code.
    macro_rules! short_form {
        ($builder:expr) => {
            match (&packet["reason_code"], props.is_empty()) {
                (Value::Null, _) => $builder,
                (reason, true) => $builder.reason_code(code(reason)),
                (reason, false) => $builder.reason_code(code(reason)).props(props),
            }
        };
    }
    macro_rules! acknowledgement {
        ($type:ident) => {
            either!($type, |b| b.packet_id(id.unwrap()), |b| b, |b| short_form!(b))
        };
    }

    let bytes = match text(&packet["type"]) {
        "CONNECT" => either!(
            Connect,
            |b| {
                let b = b
                    .clean_start(packet["clean_session"] == true)
                    .keep_alive(number(&packet["keep_alive"]) as u16);
                let mut b = b.client_id(text(&packet["client_id"])).unwrap();
                if let Some(will) = packet.get("will") {
                    let (qos, retain) = (code::<Qos>(&will["qos"]), will["retain"] == true);
                    b = b.will_message(text(&will["topic"]), payload(will), qos, retain).unwrap();
                }
                if let Some(name) = packet.get("user_name") {
                    b = b.user_name(text(name)).unwrap();
                }
                if let Some(password) = packet.get("password") {
                    b = b.password(text(password).as_bytes().to_vec()).unwrap();
                }
                b
            },
            |b| b,
            |b| match packet.get("will") {
                Some(will) => b.props(props).will_props(properties::encode(will)),
                None => b.props(props),
            }
        ),
        "CONNACK" => either!(
            Connack,
            |b| b.session_present(packet["session_present"] == true),
            |b| b.return_code(code(&packet["reason_code"])),
            |b| b.reason_code(code(&packet["reason_code"])).props(props)
        ),
        "PUBLISH" => either!(
            Publish,
            |b| {
                let b = b.topic_name(text(&packet["topic"])).unwrap().payload(payload(packet));
                b.qos(code(&packet["qos"])).retain(packet["retain"] == true).packet_id(id)
            },
            |b| b,
            |b| b.props(props)
        ),
        "PUBACK" => acknowledgement!(Puback),
        "PUBREC" => acknowledgement!(Pubrec),
        "PUBREL" => acknowledgement!(Pubrel),
        "PUBCOMP" => acknowledgement!(Pubcomp),
        "SUBSCRIBE" => either!(
            Subscribe,
            |b| b.packet_id(id.unwrap()).entries(list(&packet["filters"], subscription)),
            |b| b,
            |b| b.props(props)
        ),
        "SUBACK" => either!(
            Suback,
            |b| b.packet_id(id.unwrap()),
            |b| b.return_codes(list(&packet["reason_codes"], code)),
            |b| b.reason_codes(list(&packet["reason_codes"], code)).props(props)
        ),
        "UNSUBSCRIBE" => either!(
            Unsubscribe,
            |b| b
                .packet_id(id.unwrap())
                .entries(list(&packet["filters"], |entry| text(&entry["filter"])))
                .unwrap(),
            |b| b,
            |b| b.props(props)
        ),
        "UNSUBACK" => either!(Unsuback, |b| b.packet_id(id.unwrap()), |b| b, |b| {
            b.reason_codes(list(&packet["reason_codes"], code)).props(props)
        }),
        "PINGREQ" => either!(Pingreq, |b| b, |b| b, |b| b),
        "PINGRESP" => either!(Pingresp, |b| b, |b| b, |b| b),
        "DISCONNECT" => either!(Disconnect, |b| b, |b| b, |b| short_form!(b)),
        "AUTH" => build!(short_form!(v5_0::Auth::builder())),
        other => panic!("no packet is called {other}"),
    };
    if version == V31 && packet["type"] == "CONNECT" { as_mqtt_3_1(&bytes) } else { bytes }
}

/// The encoder has no MQTT 3.1, whose layout differs only in the protocol's name and level.
fn as_mqtt_3_1(connect: &[u8]) -> Vec<u8> {
    let name_and_level = string("MQTT").and([4]);
    let rest = memchr::memmem::find(connect, &name_and_level).unwrap() + name_and_level.len();
    raw_packet(connect[0], string("MQIsdp").and([3]).and(&connect[rest..]))
}

fn subscription(entry: &Value) -> SubEntry {
    let options = SubOpts::new().set_qos(code(&entry["qos"])).set_nl(entry["no_local"] == true);
    let options = options.set_rap(entry["retain_as_published"] == true);
    let options =
        entry.get("retain_handling").map_or(options, |handling| options.set_rh(code(handling)));
    SubEntry::new(text(&entry["filter"]), options).unwrap()
}

fn payload(message: &Value) -> Vec<u8> {
    match message.get("payload_base64") {
        Some(encoded) => BASE64_STANDARD.decode(text(encoded)).unwrap(),
        None => text(&message["payload"]).into(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

fn code<T: TryFrom<u8, Error: std::fmt::Debug>>(value: &Value) -> T {
    T::try_from(number(value) as u8).unwrap()
}

fn list<'a, T>(value: &'a Value, item: impl Fn(&'a Value) -> T) -> Vec<T> {
    value.as_array().unwrap().iter().map(item).collect()
}
