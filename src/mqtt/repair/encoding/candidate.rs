//! One way to read the bytes, under which they are a packet whose fields fit.

use std::cmp::Reverse;

use super::edit::{self, Edit, Fit, assemble};
use super::remaining_length::{LENGTH_HYPOTHESES, LengthHypothesis, Lengths};
use crate::limits::mqtt::KEPT_BYTES;
use crate::mqtt::repair::evidence::{Boundary, Evidence};
use crate::mqtt::repair::shape::Shape;
use crate::mqtt::{FaultKind, FieldName, Header, Health, Mistake, Packet, PacketType};

#[derive(Clone)]
pub struct Candidate {
    /// The length of the fixed header as it was sent.
    pub header_len: usize,
    pub end: Boundary,
    /// What is wrong with Remaining Length.
    pub length: Option<&'static LengthHypothesis>,
    /// In the order of their bytes.
    pub edits: Vec<Edit>,
    pub shape: Shape,
    /// Whether the corrected packet is free of faults. One hand-built packet often has several.
    clean: bool,
}

impl Candidate {
    /// The bytes as they are, with this header and this end. It is not tried yet.
    pub fn unedited(header_len: usize, end: Boundary) -> Self {
        Self {
            header_len,
            end,
            length: None,
            edits: Vec::new(),
            shape: Shape::Binary,
            clean: false,
        }
    }

    /// The same with these edits, if the fields then fit.
    pub fn try_with(&self, evidence: &Evidence<'_>, edits: Vec<Edit>) -> Option<Self> {
        let mut tried = Self { edits, ..*self };
        let corrected = tried.corrected(evidence, KEPT_BYTES);
        evidence.spend(corrected.len());
        let packet = evidence.decoder.decode(&corrected).filter(fields_fit)?;
        (tried.shape, tried.clean) =
            (evidence.shape(&packet, self.end.at), packet.health == Health::Clean);
        let lengths = tried.lengths(evidence, &packet);
        let meant = lengths.sent.saturating_add_signed(edit::growth(&tried.edits));
        if lengths.declared.is_none_or(|declared| declared != lengths.sent && declared != meant) {
            evidence.spend(lengths.payload.len());
            tried.length = LENGTH_HYPOTHESES.into_iter().find(|it| (it.fits)(&lengths));
        }
        // A CONNECT that reads to its end proves where that is. Any other packet with faults left needs an exact length.
        let is_proven = || {
            packet.field(FieldName::ClientId).is_some()
                || (tried.edits.is_empty() && tried.has_exact_length())
        };
        (tried.clean || is_proven()).then_some(tried)
    }

    pub fn lengths<'a>(&self, evidence: &Evidence<'a>, meant: &'a Packet<'a>) -> Lengths<'a> {
        let bytes = evidence.window.head();
        let header = Header::parse(bytes).ok().filter(|header| header.len == self.header_len);
        Lengths {
            written: &bytes[1..self.header_len],
            declared: header.map(|header| header.remaining),
            sent: self.sent_len(evidence),
            meant,
            payload: evidence.payload_of(meant, self.end.at).map_or(&[], |[head, _]| head),
        }
    }

    /// The length of the body as it was sent.
    pub fn sent_len(&self, evidence: &Evidence<'_>) -> usize {
        self.end.at + evidence.window.hole.len - self.header_len
    }

    /// The corrected packet, up to `most` bytes of its body.
    pub fn corrected(&self, evidence: &Evidence<'_>, most: usize) -> Vec<u8> {
        let head = evidence.window.head();
        let held = &head[self.header_len
            ..self.end.at.min(head.len()).min(most.saturating_add(self.header_len))];
        assemble(first_byte(head[0]), held, self.sent_len(evidence), &self.edits)
    }

    pub fn length_mistake(&self) -> Option<Mistake> {
        self.length.map(|length| length.mistake)
    }

    pub fn has_exact_length(&self) -> bool {
        self.length.is_some_and(|length| length.exact)
    }

    /// How many of the length and the edits are exact: 0, 1 or 2.
    pub fn exactness(&self) -> u8 {
        u8::from(self.has_exact_length())
            + u8::from(self.edits.iter().any(|edit| edit.fit == Fit::Exact))
    }

    /// How many different mistakes it supposes.
    pub fn mistakes(&self) -> u32 {
        let all = self.edits.iter().map(Edit::mistake).chain(self.length_mistake());
        all.fold(0_u32, |set, mistake| set | 1 << mistake as u32).count_ones()
    }

    /// Whether the evidence is so good that more bytes could not change the verdict.
    pub fn is_conclusive(&self, evidence: &Evidence<'_>) -> bool {
        let is_declared_end = evidence.end == Some(self.end.at);
        let is_habit =
            self.length_mistake().is_some_and(|mistake| evidence.history.has_made(mistake));
        if (is_declared_end && evidence.next.is_packet())
            || (is_habit && self.shape >= Shape::Text && self.end.followed.is_some())
        {
            return true;
        }
        let ends_as_declared = is_declared_end && evidence.health() < Health::Broken;
        // With two lengths repaired, the fields can be made to fit whatever has arrived, so that proves nothing.
        let is_cut_to_fit =
            self.mistakes() > 1 && evidence.packet.is_some_and(|it| it.kind != PacketType::Publish);
        let convinces = (self.shape == Shape::Whole && !is_cut_to_fit)
            || ends_as_declared
            || (self.length_mistake() == Some(Mistake::LengthEncoding) && self.exactness() > 0);
        // One packet after an early end may have been written into the middle, with the rest still to come.
        let ends_early = evidence.end.is_none_or(|end| self.end.at < end);
        let is_followed = if ends_early {
            evidence.confirms_early_end(self.end)
        } else {
            self.end.followed.is_some()
        };
        // A sender that writes a packet in pieces may have more of it to come.
        let may_go_on = self.end.last && evidence.window.splits_write_before(self.end.at);
        is_followed || (self.end.lines_up() && convinces && !may_go_on)
    }

    /// Higher is likelier.
    pub fn rank(&self, evidence: &Evidence<'_>) -> impl Ord + use<> {
        let history = evidence.history;
        (
            self.shape == Shape::Whole,
            self.clean,
            self.exactness() > 1,
            self.shape.max(Shape::CutJson),
            Reverse(self.mistakes()),
            self.length_mistake().is_some_and(|mistake| history.has_made(mistake)),
            self.exactness(),
            self.edits.iter().any(|edit| history.has_made(edit.mistake())),
            self.end.lines_up(),
        )
    }
}

/// Whether every field was read, and any fault left is a wrong value that misreading the bytes would not give.
fn fields_fit(packet: &Packet<'_>) -> bool {
    use FaultKind::*;
    let is_accident =
        |kind| matches!(kind, NotUtf8 | NulCharacter | ControlCharacter | EmptyTopic | NoFilters);
    let was_read = packet.kind != PacketType::Publish || packet.payload_size.is_some();
    was_read
        && match packet.health {
            Health::Clean => true,
            Health::Doubtful | Health::Invalid => {
                packet.kind.has_strings()
                    && !packet.faults().iter().any(|fault| is_accident(fault.kind))
            }
            Health::Broken => false,
        }
}

/// The first byte with the flags that hand-built requests most often lack.
pub fn first_byte(sent: u8) -> u8 {
    match PacketType::of(sent) {
        Some(PacketType::Subscribe | PacketType::Unsubscribe) if sent & 0x0f == 0 => sent | 0b0010,
        _ => sent,
    }
}
