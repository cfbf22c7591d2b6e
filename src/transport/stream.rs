//! How a layer hands bytes to the one inside it, without knowing what that is.

use super::held::Event;
use super::outlet::Outlet;
use crate::model::{BySide, Chunk, Gap, Side, Time};

/// Reads both directions of a connection at one level.
pub trait Stream {
    fn take(&mut self, side: Side, event: Event<'_>, out: &mut Outlet<'_>);
    /// Whether it holds bytes that [`wake`](Self::wake) could release.
    fn is_waiting(&self) -> bool;
    fn wake(&mut self, now: Time, out: &mut Outlet<'_>);
    /// Decides, and hands over or drops whatever is held.
    fn finish(&mut self, out: &mut Outlet<'_>);
    fn held_bytes(&self) -> usize;
    /// The level inside it, for loading ahead.
    fn inner(&self) -> Option<&dyn Stream> {
        None
    }
}

/// The level inside a layer. Empty chunks, and gaps that add nothing to the last, do not reach it.
pub struct Inner {
    pub stream: Box<dyn Stream>,
    in_open_gap: BySide<bool>,
    used: bool,
}

impl Inner {
    pub fn new(stream: impl Stream + 'static) -> Self {
        Self { stream: Box::new(stream), in_open_gap: BySide::default(), used: false }
    }

    /// Whether any byte or gap has reached it.
    pub fn is_used(&self) -> bool {
        self.used
    }

    pub fn data(&mut self, side: Side, chunk: Chunk<'_>, out: &mut Outlet<'_>) {
        if !chunk.bytes.is_empty() {
            (self.in_open_gap[side], self.used) = (false, true);
            self.stream.take(side, Event::Data(chunk), out);
        }
    }

    pub fn gap(&mut self, side: Side, gap: Gap, out: &mut Outlet<'_>) {
        if !self.in_open_gap[side] && gap.len != Some(0) {
            (self.in_open_gap[side], self.used) = (gap.len.is_none(), true);
            self.stream.take(side, Event::Gap(gap), out);
        }
    }
}
