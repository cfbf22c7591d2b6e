//! What is worked out from a topic's totals for every format.

use std::net::Ipv4Addr;

use crate::model::Elapsed;
use crate::output::payload::Payload;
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

    /// A topic's last and retained values in words, each of about `room` bytes at most.
    pub fn values(
        &self,
        topic: &[u8],
        totals: &Totals,
        last: &Message,
        room: usize,
    ) -> Vec<String> {
        let value = |message| self.value(topic, message, room);
        match totals.retained() {
            Some(retained) if (retained.size, &retained.payload) == (last.size, &last.payload) => {
                vec![format!("retained = {}", value(last))]
            }
            Some(retained) => {
                let remark =
                    if last.size == 0 { ", which clears nothing without RETAIN" } else { "" };
                vec![
                    format!("= {}{remark}", value(last)),
                    format!("retained = {}", value(retained)),
                ]
            }
            None if totals.was_cleared() => {
                vec![format!("= {}", value(last)), "retained: cleared".to_owned()]
            }
            None => vec![format!("= {}", value(last))],
        }
    }

    fn value(&self, topic: &[u8], message: &Message, room: usize) -> String {
        if message.size == 0 {
            return "(empty)".to_owned();
        }
        let (mut text, decoded) = (Vec::new(), self.decode(topic, message));
        Payload { held: &message.payload, size: message.size, decoded: decoded.as_ref() }
            .push_line(&mut text, room);
        String::from_utf8_lossy(&text).into_owned()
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
