//! Sparkplug B payloads, as named and typed metrics.

mod births;
mod datatype;
mod message;
mod outline;
mod read;
#[cfg(test)]
mod tests;
mod topic;
mod typed;
mod wire;

pub use message::Message;
pub use outline::Outline;
pub use topic::{MessageType, TOPIC_PREFIXES, Topic};

use super::format::{Format, Publication};
use crate::limits::payload::PAYLOAD_BYTES;
use crate::mqtt::Payloads;
use births::Births;

/// Names and types the metrics of each message by the birth message before it.
#[derive(Default)]
pub struct Sparkplug {
    births: Births,
}

impl Sparkplug {
    /// The payloads that must be held for it.
    pub const PAYLOADS: Payloads =
        Payloads::Under { prefixes: TOPIC_PREFIXES, bytes: PAYLOAD_BYTES };

    /// Notes what a birth message declares.
    #[inline(always)]
    pub(super) fn follow(&mut self, Publication { broker, topic, payload, .. }: Publication<'_>) {
        if let Some(topic) = Topic::parse(topic).filter(|topic| topic.kind.is_birth()) {
            // A birth that cannot be read still ends the old names.
            let metrics = read::message(payload, None).map_or(Vec::new(), |birth| birth.metrics);
            self.births.record(broker, &topic, payload, &metrics);
        }
    }
}

impl Format for Sparkplug {
    const NAME: &'static str = "sparkplug";
    const CONTENT_TYPES: &'static [&'static str] = &[];
    type Value = Message;

    fn read(&self, Publication { broker, topic, payload, .. }: Publication<'_>) -> Option<Message> {
        let topic = Topic::parse(topic)?;
        let declared = (!topic.kind.is_birth()).then(|| self.births.of(broker, &topic));
        read::message(payload, declared.flatten())
    }

    /// Its topic tells it from other formats.
    fn guess(&self, publication: Publication<'_>) -> Option<Message> {
        self.read(publication)
    }
}
