//! A finding: what is wrong, where, whose fault it is, and the bytes that show it.

use super::{Check, Rule, Statement, statements};
use crate::model::{Origin, Side, Time};
use crate::mqtt::{Excerpt, FieldName, PacketType, Version};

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
    pub check: Check,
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
    /// The topic of the message concerned.
    pub topic: Option<Vec<u8>>,
    /// One clause, with no full stop.
    pub message: String,
    /// Whole sentences: what the receiver saw, and how it reacted.
    pub details: Vec<String>,
    /// The statements that it rests on, for the session's version.
    pub spec: Vec<Statement>,
    /// The bytes at fault, and their correction.
    pub excerpt: Option<Excerpt>,
    /// The same side has had this finding before in this session.
    pub repeat: bool,
}

/// Findings with equal keys are the same problem, and are shown once with a count.
pub type Problem = (Severity, Check, Option<Side>, Option<PacketType>);

impl Finding {
    /// A finding at its rule's own severity.
    pub fn new(check: Check, sender: Option<Side>, at: Origin, message: String) -> Self {
        Self {
            check,
            severity: check.rule().severity(),
            sender,
            frame: at.frame,
            time: at.time,
            packet: None,
            topic: None,
            message,
            details: Vec::new(),
            spec: Vec::new(),
            excerpt: None,
            repeat: false,
        }
    }

    /// The rule that names it.
    pub fn rule(&self) -> Rule {
        self.check.rule()
    }

    /// What it has in common with its repeats, in this session and in others.
    pub fn problem(&self) -> Problem {
        (self.severity, self.check, self.sender, self.packet)
    }

    pub fn at_most(mut self, severity: Severity) -> Self {
        self.severity = self.severity.min(severity);
        self
    }

    pub fn about(mut self, packet: PacketType) -> Self {
        self.packet = Some(packet);
        self
    }

    pub fn detail(mut self, sentence: impl Into<String>) -> Self {
        self.details.push(sentence.into());
        self
    }

    /// Adds the statements that `check` breaks when it concerns `field` of this finding's packet.
    pub fn cite(&mut self, check: Check, version: Version, field: Option<FieldName>) {
        for id in statements::cited(check, version, self.sender, self.packet, field) {
            if !self.spec.contains(&id) {
                self.spec.push(id);
            }
        }
    }
}
