//! Random legal conversations from an independent encoder decode to exactly what was encoded.

use std::collections::BTreeSet;

use crate::random::assertions::assert_decodes_exactly;
use crate::random::{Conversation, for_each_seed};
use crate::support::*;

#[test]
fn every_field_decodes_to_what_was_encoded() {
    let mut types = BTreeSet::new();
    for_each_seed(100, |random| {
        let conversation = Conversation::random(random);
        types.extend(conversation.packets.iter().map(|sent| sent.bytes[0] >> 4));
        assert_decodes_exactly(&conversation, &conversation.frames(random));
    });
    assert_eq!(types.len(), 15, "the generator misses a packet type");
}

#[test]
fn a_short_binary_payload_does_not_make_a_foreign_topic_miscounted() {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("oven")).server(V311.connack(0));
    device.client(V311.publish("haus/Küche", b"\xbeAz\r1").qos(1, 0x24e5));
    device.server(V311.puback(0x24e5));
    assert_eq!(capture.save().rules(), [""; 0]);
}
