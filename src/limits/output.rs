//! Bounds on what is held for output.

/// Output is written in pieces of this size: few system calls, and still within the cache.
pub const WRITE_BUFFER: usize = 128 << 10;
/// Such pieces that may wait for the thread that writes them.
pub const BUFFERS_BEHIND: usize = 4;
/// Text that `decode` reads: a dump of a packet of some megabytes.
pub const PASTED_TEXT: usize = 16 << 20;
/// Rows that wait to be put in order go to a temporary file past this size. As many again are on their way there.
pub const SPOOL_MEMORY: usize = 6 << 20;
