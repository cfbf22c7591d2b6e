//! What every source of records offers.

use super::block::Block;
use super::error::Notes;

/// The kernel's account of a live capture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelCounts {
    /// Frames that passed the filter. Linux counts each loopback frame twice.
    pub received: u64,
    /// Those of them that it had no room for.
    pub dropped: u64,
}

/// How a read ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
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
pub trait Records: Send {
    /// Replaces the contents of `block` with the next records. Never waits for long.
    fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Step;

    /// What the kernel counted, for an interface.
    fn kernel_counts(&mut self) -> Option<KernelCounts> {
        None
    }
}
