//! What a framer remembers of its stream, apart from bytes.

use crate::limits::mqtt::SEARCH_PER_BYTE;
use crate::mqtt::repair::History;
use crate::mqtt::secret::Masker;
use crate::mqtt::window::Window;

/// How well the framer knows where packets begin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alignment {
    /// At the stream's first byte.
    Start,
    /// Between packets.
    Known,
    /// Packets were found again, but they may be the payload of one whose start was missed. The sender is blamed
    /// for nothing until this many more have passed, and a write has ended with one.
    Probable(u8),
    /// No byte has come, and the first may be from the middle of a packet.
    Late,
    /// Looking for a packet boundary.
    Lost,
    /// This many bytes before the end of a packet that was already passed on.
    Inside(u32),
}

pub struct State {
    pub alignment: Alignment,
    pub history: History,
    pub masker: Masker,
    /// The next chunk begins a write, or might.
    pub opens_write: bool,
    /// How many of the next bytes are already counted, as the end of a packet that then proved to be shorter.
    pub counted: u32,
    /// How much more the search for causes has read than the stream's bytes allow it.
    pub overspent: u32,
    /// How many bytes the framer has been given, modulo 2³².
    pub given: u32,
    /// The position among them of the first that is held.
    pub held_from: u32,
}

impl State {
    pub fn new(alignment: Alignment) -> Self {
        let (history, masker) = Default::default();
        Self {
            alignment,
            history,
            masker,
            opens_write: true,
            counted: 0,
            overspent: 0,
            given: 0,
            held_from: 0,
        }
    }

    /// The position of a window's first byte. A window ends with the latest byte, and only a held one has a hole.
    #[inline]
    pub fn position_of(&self, window: &Window<'_>) -> u32 {
        if window.hole.len > 0 {
            self.held_from
        } else {
            self.given.wrapping_sub(window.len() as u32)
        }
    }

    pub fn is_probable(&self) -> bool {
        matches!(self.alignment, Alignment::Probable(_))
    }

    /// Allows the search more work, for `len` bytes that have come or have been dealt with.
    pub fn earn(&mut self, len: usize) {
        let earned = len.saturating_mul(SEARCH_PER_BYTE / 2);
        self.overspent = (self.overspent as usize).saturating_sub(earned) as u32;
    }

    /// Takes the next `len` bytes, and returns how many of them are not yet counted.
    pub fn count(&mut self, len: usize) -> usize {
        let counted = len.min(self.counted as usize);
        self.counted -= counted as u32;
        len - counted
    }

    /// Passes over the rest of a packet that was already passed on. Returns how many of `len` bytes that took.
    pub fn pass_over(&mut self, len: usize) -> usize {
        let Alignment::Inside(left) = self.alignment else { return 0 };
        let taken = len.min(left as usize);
        self.alignment = match left - taken as u32 {
            0 => Alignment::Known,
            left => Alignment::Inside(left),
        };
        taken
    }
}
