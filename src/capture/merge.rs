//! Several captures as one, in time order. A file is open only while its frames are due.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use super::block::Block;
use super::error::Notes;
use super::file::CaptureFile;
use super::input::Meter;
use super::records::{Records, Step};
use crate::limits::capture::{BLOCK, OPEN_FILES, SMALL_BLOCK};
use crate::model::Time;

/// A file that is not open yet. Files sort by their first frame.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Waiting {
    pub begins: Time,
    pub path: PathBuf,
}

/// An open file, and the records read from it that are not merged yet.
struct Cursor {
    file: CaptureFile,
    block: Block,
    next: usize,
    ended: bool,
}

/// Merges by time. On a tie the file that began first goes first, which keeps a ring buffer's order.
pub struct Merge {
    waiting: VecDeque<Waiting>,
    /// Every file opened so far, until it ends.
    cursors: Vec<Option<Box<Cursor>>>,
    /// The cursors with a record at hand, by its time.
    ready: BinaryHeap<Reverse<(Time, usize)>>,
    /// The cursors that must read before anything can be merged.
    drained: Vec<usize>,
    /// The user has been warned that too many files overlap.
    has_warned: bool,
    meter: Arc<Meter>,
}

impl Merge {
    pub fn new(mut files: Vec<Waiting>, pipes: Vec<CaptureFile>, meter: Arc<Meter>) -> Self {
        files.sort();
        let (cursors, ready, drained) = Default::default();
        let mut merge =
            Self { waiting: files.into(), cursors, ready, drained, has_warned: false, meter };
        pipes.into_iter().for_each(|pipe| merge.add(pipe));
        merge
    }

    fn add(&mut self, mut file: CaptureFile) {
        file.place = self.cursors.len() as u16;
        self.drained.push(self.cursors.len());
        self.cursors.push(Some(Box::new(Cursor {
            file,
            block: Block::default(),
            next: 0,
            ended: false,
        })));
    }

    /// Opens the next file if its first frame comes before every record at hand.
    fn open_due(&mut self, notes: &mut Notes) -> bool {
        let earliest = self.ready.peek().map(|Reverse((time, _))| *time);
        let Some(due) =
            self.waiting.front().filter(|file| earliest.is_none_or(|time| file.begins < time))
        else {
            return false;
        };
        if self.ready.len() >= OPEN_FILES {
            if !self.has_warned {
                notes.warn(format!(
                    "more than {OPEN_FILES} files overlap in time, so some frames are out of order. \
                     Join them with `mergecap` first"
                ));
            }
            self.has_warned = true;
            return false;
        }
        match CaptureFile::open(&due.path, self.meter.clone(), SMALL_BLOCK) {
            Ok(file) => self.add(file),
            Err(error) => notes.fail(error),
        }
        self.waiting.pop_front();
        true
    }

    /// Queues the cursor by the time of its next record. Without one it must read again, or is closed.
    fn requeue(&mut self, index: usize) {
        let Some(cursor) = &self.cursors[index] else { return };
        match cursor.block.records.get(cursor.next) {
            Some(record) => self.ready.push(Reverse((record.time, index))),
            None if cursor.ended => self.cursors[index] = None,
            None => self.drained.push(index),
        }
    }
}

impl Records for Merge {
    fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Step {
        block.clear();
        if let Some(index) = self.drained.pop()
            && let Some(cursor) = &mut self.cursors[index]
        {
            let step = cursor.file.read(&mut cursor.block, notes);
            (cursor.next, cursor.ended) = (0, step == Step::End);
            self.requeue(index);
            if matches!(step, Step::Idle | Step::Stalled) {
                // The other files' frames are held back meanwhile.
                return Step::Stalled;
            }
        }
        while self.drained.is_empty() && block.bytes().len() < BLOCK && !self.open_due(notes) {
            let Some(Reverse((_, index))) = self.ready.pop() else { return Step::End };
            if let Some(cursor) = &mut self.cursors[index] {
                let record = &cursor.block.records[cursor.next];
                block.push(
                    record.time,
                    record.content,
                    &cursor.block.bytes()[record.range.clone()],
                );
                cursor.next += 1;
            }
            self.requeue(index);
        }
        Step::More
    }
}
