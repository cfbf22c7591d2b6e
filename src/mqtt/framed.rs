//! A packet as it was found in a stream.

use std::ops::Range;

use super::{Packet, Version};
use crate::model::{Origin, Time};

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
}

impl Framed<'_> {
    /// The length of PUBLISH's payload as it was sent: zero for other packets, and where the capture does not tell.
    pub fn payload_size(&self) -> usize {
        self.packet.payload_size.unwrap_or(0)
    }
}
