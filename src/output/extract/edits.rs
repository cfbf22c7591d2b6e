//! What to overwrite in one direction of a TCP stream.

use std::ops::Range;

use prost::Message;

use crate::model::Seq;
use crate::mqtt::MASK;

/// Turns sequence numbers into offsets, which do not wrap. The two agree modulo 2³².
#[derive(Clone, Copy, Default)]
pub struct Cursor(Option<i64>);

impl Cursor {
    /// The offset nearest to the cursor.
    pub fn offset(self, seq: Seq) -> i64 {
        self.0.map_or(seq.0.into(), |near| near + i64::from(seq - Seq(near as u32)))
    }

    pub fn move_to(&mut self, seq: Seq) -> i64 {
        *self.0.insert(self.offset(seq))
    }
}

/// Bytes that have been searched for secrets.
#[derive(Clone, Copy, Message)]
pub struct Searched {
    #[prost(sint64)]
    pub start: i64,
    #[prost(sint64)]
    pub end: i64,
}

/// What takes a secret's place.
#[derive(Clone, Message)]
pub struct Patch {
    #[prost(sint64)]
    pub start: i64,
    #[prost(bytes)]
    pub bytes: Vec<u8>,
}

impl Patch {
    fn end(&self) -> i64 {
        self.start + self.bytes.len() as i64
    }
}

/// Both lists are in order, and nothing in either overlaps. What has not been searched is overwritten too.
#[derive(Clone, Message)]
pub struct Edits {
    /// An offset near the start of the stream.
    #[prost(sint64, optional)]
    first: Option<i64>,
    #[prost(message, repeated)]
    searched: Vec<Searched>,
    #[prost(message, repeated)]
    patches: Vec<Patch>,
}

/// How many bytes were overwritten, and why.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overwritten {
    pub secret: u64,
    pub unsearched: u64,
}

impl Edits {
    pub fn len(&self) -> usize {
        self.searched.len() + self.patches.len()
    }

    pub fn add_searched(&mut self, Range { mut start, mut end }: Range<i64>) {
        self.first.get_or_insert(start);
        if let Some(last) =
            self.searched.last_mut().filter(|it| (it.start..=it.end).contains(&start))
        {
            last.end = last.end.max(end);
            return;
        }
        let touched = self.searched.partition_point(|it| it.end < start)
            ..self.searched.partition_point(|it| it.start <= end);
        for other in &self.searched[touched.clone()] {
            (start, end) = (start.min(other.start), end.max(other.end));
        }
        self.searched.splice(touched, [Searched { start, end }]);
    }

    /// Where two patches overlap, the earlier stands.
    pub fn add_patch(&mut self, patch: Patch) {
        let part = |range: Range<i64>| Patch {
            start: range.start,
            bytes: patch.bytes[within(range, patch.start)].to_vec(),
        };
        let (mut at, mut index) =
            (patch.start, self.patches.partition_point(|it| it.end() <= patch.start));
        while at < patch.end() {
            let free_until =
                self.patches.get(index).map_or(i64::MAX, |it| it.start).min(patch.end());
            if at < free_until {
                self.patches.insert(index, part(at..free_until));
            }
            (at, index) = (self.patches[index].end(), index + 1);
        }
    }

    /// Overwrites a segment's payload, which begins at `seq`. `cursor` follows the segments of this stream.
    pub fn apply(&self, cursor: &mut Cursor, seq: Seq, payload: &mut [u8]) -> Overwritten {
        cursor.0 = cursor.0.or(self.first);
        let start = cursor.offset(seq);
        let end = start + payload.len() as i64;
        let (mut count, mut at) = (Overwritten::default(), start);
        let mut blank = |range: Range<i64>| {
            let bytes = &mut payload[within(range, start)];
            count.unsearched += bytes.len() as u64;
            bytes.fill(MASK);
        };
        let searched = &self.searched[self.searched.partition_point(|it| it.end <= start)..];
        for searched in searched.iter().take_while(|it| it.start < end) {
            blank(at..searched.start.max(at));
            at = searched.end.min(end);
            // Only a segment that belongs to the stream moves the cursor.
            cursor.move_to(seq);
        }
        blank(at..end);
        let patches = &self.patches[self.patches.partition_point(|it| it.end() <= start)..];
        for patch in patches.iter().take_while(|it| it.start < end) {
            let common = patch.start.max(start)..patch.end().min(end);
            let bytes = &patch.bytes[within(common.clone(), patch.start)];
            payload[within(common, start)].copy_from_slice(bytes);
            count.secret += bytes.len() as u64;
        }
        count
    }
}

/// The indices of `range` in bytes that begin at `start`.
fn within(range: Range<i64>, start: i64) -> Range<usize> {
    (range.start - start) as usize..(range.end - start) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_in_any_order_overwrite_what_a_map_of_each_byte_would() {
        const LEN: usize = 60;
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            // The stream crosses the point where sequence numbers wrap.
            let first = i64::from(u32::MAX) - 30;
            let (mut edits, mut searched, mut patched) =
                (Edits::default(), [false; LEN], [None; LEN]);
            for letter in b'a'..b'i' {
                let start = random.usize(..LEN);
                let range = start..LEN.min(start + random.usize(1..12));
                let offsets = first + range.start as i64..first + range.end as i64;
                if random.bool() {
                    edits.add_patch(Patch {
                        start: offsets.start,
                        bytes: vec![letter; range.len()],
                    });
                    patched[range.clone()].iter_mut().for_each(|it| _ = it.get_or_insert(letter));
                }
                edits.add_searched(offsets);
                searched[range].fill(true);
            }
            let (mut payload, mut cursor, size) =
                ([b'.'; LEN], Cursor::default(), random.usize(1..LEN));
            for (index, segment) in payload.chunks_mut(size).enumerate() {
                edits.apply(&mut cursor, Seq(first as u32) + (index * size) as u32, segment);
            }
            let expected: [u8; LEN] = std::array::from_fn(|at| {
                patched[at].unwrap_or(if searched[at] { b'.' } else { MASK })
            });
            assert_eq!(payload, expected, "seed {seed}");
        }
    }
}
