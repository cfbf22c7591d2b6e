//! A packet as it was found in a stream.

use std::ops::Range;

use super::window::Window;
use super::{Login, Packet, Version};
use crate::model::{Origin, Seq, Time};

/// A packet, and what the capture holds of it.
#[derive(Clone, Copy, Debug)]
pub struct Framed<'a> {
    /// The packet, with secrets masked. After a repair, what the sender meant.
    pub packet: Packet<'a>,
    /// The connection's version, as far as it is known by now.
    pub version: Option<Version>,
    /// The segment with its first byte. `sent` is that of the segment with its last.
    pub origin: Origin,
    /// When its last byte was captured.
    pub finished: Time,
    /// The bytes that it took in the stream. Differs from `packet.size` only after a repair.
    pub size: usize,
    /// How many of those are in no captured datagram.
    pub missed: usize,
    /// The capture holds only a part of it.
    pub partial: bool,
    /// It was sent with a mistake, which a finding names.
    pub repaired: bool,
    /// The bytes of `packet` that are masked.
    pub masked: &'a [Range<usize>],
    /// What a CONNECT or an AUTH offered, before it was masked.
    #[allow(dead_code, reason = "no rule reads it yet")]
    pub(crate) login: Option<&'a Login>,
}

impl<'a> Framed<'a> {
    /// A place to decode into.
    pub(super) const BLANK: Self = Self {
        packet: Packet::BLANK,
        version: None,
        origin: Origin { frame: 0, time: Time(0), sent: Seq(0), heard: Seq(0) },
        finished: Time(0),
        size: 0,
        missed: 0,
        partial: false,
        repaired: false,
        masked: &[],
        login: None,
    };

    /// The packet that takes the first `end` bytes of a window.
    pub(super) fn at(packet: &Packet<'a>, window: &Window<'_>, end: usize) -> Self {
        let mut framed = Self { packet: *packet, ..Self::BLANK };
        framed.place(window, end);
        framed
    }

    /// Notes that its packet takes the first `end` bytes of a window.
    #[inline(always)]
    pub(super) fn place(&mut self, window: &Window<'_>, end: usize) {
        let (first, last) = match window.marks {
            [only] => (only.origin, only.origin),
            _ => (window.origin_at(0), window.origin_before(end)),
        };
        (self.origin, self.finished) = (Origin { sent: last.sent, ..first }, last.time);
        (self.size, self.missed, self.partial) =
            (self.packet.size, window.hole.missed, window.hole.lost);
    }

    /// The length of PUBLISH's payload as it was sent: zero for other packets, and where the capture does not tell.
    pub fn payload_size(&self) -> usize {
        self.packet.payload_size.unwrap_or(0)
    }
}
