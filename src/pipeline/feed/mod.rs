//! TCP segments from any source. A thread reads and dissects frames while the caller analyses the last ones.

mod batch;
mod intake;
mod pace;
mod reader;
mod source;
#[cfg(test)]
mod tests;

use std::panic;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

pub use batch::{Batch, Stored};
pub use intake::Intake;
use reader::Reader;
pub use source::{Source, Summary, Until};

use crate::capture::Error;
pub use crate::capture::{KernelCounts, LiveOptions};
use crate::limits::capture::BLOCKS_AHEAD;
use crate::net::Census;

/// A source being read.
pub struct Feed {
    filled: Receiver<Batch>,
    spent: SyncSender<Batch>,
    current: Option<Batch>,
    reader: JoinHandle<(Intake, Census)>,
    total_bytes: Option<u64>,
}

impl Feed {
    /// Starts reading. It does not wait for a pipe, whose errors therefore come in the [`Summary`].
    pub fn open(source: Source, until: Until) -> Result<Self, Error> {
        let (intake, total_bytes) = Intake::open(source, until)?;
        let (fill, filled) = sync_channel(BLOCKS_AHEAD);
        let (spent, empty) = sync_channel(BLOCKS_AHEAD);
        let reader = thread::spawn(move || Reader::new(intake, empty, fill).run());
        Ok(Self { filled, spent, current: None, reader, total_bytes })
    }

    /// Waits for the next segments. An idle pipe or interface gives empty batches, about ten a second.
    pub fn next_batch(&mut self) -> Option<&Batch> {
        if let Some(batch) = self.current.take() {
            // If the reader has ended, the batch is simply freed.
            let _ = self.spent.send(batch);
        }
        self.current = self.filled.recv().ok();
        self.current.as_ref()
    }

    /// The size of the files, which [`Batch::bytes_read`] approaches. A pipe or interface has none.
    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }

    /// Stops reading, if the source has not ended, and says what was read.
    pub fn finish(self) -> Summary {
        drop((self.filled, self.spent));
        let (intake, census) =
            self.reader.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        intake.summary(census)
    }
}
