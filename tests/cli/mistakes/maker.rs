//! Makes sound packets, and the parts from which faulty ones are built.

use fastrand::Rng;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Json,
    Number,
    Words,
    Binary,
}

/// How the faulty bytes, and those after them, reach the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Course {
    GoesOn,
    /// The broker hangs up at once.
    Closed,
    /// Every packet has the mistake.
    Always,
    /// The packets that follow share its write.
    Coalesced,
    /// TCP cuts every write into segments of a few bytes.
    Chopped,
}

use Content::*;

pub struct Maker {
    pub rng: Rng,
    pub version: Version,
    pub content: Content,
    pub id: u16,
}

impl Maker {
    pub fn topic(&mut self) -> String {
        let levels = ["plant", "roof", "node7", "temp", "Boiler", "a", "state"];
        let depth = self.rng.usize(2..5);
        (0..depth).map(|_| levels[self.rng.usize(..levels.len())]).collect::<Vec<_>>().join("/")
    }

    pub fn payload(&mut self, least: usize) -> Vec<u8> {
        let value = format!("{}.{}", self.rng.u8(10..100), self.rng.u8(..10));
        match self.content {
            Json if least == 0 => format!(r#"{{"temp":{value}}}"#).into(),
            Json => format!(r#"{{"temp":{value},"log":"{}"}}"#, "x".repeat(least)).into(),
            Number => (value + &"0".repeat(least)).into(),
            Words => format!(
                "{} {}",
                ["door is open", "pump running", "level low"][self.rng.usize(..3)],
                "z".repeat(least + 1)
            )
            .into(),
            Binary => std::iter::repeat_with(|| self.rng.u8(..)).take(least + 24).collect(),
        }
    }

    pub fn next_id(&mut self) -> [u8; 2] {
        self.id += 1;
        self.id.to_be_bytes()
    }

    pub fn properties(&self) -> Vec<u8> {
        if self.version == V5 { vec![0] } else { Vec::new() }
    }

    /// The first byte and the body of a sound PUBLISH.
    pub fn publish_of(&mut self, topic: &str, payload: &[u8]) -> (u8, Vec<u8>) {
        let qos = self.rng.u8(..2);
        let id = if qos > 0 { self.next_id().to_vec() } else { Vec::new() };
        (0x30 | qos << 1, [string(topic), id, self.properties(), payload.to_vec()].concat())
    }

    pub fn publish(&mut self, least: std::ops::Range<usize>) -> (u8, Vec<u8>) {
        let least = self.rng.usize(least);
        let (topic, payload) = (self.topic(), self.payload(least));
        self.publish_of(&topic, &payload)
    }

    pub fn sound(&mut self, least: std::ops::Range<usize>) -> Vec<u8> {
        let (first, body) = self.publish(least);
        raw_packet(first, body)
    }

    /// A PUBLISH whose Remaining Length is what `length` makes of the true one.
    pub fn miscounted(
        &mut self,
        least: std::ops::Range<usize>,
        length: fn(usize) -> Vec<u8>,
    ) -> Writes {
        let (first, body) = self.publish(least);
        vec![[vec![first], length(body.len()), body].concat()]
    }

    pub fn foreign_topic(&mut self) -> (String, usize) {
        let word = ["café", "Küche", "датчик", "温度", "salón"][self.rng.usize(..5)];
        let topic = if self.rng.bool() {
            format!("{word}/{}", self.topic())
        } else {
            format!("{}/{word}", self.topic())
        };
        let surplus = topic.len() - topic.chars().count();
        (topic, surplus)
    }

    pub fn topic_length(&mut self, qos: u8, length: fn(u16) -> u16) -> Writes {
        let (topic, payload) = (self.topic(), self.payload(0));
        let id = if qos > 0 { self.next_id().to_vec() } else { Vec::new() };
        let body = [
            &length(topic.len() as u16).to_be_bytes()[..],
            topic.as_bytes(),
            &id,
            &self.properties(),
            &payload,
        ]
        .concat();
        vec![raw_packet(0x30 | qos << 1, body)]
    }

    pub fn subscribe_body(&mut self) -> Vec<u8> {
        [self.next_id().to_vec(), self.properties(), string(self.topic()), vec![self.rng.u8(..3)]]
            .concat()
    }

    /// A PUBLISH with chosen bytes between its topic and its payload, three times over.
    pub fn thrice(&mut self, first: u8, between: fn(&mut Self) -> Vec<u8>) -> Writes {
        (0..3)
            .map(|_| {
                raw_packet(first, [string(self.topic()), between(self), self.payload(0)].concat())
            })
            .collect()
    }
}

pub type Writes = Vec<Vec<u8>>;
