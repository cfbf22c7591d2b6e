//! The latest frames, held in memory in case a finding asks for them.

use std::collections::{BTreeSet, VecDeque};
use std::mem;

use super::file::Frame;
use super::ring::Ring;
use super::rotation::Marks;
use crate::capture::error::{Error, Notes};
use crate::limits::capture::{HISTORY, LATE_FINDING};
use crate::model::Time;

pub struct History {
    marks: Marks,
    /// The marked seconds that have been dealt with, as far back as frames are held.
    done: BTreeSet<Time>,
    /// Frames up to this time are saved as they come.
    wanted_until: Option<Time>,
    held: VecDeque<Held>,
    /// The bytes of the held frames, one after the other.
    bytes: VecDeque<u8>,
    /// How many bytes have left at the front.
    forgotten_bytes: u64,
    /// The time of the latest frame that was forgotten without being saved.
    forgotten: Option<Time>,
    has_warned: bool,
    frames: u64,
    latest_saved: u64,
}

#[derive(Clone, Copy)]
struct Held {
    number: u64,
    time: Time,
    /// Where it begins among all the bytes ever held.
    start: u64,
    len: u32,
    wire_len: u32,
    is_saved: bool,
}

impl History {
    pub fn new(marks: Marks) -> Self {
        Self {
            marks,
            done: BTreeSet::new(),
            wanted_until: None,
            held: VecDeque::new(),
            bytes: VecDeque::new(),
            forgotten_bytes: 0,
            forgotten: None,
            has_warned: false,
            frames: 0,
            latest_saved: 0,
        }
    }

    /// Saves a new frame if it is wanted already, and otherwise holds it.
    pub fn push(&mut self, frame: Frame<'_>, ring: &mut Ring) -> Result<(), Error> {
        self.frames += 1;
        self.make_room(frame);
        let Frame { time, wire_len, bytes } = frame;
        if Some(time) <= self.wanted_until {
            return self.save(self.frames, frame, ring);
        }
        let (start, len) = (self.forgotten_bytes + self.bytes.len() as u64, bytes.len() as u32);
        reserve(&mut self.held, 1);
        reserve(&mut self.bytes, bytes.len());
        self.held.push_back(Held {
            number: self.frames,
            time,
            start,
            len,
            wire_len,
            is_saved: false,
        });
        self.bytes.extend(bytes);
        Ok(())
    }

    fn make_room(&mut self, new: Frame<'_>) {
        let horizon = new.time + -(self.marks.margin + LATE_FINDING);
        while let Some(&oldest) = self.held.front()
            && (oldest.time < horizon || self.size() + new.bytes.len() > HISTORY)
        {
            self.held.pop_front();
            self.bytes.drain(..oldest.len as usize);
            self.forgotten_bytes += u64::from(oldest.len);
            self.forgotten = self.forgotten.max((!oldest.is_saved).then_some(oldest.time));
        }
        while self.done.first().is_some_and(|&second| second < horizon) {
            self.done.pop_first();
        }
    }

    fn size(&self) -> usize {
        self.bytes.len() + self.held.len() * size_of::<Held>()
    }

    /// Saves the held frames that the new marks ask for.
    pub fn save_marked(&mut self, ring: &mut Ring, notes: &mut Notes) -> Result<(), Error> {
        let mut bytes = Vec::new();
        for second in self.marks.take() {
            if !self.done.insert(second) {
                continue;
            }
            let (since, until) =
                (second + -self.marks.margin, second + Marks::STEP + self.marks.margin);
            self.wanted_until = self.wanted_until.max(Some(until));
            if self.forgotten >= Some(since) && !mem::replace(&mut self.has_warned, true) {
                notes.warn(format!(
                    "some frames before the finding at {} were no longer in memory, and are not saved",
                    second.time_of_day()
                ));
            }
            let [first, end] =
                [since, until].map(|at| self.held.partition_point(|it| it.time < at));
            for index in first..end {
                if !mem::replace(&mut self.held[index].is_saved, true) {
                    let Held { number, time, start, len, wire_len, .. } = self.held[index];
                    let start = (start - self.forgotten_bytes) as usize;
                    bytes.clear();
                    bytes.extend(self.bytes.range(start..start + len as usize));
                    self.save(number, Frame { time, wire_len, bytes: &bytes }, ring)?;
                }
            }
        }
        Ok(())
    }

    /// Each unbroken run of frames begins a file, so that no file has a hole.
    fn save(&mut self, number: u64, frame: Frame<'_>, ring: &mut Ring) -> Result<(), Error> {
        if mem::replace(&mut self.latest_saved, number) + 1 != number {
            ring.rotate(frame.time)?;
        }
        ring.push(frame)
    }
}

/// Grows a queue in small steps. It goes round all its room in time, so doubling would double the memory in use.
fn reserve<T>(queue: &mut VecDeque<T>, more: usize) {
    if queue.capacity() - queue.len() < more {
        queue.reserve_exact(more + queue.len() / 8);
    }
}
