//! What comes of reading a log.

use std::fmt;

use super::spelling::Doubt;
use crate::model::{Side, Time};

/// Bytes from one line.
#[derive(Clone, Copy, Debug)]
pub struct Transfer<'a> {
    /// From 1.
    pub line: u64,
    pub time: Option<Time>,
    /// Nothing where the log does not say.
    pub sender: Option<Side>,
    pub bytes: &'a [u8],
    /// They go on the bytes of the line before.
    pub continues: bool,
    pub ends_write: bool,
}

/// A line that cannot be read as it stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable {
    pub line: u64,
    pub doubt: Doubt,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.doubt.at + 1, self.doubt.cause)
    }
}

impl std::error::Error for Unreadable {}

/// Takes what a log's reader finds.
pub trait Listener {
    fn bytes(&mut self, _: Transfer<'_>) {}
    /// Some bytes of `sender` are not known.
    fn unreadable(&mut self, _sender: Option<Side>, _: Unreadable) {}
    /// A line is skipped that a person might have expected to be used.
    fn skipped(&mut self, _line: u64, _why: &'static str) {}
}

impl Listener for () {}

/// How many lines gave bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LineCounts {
    pub used: u64,
    pub all: u64,
}

impl fmt::Display for LineCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.used == 1 { "" } else { "s" };
        write!(f, "used {} line{plural} and skipped {}", self.used, self.all - self.used)
    }
}
