//! Topics in JSON and CSV.

use super::values::Reader;
use crate::model::Time;
use crate::output::rows::{Data, DecodedRow, IfSome, Json, Prefixed, row};
use crate::output::{Out, RowFormat};
use crate::payload::Decoded;
use crate::report::topics::{Entry, Message, Totals};

row! {
    pub struct TopicRow<'a> {
        kind: &'static str,
        topic: &'a [u8],
        messages: u64,
        deliveries: u64,
        per_second: Option<Json<f32>>,
        publishers: u64,
        subscribers: u64,
        first_publisher: Option<&'a [u8]>,
        first_subscriber: Option<&'a [u8]>,
        retained: bool,
        values: Values<'a>,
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

pub fn push(out: &mut Out, format: RowFormat, entry: &Entry<'_>, reader: &Reader) {
    let (kind, topic, totals, subscribers) = match *entry {
        Entry::Topic { name, totals, subscribers, .. } => ("topic", name, totals, subscribers),
        Entry::Filter { filter, subscribers } => {
            ("filter", filter, &Totals::default(), subscribers)
        }
    };
    let [last, retained] = [totals.last.as_ref(), totals.retained()]
        .map(|message| message.map(|message| (message, reader.decode(topic, message))));
    let row = TopicRow {
        kind,
        topic,
        messages: totals.messages,
        deliveries: totals.deliveries,
        per_second: reader.rate(totals, subscribers).map(|rate| Json(rate as f32)),
        publishers: totals.publishers().count,
        subscribers: subscribers.count,
        first_publisher: totals.publishers().first,
        first_subscriber: subscribers.first,
        retained: retained.is_some(),
        values: Values {
            last: IfSome(last.as_ref().map(message_row)),
            retained: IfSome(retained.as_ref().map(message_row)),
        },
    };
    format.push(out, &row);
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
