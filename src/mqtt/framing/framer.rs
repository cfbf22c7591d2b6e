//! Takes one direction's chunks and gaps, and holds the bytes that are not yet decided.

use super::backlog::{Backlog, Wait};
use super::context::Framing;
use super::scan::Scan;
use super::state::{Alignment, State};
use crate::limits::mqtt::KEPT_BYTES;
use crate::model::{Chunk, Gap, Time};
use crate::mqtt::Header;
use crate::mqtt::chain::{Chain, ChainEnd};
use crate::mqtt::window::{FULL_SEGMENT, Mark, Urgency, Window};

/// How much of a chunk is copied beyond the payload that a held packet lacks: enough for the next packet's topic.
const LOOKAHEAD: usize = 192;

/// The framer of one direction.
pub struct Framer {
    state: State,
    backlog: Option<Box<Backlog>>,
}

impl Framer {
    /// `from_start` says that the first byte it gets is the stream's first.
    pub fn new(from_start: bool) -> Self {
        Self {
            state: State::new(if from_start { Alignment::Start } else { Alignment::Late }),
            backlog: None,
        }
    }

    /// Says that the next byte is the stream's first after all. Returns whether it is not too late for that.
    pub fn trust_start(&mut self) -> bool {
        let in_time = self.state.alignment == Alignment::Late;
        if in_time {
            self.state.alignment = Alignment::Start;
        }
        in_time
    }

    /// Takes the next bytes.
    #[inline(always)]
    pub fn data(&mut self, chunk: Chunk<'_>, framing: &mut Framing<'_>) {
        self.state.earn(chunk.bytes.len());
        self.state.given = self.state.given.wrapping_add(chunk.bytes.len() as u32);
        match (&self.backlog, self.state.alignment) {
            (None, Alignment::Known | Alignment::Start) => self.scan_chunk(chunk, framing),
            _ => self.resume(chunk, framing),
        }
    }

    #[inline(never)]
    fn scan_in_place(&mut self, chunk: Chunk<'_>, framing: &mut Framing<'_>) {
        self.scan_chunk(chunk, framing);
    }

    /// Frames a chunk that begins between packets, and copies only what is left of it.
    #[inline(always)]
    fn scan_chunk(&mut self, chunk: Chunk<'_>, framing: &mut Framing<'_>) {
        let mark = Mark::of(&chunk, chunk.bytes.len());
        let opens_write = std::mem::replace(&mut self.state.opens_write, chunk.ends_write);
        let mut scan = Scan::new(&mut self.state, framing, Urgency::Open);
        let rest = scan.run_inline(Window::of_chunk(chunk.bytes, &mark, opens_write));
        if rest.is_empty() && scan.skipped.is_none() {
            self.backlog = None;
        } else {
            let backlog = self.backlog.get_or_insert_default();
            backlog.hold(rest);
            (backlog.wait, backlog.skipped) = (scan.wait, scan.skipped);
            self.state.held_from = self.state.position_of(&rest);
        }
    }

    /// Takes a chunk that may begin inside a packet.
    #[inline(never)]
    fn resume(&mut self, chunk: Chunk<'_>, framing: &mut Framing<'_>) {
        let began_between_packets = self.state.is_probable() && self.waiting_since().is_none();
        if self.state.alignment == Alignment::Late {
            self.state.alignment = Alignment::Lost;
        }
        if self.backlog.is_some() {
            self.append(chunk, framing);
        } else if let bytes @ [_, ..] = &chunk.bytes[self.state.pass_over(chunk.bytes.len())..] {
            self.scan_in_place(Chunk { bytes, ..chunk }, framing);
        }
        // A payload ends no later than its write. A full segment can end with an inner packet by chance.
        if self.state.alignment == Alignment::Probable(0)
            && chunk.ends_write
            && (chunk.bytes.len() < FULL_SEGMENT || began_between_packets)
            && self.waiting_since().is_none()
        {
            self.state.alignment = Alignment::Known;
        }
    }

    /// Adds a chunk to the bytes held, and scans them if that may decide something.
    fn append(&mut self, chunk: Chunk<'_>, framing: &mut Framing<'_>) {
        let Some(backlog) = &mut self.backlog else { return };
        self.state.opens_write = chunk.ends_write;
        let (added, is_lost) = (chunk.bytes.len(), self.state.alignment == Alignment::Lost);
        let may_decide = match backlog.wait {
            Wait::Payload(lacking) if added < lacking => {
                let suspect = backlog.last_ended_write() && begins_with_packet(&chunk, framing);
                let start = || framing.decoder().decode(backlog.window().head());
                let (shown, judged) = (framing.settings.payloads, framing.settings.judged);
                let keep = shown.wanted(start).max(judged.wanted(start)).saturating_add(KEPT_BYTES);
                backlog.push_payload(&chunk, lacking, keep, suspect);
                backlog.wait = Wait::Payload(lacking - added);
                suspect && backlog.has_new_evidence(added)
            }
            Wait::Payload(lacking) if added > lacking + LOOKAHEAD => {
                return self.finish_held_packet(chunk, lacking + LOOKAHEAD, framing);
            }
            Wait::Bytes | Wait::Successor
                if added > LOOKAHEAD && !is_lost && backlog.is_worth_decoding(0) =>
            {
                return self.finish_held_packet(chunk, LOOKAHEAD, framing);
            }
            Wait::Evidence if !is_lost => {
                backlog.push(&chunk);
                backlog.has_new_evidence(added)
            }
            _ => {
                backlog.push(&chunk);
                backlog.is_worth_decoding(added)
            }
        };
        if may_decide {
            self.settle(Urgency::Open, framing);
        }
    }

    /// Copies only the first `copied` bytes of a chunk. If they finish the held packet, the rest is framed in place.
    fn finish_held_packet(&mut self, chunk: Chunk<'_>, copied: usize, framing: &mut Framing<'_>) {
        let Some(backlog) = &mut self.backlog else { return };
        backlog.push(&Chunk { bytes: &chunk.bytes[..copied], ends_write: false, ..chunk });
        let given = self.state.given;
        self.state.given = given.wrapping_sub((chunk.bytes.len() - copied) as u32);
        let mut scan = Scan::new(&mut self.state, framing, Urgency::Open);
        (scan.wait, scan.skipped, scan.leave) = (backlog.wait, backlog.skipped, copied);
        let rest = scan.run(backlog.window());
        let (left, opens_write, wait, skipped) =
            (rest.len(), rest.opens_write, scan.wait, scan.skipped);
        (self.state.held_from, self.state.given) = (self.state.position_of(&rest), given);
        if left <= copied && skipped.is_none() {
            self.state.opens_write = opens_write;
            let bytes = &chunk.bytes[copied - left..];
            let bytes = &bytes[self.state.pass_over(bytes.len())..];
            self.scan_in_place(Chunk { bytes, ..chunk }, framing);
        } else {
            (backlog.wait, backlog.skipped) = (wait, skipped);
            backlog.extend_chunk(&Chunk { bytes: &chunk.bytes[copied..], ..chunk });
            backlog.keep_last(left + chunk.bytes.len() - copied);
            self.settle(Urgency::Open, framing);
        }
    }

    /// Takes a gap. One inside a packet of known length keeps the packet and the framing.
    pub fn gap(&mut self, gap: Gap, framing: &mut Framing<'_>) {
        if matches!(self.wait(), Some(Wait::Evidence | Wait::Successor)) {
            self.scan_backlog(Urgency::Interrupted, true, framing);
        }
        let len = gap.len.map_or(usize::MAX, |len| len as usize);
        let mut bridged = matches!(self.state.alignment, Alignment::Inside(_))
            && self.state.pass_over(len) == len;
        if let Some(backlog) = &mut self.backlog
            && self.state.alignment != Alignment::Lost
            && let window = backlog.window()
            && let Ok(header) = Header::parse(window.head())
        {
            let lacking = header.size().saturating_sub(window.len() + window.hole.len);
            backlog.lose(len.min(lacking), gap.cause, gap.origin);
            bridged = len <= lacking;
            self.settle(Urgency::Open, framing);
        }
        if !bridged {
            self.settle(Urgency::Interrupted, framing);
            self.state.alignment = Alignment::Lost;
        }
        self.state.opens_write = true;
    }

    /// Decides about the bytes held, as far as `urgency` allows.
    pub fn settle(&mut self, urgency: Urgency, framing: &mut Framing<'_>) {
        self.scan_backlog(urgency, false, framing);
    }

    fn scan_backlog(&mut self, urgency: Urgency, hold_unfinished: bool, framing: &mut Framing<'_>) {
        let Some(backlog) = &mut self.backlog else { return };
        let mut scan = Scan::new(&mut self.state, framing, urgency);
        (scan.wait, scan.skipped, scan.hold_unfinished) =
            (backlog.wait, backlog.skipped, hold_unfinished);
        let rest = scan.run(backlog.window());
        let left = rest.len();
        if left == 0 && scan.skipped.is_none() {
            self.backlog = None;
        } else {
            let (wait, skipped) = (scan.wait, scan.skipped);
            self.state.held_from = self.state.position_of(&rest);
            (backlog.wait, backlog.skipped) = (wait, skipped);
            backlog.keep_last(left);
        }
    }

    /// Frees what it can, for lack of memory. A long packet is then shown only in part.
    pub fn shed(&mut self, framing: &mut Framing<'_>) {
        match &mut self.backlog {
            Some(backlog)
                if matches!(backlog.wait, Wait::Payload(_))
                    && backlog.window().len() > 4 * KEPT_BYTES =>
            {
                backlog.shrink(KEPT_BYTES);
            }
            _ => self.settle(Urgency::Interrupted, framing),
        }
    }

    fn wait(&self) -> Option<Wait> {
        self.backlog.as_ref().map(|backlog| backlog.wait)
    }

    /// Whether it holds bytes that may be whole packets, which the peer may already have answered.
    #[inline]
    pub fn is_undecided(&self) -> bool {
        self.wait() == Some(Wait::Evidence)
            || (self.wait() == Some(Wait::Successor) && self.waiting_since().is_some())
    }

    #[inline]
    pub fn holds_bytes(&self) -> bool {
        self.backlog.is_some()
    }

    /// When the last byte came, if it holds any that it has not passed on.
    #[inline(always)]
    pub fn waiting_since(&self) -> Option<Time> {
        self.backlog.as_ref()?.waiting_since()
    }

    /// The heap in use.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.backlog.as_ref().map_or(0, |backlog| backlog.heap_size())
    }
}

fn begins_with_packet(chunk: &Chunk<'_>, framing: &Framing<'_>) -> bool {
    let mark = Mark::of(chunk, chunk.bytes.len());
    Chain::walk(framing.decoder(), Window::of_chunk(chunk.bytes, &mark, true), 0).end
        != ChainEnd::Broken
}
