//! A packet identifier that is left out, or sent where there is none.

use crate::mqtt::repair::encoding::edit::{Body, Edit, FieldHypothesis, Fit, Hint};
use crate::mqtt::repair::history::{EARLY_IDS, Weight, counts_on};
use crate::mqtt::repair::shape::{self, Shape};
use crate::mqtt::{FieldName, Mistake, PacketType};

pub static MISSING_PACKET_ID: FieldHypothesis = FieldHypothesis {
    mistake: Mistake::MissingPacketId,
    edits: insert,
    is_guess: |packet, _| packet.kind.lists_codes() && packet.id.is_some_and(|id| id != 0),
    weigh: Some(weigh_missing),
    describe: |_, _, meant| match meant.kind {
        PacketType::Publish => format!("PUBLISH at QoS {} has no packet identifier", meant.qos()),
        kind => format!("{kind} has no packet identifier"),
    },
};

pub static PACKET_ID_ON_QOS_0: FieldHypothesis = FieldHypothesis {
    mistake: Mistake::PacketIdOnQos0,
    edits: remove,
    // A list of properties that ends where it says, and leaves as good a payload, is just a bad list.
    is_guess: |packet, payload_gains| packet.payload_size.is_some() && !payload_gains,
    weigh: Some(weigh_surplus),
    describe: |_, _, _| "PUBLISH at QoS 0 has a packet identifier".to_owned(),
};

fn insert(body: &Body<'_>) -> Vec<Edit> {
    let at = match body.packet.kind {
        PacketType::Publish => body.after_topic().filter(|_| body.packet.qos() > 0),
        _ => body.start_of(FieldName::PacketId),
    };
    Vec::from_iter(
        at.map(|at| Edit::new(&MISSING_PACKET_ID, FieldName::PacketId, at..at, &[0, 1], Fit::Only)),
    )
}

fn remove(body: &Body<'_>) -> Vec<Edit> {
    let at = body.after_topic().filter(|&at| body.packet.qos() == 0 && at + 2 <= body.bytes.len());
    Vec::from_iter(
        at.map(|at| {
            Edit::new(&PACKET_ID_ON_QOS_0, FieldName::PacketId, at..at + 2, &[], Fit::Only)
        }),
    )
}

/// The receiver took the first two bytes of the payload for the identifier.
fn weigh_missing(hint: &Hint<'_>) -> Option<Weight> {
    let (packet, history) = (hint.body.packet, hint.history);
    let id = packet.id?;
    let [first, second] = id.to_be_bytes();
    let jumps = id != history.last_id && !counts_on(history.last_id, id);
    let lost_its_integer_part = matches!(packet.payload, [b'.', b'0'..=b'9', ..]);
    let completes_a_word = !second.is_ascii_digit() && second != b'.';
    let repeats_a_word = id == history.last_id
        && !packet.dup()
        && first.is_ascii_alphabetic()
        && second.is_ascii_lowercase();
    let is_alphanumeric = first.is_ascii_alphanumeric() && second.is_ascii_alphanumeric();
    Some(match hint.after {
        Shape::Whole => Weight::Decisive,
        Shape::Scalar if lost_its_integer_part && jumps => Weight::Decisive,
        Shape::Scalar if lost_its_integer_part => Weight::Strong,
        Shape::Scalar if completes_a_word && hint.before == Shape::Empty => Weight::Strong,
        Shape::Scalar if completes_a_word => Weight::Decisive,
        Shape::Scalar if jumps => Weight::Moderate,
        Shape::Scalar => Weight::Neutral,
        _ if repeats_a_word => Weight::Strong,
        _ if is_alphanumeric && jumps => Weight::Slight,
        _ if is_alphanumeric || history.has_made(Mistake::MissingPacketId) => Weight::Neutral,
        _ => return None,
    })
}

/// The payload opens with two bytes that count up, and text follows them.
fn weigh_surplus(hint: &Hint<'_>) -> Option<Weight> {
    let (payload, history) = (hint.body.packet.payload, hint.history);
    if hint.before != Shape::Binary || payload.len() <= 2 {
        return None;
    }
    let id = hint.body.u16_at(hint.edit.span().start)?;
    let counts = history.last_prefix.is_some_and(|last| counts_on(last, id));
    let is_length = shape::opens_with_its_length(payload);
    let is_suspected = history.suspicion_of(Mistake::PacketIdOnQos0).is_some_and(|sum| sum > 0);
    // Binary formats put a tag before a counter, and a length before a text.
    let may_be_tagged = (id >= EARLY_IDS && !counts_on(history.last_id, id))
        || usize::from(payload[2]) == payload.len() - 3;
    match hint.after {
        _ if !counts => hint.weight_of_text().filter(|_| !is_length).and(Some(Weight::Neutral)),
        _ if is_length && !is_suspected => Some(Weight::Neutral),
        Shape::Whole => Some(Weight::Decisive),
        Shape::Text if may_be_tagged => Some(Weight::Neutral),
        _ => hint.weight_of_text(),
    }
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::{self, MissingPacketId, PacketIdOnQos0};
    use crate::mqtt::testing::*;

    fn counting(payload: impl Fn(u8) -> Vec<u8>) -> Vec<Mistake> {
        Stream::v311()
            .writes((1..12).map(|count| publish("plant/beat", payload(count))))
            .finish()
            .mistakes()
    }

    #[test]
    fn json_without_its_first_two_bytes_shows_a_missing_identifier() {
        let heard = Stream::v311()
            .write(packet(0x32, &[&string("plant/temp"), JSON.as_bytes()].concat()))
            .finish();
        assert_eq!(heard.mistakes(), [MissingPacketId]);
    }

    #[test]
    fn a_counter_before_text_is_an_identifier() {
        assert!(
            counting(|count| [&[0, count], JSON.as_bytes()].concat()).contains(&PacketIdOnQos0)
        );
        assert!(
            counting(|count| [&[0, count][..], b"pump running"].concat()).contains(&PacketIdOnQos0)
        );
    }

    #[test]
    fn a_counter_in_a_binary_format_is_no_identifier() {
        let text = b"78116e44-ad40-4e23-ac28-a5b478d8c8b8";
        let protobuf = |count| [&[0x08, count, 0x22, 36][..], text].concat();
        let cbor = |count| [&[0x82, count, 0x78, 36][..], text].concat();
        let tag_count_length = |count| [&[0x01, count, 36][..], text].concat();
        assert_eq!([counting(protobuf), counting(cbor), counting(tag_count_length)], [[]; 3]);
    }
}
