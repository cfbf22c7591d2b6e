//! The bytes that a pasted text spells out, for `decode`.

use encoding_rs::UTF_8;
use etherparse::{LaxSlicedPacket, TransportSlice};
use hashbrown::HashSet;

use super::frames::{DumpedFrame, ETHERNET, Frames};
use super::reader::Reader;
use super::transfer::{LineCounts, Listener, Transfer, Unreadable};
use crate::limits::capture::WARNINGS;
use crate::model::Side;

#[derive(Debug, Default)]
pub struct Pasted {
    /// What one side sent before the other spoke. Where the text names no sides, all is the client's.
    pub turns: Vec<(Side, Vec<u8>)>,
    pub counts: LineCounts,
    /// The text holds whole frames, and these are their TCP payloads.
    pub has_frames: bool,
    pub warnings: Vec<String>,
}

/// Reads text in UTF-8, or in UTF-16 with its mark.
pub fn parse_pasted(text: &[u8]) -> Result<Pasted, Unreadable> {
    let (text, ..) = UTF_8.decode(text);
    let (mut reader, mut gatherer) = (Reader::default(), Gatherer::default());
    reader.survey(&text);
    reader.read(&text, &mut gatherer);
    gatherer.pasted.counts = reader.finish(&mut gatherer);
    let last = gatherer.frames.finish();
    gatherer.push_frame(last);
    gatherer.error.map_or(Ok(gatherer.pasted), Err)
}

#[derive(Default)]
struct Gatherer {
    pasted: Pasted,
    frames: Frames,
    /// The source port and sequence number of each segment, to leave out retransmissions.
    segments: HashSet<(u16, u32)>,
    error: Option<Unreadable>,
}

impl Gatherer {
    fn push(&mut self, sender: Side, bytes: &[u8]) {
        match self.pasted.turns.last_mut() {
            Some((last, turn)) if *last == sender => turn.extend_from_slice(bytes),
            _ => self.pasted.turns.push((sender, bytes.to_vec())),
        }
    }

    fn push_frame(&mut self, frame: Option<DumpedFrame>) {
        let Some(DumpedFrame { link, bytes, .. }) = frame else { return };
        self.pasted.has_frames = true;
        let sliced = match link {
            ETHERNET => LaxSlicedPacket::from_ethernet(&bytes).ok(),
            _ => LaxSlicedPacket::from_ip(&bytes).ok(),
        };
        if let Some(TransportSlice::Tcp(tcp)) = sliced.and_then(|it| it.transport)
            && !tcp.payload().is_empty()
            && self.segments.insert((tcp.source_port(), tcp.sequence_number()))
        {
            let sender = if tcp.source_port() < tcp.destination_port() {
                Side::Server
            } else {
                Side::Client
            };
            self.push(sender, tcp.payload());
        }
    }
}

impl Listener for Gatherer {
    fn bytes(&mut self, transfer: Transfer<'_>) {
        let (is_dumped, complete) = self.frames.take(&transfer);
        self.push_frame(complete);
        if !is_dumped {
            self.push(transfer.sender.unwrap_or(Side::Client), transfer.bytes);
        }
    }

    fn unreadable(&mut self, _: Option<Side>, unreadable: Unreadable) {
        self.error.get_or_insert(unreadable);
    }

    fn skipped(&mut self, line: u64, why: &'static str) {
        if self.pasted.warnings.len() < WARNINGS {
            self.pasted.warnings.push(format!("line {line} is skipped: {why}"));
        }
    }
}
