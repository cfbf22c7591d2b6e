//! How connections ended, and what could not be judged: what "nothing wrong" must be qualified by.

use std::collections::BTreeMap;

use crate::sink::{End, Ending, Session};

#[derive(Default)]
pub struct Completeness {
    /// The connections that did not end in good order, by their verdict.
    pub bad_endings: BTreeMap<End, u64>,
    /// The connections that ended before any packet, which a failing device's may too.
    pub health_checks: u64,
    /// Sessions whose packets could not be read.
    pub encrypted: u64,
    /// Sessions that began before the capture.
    pub joined_late: u64,
    /// Sessions of which the capture lacks frames, bytes or one direction.
    pub incomplete: u64,
}

impl Completeness {
    pub fn add(&mut self, session: &Session, ending: &Ending) {
        if ending.is_health_check {
            return self.health_checks += 1;
        }
        if ending.end.is_drop() {
            *self.bad_endings.entry(ending.end).or_default() += 1;
        }
        if session.tls().is_some_and(|tls| !tls.decrypted) {
            self.encrypted += 1;
        } else if !session.from_start {
            self.joined_late += 1;
        } else if !ending.is_complete && ending.end != End::ConnectionFailed {
            self.incomplete += 1;
        }
    }
}
