//! A TCP segment, as `net` hands it to `tcp`.

use std::ops::{Add, Sub};

use super::{Moment, Provenance, Side, Time};

/// A TCP sequence number. It wraps, so it has differences and no order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Seq(pub u32);

impl Add<u32> for Seq {
    type Output = Self;
    fn add(self, count: u32) -> Self {
        Self(self.0.wrapping_add(count))
    }
}

impl Sub for Seq {
    type Output = i32;
    fn sub(self, other: Self) -> i32 {
        self.0.wrapping_sub(other.0).cast_signed()
    }
}

/// The flags byte of a TCP header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TcpFlags(pub u8);

impl TcpFlags {
    pub(crate) const FIN: Self = Self(0x01);
    pub(crate) const SYN: Self = Self(0x02);
    pub(crate) const RST: Self = Self(0x04);
    pub(crate) const PSH: Self = Self(0x08);
    pub(crate) const ACK: Self = Self(0x10);

    pub(crate) const fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }
}

/// What a segment's options say about the connection's health.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TcpOptions {
    /// Nothing.
    #[default]
    None,
    /// What a SYN offers.
    Syn { mss: Option<u16>, window_scale: Option<u8> },
    /// The first block of a selective acknowledgement: bytes that arrived behind a hole, or twice.
    Sack { start: Seq, end: Seq },
    /// The capture cut them off, so they are unknown.
    Cut,
    /// The mark of a segment that was made up, with its sender.
    MadeUp(Provenance, Side),
}

/// One TCP segment, from the innermost IP datagram of a frame.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    /// The frame's number, as Wireshark counts.
    pub frame: u64,
    pub time: Time,
    pub seq: Seq,
    pub ack: Seq,
    pub flags: TcpFlags,
    /// The receive window as written, before scaling.
    pub window: u16,
    pub options: TcpOptions,
    /// IPv4's time to live, or IPv6's hop limit.
    pub ttl: u8,
    /// IPv4's identification. Always 0 in IPv6.
    pub ip_id: u16,
    /// The datagram's length on the wire, with its IP and TCP headers.
    pub ip_len: u32,
    /// The payload's length on the wire. More than `payload.len()` where the capture cut the frame.
    pub payload_len: u32,
    pub payload: &'a [u8],
}

impl Segment<'_> {
    pub const fn provenance(&self) -> Provenance {
        match self.options {
            TcpOptions::MadeUp(provenance, _) => provenance,
            _ => Provenance::Captured,
        }
    }

    pub const fn moment(&self) -> Moment {
        Moment { frame: self.frame, time: self.time }
    }
}
