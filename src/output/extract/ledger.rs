//! Follows what the masker says of one direction's bytes back to their place in the TCP stream.

use std::collections::VecDeque;
use std::ops::Range;

use super::edits::{Cursor, Edits, Patch};
use crate::limits::output::EXTRACT_STRETCHES;
use crate::model::{Chunk, Place, Seq};
use crate::mqtt::{Examined, MASK};

/// Bytes of the MQTT stream that lie together in the TCP stream.
struct Run {
    /// Their positions in the MQTT stream.
    range: Range<u64>,
    /// The offset of the first in the TCP stream, and its masking key. Compressed or encrypted bytes have none.
    place: Option<(i64, [u8; 4])>,
}

#[derive(Default)]
pub struct Ledger {
    edits: Edits,
    cursor: Cursor,
    /// The bytes that the framer may still come back to.
    runs: VecDeque<Run>,
    /// The length of the MQTT stream so far.
    len: u64,
    examined_until: u64,
    /// Bytes without a place hold a secret, or have not been searched.
    has_unreachable_secret: bool,
    is_tls: bool,
    has_overflowed: bool,
}

/// Why a stream's secrets cannot all be overwritten.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    Unreachable,
    TooManyStretches,
}

impl Ledger {
    pub fn data(&mut self, chunk: &Chunk<'_>) {
        let range = self.len..self.len + chunk.bytes.len() as u64;
        self.len = range.end;
        let place = chunk.place.map(|it| (self.start_of(it, chunk.bytes.len()), it.key));
        let goes_on = |last: &&mut Run| {
            let len = (last.range.end - last.range.start) as i64;
            last.place.map(|(start, key)| (start + len, key)) == place
        };
        if let Some(last) = self.runs.back_mut().filter(goes_on) {
            last.range.end = range.end;
        } else if self.has_room() {
            self.runs.push_back(Run { range, place });
        }
    }

    pub fn examined(&mut self, Examined { position, bytes, masked }: Examined<'_>) {
        let start = self.len - u64::from((self.len as u32).wrapping_sub(position));
        let end = start + bytes.len() as u64;
        self.pass_to(start);
        self.examined_until = self.examined_until.max(end);
        if !self.has_room() {
            return;
        }
        for run in self.runs.iter().take_while(|run| run.range.start < end) {
            let in_run = |range: Range<u64>| {
                range.start.max(run.range.start)..range.end.min(run.range.end).min(end)
            };
            let mut secrets = masked
                .iter()
                .map(|span| in_run(start + span.start as u64..start + span.end as u64))
                .filter(|secret| !secret.is_empty());
            let Some((run_start, key)) = run.place else {
                self.has_unreachable_secret |= secrets.next().is_some();
                continue;
            };
            let offset = |position: u64| run_start + (position - run.range.start) as i64;
            for secret in secrets {
                let plain = &bytes[(secret.start - start) as usize..(secret.end - start) as usize];
                let start = offset(secret.start);
                let keyed = (start..).zip(plain).map(|(at, byte)| byte ^ key[at as usize % 4]);
                self.edits.add_patch(Patch { start, bytes: keyed.collect() });
            }
            let searched = in_run(start..end);
            self.edits.add_searched(offset(searched.start)..offset(searched.end));
        }
    }

    /// Takes bytes that a layer around MQTT has used up.
    pub fn layer(&mut self, place: Option<Place>, len: usize, secrets: &[Range<usize>]) {
        let Some(place) = place else { return self.has_unreachable_secret |= !secrets.is_empty() };
        if self.has_room() {
            let start = self.start_of(place, len);
            self.edits.add_searched(start..start + len as i64);
            for secret in secrets {
                let bytes = vec![MASK; secret.len()];
                self.edits.add_patch(Patch { start: start + secret.start as i64, bytes });
            }
        }
    }

    /// All that follows `seq` is TLS, and so is all before it unless another layer came first.
    pub fn tls_starts(&mut self, seq: Seq) {
        if !std::mem::replace(&mut self.is_tls, true) {
            let start = self.cursor.move_to(seq);
            let is_outermost = self.edits.len() == 0;
            self.edits.add_searched(start..i64::MAX);
            if is_outermost {
                self.edits.add_searched(i64::MIN..start);
            }
        }
    }

    pub fn finish(mut self) -> (Edits, Option<Obstacle>) {
        self.pass_to(self.len);
        let overflow = self.has_overflowed.then_some(Obstacle::TooManyStretches);
        (self.edits, overflow.or(self.has_unreachable_secret.then_some(Obstacle::Unreachable)))
    }

    fn start_of(&mut self, place: Place, len: usize) -> i64 {
        self.cursor.move_to(place.end) - len as i64
    }

    /// The framer will not come back to what lies before `position`.
    fn pass_to(&mut self, position: u64) {
        if self.examined_until < position {
            let mut passed = self.runs.iter().take_while(|run| run.range.start < position);
            self.has_unreachable_secret |=
                passed.any(|run| run.place.is_none() && run.range.end > self.examined_until);
        }
        while self.runs.pop_front_if(|run| run.range.end <= position).is_some() {}
    }

    fn has_room(&mut self) -> bool {
        self.has_overflowed |= self.edits.len() + self.runs.len() >= EXTRACT_STRETCHES;
        !self.has_overflowed
    }
}
