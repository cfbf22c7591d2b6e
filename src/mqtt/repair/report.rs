//! Builds a diagnosis. The framer masks its secrets.

use std::ops::Range;

use super::case::Case;
use crate::limits::mqtt::KEPT_BYTES;
use crate::mqtt::{Cause, Diagnosis, Excerpt, Health, Mistake, PacketType, Pointer};

pub struct Report<'c, 'a> {
    case: &'c Case<'a>,
    diagnosis: Diagnosis,
    /// How many bytes of the window it is about.
    end: usize,
    fix: Option<Vec<u8>>,
}

impl<'c, 'a> Report<'c, 'a> {
    /// A mistake that shows in the first `end` bytes of the window, first at `at`.
    pub fn new(
        case: &'c Case<'a>,
        mistake: Mistake,
        at: usize,
        end: usize,
        message: String,
    ) -> Self {
        let mut report = Self::of(case, Cause::Mistake(mistake), at, end, message);
        let faults = case.literal.iter().flat_map(|packet| packet.faults());
        let version = report.diagnosis.version;
        // Only faults in the packet's own fields: after a wrong length, every later one is an accident.
        let own = faults
            .filter(|fault| case.end == Some(end) && fault.kind.health(version) > Health::Doubtful);
        report.diagnosis.symptoms = own.map(|fault| (fault.kind, fault.field)).collect();
        report
    }

    pub fn of(case: &'c Case<'a>, cause: Cause, at: usize, end: usize, message: String) -> Self {
        let diagnosis = Diagnosis {
            cause,
            packet: case.window.bytes.first().and_then(|&first| PacketType::of(first)),
            topic: case.literal.and_then(|packet| packet.topic).map(<[u8]>::to_vec),
            field: None,
            version: case
                .literal
                .map_or(case.lens.reading.dialect(None).version, |packet| packet.version),
            origin: case.window.origin_at(at.min(end.saturating_sub(1))),
            proven: true,
            blames_peer: false,
            message,
            details: Vec::new(),
            excerpt: Excerpt::default(),
            symptoms: Vec::new(),
        };
        Self { case, diagnosis, end, fix: None }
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
        self.details(Some(sentence));
    }

    pub fn details(&mut self, sentences: impl IntoIterator<Item = String>) {
        self.diagnosis.details.extend(sentences);
    }

    pub fn fix(&mut self, bytes: &[u8]) {
        self.fix = Some(bytes[..bytes.len().min(KEPT_BYTES)].to_vec());
    }

    pub fn finish(mut self, proven: bool) -> Diagnosis {
        let head = self.case.window.head();
        let sent = &head[..self.end.min(head.len()).min(KEPT_BYTES)];
        let excerpt = &mut self.diagnosis.excerpt;
        excerpt.pointers.retain(|pointer| pointer.span.start <= sent.len());
        (excerpt.sent, excerpt.fix) = (sent.to_vec().into(), self.fix.map(Into::into));
        Diagnosis { proven, ..self.diagnosis }
    }
}
