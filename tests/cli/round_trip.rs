//! Random legal conversations from an independent encoder decode to exactly what was encoded.

use std::collections::BTreeSet;

use crate::random::assertions::assert_decodes_exactly;
use crate::random::{Conversation, for_each_seed};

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
