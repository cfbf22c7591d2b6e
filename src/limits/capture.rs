//! Bounds on reading files and interfaces.

use std::time::Duration;

use crate::model::Elapsed;

/// Bytes read at a time. Smaller blocks stay in the cache better, but lose more in waking the other thread.
pub const BLOCK: usize = 512 << 10;
/// Bytes read at a time from each of several files, or from a pipe, which holds no more.
pub const SMALL_BLOCK: usize = 64 << 10;
/// Bytes read at a time while looking for a file's first frame, of which there may be thousands.
pub const PEEK: usize = 4 << 10;
/// Blocks that the reading thread, or the thread on a pipe, may run ahead.
pub const BLOCKS_AHEAD: usize = 4;
/// The longest pcap record. BIG TCP stops at 512 kB, so a longer one is damage.
pub const FRAME: usize = 1 << 20;
/// The longest pcapng block. It is more than a frame because one block holds a whole key log.
pub const PCAPNG_BLOCK: usize = 16 << 20;
/// Interfaces in one pcapng section. Old packet blocks cannot name more.
pub const INTERFACES: usize = 1 << 16;
/// A zstd window may be 2 to this power: 32 MB, which covers levels up to 20.
pub const ZSTD_WINDOW_LOG: u32 = 25;
/// Files that overlap in time and so are open at once. macOS allows a process 256.
pub const OPEN_FILES: usize = 128;
/// Warnings kept, so that a folder of bad files does not bury the result.
pub const WARNINGS: usize = 20;

/// The text at a log's start from which its habits are learnt, before any of it is read.
pub const LOG_SURVEY: usize = 128 << 10;
/// The longest line of a log: a packet of over 20 MB in spaced hex.
pub const LOG_LINE: usize = 64 << 20;
/// Words remembered from the labels of a log's packets.
pub const LOG_TAGS: usize = 256;
/// The payload of a made-up segment, so that it fits a datagram.
pub const MADE_UP_SEGMENT: usize = 60 << 10;
/// Connections in a file of exported PDUs. Beyond that, each goes on as a new session.
pub const EXPORTED_CONNECTIONS: usize = 1 << 18;

/// Bytes kept of a live frame: libpcap's maximum.
pub const SNAPLEN: i32 = 256 << 10;
/// The kernel's buffer for an interface: over a second of small frames at 200,000 a second.
pub const KERNEL_BUFFER: i32 = 64 << 20;
/// Live frames that wait in a temporary file while the output is blocked: about ten million small ones.
pub const SPOOL: u64 = 1 << 30;
/// The longest wait on a pipe or interface, and the longest the kernel may hold frames back.
pub const POLL: Duration = Duration::from_millis(20);
/// How long a pipe or interface is still read after a stop. The kernel needs up to two polls to hand over.
pub const READ_AFTER_STOP: Duration = Duration::from_millis(50);
/// How often an idle source reports the time.
pub const TICK: Duration = Duration::from_millis(100);
/// A pipe that keeps us waiting this long is live. A program that copies a file does not.
pub const LIVE_AFTER: Duration = Duration::from_millis(400);
/// How far a live pipe's capture time may run ahead: tcpdump hands over a second of frames at once.
pub const LIVE_LEAD: Elapsed = Elapsed::seconds(2);

/// Files in the ring of `--write`: one a minute for two months. Past this the oldest is deleted.
pub const RING_FILES: usize = 100_000;
/// Frames that `--around-findings` holds in memory, in case a finding asks for them.
pub const HISTORY: usize = 128 << 20;
/// How long they are held beyond its margin. The end of a reconnect loop is known four minutes later.
pub const LATE_FINDING: Elapsed = Elapsed::seconds(5 * 60);

/// Connections that the relay holds at once.
pub const RELAY_CONNECTIONS: usize = 10_000;
/// Bytes that it reads at a time in each direction: one TLS record.
pub const RELAY_BUFFER: usize = 16 << 10;
/// Its frames that wait to be read. Beyond that the analysis gets gaps, and forwarding goes on.
pub const RELAY_BACKLOG: usize = 64 << 20;
/// How long either side may take to connect and to finish TLS. A small device on a cellular link is slow.
pub const RELAY_HANDSHAKE: Duration = Duration::from_secs(60);
/// Distinct failures that it tells of.
pub const RELAY_FAILURES: usize = 1000;
