//! One direction's bytes in order, as `tcp`, `transport` and `mqtt` pass them on.

use super::place::Place;
use super::{Moment, Seq, Time};

/// The segment that carried some bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The frame's number, as Wireshark counts.
    pub frame: u64,
    /// When the frame was captured.
    pub time: Time,
    /// The sequence number after the segment's last byte.
    pub sent: Seq,
    /// How much of the peer's stream the sender had acknowledged.
    pub heard: Seq,
}

impl Origin {
    /// Whether the sender had received the peer's segment `earlier` when it sent this one.
    pub fn had_heard(&self, earlier: &Self) -> bool {
        self.heard - earlier.sent >= 0
    }
}

impl Moment {
    /// The same as an origin, without sequence numbers.
    pub fn origin(self) -> Origin {
        Origin { frame: self.frame, time: self.time, ..Origin::default() }
    }
}

/// The next bytes of a stream. Never empty.
#[derive(Clone, Copy, Debug)]
pub struct Chunk<'a> {
    pub bytes: &'a [u8],
    pub origin: Origin,
    /// The sender's write probably ended here: a short segment, or the end of a TLS record or WebSocket message.
    pub ends_write: bool,
    /// Bytes that were decrypted or inflated have none.
    pub place: Option<Place>,
}

impl Chunk<'_> {
    /// The place of its first `len` bytes.
    pub fn place_of_first(&self, len: usize) -> Option<Place> {
        self.place.map(|place| place.without_last(self.bytes.len() - len))
    }
}

/// Bytes of a stream that cannot be shown. Never the fault of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    /// How many bytes, where that is known.
    pub len: Option<u32>,
    /// Why they are absent.
    pub cause: GapCause,
    /// The segment that revealed the gap.
    pub origin: Origin,
}

/// Why bytes are absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapCause {
    /// Their frames are not in the capture, so no IP total includes them.
    Missed,
    /// The network lost them: the capture lacks them, and the receiver has shown that it does too.
    Lost,
    /// The capture kept only the start of the frame.
    Cut,
    /// They were captured, but could not be decrypted or unwrapped.
    Unreadable,
}

impl GapCause {
    /// Whether the capture holds the frames of these bytes, if only in part.
    pub const fn has_frames(self) -> bool {
        matches!(self, Self::Cut | Self::Unreadable)
    }
}
