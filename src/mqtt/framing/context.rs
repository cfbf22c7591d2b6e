//! What a framer is lent for each call.

use crate::model::{Origin, Side};
use crate::mqtt::decoder::Decoder;
use crate::mqtt::{Diagnosis, Framed, Payloads, Reading, Secrets};

/// Takes what a framer finds.
pub trait Listener {
    fn packet(&mut self, framed: &Framed<'_>);
    /// Follows the packet that it is about, if there is one.
    fn diagnosis(&mut self, diagnosis: Diagnosis);
    /// Captured bytes that belong to no packet.
    fn skipped(&mut self, origin: Origin, bytes: usize);
}

/// What is the same for every stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub secrets: Secrets,
    pub payloads: Payloads,
    /// Those that rules read, which are held though they may not be shown.
    pub judged: Payloads,
}

/// A framer's surroundings for one call.
pub struct Framing<'a> {
    pub settings: Settings,
    /// Shared by both directions.
    pub reading: &'a mut Reading,
    pub sender: Option<Side>,
    pub listener: &'a mut dyn Listener,
}

impl Framing<'_> {
    pub(super) fn decoder(&self) -> Decoder {
        Decoder { reading: *self.reading, sender: self.sender }
    }
}
