//! What became of a message at each subscriber, once its deliveries have had their time.

use super::hop::{Fate, Hop};
use super::recent::{Message, Recipient, State};

/// Tells one hop for each subscriber, or one without a subscriber if there is none.
pub fn hops(number: u64, message: &Message, tell: &mut dyn FnMut(&Hop<'_>)) {
    let alone = Hop {
        message: number,
        time: message.first.time,
        topic: message.identity.topic.map(|_| &message.topic[..]),
        payload_size: message.identity.size,
        publisher: message.source.as_ref().map(|(party, _)| &party.session),
        published: message.source.as_ref().map(|&(_, published)| published),
        subscriber: None,
        delivered: None,
        fate: match message.state {
            State::Refused => Fate::Refused,
            _ if message.has_group || message.identity.topic.is_none() => Fate::Unknown,
            _ => Fate::NoSubscriber,
        },
    };
    if message.recipients.is_empty() && message.state != State::Repeated {
        tell(&alone);
    }
    for &Recipient { ref party, delivered, is_certain, is_overtaken, is_replay, .. } in
        &message.recipients
    {
        let fate = match (delivered, message.state) {
            (Some(_), _) if is_replay => Fate::Replayed,
            (Some(_), _) => Fate::Delivered,
            (None, State::Refused) => Fate::Refused,
            (None, _) if is_certain && party.has_missed(message.first.time, is_overtaken) => {
                Fate::Missed
            }
            (None, _) => Fate::Unknown,
        };
        tell(&Hop { subscriber: Some(&party.session), delivered, fate, ..alone });
    }
}
