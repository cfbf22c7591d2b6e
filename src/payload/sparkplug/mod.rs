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
use births::Births;

/// Names and types the metrics of each message by the birth message before it.
#[derive(Default)]
pub struct Sparkplug {
    births: Births,
}

impl Format for Sparkplug {
    const NAME: &'static str = "sparkplug";
    type Value = Message;

    fn decode(
        &mut self,
        Publication { broker, topic, payload }: Publication<'_>,
    ) -> Option<Message> {
        let topic = Topic::parse(topic)?;
        if !topic.kind.is_birth() {
            return read::message(payload, self.births.of(broker, &topic));
        }
        let message = read::message(payload, None);
        // A birth that cannot be read still ends the old names.
        let metrics = message.as_ref().map_or(&[][..], |message| &message.metrics);
        self.births.record(broker, &topic, payload, metrics);
        message
    }
}
