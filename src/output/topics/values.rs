//! What is worked out from a topic's totals for every format.

use std::net::Ipv4Addr;

use crate::model::Elapsed;
use crate::payload::{Decoded, Decoder, Publication};
use crate::report::topics::{Crowd, Message, Totals};

pub struct Reader {
    pub decoder: Decoder,
    /// The time that the totals cover.
    pub span: Elapsed,
}

impl Reader {
    pub fn decode(&self, topic: &[u8], message: &Message) -> Option<Decoded> {
        let payload = message.is_whole().then_some(&message.payload)?;
        let content_type = Some(&message.content_type[..]).filter(|it| !it.is_empty());
        let broker = Ipv4Addr::UNSPECIFIED.into();
        self.decoder.decode(Publication { broker, topic, content_type, payload }, payload)
    }

    /// Messages a second. Where the capture has only deliveries, it is what each subscriber got.
    pub fn rate(&self, totals: &Totals, subscribers: Crowd<'_>) -> Option<f64> {
        let messages = match totals.messages {
            0 => totals.deliveries as f64 / subscribers.count.max(1) as f64,
            messages => messages as f64,
        };
        (messages > 1.0 && self.span > Elapsed::ZERO).then(|| messages / self.span.as_seconds())
    }
}
