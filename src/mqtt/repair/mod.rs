//! Diagnosis by repair. Each known mistake is a hypothesis that undoes it, and is accepted only when the packet
//! then decodes cleanly and independent evidence agrees.

mod case;
mod edit;
mod foreign;
mod habit;
mod layout;
mod plain;
mod report;
mod shape;
mod stream;
mod wording;

use std::ops::Range;

pub use case::{Case, Outlook};
pub use habit::Habits;
use layout::Layout;
pub use plain::{faults_of, garbage};
use report::Report;
use shape::Shape;
pub use stream::unfinished;

use super::window::Urgency;
use super::{Cause, Diagnosis, Health, Packet};

/// What the bytes at the start of a window are.
pub enum Ruling<'a> {
    /// A packet as it stands, and where it ends.
    Whole(Packet<'a>, usize),
    /// The start of a packet.
    Unfinished,
    Repaired(Repair),
    /// No packet, for no known reason.
    Garbage,
    /// Something is wrong, and more bytes may tell what.
    Undecided,
}

/// A mistake undone.
pub struct Repair {
    /// How many bytes of the window it accounts for.
    pub consumed: usize,
    /// The packet that the sender meant, if they were one.
    pub meant: Option<Vec<u8>>,
    /// Where the identifier was left out: what the receiver took for it, if anything.
    pub id_seen: Option<Option<u16>>,
    /// Another packet within those bytes.
    pub intruder: Option<Range<usize>>,
    /// What follows is not known to be a packet.
    pub loses_framing: bool,
    pub diagnoses: Vec<Diagnosis>,
}

impl Repair {
    fn skipping(consumed: usize, report: Report<'_, '_>) -> Self {
        let diagnoses = vec![report.finish(true)];
        Self {
            consumed,
            meant: None,
            id_seen: None,
            intruder: None,
            loses_framing: false,
            diagnoses,
        }
    }
}

impl<'a> Case<'a> {
    /// The ruling where the capture may be at fault, so that nothing is diagnosed.
    pub fn without_blame(&self) -> Ruling<'a> {
        match self.literal.zip(self.end) {
            _ if self.health() > Health::Doubtful && !self.window.hole.lost => Ruling::Garbage,
            Some((packet, end)) => Ruling::Whole(packet, end),
            None => Ruling::Unfinished,
        }
    }

    /// The ruling where no known mistake explains the bytes.
    fn as_they_stand(&self) -> Ruling<'a> {
        let laid_out = self.literal.is_some_and(|packet| packet.payload_size.is_some());
        match self.literal.zip(self.end) {
            Some((packet, end)) if packet.health < Health::Broken || self.lines_up() => {
                Ruling::Whole(packet, end)
            }
            None if self.health() <= Health::Doubtful || laid_out => Ruling::Unfinished,
            None if self.health() == Health::Invalid
                && !self.urgency.is_final()
                && self.lens.could_open(self.window.bytes) =>
            {
                Ruling::Unfinished
            }
            _ => Ruling::Garbage,
        }
    }

    /// Whether what follows the first packet casts doubt on where it ends.
    fn is_misframed(&self) -> bool {
        let Some(end) = self.end else { return true };
        match self.outlook {
            Outlook::Sound => false,
            Outlook::Nothing => self.health() > Health::Doubtful && !self.window.ends_write_at(end),
            Outlook::Unclear => self.health() > Health::Doubtful || self.urgency.sender_stopped(),
            Outlook::Wrong => !self.at(end).is_a_packet(),
        }
    }

    /// Whether the packet ends where it says, and that is unlikely to be chance.
    fn has_true_length(&self) -> bool {
        let fills_write = |end| {
            self.window.opens_write
                && self.window.ends_write_at(end)
                && shape::text(&self.window.bytes[..end]).is_none()
        };
        let plausible = self.health() < Health::Broken
            || self.lens.could_open(self.window.bytes)
            || self.end.is_some_and(fills_write);
        self.lines_up() && plausible
    }

    /// Whether the bytes are recognisably one packet, however faulty.
    fn is_a_packet(&self) -> bool {
        self.has_true_length()
            || layout::best(self, true)
                .is_some_and(|layout| layout.shape == Shape::Whole && layout.end.at > 4)
    }
}

/// Rules on the bytes at the start of a window. `passed_on` says that their first packet was already believed.
pub fn rule_on<'a>(case: &Case<'a>, habits: &mut Habits, passed_on: bool) -> Ruling<'a> {
    let ruling = search(case).unwrap_or_else(|| case.as_they_stand());
    let ruling = match ruling {
        Ruling::Whole(packet, _) if packet.health == Health::Clean && !passed_on => {
            let before = *habits;
            match habits.inspect(case, &packet).and_then(|layout| wording::repair(case, &layout)) {
                // What follows may yet show that Remaining Length shares the mistake.
                Some(_)
                    if (case.outlook == Outlook::Unclear || !case.lines_up())
                        && case.can_wait() =>
                {
                    *habits = before;
                    Ruling::Undecided
                }
                meant => meant.map_or(ruling, Ruling::Repaired),
            }
        }
        Ruling::Unfinished if case.urgency == Urgency::Finished => {
            unfinished(case).map_or(ruling, Ruling::Repaired)
        }
        _ => ruling,
    };
    if let Ruling::Repaired(repair) = &ruling {
        for diagnosis in &repair.diagnoses {
            if let Cause::Mistake(mistake) = diagnosis.cause {
                habits.add(mistake);
            }
        }
    }
    ruling
}

/// Tries the known mistakes, if there is any sign of trouble.
fn search<'a>(case: &Case<'a>) -> Option<Ruling<'a>> {
    let (window, health) = (case.window, case.health());
    let misframed = case.is_misframed();
    let failed = health > Health::Doubtful || (misframed && case.end.is_some());
    let pieced = window.splits_write_before(case.end.unwrap_or(window.len()));
    let stopped = case.end.is_none() && case.urgency.sender_stopped();
    // Only a payload can hide packets and still leave the whole sound.
    let may_hide_packets =
        pieced && case.literal.is_some_and(|packet| packet.payload_size.is_some());
    if !failed && !may_hide_packets && !stopped && health == Health::Clean {
        return None;
    }
    if health > Health::Doubtful
        && let Some(repair) = foreign::wrong_protocol(case)
    {
        return Some(Ruling::Repaired(repair));
    }
    let decided = |conclusive: bool, repair: Option<Repair>| match conclusive || !case.can_wait() {
        true => repair.map(Ruling::Repaired),
        false => (failed || case.end.is_some()).then_some(Ruling::Undecided),
    };

    let layout = layout::best(case, misframed || pieced || health == Health::Broken);
    let runs_on = layout.as_ref().zip(case.end).is_some_and(|(layout, end)| layout.end.at > end);
    if (case.outlook == Outlook::Wrong || runs_on || (failed && (misframed || pieced)))
        && let Some((shape, repair)) = stream::interleaved(case)
        && layout.as_ref().is_none_or(|layout| shape >= layout.shape || layout.shape < Shape::Whole)
    {
        return Some(Ruling::Repaired(repair));
    }

    let is_called_for =
        |layout: &Layout| health > Health::Clean || failed || stopped || layout.edit.is_none();
    if let Some(layout) = layout.filter(is_called_for) {
        return decided(layout.is_conclusive(case), wording::repair(case, &layout));
    }
    if let Some((end, repair)) = stream::short_write(case) {
        return decided(end.is_well_followed(), Some(repair));
    }
    let is_a_packet = case.has_true_length() && (!misframed || case.outlook == Outlook::Unclear);
    if (health > Health::Doubtful || (stopped && window.len() <= 2))
        && let Some((end, repair)) = stream::stray(case)
        && (!is_a_packet || stream::only_lines_up_by_chance(case, end))
    {
        let conclusive = end.is_well_followed()
            || (end.followed.is_some() && !case.lens.could_open(window.bytes[..end.at].as_ref()));
        return decided(conclusive, Some(repair));
    }
    if pieced && case.can_wait() && case.may_end_in_another_packet() {
        return Some(Ruling::Undecided);
    }
    let in_doubt = failed
        && (misframed || ((health == Health::Broken || pieced) && case.outlook != Outlook::Sound));
    let streams =
        case.end.is_none() && case.literal.is_some_and(|packet| packet.payload_size.is_some());
    (in_doubt && !streams && case.can_wait() && case.urgency < Urgency::Stalled)
        .then_some(Ruling::Undecided)
}
