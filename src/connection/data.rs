//! A segment with new bytes. Rules that must hold without keys work from these.

use super::evidence::Span;
use crate::model::{Link, Moment, Segment, Seq, Side};

pub struct Data {
    pub sender: Side,
    pub at: Moment,
    /// Its payload on the wire.
    pub size: u32,
    pub span: Span,
    /// How much of the peer's stream its sender had received.
    pub heard: Seq,
}

impl Data {
    /// A segment that `link` has not taken yet, unless it brings nothing new.
    pub fn of(sender: Side, segment: &Segment<'_>, link: &Link) -> Option<Self> {
        let (size, sent) = (segment.payload_len, link.ends[sender].sent);
        let span = Span { after: segment.seq, end: segment.seq + size };
        if size == 0 || sent.is_some_and(|sent| span.end - sent <= 0) {
            return None;
        }
        let at = Moment { frame: segment.frame, time: segment.time };
        Some(Self { sender, at, size, span, heard: segment.ack })
    }
}
