//! Hands frames and failures from the forwarding thread to the reading one, without ever holding it up.

use std::mem;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use crate::capture::block::Block;
use crate::capture::error::Notes;
use crate::capture::wire::Wire;
use crate::limits::capture::{POLL, RELAY_BACKLOG, RELAY_FAILURES};
use crate::model::{Elapsed, Side, Time};

#[derive(Default)]
pub struct Tap {
    waiting: Mutex<Waiting>,
    filled: Condvar,
}

#[derive(Default)]
struct Waiting {
    block: Block,
    /// Every distinct failure so far, and how many of them have been taken.
    failures: Vec<String>,
    taken: usize,
    has_overflowed: bool,
    has_warned: bool,
}

impl Tap {
    fn lock(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lets `make` add frames of this moment. Says whether there was room.
    pub fn record(&self, make: impl FnOnce(Time, &mut Block)) -> bool {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mut waiting = self.lock();
        let has_room = waiting.block.bytes().len() < RELAY_BACKLOG;
        if has_room {
            make(Time::default() + Elapsed(since_1970.as_nanos() as i64), &mut waiting.block);
            self.filled.notify_one();
        }
        waiting.has_overflowed |= !has_room;
        has_room
    }

    /// Records bytes, or else a gap in their place.
    pub fn record_bytes(&self, wire: &mut Wire, sender: Side, bytes: &[u8], ends_write: bool) {
        if !self.record(|time, block| wire.send(sender, bytes, ends_write, time, block)) {
            wire.skip(sender, bytes.len());
        }
    }

    pub fn fail(&self, failure: String) {
        let failures = &mut self.lock().failures;
        if failures.len() < RELAY_FAILURES && !failures.contains(&failure) {
            failures.push(failure);
        }
    }

    /// Replaces the contents of `block` with the frames that wait, and gives the new failures. It waits briefly.
    pub fn take(&self, block: &mut Block, notes: &mut Notes) -> Vec<String> {
        block.clear();
        let (mut waiting, _) = self
            .filled
            .wait_timeout_while(self.lock(), POLL, |it| it.block.records.is_empty())
            .unwrap_or_else(PoisonError::into_inner);
        mem::swap(block, &mut waiting.block);
        if waiting.has_overflowed && !mem::replace(&mut waiting.has_warned, true) {
            notes
                .warn("the analysis fell behind the relay, and has gaps. Every byte was forwarded");
        }
        let new = waiting.failures[waiting.taken..].to_vec();
        waiting.taken += new.len();
        new
    }
}
