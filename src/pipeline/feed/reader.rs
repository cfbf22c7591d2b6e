//! The thread that reads frames, numbers them and dissects them while they are in its cache.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use super::batch::{Batch, Found};
use super::intake::Intake;
use crate::capture::{Block, Content, Problem, Spool};
use crate::limits::capture::{BLOCKS_AHEAD, POLL, SPOOL, TICK};
use crate::net::{Census, Dissector, Frame};

/// Reading cannot go on: nobody takes batches any more, or the spool cannot be read.
struct Stopped;

pub struct Reader {
    intake: Intake,
    empty: Receiver<Batch>,
    filled: SyncSender<Batch>,
    /// How many more batches may be made.
    unmade: usize,
    /// Live frames that came while the analysis was behind, or its output was blocked.
    spool: Spool,
    spool_was_full: bool,
    dissector: Dissector,
    found: Found,
    /// The number of the last frame dissected.
    frames: u64,
}

impl Reader {
    pub fn new(intake: Intake, empty: Receiver<Batch>, filled: SyncSender<Batch>) -> Self {
        Self {
            intake,
            empty,
            filled,
            unmade: BLOCKS_AHEAD,
            spool: Spool::new(SPOOL),
            spool_was_full: false,
            dissector: Dissector::default(),
            found: Found::default(),
            frames: 0,
        }
    }

    /// Fills batches until the source ends, a limit is reached, or nobody takes them any more.
    pub fn run(mut self) -> (Intake, Census) {
        _ = self.read_all();
        (self.intake, self.dissector.finish())
    }

    fn read_all(&mut self) -> Result<(), Stopped> {
        let mut spare = Block::default();
        while !self.intake.has_ended() || !self.spool.is_empty() {
            // A live source drops what is not read in time, so it is read even without a batch to fill.
            let keeps_reading = self.intake.pace.is_real_time()
                && !self.intake.has_ended()
                && self.spool_has_room();
            if self.spool.is_empty() {
                if let Some(batch) = self.next_empty(keeps_reading.then_some(POLL))? {
                    self.fill(batch)?;
                    continue;
                }
            } else {
                self.replay(keeps_reading)?;
                if self.spool.is_empty() {
                    continue;
                }
            }
            if keeps_reading {
                self.intake.read(&mut spare);
                self.spool.push(&spare);
            }
        }
        Ok(())
    }

    /// A batch to fill, unless none comes back within `wait`.
    fn next_empty(&mut self, wait: Option<Duration>) -> Result<Option<Batch>, Stopped> {
        // A new batch is made only when none has come back, so that few are in use and they stay in the cache.
        if self.unmade > 0 {
            let returned = self.empty.try_recv().ok();
            self.unmade -= usize::from(returned.is_none());
            return Ok(Some(returned.unwrap_or_default()));
        }
        match self.empty.recv_timeout(wait.unwrap_or(Duration::MAX)) {
            Ok(batch) => Ok(Some(batch)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(Stopped),
        }
    }

    /// Reads until there are records or a tick is due, and sends the batch.
    fn fill(&mut self, mut batch: Batch) -> Result<(), Stopped> {
        let began = Instant::now();
        loop {
            batch.now = self.intake.read(&mut batch.block);
            if !batch.block.records.is_empty() {
                return self.send(batch);
            } else if self.intake.has_ended() {
                return Ok(());
            } else if self.intake.may_idle() && began.elapsed() >= TICK {
                return self.send(batch);
            }
        }
    }

    fn spool_has_room(&mut self) -> bool {
        let Err(why) = self.spool.make_room() else { return true };
        if !std::mem::replace(&mut self.spool_was_full, true) {
            self.intake.notes.warn(format!(
                "the output fell behind, and the temporary file could take no more frames: {why}. \
                 Some may have been dropped"
            ));
        }
        false
    }

    /// Sends the oldest records of the spool. While the source is being read, it does not wait for a batch.
    fn replay(&mut self, keeps_reading: bool) -> Result<(), Stopped> {
        for _ in 0..if keeps_reading { BLOCKS_AHEAD } else { 1 } {
            let Some(mut batch) = self.next_empty(keeps_reading.then_some(Duration::ZERO))? else {
                break;
            };
            if let Err(error) = self.spool.pop(&mut batch.block) {
                self.intake.notes.fail(Problem::Io(error).of("the temporary file"));
                return Err(Stopped);
            }
            // The clock must not run ahead of the frames that still wait.
            batch.now = batch.block.records.last().map_or(batch.now, |record| record.time);
            self.send(batch)?;
            if self.spool.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn send(&mut self, mut batch: Batch) -> Result<(), Stopped> {
        self.dissect(&mut batch);
        (batch.is_live, batch.bytes_read) = (self.intake.pace.is_live(), self.intake.meter.bytes());
        batch.kernel = self.intake.kernel;
        self.filled.send(batch).map_err(|_| Stopped)
    }

    /// Finds the segments of the batch's records.
    fn dissect(&mut self, batch: &mut Batch) {
        let Batch { block, found, has_key_logs, .. } = batch;
        *has_key_logs = false;
        let bytes = block.bytes();
        for record in &block.records {
            match record.content {
                Content::Frame { link, interface, wire_len } => {
                    self.frames += 1;
                    let frame = Frame {
                        number: self.frames,
                        time: record.time,
                        link,
                        interface,
                        wire_len,
                        bytes: &bytes[record.range.clone()],
                    };
                    self.dissector.dissect(
                        &frame,
                        #[inline(always)]
                        |headers, payload| self.found.push(headers, payload, bytes),
                    );
                }
                Content::Event => {
                    self.frames += 1;
                    self.dissector.count_event();
                }
                Content::Number(number) => self.frames = number - 1,
                Content::KeyLog => *has_key_logs = true,
            }
        }
        self.found.move_to(found);
    }
}
