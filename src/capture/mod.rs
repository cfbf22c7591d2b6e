//! Frames from files, pipes and interfaces.

mod block;
mod error;
mod file;
mod files;
mod foreign;
mod input;
mod key_log;
mod libpcap;
mod live;
mod merge;
mod pcap;
mod pcapng;
mod pipe;
mod recorder;
#[cfg(test)]
pub(crate) mod samples;
#[cfg(test)]
mod tests;

pub(crate) use block::{Block, Content, Record};
pub(crate) use error::Notes;
pub use error::{Error, Problem};
pub(crate) use files::{Opened, from_bytes, from_paths};
pub(crate) use input::Meter;
pub(crate) use key_log::KeyLogFile;
pub(crate) use live::Live;
pub use live::{Interface, KernelCounts, LiveOptions, interfaces};
pub(crate) use recorder::Recorder;

/// How a read ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// The block holds what came, which may be no whole record yet.
    More,
    /// Nothing came in a short wait.
    Idle,
    /// Nothing came, and the writer has stopped inside a record: it is holding frames back.
    Stalled,
    /// The block holds the last records. If the source failed, the notes say why.
    End,
}

/// Anything that yields records.
pub(crate) trait Records: Send {
    /// Replaces the contents of `block` with the next records. Never waits for long.
    fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Step;

    /// What the kernel counted, for an interface.
    fn kernel_counts(&mut self) -> Option<KernelCounts> {
        None
    }
}
