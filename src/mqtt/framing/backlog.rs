//! The bytes that a framer holds between chunks.

use crate::limits::mqtt::{DIAGNOSIS_WINDOW, KEPT_BYTES, MARKS};
use crate::model::{Chunk, GapCause, Origin, Time};
use crate::mqtt::Header;
use crate::mqtt::window::{Hole, Mark, Window};

/// A length that is a little wrong shows in a packet's last bytes, so these are always held.
const TAIL: usize = 16;
/// Each of the first so many writes after a sign of trouble starts a new search.
const WRITES_SEARCHED: usize = 32;

#[derive(Default)]
pub struct Backlog {
    bytes: Vec<u8>,
    marks: Vec<Mark>,
    hole: Hole,
    opens_write: bool,
    /// A write inside the awaited packet began with a packet of its own, so what follows is evidence.
    suspect: bool,
    /// What the held bytes are waiting for.
    pub wait: Wait,
    /// Bytes that belong to no packet, and are not yet reported.
    pub skipped: Option<(Origin, usize)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wait {
    /// The rest of a packet's fields.
    #[default]
    Bytes,
    /// The first packet has been passed on. It is held in case what follows shows that it was misread.
    Successor,
    /// A PUBLISH lacks this much of its payload.
    Payload(usize),
    /// Something is wrong or unproven, and more bytes may tell what.
    Evidence,
}

impl Backlog {
    pub fn window(&self) -> Window<'_> {
        Window {
            bytes: &self.bytes,
            marks: &self.marks,
            base: 0,
            hole: self.hole,
            opens_write: self.opens_write,
        }
    }

    pub fn heap_size(&self) -> usize {
        size_of::<Self>() + self.bytes.capacity() + self.marks.capacity() * size_of::<Mark>()
    }

    /// When the last byte came, if it holds any that is not passed on.
    #[inline(never)]
    pub fn waiting_since(&self) -> Option<Time> {
        let window = self.window();
        let passed_on = self.wait == Wait::Successor
            && Header::parse(window.bytes)
                .is_ok_and(|header| window.end_of(header.size()) == Some(window.len()));
        (!window.is_empty() && !passed_on).then(|| window.origin_before(window.len()).time)
    }

    /// Holds `window`, which is borrowed from a chunk, in place of what it held.
    pub fn hold(&mut self, window: Window<'_>) {
        self.keep_last(0);
        self.marks.clear();
        self.bytes.extend_from_slice(window.bytes);
        self.marks
            .extend(window.marks.iter().map(|mark| Mark { end: mark.end - window.base, ..*mark }));
        self.opens_write = window.opens_write;
    }

    /// Lets go of all but the last `left` bytes.
    pub fn keep_last(&mut self, left: usize) {
        let consumed = self.bytes.len() - left;
        if consumed > 0 {
            let rest = self.window().after(consumed);
            let (dropped, opens_write) = (self.marks.len() - rest.marks.len(), rest.opens_write);
            self.marks.drain(..dropped);
            self.marks.iter_mut().for_each(|mark| mark.end -= consumed);
            self.bytes.drain(..consumed);
            self.bytes.shrink_to(DIAGNOSIS_WINDOW);
            (self.hole, self.suspect, self.opens_write) = (Hole::default(), false, opens_write);
        }
    }

    pub fn push(&mut self, chunk: &Chunk<'_>) {
        self.bytes.extend_from_slice(chunk.bytes);
        if self.marks.len() >= MARKS {
            // The first names the packet's frame, and those at the ends of writes are evidence.
            let (first, recent) = (self.marks[0].end, self.marks[MARKS - MARKS / 8].end);
            self.marks.retain(|mark| mark.ends_write || mark.end == first || mark.end >= recent);
            if self.marks.len() > MARKS / 2 + MARKS / 8 {
                self.marks.drain(MARKS / 2..self.marks.len() - MARKS / 8);
            }
        }
        self.marks.push(Mark::of(chunk, self.bytes.len()));
    }

    /// Adds more bytes to the chunk that was pushed last.
    pub fn extend_chunk(&mut self, rest: &Chunk<'_>) {
        self.bytes.extend_from_slice(rest.bytes);
        self.marks.pop();
        self.marks.push(Mark::of(rest, self.bytes.len()));
    }

    pub fn last_ended_write(&self) -> bool {
        self.marks.last().map_or(self.opens_write, |mark| mark.ends_write)
    }

    /// Whether the last `added` bytes are enough new evidence to search again.
    pub fn has_new_evidence(&self, added: usize) -> bool {
        self.has_doubled(added) || (self.marks.len() <= WRITES_SEARCHED && self.last_ended_write())
    }

    /// Whether the last `added` bytes are reason to decode the first packet again.
    pub fn is_worth_decoding(&self, added: usize) -> bool {
        let window = self.window();
        let lacks_bytes =
            Header::parse(window.head()).is_ok_and(|it| window.end_of(it.size()).is_none());
        !lacks_bytes || window.len() <= KEPT_BYTES || self.has_doubled(added)
    }

    /// Reading the bytes again only when they have doubled keeps the cost linear.
    fn has_doubled(&self, added: usize) -> bool {
        // The chunk was not held if part of its packet is lost.
        let before = self.bytes.len().checked_sub(added);
        before.is_some_and(|before| self.bytes.len().ilog2() > before.max(1).ilog2())
    }

    /// Takes a chunk from the middle of the awaited payload, holding it only if it may be needed.
    pub fn push_payload(&mut self, chunk: &Chunk<'_>, lacking: usize, keep: usize, suspect: bool) {
        self.suspect |= suspect;
        if self.suspect && self.bytes.len() >= keep.saturating_add(DIAGNOSIS_WINDOW) {
            self.suspect = false;
        }
        let needed = self.bytes.len() < keep || self.suspect || lacking < chunk.bytes.len() + TAIL;
        if needed && !self.hole.lost {
            self.push(chunk);
        } else {
            self.leave_out(chunk.bytes.len(), chunk.origin, chunk.ends_write);
        }
    }

    /// Notes that `len` bytes of the first packet cannot be shown.
    pub fn lose(&mut self, len: usize, cause: GapCause, origin: Origin) {
        self.leave_out(len, origin, false);
        self.hole.lost = true;
        self.hole.missed += if cause.has_frames() { 0 } else { len };
    }

    /// Gives up all but the first `keep` bytes of the awaited packet, for lack of memory.
    pub fn shrink(&mut self, keep: usize) {
        if self.hole.len == 0 && self.bytes.len() > keep {
            let origin = self.window().origin_before(self.bytes.len());
            self.hole = Hole { at: keep, len: 1, lost: true, ..Hole::default() };
            self.leave_out(0, origin, false);
            self.hole.len -= 1;
            // Shrinking in place would free a block just too small for the next packet of this size.
            self.bytes = self.bytes.clone();
        }
    }

    fn leave_out(&mut self, len: usize, origin: Origin, ends_write: bool) {
        if self.hole.len == 0 {
            self.hole.at = self.bytes.len();
        }
        let at = self.hole.at;
        self.hole.len += self.bytes.len() - at + len;
        self.hole.last = len;
        self.bytes.truncate(at);
        // The last held byte keeps its own mark, and an empty one after it stands for the hole.
        self.marks.truncate(self.marks.partition_point(|mark| mark.end < at) + 1);
        if let Some(last) = self.marks.last_mut() {
            (last.end, last.ends_write) = (at, false);
        }
        self.marks.push(Mark { end: at, origin, ends_write });
    }
}
