//! Builds a diagnosis. The framer masks its secrets.

use std::ops::Range;

use super::evidence::{Boundary, Evidence};
use crate::limits::mqtt::KEPT_BYTES;
use crate::mqtt::{Cause, Diagnosis, Excerpt, Health, Mistake, PacketType, Pointer};

pub struct Draft<'a> {
    diagnosis: Diagnosis,
    /// The bytes that it is about.
    shown: &'a [u8],
}

impl<'a> Draft<'a> {
    /// A mistake that shows in the first `end` bytes of the window, first at `at`.
    pub fn new(
        evidence: &Evidence<'a>,
        mistake: Mistake,
        at: usize,
        end: usize,
        message: String,
    ) -> Self {
        let mut draft = Self::of(evidence, Cause::Mistake(mistake), at, end, message);
        // After a wrong length, the faults of the fields are accidents.
        if let Some(packet) = evidence.packet.filter(|_| evidence.end == Some(end)) {
            let faults = packet.faults().into_iter();
            let breaches =
                faults.filter(|fault| fault.kind.health(packet.version) > Health::Doubtful);
            draft.diagnosis.symptoms = breaches.map(|fault| (fault.kind, fault.field)).collect();
        }
        draft
    }

    pub fn of(
        evidence: &Evidence<'a>,
        cause: Cause,
        at: usize,
        end: usize,
        message: String,
    ) -> Self {
        let Evidence { window, packet, decoder, .. } = evidence;
        let diagnosis = Diagnosis {
            cause,
            packet: window.bytes.first().and_then(|&first| PacketType::of(first)),
            topic: packet.and_then(|packet| packet.topic).map(<[u8]>::to_vec),
            field: None,
            version: packet.map_or(decoder.reading.dialect(None).version, |packet| packet.version),
            origin: window.origin_at(at.min(end.saturating_sub(1))),
            proven: true,
            blames_peer: false,
            message,
            details: Vec::new(),
            excerpt: Excerpt::default(),
            position: None,
            symptoms: Vec::new(),
        };
        Self { diagnosis, shown: &window.head()[..end.min(window.head().len())] }
    }

    /// Shows these bytes in place of the window's.
    pub fn showing(self, shown: &'a [u8]) -> Self {
        Self { shown, ..self }
    }

    /// The bytes are not a packet, whatever they look like.
    pub fn of_no_packet(mut self) -> Self {
        (self.diagnosis.packet, self.diagnosis.topic) = (None, None);
        self.diagnosis.symptoms.clear();
        self
    }

    pub fn point(&mut self, span: Range<usize>, label: String) {
        self.diagnosis.excerpt.pointers.push(Pointer { span, label });
    }

    pub fn detail(&mut self, sentence: String) {
        self.diagnosis.details.push(sentence);
    }

    pub fn fix(&mut self, bytes: &[u8]) {
        self.diagnosis.excerpt.fix = Some(kept(bytes).to_vec().into());
    }

    pub fn finish(mut self, proven: bool) -> Diagnosis {
        let (sent, excerpt) = (kept(self.shown), &mut self.diagnosis.excerpt);
        excerpt.pointers.retain(|pointer| pointer.span.start <= sent.len());
        excerpt.sent = sent.to_vec().into();
        Diagnosis { proven, ..self.diagnosis }
    }
}

fn kept(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(KEPT_BYTES)]
}

/// What the receiver does about `lacking` bytes that the packet ending at `end` declared and did not have.
pub fn effect_of_missing_bytes(evidence: &Evidence<'_>, end: Boundary, lacking: usize) -> String {
    let receiver = evidence.receiver();
    let missing = match lacking {
        1 => "the missing byte".to_owned(),
        _ => format!("the {lacking} missing bytes"),
    };
    let Some(next) = end.followed.and_then(|_| PacketType::of(evidence.window.bytes[end.at]))
    else {
        return format!("The {receiver} waits in vain for {missing}.");
    };
    // Pasted bytes have no frames.
    let place = match evidence.window.origin_at(end.at).frame {
        0 => String::new(),
        frame => format!(" in frame {frame}"),
    };
    format!("The {receiver} takes {missing} from what follows, beginning with the {next}{place}.")
}
