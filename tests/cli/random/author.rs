//! Writes both sides of a legal conversation, as the rows that the timeline should print.

use std::collections::{HashMap, VecDeque};

use base64::prelude::*;
use fastrand::Rng;
use serde_json::{Value, json};

use super::conversation::Sent;
use super::encoder::encode;
use super::{one_in, pick, properties, values};
use crate::support::*;

const MESSAGE_PROPERTIES: &[&str] = &[
    "message_expiry_interval",
    "content_type",
    "response_topic",
    "correlation_data",
    "user_properties",
];

pub fn write(random: &mut Rng, version: Version) -> Vec<Sent> {
    let senders = [Client, Server].map(|side| Sender::random(random, version, side));
    let (packets, owed) = (Vec::new(), VecDeque::new());
    let mut author = Author {
        random,
        version,
        senders,
        packets,
        owed,
        may_explain: true,
        subscription_id: None,
    };
    author.write();
    author.packets
}

/// The timeline gives the will's fields beside the others, and MQTT 5's name for the clean flag.
fn as_printed(version: Version, mut connect: Value) -> Value {
    let fields = connect.as_object_mut().unwrap();
    if version == V5 {
        let clean = fields.remove("clean_session").unwrap();
        fields.insert("clean_start".into(), clean);
    }
    if let Some(Value::Object(mut will)) = fields.remove("will") {
        will.remove("payload_size");
        let prefixed = |name: String| format!("will_{}", name.trim_start_matches("will_"));
        fields.extend(will.into_iter().map(|(name, value)| (prefixed(name), value)));
    }
    connect
}

/// What one side may send, and what it remembers.
struct Sender {
    /// `None` picks identifiers at random.
    last_id: Option<u16>,
    aliases: HashMap<u16, String>,
    alias_maximum: u16,
    maximum_qos: u8,
    may_retain: bool,
}

impl Sender {
    fn random(random: &mut Rng, version: Version, side: Side) -> Self {
        let anywhere = random.u16(..);
        Self {
            last_id: pick(random, &[None, Some(0), Some(0), Some(anywhere), Some(u16::MAX - 5)]),
            aliases: HashMap::new(),
            alias_maximum: if version == V5 { pick(random, &[0, 3]) } else { 0 },
            maximum_qos: 2,
            may_retain: side == Client,
        }
    }
}

struct Author<'a> {
    random: &'a mut Rng,
    version: Version,
    senders: [Sender; 2],
    packets: Vec<Sent>,
    /// Answers still to be sent. First in, first out keeps the order that the specification asks of them.
    owed: VecDeque<(Side, Value)>,
    /// Whether the client allows reason strings and user properties on acknowledgements.
    may_explain: bool,
    /// Of the subscription that every delivery matches.
    subscription_id: Option<u32>,
}

impl Author<'_> {
    fn write(&mut self) {
        let connect = self.open();
        self.subscribe_to_everything();
        for _ in 0..self.random.usize(5..40) {
            match self.random.u8(..12) {
                0 => self.subscribe(),
                1 => self.unsubscribe(),
                2 => self.ping(),
                3..=8 => self.publish(Client),
                _ => self.publish(Server),
            }
            while !self.owed.is_empty() && !one_in(self.random, 4) {
                self.answer();
            }
        }
        while !self.owed.is_empty() {
            self.answer();
        }
        if let Some(method) = connect.get("authentication_method") {
            self.auth(Client, 0x19, method);
            self.auth(Server, 0x00, method);
        }
        self.disconnect();
    }

    fn send(&mut self, side: Side, row: Value) {
        self.send_as(side, encode(self.version, &row), row);
    }

    fn send_as(&mut self, side: Side, bytes: Vec<u8>, mut row: Value) {
        row["size"] = bytes.len().into();
        self.packets.push(Sent { side, bytes, row });
    }

    fn add_properties(&mut self, packet: &mut Value, names: &[&str]) {
        if self.version == V5 {
            properties::add_some(self.random, packet, names);
        }
    }

    fn v5_one_in(&mut self, odds: u32) -> bool {
        self.version == V5 && one_in(self.random, odds)
    }

    /// Returns the CONNECT.
    fn open(&mut self) -> Value {
        let mut connack = json!({ "type": "CONNACK", "reason_code": 0 });
        if self.v5_one_in(4) {
            let client = &mut self.senders[Client as usize];
            (client.maximum_qos, client.may_retain) = (self.random.u8(..2), self.random.bool());
            connack["maximum_qos"] = client.maximum_qos.into();
            connack["retain_available"] = u8::from(client.may_retain).into();
        }
        let connect = self.connect();
        self.send_as(
            Client,
            encode(self.version, &connect),
            as_printed(self.version, connect.clone()),
        );
        if let Some(method) = connect.get("authentication_method") {
            self.auth(Server, 0x18, method);
            self.auth(Client, 0x18, method);
            connack["authentication_method"] = method.clone();
        }
        if self.version != V31 {
            connack["session_present"] =
                (connect["clean_session"] == false && self.random.bool()).into();
        }
        if self.version == V5 {
            connack["topic_alias_maximum"] = self.senders[Client as usize].alias_maximum.into();
            if connect["client_id"] == "" {
                connack["assigned_client_identifier"] = "assigned-1".into();
            }
        }
        if connect["request_response_information"] == 1 {
            self.add_properties(&mut connack, &["response_information"]);
        }
        let limits = [
            "session_expiry_interval",
            "receive_maximum",
            "maximum_packet_size",
            "server_keep_alive",
        ];
        let features = [
            "wildcard_subscription_available",
            "subscription_identifiers_available",
            "shared_subscription_available",
        ];
        self.add_properties(
            &mut connack,
            &[&limits[..], &features, &["reason_string", "user_properties"]].concat(),
        );
        self.send(Server, connack);
        connect
    }

    fn connect(&mut self) -> Value {
        let anonymous = self.version != V31 && one_in(self.random, 8);
        let mut connect = json!({
            "type": "CONNECT",
            "client_id": if anonymous { String::new() } else { format!("device{}", self.random.u16(..)) },
            "clean_session": anonymous || self.random.bool(),
            "keep_alive": pick(self.random, &[0, 60, 300, u16::MAX]),
        });
        if one_in(self.random, 3) {
            connect["will"] = self.message(Client);
            self.add_properties(&mut connect["will"], &["will_delay_interval"]);
        }
        if one_in(self.random, 3) {
            connect["user_name"] = values::text(self.random).into();
            if self.random.bool() {
                connect["password"] = values::text(self.random).into();
            }
        }
        if self.version == V5 {
            self.may_explain = self.random.bool();
            connect["request_problem_information"] = u8::from(self.may_explain).into();
            connect["request_response_information"] = self.random.u8(..2).into();
            connect["topic_alias_maximum"] = self.senders[Server as usize].alias_maximum.into();
        }
        let names = [
            "session_expiry_interval",
            "receive_maximum",
            "maximum_packet_size",
            "authentication_method",
            "user_properties",
        ];
        self.add_properties(&mut connect, &names);
        connect
    }

    fn auth(&mut self, side: Side, reason: u8, method: &Value) {
        let mut auth =
            json!({ "type": "AUTH", "reason_code": reason, "authentication_method": method });
        self.add_properties(&mut auth, &["authentication_data"]);
        self.send(side, auth);
    }

    fn disconnect(&mut self) {
        let side = if self.v5_one_in(4) { Server } else { Client };
        let mut disconnect = json!({ "type": "DISCONNECT" });
        if side == Server {
            disconnect["reason_code"] = pick(self.random, &[0x8b, 0x98, 0x9c]).into();
            self.add_properties(&mut disconnect, &["server_reference", "reason_string"]);
        } else if self.v5_one_in(2) {
            disconnect["reason_code"] = pick(self.random, &[0x00, 0x04]).into();
            self.add_properties(&mut disconnect, &["user_properties", "reason_string"]);
        }
        self.send(side, disconnect);
    }

    /// An identifier that no unfinished exchange of either side has.
    fn free_id(&mut self, side: Side) -> u16 {
        loop {
            let id = match &mut self.senders[side as usize].last_id {
                Some(last) => {
                    *last = last.checked_add(1).unwrap_or(1);
                    *last
                }
                None => self.random.u16(1..),
            };
            if self.owed.iter().all(|(_, answer)| answer["packet_id"] != id) {
                return id;
            }
        }
    }

    /// What a PUBLISH and a will have in common.
    fn message(&mut self, side: Side) -> Value {
        let payload = values::payload(self.random);
        let sender = &self.senders[side as usize];
        let mut message = json!({
            "topic": values::topic(self.random),
            "qos": self.random.u8(..=sender.maximum_qos),
            "retain": sender.may_retain && !payload.is_empty() && one_in(self.random, 5),
            "payload_size": payload.len(),
        });
        let is_text = str::from_utf8(&payload).map(|text| message["payload"] = text.into()).is_ok();
        if !is_text {
            message["payload_base64"] = BASE64_STANDARD.encode(payload).into();
        }
        if self.version == V5 && self.random.bool() {
            message["payload_format_indicator"] = u8::from(is_text).into();
            self.add_properties(&mut message, MESSAGE_PROPERTIES);
        }
        message
    }

    fn publish(&mut self, side: Side) {
        let mut publish = self.message(side);
        publish["type"] = "PUBLISH".into();
        if publish["qos"] != 0 {
            publish["packet_id"] = self.free_id(side).into();
            let answer = if publish["qos"] == 1 { "PUBACK" } else { "PUBREC" };
            self.owed.push_back((
                side.other(),
                json!({ "type": answer, "packet_id": publish["packet_id"] }),
            ));
        }
        if let (Server, Some(id)) = (side, self.subscription_id) {
            publish["subscription_identifiers"] = json!([id]);
        }

        let sender = &mut self.senders[side as usize];
        let alias = self.random.u16(..=sender.alias_maximum);
        if alias != 0 {
            publish["topic_alias"] = alias.into();
            if let Some(known) = sender.aliases.get(&alias).filter(|_| self.random.bool()).cloned()
            {
                publish["topic"] = "".into();
                let bytes = encode(self.version, &publish);
                publish["topic"] = known.into();
                return self.send_as(side, bytes, publish);
            }
            sender.aliases.insert(alias, publish["topic"].as_str().unwrap().into());
        }
        self.send(side, publish);
    }

    fn answer(&mut self) {
        let (side, mut answer) = self.owed.pop_front().unwrap();
        let kind = answer["type"].as_str().unwrap().to_owned();
        if kind.starts_with("PUB") && self.v5_one_in(3) {
            let codes: &[u8] = match (kind.as_str(), side) {
                ("PUBACK" | "PUBREC", Server) => &[0x00, 0x10, 0x87, 0x97],
                ("PUBACK" | "PUBREC", Client) => &[0x00, 0x80],
                _ => &[0x00],
            };
            answer["reason_code"] = pick(self.random, codes).into();
        }
        let has_code = answer.get("reason_code").or(answer.get("reason_codes")).is_some();
        if has_code && (side == Client || self.may_explain) {
            self.add_properties(&mut answer, &["reason_string", "user_properties"]);
        }
        let next = match kind.as_str() {
            "PUBREC" if answer["reason_code"].as_u64() < Some(0x80) => Some("PUBREL"),
            "PUBREL" => Some("PUBCOMP"),
            _ => None,
        };
        self.owed.extend(
            next.map(|kind| {
                (side.other(), json!({ "type": kind, "packet_id": answer["packet_id"] }))
            }),
        );
        self.send(side, answer);
    }

    fn ping(&mut self) {
        self.send(Client, json!({ "type": "PINGREQ" }));
        self.owed.push_back((Server, json!({ "type": "PINGRESP" })));
    }

    /// Sends a SUBSCRIBE or UNSUBSCRIBE, and owes its answer.
    fn request(&mut self, mut request: Value, mut answer: Value) {
        let id = self.free_id(Client);
        (request["packet_id"], answer["packet_id"]) = (id.into(), id.into());
        self.add_properties(&mut request, &["user_properties"]);
        self.send(Client, request);
        self.owed.push_back((Server, answer));
    }

    fn subscribe_to_everything(&mut self) {
        let mut subscribe =
            json!({ "type": "SUBSCRIBE", "filters": [{ "filter": "#", "qos": 2 }] });
        if self.v5_one_in(2) {
            self.subscription_id = Some(self.random.u32(1..1 << 28) >> self.random.u32(..28) | 1);
            subscribe["subscription_identifiers"] = json!([self.subscription_id]);
        }
        if self.v5_one_in(2) {
            subscribe["filters"][0]["retain_as_published"] = true.into();
            self.senders[Server as usize].may_retain = true;
        }
        self.request(subscribe, json!({ "type": "SUBACK", "reason_codes": [2] }));
        self.answer();
    }

    fn subscribe(&mut self) {
        let (mut filters, mut codes) = (Vec::new(), Vec::new());
        for _ in 0..self.random.u8(1..4) {
            let qos = self.random.u8(..3);
            let mut entry = json!({ "filter": values::idle_filter(self.random), "qos": qos });
            if self.v5_one_in(5) {
                entry["filter"] =
                    format!("$share/group/{}", values::idle_filter(self.random)).into();
            } else if self.version == V5 {
                entry["no_local"] = self.random.bool().into();
                entry["retain_as_published"] = self.random.bool().into();
                entry["retain_handling"] = self.random.u8(..3).into();
            }
            filters.push(entry);
            codes.push(if self.version != V31 && one_in(self.random, 6) {
                0x80
            } else {
                self.random.u8(..=qos)
            });
        }
        self.request(
            json!({ "type": "SUBSCRIBE", "filters": filters }),
            json!({ "type": "SUBACK", "reason_codes": codes }),
        );
    }

    fn unsubscribe(&mut self) {
        let count = self.random.usize(1..4);
        let filters: Value =
            (0..count).map(|_| json!({ "filter": values::idle_filter(self.random) })).collect();
        let mut unsuback = json!({ "type": "UNSUBACK" });
        if self.version == V5 {
            unsuback["reason_codes"] = vec![0x11; count].into();
        }
        self.request(json!({ "type": "UNSUBSCRIBE", "filters": filters }), unsuback);
    }
}
