//! TCP segments from any source. A thread reads and dissects frames while the caller analyses the last ones.

mod batch;
mod pace;
mod reader;
#[cfg(test)]
mod tests;

use std::panic;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

pub use batch::{Batch, Stored};
use reader::Reader;

use crate::capture::Error;
pub use crate::capture::{KernelCounts, LiveOptions};
use crate::limits::capture::BLOCKS_AHEAD;
use crate::model::{Elapsed, Time};
pub use crate::net::{Census, Kind};

/// Where frames come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// Files or pipes, as one capture in time order. `-` is standard input.
    Files(Vec<PathBuf>),
    /// A capture file in memory.
    Bytes(Vec<u8>),
    /// A network interface.
    Interface(LiveOptions),
}

impl Source {
    /// Whether it is an interface or a pipe, whose frames may come as they happen.
    pub fn may_be_live(&self) -> bool {
        match self {
            Self::Files(paths) => {
                paths.iter().any(|path| path.as_os_str() == "-" || !path.is_file())
            }
            Self::Bytes(_) => false,
            Self::Interface(_) => true,
        }
    }
}

/// When to stop before the source ends.
#[derive(Clone, Debug, Default)]
pub struct Until {
    /// This long after the first frame, or on a live source this long after opening it.
    pub duration: Option<Elapsed>,
    /// After this many frames.
    pub count: Option<u64>,
    /// Once this is set, even if the source is silent. What has been read is still handed over.
    pub stop: Arc<AtomicBool>,
}

/// What was read.
#[derive(Debug)]
pub struct Summary {
    /// The number of the last frame.
    pub frames: u64,
    /// The earliest time of any frame.
    pub first: Option<Time>,
    /// The latest time of any frame.
    pub last: Option<Time>,
    /// What the frames were.
    pub census: Census,
    /// The kernel's account, for an interface.
    pub kernel: Option<KernelCounts>,
    /// Defects of the input that do not make the run a failure.
    pub warnings: Vec<String>,
    /// Why an input could not be read to its end. Everything before that point was handed over.
    pub error: Option<Error>,
}

/// A source being read.
pub struct Feed {
    filled: Receiver<Batch>,
    spent: SyncSender<Batch>,
    current: Option<Batch>,
    reader: JoinHandle<Summary>,
    total_bytes: Option<u64>,
}

impl Feed {
    /// Starts reading. It does not wait for a pipe, whose errors therefore come in the [`Summary`].
    pub fn open(source: Source, until: Until) -> Result<Self, Error> {
        let (reader, total_bytes) = Reader::open(source, until)?;
        let (fill, filled) = sync_channel(BLOCKS_AHEAD);
        let (spent, empty) = sync_channel(BLOCKS_AHEAD);
        let reader = thread::spawn(move || reader.run(&empty, &fill));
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
        self.reader.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
    }
}
