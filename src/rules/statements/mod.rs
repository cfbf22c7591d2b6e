//! Which statements of the OASIS texts each check rests on, and which no check can.

mod table;
#[cfg(test)]
mod unchecked;

use std::fmt;

use table::{ROWS, Row};

use super::{Check, Rule};
use crate::model::Side;
use crate::mqtt::{Cause, FaultKind, FieldName, PacketType, Version};

/// A normative statement, such as `MQTT-2.2.2-1`, or a section where the text numbers none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statement(&'static str);

impl Statement {
    /// The section's number, unless this is a numbered statement.
    pub fn section(self) -> Option<&'static str> {
        self.0.strip_prefix('§')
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

fn for_version(ids: [&'static str; 2], version: Version) -> impl Iterator<Item = Statement> {
    // MQTT 3.1 numbers no statements.
    let ids = match version {
        Version::V31 => "",
        Version::V311 => ids[0],
        Version::V5 => ids[1],
    };
    ids.split_ascii_whitespace().map(Statement)
}

/// The statements that one finding breaks, the most specific first.
pub(super) fn cited(
    check: Check,
    version: Version,
    sender: Option<Side>,
    packet: Option<PacketType>,
    field: Option<FieldName>,
) -> impl Iterator<Item = Statement> {
    // Every rule about a string's content holds for bytes that are not UTF-8 and for NUL alike.
    let of_fault = |kind| Check::Bytes(Cause::Fault(kind));
    let twin = (check == of_fault(FaultKind::NulCharacter)).then_some(of_fault(FaultKind::NotUtf8));
    let applies = move |row: &&Row| {
        (row.check == check || (Some(row.check) == twin && row.field.is_some()))
            && (row.sender.is_none() || sender.is_none() || row.sender == sender)
            && (row.packet.is_none() || row.packet == packet)
            && (row.field.is_none() || row.field == field)
    };
    ROWS.iter().filter(applies).flat_map(move |row| for_version(row.ids, version))
}

/// Every statement that a rule can cite, in the order of the text.
pub fn of_rule(rule: Rule, version: Version) -> Vec<Statement> {
    let rows = ROWS.iter().filter(|row| row.check.rule() == rule);
    let mut all: Vec<_> = rows.flat_map(|row| for_version(row.ids, version)).collect();
    let numbers = |id: &Statement| -> Vec<u32> {
        id.0.split(['.', '-', '§']).flat_map(str::parse).collect()
    };
    all.sort_by_cached_key(|id| (id.section().is_some(), numbers(id)));
    all.dedup();
    all
}

/// The statements that are not checked, with the reason, for the page of rules.
#[cfg(test)]
pub fn unchecked(version: Version) -> impl Iterator<Item = (&'static str, Vec<Statement>)> {
    unchecked::UNCHECKED.iter().map(move |&(why, ids)| (why, for_version(ids, version).collect()))
}
