//! Guesses the slots of the segments that come next, and starts to load the state of their connections.
//!
//! Without this, the benchmark's fleet takes 14% more processor time, and its crowd 9%.

use super::entry::Entry;
use super::feed::{Batch, Stored};
use super::table::{NO_SLOT, Table};
use crate::model::prefetch;

/// How many segments ahead a connection's slot is loaded.
const AHEAD: usize = 12;
/// How many slots are guessed in one loop, so that their waits for the index overlap.
const GUESSED: usize = 32;
/// Connections that are taken to be in the processor's cache still.
const RECENT: usize = 256;

/// The slots of the connections whose state is on its way into the cache, the newest first.
///
/// The innermost state of a TLS connection lies three pointers from its slot.
#[derive(Default)]
pub struct Loader([usize; 3]);

impl Loader {
    /// Starts to load a slot, and follows one more pointer of each connection before it.
    #[inline(never)]
    pub fn push(&mut self, slot: usize, table: &Table<Entry>) {
        let [first, second, third] = self.0;
        self.0 = [slot, first, second];
        table.prefetch(slot);
        table.get(first).into_iter().for_each(|entry| entry.stages.prefetch(1));
        table.get(second).into_iter().for_each(|entry| entry.stages.prefetch(2));
        table.get(third).into_iter().for_each(|entry| entry.stages.prefetch(3));
    }
}

#[derive(Clone, Copy)]
struct Guess {
    slot: u32,
    is_cold: bool,
}

pub struct Lookahead {
    /// By the index of the segment.
    guesses: [Guess; 2 * GUESSED],
    /// Hashes and their slots, each at the place of its hash.
    recent: [(u32, u32); RECENT],
    loader: Loader,
}

impl Default for Lookahead {
    fn default() -> Self {
        let guesses = [Guess { slot: NO_SLOT, is_cold: false }; _];
        Self { guesses, recent: [(0, NO_SLOT); _], loader: Loader::default() }
    }
}

impl Lookahead {
    /// Is called for each segment of a batch in turn. Returns the slot that its connection probably has.
    #[inline(always)]
    pub fn step(&mut self, batch: &Batch, index: usize, table: &Table<Entry>) -> usize {
        if index.is_multiple_of(GUESSED) {
            self.guess(batch.stored(), index, table);
        }
        let guess = |ahead| self.guesses[(index + ahead) % (2 * GUESSED)];
        // The reading thread wrote the segments, so they are in another core's cache.
        batch.stored().get(index + 2 * GUESSED).into_iter().for_each(prefetch);
        batch.stored().get(index + AHEAD).into_iter().for_each(|later| batch.prefetch(later));
        if let Guess { slot, is_cold: true } = guess(AHEAD) {
            self.loader.push(slot as usize, table);
        }
        guess(0).slot as usize
    }

    /// Notes where a connection is, after a wrong guess.
    pub fn correct(&mut self, hash: u32, slot: usize) {
        self.recent[hash as usize % RECENT] = (hash, slot as u32);
    }

    #[inline(never)]
    fn guess(&mut self, all: &[Stored], index: usize, table: &Table<Entry>) {
        let start = if index == 0 { 0 } else { index + AHEAD };
        for (index, later) in all.iter().enumerate().take(index + AHEAD + GUESSED).skip(start) {
            let recent = &mut self.recent[later.hash as usize % RECENT];
            let is_cold = recent.0 != later.hash;
            if is_cold {
                *recent = (later.hash, table.guess(later.hash));
            }
            self.guesses[index % (2 * GUESSED)] = Guess { slot: recent.1, is_cold };
        }
    }
}
