//! What is known of one topic.

use std::io;

use super::clients::{Clients, Crowd};
use super::record::{push_bytes, take_bytes};
use crate::limits::topics::VALUE_BYTES;
use crate::model::Time;
use crate::mqtt::{Framed, Property, Value};
use crate::report::table::{push_word, take_word};

/// How well a PUBLISH tells a topic's value. One replaces another that is no better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Age {
    /// The broker repeats something older.
    #[default]
    Repeated,
    New,
}

/// A topic's value.
#[derive(Default)]
pub struct Message {
    pub(super) age: Age,
    pub time: Time,
    pub size: usize,
    /// Its start, where the rest was not captured or is too long.
    pub payload: Vec<u8>,
    /// Empty if it has none.
    pub content_type: Vec<u8>,
}

impl Message {
    /// Puts a PUBLISH in a place, whose buffers are used again.
    #[inline]
    pub(super) fn offer(place: &mut Option<Self>, framed: &Framed<'_>, age: Age) {
        let (message, packet) = (place.get_or_insert_default(), &framed.packet);
        if age < message.age {
            return;
        }
        (message.age, message.time, message.size) =
            (age, framed.origin.time, framed.payload_size());
        packet.payload[..packet.payload.len().min(VALUE_BYTES)].clone_into(&mut message.payload);
        let content_type = packet.property(Property::ContentType).and_then(Value::bytes);
        content_type.unwrap_or_default().clone_into(&mut message.content_type);
    }

    /// A copy that keeps at most `most` bytes of the payload.
    pub(super) fn start(&self, most: usize) -> Self {
        let [payload, content_type] =
            [&self.payload, &self.content_type].map(|it| it[..it.len().min(most)].to_vec());
        Self { payload, content_type, ..*self }
    }

    pub fn is_whole(&self) -> bool {
        self.payload.len() == self.size
    }

    pub(super) fn merge(place: &mut Option<Self>, later: Option<Self>) {
        if later.as_ref().map(|it| it.age) >= place.as_ref().map(|it| it.age) {
            *place = later;
        }
    }

    fn save(place: Option<&Self>, out: &mut Vec<u8>) {
        push_word(out, place.map_or(0, |message| 1 + message.age as u64));
        if let Some(message) = place {
            push_word(out, message.time.0.cast_unsigned());
            push_word(out, message.size as u64);
            push_bytes(out, &message.payload);
            push_bytes(out, &message.content_type);
        }
    }

    fn load(record: &mut &[u8]) -> io::Result<Option<Self>> {
        let age = match take_word(record)? {
            0 => return Ok(None),
            1 => Age::Repeated,
            _ => Age::New,
        };
        Ok(Some(Self {
            age,
            time: Time(take_word(record)?.cast_signed()),
            size: take_word(record)? as usize,
            payload: take_bytes(record)?.to_vec(),
            content_type: take_bytes(record)?.to_vec(),
        }))
    }
}

#[derive(Default)]
pub struct Totals {
    /// Publications, without their resends.
    pub messages: u64,
    /// The same from the broker.
    pub deliveries: u64,
    pub(super) publishers: Clients,
    /// Those who got a message that their known filters do not explain.
    pub(super) receivers: Clients,
    /// Absent if a filter left all its messages out.
    pub last: Option<Message>,
    /// The last with RETAIN. An empty one clears the broker's.
    pub(super) last_retained: Option<Message>,
}

impl Totals {
    pub fn publishers(&self) -> Crowd<'_> {
        self.publishers.crowd()
    }

    /// The message that the broker holds for new subscribers, as far as the capture shows.
    pub fn retained(&self) -> Option<&Message> {
        self.last_retained.as_ref().filter(|message| message.size > 0)
    }

    pub fn was_cleared(&self) -> bool {
        self.last_retained.as_ref().is_some_and(|message| message.size == 0)
    }

    #[inline]
    pub(super) fn heap_size(&self) -> usize {
        let held = |it: &Message| it.payload.capacity() + it.content_type.capacity();
        let messages =
            self.last.as_ref().map_or(0, held) + self.last_retained.as_ref().map_or(0, held);
        messages + self.publishers.heap_size() + self.receivers.heap_size()
    }

    pub(super) fn add_counts(&mut self, later: &Self) {
        self.messages += later.messages;
        self.deliveries += later.deliveries;
        self.publishers.merge(&later.publishers);
        self.receivers.merge(&later.receivers);
    }

    pub(super) fn merge(&mut self, later: Self) {
        self.add_counts(&later);
        Message::merge(&mut self.last, later.last);
        Message::merge(&mut self.last_retained, later.last_retained);
    }

    pub(super) fn save(&self, out: &mut Vec<u8>) {
        push_word(out, self.messages);
        push_word(out, self.deliveries);
        self.publishers.save(out);
        self.receivers.save(out);
        Message::save(self.last.as_ref(), out);
        Message::save(self.last_retained.as_ref(), out);
    }

    pub(super) fn load(mut record: &[u8]) -> io::Result<Self> {
        let record = &mut record;
        Ok(Self {
            messages: take_word(record)?,
            deliveries: take_word(record)?,
            publishers: Clients::load(record)?,
            receivers: Clients::load(record)?,
            last: Message::load(record)?,
            last_retained: Message::load(record)?,
        })
    }
}
