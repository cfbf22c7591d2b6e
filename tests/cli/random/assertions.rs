//! Compares what the binary prints with what a conversation sent.

use serde_json::Value;

use super::Conversation;
use crate::support::*;

/// Whether `actual` has everything in `expected`. Objects may have more fields.
fn covers(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, value)| covers(&actual[name], value))
        }
        (Value::Array(actual), Value::Array(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(actual, expected)| covers(actual, expected))
        }
        _ => actual == expected,
    }
}

pub fn packets_from(rows: &[Value], side: Side) -> impl Iterator<Item = &Value> {
    rows.iter().filter(move |row| row["kind"] == "packet" && row["sender"] == side.name())
}

pub fn assert_no_accusation(file: &CaptureFile) {
    let accusations = file.accusations();
    assert!(accusations.is_empty(), "false alarm: {}", Value::from(accusations));
}

pub fn assert_decodes_exactly(conversation: &Conversation, frames: &Frames) {
    let file = frames.save();
    let rows = file.rows("timeline --show-secrets");
    for side in [Client, Server] {
        for (row, sent) in packets_from(&rows, side).zip(conversation.sent_by(side)) {
            assert!(
                covers(row, &sent.row),
                "{:?}\nencoded {}\ndecoded {row}",
                conversation.version,
                sent.row
            );
        }
        assert_eq!(
            packets_from(&rows, side).count(),
            conversation.sent_by(side).count(),
            "from the {side:?}"
        );
    }
    assert_no_accusation(&file);
}
