//! What the analysis leaves for the copier, in the order of the frames at which it is needed.

use std::cell::RefCell;
use std::io;

use prost::Message;

use super::edits::Edits;
use crate::output::Spool;

/// One leg of a session: its frames under one pair of addresses.
#[derive(Message)]
pub struct Leg {
    #[prost(uint64)]
    pub session: u64,
    /// The digest of its connection key.
    #[prost(fixed64)]
    pub key: u64,
    #[prost(uint64)]
    pub last_frame: u64,
    /// For the direction that the key lists first.
    #[prost(message, required)]
    pub forward: Edits,
    #[prost(message, required)]
    pub backward: Edits,
    #[prost(bytes, repeated)]
    pub client_randoms: Vec<Vec<u8>>,
    /// Why its secrets cannot be overwritten.
    #[prost(string, optional)]
    pub refusal: Option<String>,
}

/// A leg that begins with a frame, or a comment on the frame.
#[derive(Message)]
pub struct Step {
    #[prost(message, optional)]
    pub leg: Option<Leg>,
    #[prost(string, optional)]
    pub comment: Option<String>,
}

/// Both the sink and the tap add to it.
#[derive(Default)]
pub struct Plan(RefCell<Spool>);

impl Plan {
    pub(super) fn add(&self, frame: u64, step: &Step) {
        self.0.borrow_mut().add(frame, |out| step.encode(out).expect("a vector has room"));
    }

    pub(super) fn check(&self) -> io::Result<()> {
        self.0.borrow_mut().check()
    }

    pub(super) fn drain(
        &self,
        mut visit: impl FnMut(u64, Step) -> io::Result<()>,
    ) -> io::Result<()> {
        self.0.borrow_mut().drain(|&frame, bytes| visit(frame, Step::decode(bytes)?))
    }
}
