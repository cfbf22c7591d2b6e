//! The sender stopped inside a packet, and nothing more will come.

use super::hypothesis::named;
use crate::mqtt::repair::draft::Draft;
use crate::mqtt::repair::evidence::Evidence;
use crate::mqtt::repair::repaired::Repair;
use crate::mqtt::{Mistake, PacketType, byte_count};

pub fn unfinished(evidence: &Evidence<'_>) -> Option<Repair> {
    let (window, len) = (evidence.window, evidence.window.len());
    if !window.ends_with_short_write() {
        return None;
    }
    let sent = len + window.hole.len;
    let (message, label) = match evidence.packet {
        Some(begun) => (
            format!("{} stops after {sent} of its {}", named(&begun), byte_count(begun.size)),
            format!("{} missing", byte_count(begun.size - sent)),
        ),
        None => (
            format!("{} stops inside its fixed header", PacketType::of(window.bytes[0])?),
            "more should follow".to_owned(),
        ),
    };
    let mut draft = Draft::new(evidence, Mistake::Unfinished, len - 1, len, message);
    draft.point(len..len, label);
    draft
        .detail(format!("The {} waits for the rest, and acts on none of it.", evidence.receiver()));
    Some(Repair::skipping(len, draft))
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::Unfinished;
    use crate::mqtt::Urgency;
    use crate::mqtt::testing::*;

    #[test]
    fn only_a_sender_that_stopped_by_itself_is_blamed() {
        let whole = publish("camera/picture", noise(5_000, 1));
        let mistakes = |sent, urgency| Stream::v311().write(&whole[..sent]).end(urgency).mistakes();
        assert_eq!(mistakes(300, Urgency::Finished), [Unfinished]);
        assert_eq!(mistakes(300, Urgency::Dropped), []);
        assert_eq!(mistakes(300, Urgency::Interrupted), []);
        // TCP cut this one, and may be holding the rest.
        assert_eq!(mistakes(1448, Urgency::Finished), []);
    }
}
