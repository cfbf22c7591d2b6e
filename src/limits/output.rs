//! Bounds on what is held for output.

use std::time::Duration;

/// Output is written in pieces of this size: few system calls, and still within the cache.
pub const WRITE_BUFFER: usize = 128 << 10;
/// Such pieces that may wait for the thread that writes them.
pub const BUFFERS_BEHIND: usize = 4;
/// A longer packet is printed by the analysis itself, so that it is never in memory twice.
pub const LARGEST_QUEUED_PACKET: usize = 1 << 20;
/// Text that `decode` reads: a dump of a packet of some megabytes.
pub const PASTED_TEXT: usize = 16 << 20;
/// Rows that wait to be put in order go to a temporary file past this size. As many again are on their way there.
pub const SPOOL_MEMORY: usize = 6 << 20;
/// Separate stretches that `extract` overwrites or keeps in one direction of a session. Past this it refuses.
pub const EXTRACT_STRETCHES: usize = 4 << 20;
/// IP fragments that `extract` holds until the rest of their datagrams show whose they are.
pub const EXTRACT_FRAGMENTS: usize = 4096;
/// The lines and the columns of `summary`.
pub const SUMMARY_SCREEN: (usize, usize) = (60, 80);
/// The most intervals of time in the rows of `summary`.
pub const SUMMARY_INTERVALS: usize = 300;
/// The lines of a timeline that a terminal gets without the command's name. A longer one gives way to the summary.
pub const UNASKED_TIMELINE: u64 = 1000;
/// The groups that `sessions --by` lists in text.
pub const SESSION_GROUPS: usize = 50;
/// Scrapers of `--metrics` at once. Past this the oldest is cut off.
pub const SCRAPERS: usize = 128;
/// How long each may take: Prometheus's own patience.
pub const SCRAPE_TIME: Duration = Duration::from_secs(10);
/// The bytes of its request.
pub const SCRAPE_REQUEST: usize = 32 << 10;
