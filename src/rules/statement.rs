//! The statements of the OASIS texts that findings rest on.

use std::fmt;

use crate::model::Side;
use crate::mqtt::{FieldName, PacketType, Version};

/// A normative statement, such as `MQTT-2.2.2-1`, or a section where the text numbers none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statement(&'static str);

impl Statement {
    /// The section's number, unless this is a numbered statement.
    pub fn section(self) -> Option<&'static str> {
        self.0.strip_prefix('§')
    }

    /// Sorts as in the text, with sections last.
    pub(super) fn place(self) -> (bool, Vec<u32>) {
        (self.section().is_some(), self.0.split(['.', '-', '§']).flat_map(str::parse).collect())
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.section() {
            Some(section) => write!(f, "section {section}"),
            None => write!(f, "MQTT-{}", self.0),
        }
    }
}

/// Statements that a check breaks, perhaps only from one side, in one packet type or in one field.
#[derive(Debug)]
pub struct Citation {
    sender: Option<Side>,
    packet: Option<PacketType>,
    field: Option<FieldName>,
    in_311: &'static str,
    in_5: &'static str,
}

/// The ids in MQTT 3.1.1 and in 5.0, each list with blanks between. A section begins with `§`.
pub const fn cite(in_311: &'static str, in_5: &'static str) -> Citation {
    Citation { sender: None, packet: None, field: None, in_311, in_5 }
}

impl Citation {
    pub const fn by(self, sender: Side) -> Self {
        Self { sender: Some(sender), ..self }
    }

    pub const fn of(self, packet: PacketType) -> Self {
        Self { packet: Some(packet), ..self }
    }

    pub const fn at(self, field: FieldName) -> Self {
        Self { field: Some(field), ..self }
    }

    pub(super) fn is_for_one_field(&self) -> bool {
        self.field.is_some()
    }

    /// Whether it holds for a finding about these. Pasted bytes have no sender.
    pub(super) fn applies(
        &self,
        sender: Option<Side>,
        packet: Option<PacketType>,
        field: Option<FieldName>,
    ) -> bool {
        (self.sender.is_none() || sender.is_none() || self.sender == sender)
            && (self.packet.is_none() || self.packet == packet)
            && (self.field.is_none() || self.field == field)
    }

    pub fn statements(&self, version: Version) -> impl Iterator<Item = Statement> + use<> {
        let ids = match version {
            // MQTT 3.1 numbers no statements.
            Version::V31 => "",
            Version::V311 => self.in_311,
            Version::V5 => self.in_5,
        };
        ids.split_ascii_whitespace().map(Statement)
    }
}
