//! What a ring of files is told.

use std::collections::BTreeSet;
use std::mem;
use std::sync::{Arc, Mutex, PoisonError};

use crate::model::{Elapsed, Time};

/// Saves a live source's frames in numbered files, and deletes the oldest of them to keep within a budget.
#[derive(Clone, Debug)]
pub struct Rotation {
    /// The bytes that all the files may take, with those of earlier runs.
    pub budget: u64,
    /// The bytes of one file. It holds at least one frame.
    pub size: u64,
    /// The longest time that one file spans.
    pub period: Option<Elapsed>,
    /// Saves only the frames around these times.
    pub only_around: Option<Marks>,
}

/// The times whose frames are wanted. Its clones share them, so that a [`Sink`](crate::Sink) can add more.
#[derive(Clone, Debug)]
pub struct Marks {
    pub(super) margin: Elapsed,
    /// The start of each marked second.
    seconds: Arc<Mutex<BTreeSet<Time>>>,
}

impl Marks {
    pub(super) const STEP: Elapsed = Elapsed::seconds(1);

    /// `margin` is how far a mark reaches to each side.
    pub fn new(margin: Elapsed) -> Self {
        Self { margin, seconds: Arc::default() }
    }

    /// Asks for the frames around `time`, which may lie some minutes back.
    pub fn mark(&self, time: Time) {
        let second = Time(time.0 - time.0 % Self::STEP.0);
        self.seconds.lock().unwrap_or_else(PoisonError::into_inner).insert(second);
    }

    /// The seconds that were marked since the last call.
    pub(super) fn take(&self) -> BTreeSet<Time> {
        mem::take(&mut self.seconds.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
