//! Mistakes that leave a legal PUBLISH. They show in its payload, and in the sender making them again.

use super::candidate::Candidate;
use super::edit::{Body, Hint};
use super::fields::FIELD_HYPOTHESES;
use crate::mqtt::repair::evidence::Evidence;
use crate::mqtt::repair::history::{History, Weight};
use crate::mqtt::repair::shape::{self, Shape};
use crate::mqtt::{Mistake, Packet};

/// What the sender of a clean packet meant, once the evidence is enough.
pub fn meant_by_legal(
    evidence: &Evidence<'_>,
    packet: &Packet<'_>,
    history: &mut History,
) -> Option<Candidate> {
    let hint =
        history.is_suspicious(packet).then(|| likeliest(evidence, packet, history)).flatten();
    let Some((candidate, mistake, weight)) = hint else {
        history.note_ordinary(packet);
        return None;
    };
    history.note_hint(packet, mistake, weight).then_some(candidate)
}

fn likeliest(
    evidence: &Evidence<'_>,
    packet: &Packet<'_>,
    history: &mut History,
) -> Option<(Candidate, Mistake, Weight)> {
    let before = evidence.shape_as_read()?;
    if before == Shape::Whole || (before == Shape::Binary && !shape::ends_in_text(packet.payload)) {
        return None;
    }
    let body = &Body::of(packet);
    let base = Candidate::unedited(body.header_len, evidence.boundary(evidence.end?));
    let mut hints = Vec::new();
    for (hypothesis, weigh) in FIELD_HYPOTHESES.iter().filter_map(|it| Some((it, it.weigh?))) {
        let candidates = (hypothesis.edits)(body)
            .into_iter()
            .filter_map(|edit| base.try_with(evidence, vec![edit]));
        for candidate in candidates.filter(|it| it.shape >= Shape::Text) {
            let hint = Hint {
                body,
                edit: &candidate.edits[0],
                before,
                after: candidate.shape,
                history: *history,
            };
            hints.extend(weigh(&hint).map(|weight| (candidate, hypothesis.mistake, weight)));
        }
    }
    history.last_prefix = body.u16_at(body.after_topic()?).filter(|_| packet.payload.len() >= 2);
    let rank = |(candidate, mistake, weight): &(Candidate, _, _)| {
        (candidate.shape, history.suspicion_of(*mistake).is_some(), *weight)
    };
    // Reversed, so that a tie goes to the earlier one, which is likelier.
    hints.into_iter().rev().max_by_key(rank)
}
