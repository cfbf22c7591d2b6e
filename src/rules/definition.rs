//! What a rule is, apart from how it is detected: its name, its severity, what `explain` teaches and what it cites.

use std::hash::{Hash, Hasher};

use super::statement::Citation;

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

/// The groups of rules, from the most specific to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    /// The sender's mistake, in place of the errors that follow from it.
    Cause,
    /// One packet breaks the specification.
    Packet,
    /// Packets break it by their order, or against what was agreed.
    Conversation,
    /// What the network does to a connection, and what TCP shows of its ends.
    Network,
    /// Why connections drop and messages go missing.
    Story,
    /// The layers around MQTT.
    Transport,
    /// What the capture or the analysis lacks.
    Capture,
}

impl Family {
    /// The heading over its rules.
    pub const fn title(self) -> &'static str {
        match self {
            Self::Cause => "The sender's mistake",
            Self::Packet => "A forbidden packet",
            Self::Conversation => "A broken conversation",
            Self::Network => "The network and TCP",
            Self::Story => "Drops and lost messages",
            Self::Transport => "TLS and WebSocket",
            Self::Capture => "The capture itself",
        }
    }
}

/// What a problem costs its clients, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// Connections end, or messages are lost.
    Failure,
    /// Things work, slowly or against the rules.
    Degradation,
    /// Nothing has gone wrong yet.
    Risk,
}

/// What a rule's findings rest on. A log and the relay do not show all of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    Bytes,
    Times,
    /// Real segments. Every rule of [`Family::Network`] rests on them without saying so.
    Segments,
}

#[derive(Debug)]
pub struct Definition {
    pub name: &'static str,
    pub family: Family,
    /// The most that it can be.
    pub severity: Severity,
    pub impact: Impact,
    pub rests_on: Ground,
    pub summary: &'static str,
    pub meaning: &'static str,
    /// When it is reported. Every figure is formatted from the constant that the check uses.
    pub thresholds: fn() -> Vec<String>,
    pub remedy: &'static str,
    /// The names of the rules whose findings are mere effects of this one.
    pub explains: &'static [&'static str],
    pub checks: &'static [&'static Check],
}

impl Definition {
    /// What most rules leave unsaid.
    pub const USUAL: Self = Self {
        name: "",
        family: Family::Story,
        severity: Severity::Warning,
        impact: Impact::Failure,
        rests_on: Ground::Bytes,
        summary: "",
        meaning: "",
        thresholds: Vec::new,
        remedy: "",
        explains: &[],
        checks: &[],
    };

    pub fn explains(&self, effect: &Self) -> bool {
        self.explains.contains(&effect.name)
    }
}

/// One thing that a rule checks. Findings of different checks are different problems.
pub struct Check {
    pub rule: &'static Definition,
    pub citations: &'static [Citation],
}

impl PartialEq for Check {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Check {}

impl Hash for Check {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

// A derived one would go round between the check and its rule.
impl std::fmt::Debug for Check {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.rule.name)
    }
}

/// A rule's thresholds, as format strings that name its constants.
macro_rules! sentences {
    ($($sentence:literal,)+) => { || vec![$(format!($sentence)),+] };
}

/// Declares a rule's [`Definition`], and after it each [`Check`] with its citations.
macro_rules! rule {
    (
        $rule:ident { $($field:ident: $value:expr,)* }
        $($(#[$doc:meta])* $vis:vis $check:ident: [$($citation:expr),* $(,)?],)+
    ) => {
        #[allow(clippy::needless_update, reason = "a rule may name every field")]
        pub static $rule: $crate::rules::definition::Definition = {
            #[allow(unused_imports, reason = "each rule names some")]
            use $crate::rules::definition::{Definition, Family::*, Ground::*, Impact::*, Severity::*};
            Definition { $($field: $value,)* checks: &[$(&$check),+], ..Definition::USUAL }
        };
        $($(#[$doc])* $vis static $check: $crate::rules::definition::Check = {
            #[allow(unused_imports, reason = "each citation names some")]
            use $crate::{
                model::Side::*,
                mqtt::{FieldName as At, PacketType::*, Property},
                rules::statement::cite,
            };
            $crate::rules::definition::Check { rule: &$rule, citations: &[$($citation),*] }
        };)+
    };
}
