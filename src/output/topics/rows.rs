//! Topics in JSON and CSV.

use super::values::Reader;
use crate::model::Time;
use crate::output::rows::{Data, DecodedRow, IfSome, Json, Prefixed, row};
use crate::output::{Out, RowFormat};
use crate::payload::Decoded;
use crate::report::topics::{Entry, Message, Totals};

row! {
    pub struct TopicRow<'a> {
        counts: Counts<'a>,
        retained: bool,
        values: Values<'a>,
    }

    pub struct PatternRow<'a> {
        counts: Counts<'a>,
        topics: u64,
        last_topic: Option<&'a [u8]>,
        last_time: Option<Time>,
    }

    struct Counts<'a> {
        kind: &'static str,
        topic: &'a [u8],
        messages: u64,
        deliveries: u64,
        per_second: Option<Json<f32>>,
        publishers: u64,
        subscribers: u64,
        first_publisher: Option<&'a [u8]>,
        first_subscriber: Option<&'a [u8]>,
    }

    struct Values<'a> {
        last: IfSome<Prefixed<MessageRow<'a>>>,
        retained: IfSome<Prefixed<MessageRow<'a>>>,
    }

    struct MessageRow<'a> {
        time: Time,
        payload_size: usize,
        payload: IfSome<Data<'a>>,
        payload_start: IfSome<Data<'a>>,
        decoded: IfSome<DecodedRow<'a>>,
    }
}

fn counts<'a>(entry: &Entry<'a>, reader: &Reader) -> Counts<'a> {
    let (kind, topic, totals, subscribers) = match *entry {
        Entry::Topic { name, totals, subscribers, .. } => {
            ("topic", name, Some(totals), subscribers)
        }
        Entry::Pattern { filter, totals, subscribers, .. } => {
            ("pattern", filter, Some(totals), subscribers)
        }
        Entry::Filter { filter, subscribers } => ("filter", filter, None, subscribers),
    };
    let publishers = totals.map(Totals::publishers).unwrap_or_default();
    Counts {
        kind,
        topic,
        messages: totals.map_or(0, |it| it.messages),
        deliveries: totals.map_or(0, |it| it.deliveries),
        per_second: totals
            .and_then(|it| reader.rate(it, subscribers))
            .map(|rate| Json(rate as f32)),
        publishers: publishers.count,
        subscribers: subscribers.count,
        first_publisher: publishers.first,
        first_subscriber: subscribers.first,
    }
}

pub fn push(out: &mut Out, format: RowFormat, entry: &Entry<'_>, reader: &Reader) {
    let [last, retained] = match *entry {
        Entry::Topic { name, totals, last, .. } => [Some(last), totals.retained()]
            .map(|it| it.map(|message| (message, reader.decode(name, message)))),
        _ => [None, None],
    };
    let values = Values {
        last: IfSome(last.as_ref().map(message_row)),
        retained: IfSome(retained.as_ref().map(message_row)),
    };
    format.push(
        out,
        &TopicRow { counts: counts(entry, reader), retained: retained.is_some(), values },
    );
}

/// Leaves out the topics themselves.
pub fn push_pattern(out: &mut Out, format: RowFormat, entry: &Entry<'_>, reader: &Reader) {
    let (topics, last_topic, last) = match *entry {
        Entry::Topic { .. } => return,
        Entry::Pattern { topics, latest, totals, .. } => {
            (topics, Some(latest), totals.last.as_ref())
        }
        Entry::Filter { .. } => (0, None, None),
    };
    let last_time = last.map(|message| message.time);
    format.push(out, &PatternRow { counts: counts(entry, reader), topics, last_topic, last_time });
}

fn message_row<'a>(
    (message, decoded): &'a (&Message, Option<Decoded>),
) -> Prefixed<MessageRow<'a>> {
    let payload = |is_wanted: bool| IfSome(is_wanted.then_some(Data(&message.payload)));
    Prefixed(MessageRow {
        time: message.time,
        payload_size: message.size,
        payload: payload(message.is_whole()),
        payload_start: payload(!message.is_whole()),
        decoded: IfSome(decoded.as_ref().map(DecodedRow::new)),
    })
}
