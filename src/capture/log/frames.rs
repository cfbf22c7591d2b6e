//! Dumps of whole frames, as from `tcpdump -X` and Wireshark.

use super::packets::is_packet;
use super::transfer::Transfer;
use crate::capture::wire;
use crate::limits::capture::FRAME;
use crate::model::Time;

pub const ETHERNET: u16 = 1;

/// The link type of the frame that begins with these bytes, if one does.
pub fn link_of(bytes: &[u8]) -> Option<u16> {
    let is_ip = |bytes: &[u8]| matches!(bytes, [0x45, _, _, _, _, _, 0 | 0x40, 0, _, 1 | 6 | 17, ..] | [0x60..=0x6f, _, _, _, _, _, 6, 32 | 63 | 64 | 128 | 255, 0 | 0x20..=0x3f | 0xfc..=0xfe, ..]);
    match bytes.get(12..) {
        _ if is_ip(bytes) && !is_packet(bytes) => Some(wire::LINK),
        Some([0x08, 0x00, 0x45, ..] | [0x86, 0xdd, 0x60..=0x6f, ..]) if !is_packet(bytes) => {
            Some(ETHERNET)
        }
        _ => None,
    }
}

/// A frame, gathered from its rows.
pub struct DumpedFrame {
    pub line: u64,
    pub time: Option<Time>,
    pub link: u16,
    pub bytes: Vec<u8>,
}

/// Takes the rows of frames out of a log's transfers.
#[derive(Default)]
pub struct Frames {
    current: Option<DumpedFrame>,
    /// Once there has been one, other bytes are frames of no interest, such as ARP.
    has_any: bool,
}

impl Frames {
    /// Says whether the transfer belongs to a frame, and gives the frame before it once that is complete.
    pub fn take(&mut self, transfer: &Transfer<'_>) -> (bool, Option<DumpedFrame>) {
        let &Transfer { line, time, bytes, .. } = transfer;
        let link = link_of(bytes)
            .filter(|_| transfer.sender.is_none() && (!transfer.continues || bytes.len() > 16));
        if let Some(frame) = self
            .current
            .as_mut()
            .filter(|it| transfer.continues && link.is_none() && it.bytes.len() < FRAME)
        {
            frame.bytes.extend_from_slice(bytes);
            return (true, None);
        }
        let next = link.map(|link| DumpedFrame { line, time, link, bytes: bytes.to_vec() });
        self.has_any |= next.is_some();
        (self.has_any, std::mem::replace(&mut self.current, next))
    }

    pub fn finish(&mut self) -> Option<DumpedFrame> {
        self.current.take()
    }
}
