//! Decides what the bytes at the start of a window are.

use super::encoding;
use super::evidence::{Evidence, Next};
use super::history::History;
use super::hypotheses::{self, HYPOTHESES};
use super::repaired::Repair;
use super::signs::Signs;
use crate::limits::mqtt::SEARCH_BURST;
use crate::mqtt::chain::{CONVINCING, Chain, ChainEnd};
use crate::mqtt::window::Urgency;
use crate::mqtt::{Cause, Health, Packet};

pub enum Outcome<'a> {
    /// A packet as it stands, and where it ends.
    Packet(Packet<'a>, usize),
    /// The start of a packet.
    Unfinished,
    Repaired(Repair),
    /// No packet, for no known reason.
    Garbage,
    /// Something is wrong, and more bytes may tell what.
    Undecided,
}

/// The outcome where the capture may be at fault, so that nothing is diagnosed.
pub fn without_blame<'a>(evidence: &Evidence<'a>) -> Outcome<'a> {
    match evidence.packet.zip(evidence.end) {
        _ if evidence.is_faulty() && !evidence.window.hole.lost => Outcome::Garbage,
        Some((packet, end)) => Outcome::Packet(packet, end),
        None => Outcome::Unfinished,
    }
}

/// `passed_on` says that the first packet was already handed on as sound.
/// `overspent` is how much more earlier searches have cost than the stream's bytes have earned.
pub fn examine<'a>(
    evidence: &Evidence<'a>,
    history: &mut History,
    passed_on: bool,
    overspent: usize,
) -> Outcome<'a> {
    let found = match overspent {
        _ if !Signs::are_present(evidence) => None,
        SEARCH_BURST.. => None,
        // The second half of the budget is kept for the searches that cannot be put off.
        _ if overspent > SEARCH_BURST / 2 && evidence.can_wait() => {
            (evidence.is_faulty() || evidence.end.is_some()).then_some(Outcome::Undecided)
        }
        _ => search(evidence, Signs::of(evidence)),
    };
    let outcome = match found.unwrap_or_else(|| as_it_stands(evidence)) {
        Outcome::Packet(packet, end)
            if packet.health == Health::Clean && !passed_on && overspent < SEARCH_BURST =>
        {
            examine_legal(evidence, &packet, history).unwrap_or(Outcome::Packet(packet, end))
        }
        Outcome::Unfinished if evidence.urgency == Urgency::Finished => {
            hypotheses::unfinished(evidence).map_or(Outcome::Unfinished, Outcome::Repaired)
        }
        outcome => outcome,
    };
    if let Outcome::Repaired(repair) = &outcome {
        for diagnosis in &repair.diagnoses {
            if let Cause::Mistake(mistake) = diagnosis.cause {
                history.add(mistake);
            }
        }
    }
    outcome
}

/// The first hypothesis that fits decides.
fn search<'a>(evidence: &Evidence<'a>, signs: Signs) -> Option<Outcome<'a>> {
    let mut applicable = HYPOTHESES.iter().filter(|it| (it.applies)(evidence, signs));
    match applicable.find_map(|it| (it.propose)(evidence, signs)) {
        Some(proposal) if proposal.conclusive || !evidence.can_wait() => {
            Some(Outcome::Repaired(proposal.repair))
        }
        Some(_) => (signs.failed || evidence.end.is_some()).then_some(Outcome::Undecided),
        None => (evidence.can_wait() && more_bytes_may_explain(evidence, signs))
            .then_some(Outcome::Undecided),
    }
}

fn more_bytes_may_explain(evidence: &Evidence<'_>, signs: Signs) -> bool {
    let end_is_unconfirmed =
        !evidence.next.is_packet() && (signs.in_pieces || evidence.health() == Health::Broken);
    let awaits_payload = evidence.end.is_none() && evidence.payload_start().is_some();
    (signs.failed && (signs.misframed || end_is_unconfirmed) && !awaits_payload)
        || may_end_in_another_packet(evidence)
}

/// Whether a write inside the first packet may begin another, which is still coming.
fn may_end_in_another_packet(evidence: &Evidence<'_>) -> bool {
    let Some(end) = evidence.end.filter(|_| !evidence.next.is_packet()) else { return false };
    let window = &evidence.window;
    let is_begun = |at| {
        let chain = Chain::walk(evidence.decoder, window.after(at), CONVINCING);
        chain.end == ChainEnd::Unfinished && chain.packets == 0
    };
    window.write_ends().any(|at| (window.hole.at.max(2)..end).contains(&at) && is_begun(at))
}

/// The outcome where no known mistake explains the bytes.
fn as_it_stands<'a>(evidence: &Evidence<'a>) -> Outcome<'a> {
    let may_be_finished = evidence.health() == Health::Invalid
        && !evidence.urgency.is_final()
        && evidence.could_be_packet();
    match evidence.packet.zip(evidence.end) {
        Some((packet, end)) if packet.health < Health::Broken || evidence.lines_up() => {
            Outcome::Packet(packet, end)
        }
        None if !evidence.is_faulty() || evidence.payload_start().is_some() || may_be_finished => {
            Outcome::Unfinished
        }
        _ => Outcome::Garbage,
    }
}

/// Looks for the mistakes that leave a legal PUBLISH.
fn examine_legal<'a>(
    evidence: &Evidence<'a>,
    packet: &Packet<'_>,
    history: &mut History,
) -> Option<Outcome<'a>> {
    let before = *history;
    let repair = encoding::repair(evidence, &encoding::meant_by_legal(evidence, packet, history)?)?;
    // What follows may yet show that Remaining Length shares the mistake.
    if (evidence.next == Next::Unclear || !evidence.lines_up()) && evidence.can_wait() {
        *history = before;
        return Some(Outcome::Undecided);
    }
    Some(Outcome::Repaired(repair))
}
