//! A finding: what is wrong, where, whose fault it is, and the bytes that show it.

use super::{Check, Rule, Statement, statements};
use crate::model::{Origin, Side, Time};
use crate::mqtt::{Cause, Diagnosis, Excerpt, FieldName, PacketType, Version};

/// How sure and how grave a finding is, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    /// Worth knowing. A defect of the capture is never more than this.
    Note,
    /// Legal or unproven, and probably a bug or a failure.
    Warning,
    /// The bytes or their order prove a breach of the specification.
    Error,
}

impl Severity {
    /// `note`, `warning` or `error`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// Something wrong, or worth knowing, in a session. Its text may quote the capture, so is untrusted.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What was found.
    pub(crate) check: Check,
    /// How sure and how grave.
    pub severity: Severity,
    /// The side at fault, if one is.
    pub sender: Option<Side>,
    /// The frame that holds the fault.
    pub frame: u64,
    /// That frame's time.
    pub time: Time,
    /// The type of the packet concerned.
    pub packet: Option<PacketType>,
    /// The field at fault.
    pub field: Option<FieldName>,
    /// The reason code of a refusal.
    pub code: Option<u8>,
    /// The topic of the message concerned.
    pub topic: Option<Vec<u8>>,
    /// One clause, with no full stop.
    pub message: String,
    /// Whole sentences: what the receiver saw, and how it reacted.
    pub details: Vec<String>,
    /// The statements that it rests on, for the session's version.
    pub spec: Vec<Statement>,
    /// The bytes at fault, and their correction.
    pub(crate) excerpt: Option<Excerpt>,
    /// The same side has had this finding before in this session.
    pub(crate) repeat: bool,
}

/// Findings with equal keys are the same problem, and are shown once with a count.
pub type Problem =
    (Severity, Check, Option<Side>, Option<PacketType>, Option<FieldName>, Option<u8>);

impl Finding {
    /// A finding at its rule's own severity.
    pub(crate) fn new(check: Check, sender: Option<Side>, at: Origin, message: String) -> Self {
        Self {
            check,
            severity: check.rule().severity(),
            sender,
            frame: at.frame,
            time: at.time,
            packet: None,
            field: None,
            code: None,
            topic: None,
            message,
            details: Vec::new(),
            spec: Vec::new(),
            excerpt: None,
            repeat: false,
        }
    }

    /// What the framer found in the bytes of `sender`.
    pub(crate) fn of_diagnosis(sender: Option<Side>, diagnosis: Diagnosis) -> Self {
        let Diagnosis { cause, version, field, .. } = diagnosis;
        let blamed = sender.map(|side| if diagnosis.blames_peer { side.peer() } else { side });
        let most = if diagnosis.proven { Severity::Error } else { Severity::Warning };
        let mut finding =
            Self::new(Check::Bytes(cause), blamed, diagnosis.origin, diagnosis.message)
                .at_most(most);
        (finding.packet, finding.topic, finding.details) =
            (diagnosis.packet, diagnosis.topic, diagnosis.details);
        (finding.excerpt, finding.field) = (Some(diagnosis.excerpt), field);
        finding.cite(finding.check, version, field);
        for (fault, field) in diagnosis.symptoms {
            finding.cite(Check::Bytes(Cause::Fault(fault)), version, Some(field));
        }
        finding
    }

    /// The rule that names it.
    pub fn rule(&self) -> Rule {
        self.check.rule()
    }

    /// The corrected bytes, with secrets masked.
    pub fn fix(&self) -> Option<&[u8]> {
        Some(&self.excerpt.as_ref()?.fix.as_ref()?.bytes)
    }

    /// What it has in common with its repeats, in this session and in others.
    pub(crate) fn problem(&self) -> Problem {
        (self.severity, self.check, self.sender, self.packet, self.field, self.code)
    }

    pub(crate) fn at_most(mut self, severity: Severity) -> Self {
        self.severity = self.severity.min(severity);
        self
    }

    pub(crate) fn about(mut self, packet: PacketType) -> Self {
        self.packet = Some(packet);
        self
    }

    pub(crate) fn detail(mut self, sentence: impl Into<String>) -> Self {
        self.details.push(sentence.into());
        self
    }

    /// Adds the statements that `check` breaks when it concerns `field` of this finding's packet.
    pub(crate) fn cite(&mut self, check: Check, version: Version, field: Option<FieldName>) {
        for id in statements::cited(check, version, self.sender, self.packet, field) {
            if !self.spec.contains(&id) {
                self.spec.push(id);
            }
        }
    }
}
