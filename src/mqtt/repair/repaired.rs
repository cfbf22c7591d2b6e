//! What a hypothesis hands to the framer.

use std::ops::Range;

use super::draft::Draft;
use crate::mqtt::Diagnosis;

/// A mistake undone.
#[derive(Default)]
pub struct Repair {
    /// How many bytes of the window it accounts for.
    pub consumed: usize,
    /// The packet that the sender meant, if the bytes were one.
    pub meant: Option<Vec<u8>>,
    /// Where the identifier was left out: what the receiver took for it, if anything.
    pub id_seen: Option<Option<u16>>,
    /// Another packet within those bytes.
    pub inner: Option<Range<usize>>,
    /// What follows is not known to be a packet.
    pub loses_sync: bool,
    pub diagnoses: Vec<Diagnosis>,
}

impl Repair {
    /// Passes over bytes that make no packet.
    pub(super) fn skipping(consumed: usize, draft: Draft<'_>) -> Self {
        Self { consumed, diagnoses: vec![draft.finish(true)], ..Self::default() }
    }
}
