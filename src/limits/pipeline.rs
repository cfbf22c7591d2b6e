//! Bounds on all connections together.

use crate::model::{Elapsed, Wait};

/// The memory that any machine is taken to have. The system is asked only by a capture that needs more.
pub const LEAST_MEMORY: usize = 160 << 20;
/// Connections followed at once, if memory allows. Past this, one that has long been idle is let go.
pub const CONNECTIONS: usize = 2_000_000;
/// Connections may take one part in this many of the memory.
pub const CONNECTIONS_SHARE: usize = 2;
/// About what one of them takes.
pub const CONNECTION_BYTES: usize = 2048;
/// Segments, unfinished packets, aliases and requests in flight may take one part in this many of the memory.
pub const HELD_SHARE: usize = 4;
/// Connections that have not come up, or not shown MQTT yet. A SYN flood costs no more than this.
pub const UNPROVEN_CONNECTIONS: usize = 200_000;
/// Sessions that are kept though they have long been silent, in case they go on.
pub const IDLE_CONNECTIONS: usize = 50_000;
/// Closed connections that are kept for their last frames, beside those that still owe some.
pub const CLOSED_CONNECTIONS: usize = 4096;
/// How long frames that crossed a FIN or RST may take to arrive.
pub const CLOSING_WAIT: Elapsed = Elapsed::seconds(3);
/// How long closed connections are kept: as long as TCP's own TIME-WAIT.
pub const LINGER: Elapsed = Elapsed::seconds(60);
/// How long an unproven connection may be idle. Longer than the pause between two SYNs.
pub const UNPROVEN_IDLE: Elapsed = Elapsed::seconds(70);
/// When a session counts as idle, if that is also four keep-alive periods.
pub const IDLE_WITH_KEEP_ALIVE: Elapsed = Elapsed::seconds(15 * 60);
/// The same when its keep-alive is off or unknown.
pub const IDLE_WITHOUT_KEEP_ALIVE: Elapsed = Elapsed::seconds(24 * 3600);
/// Brokers on other ports that are remembered, to pick up connections that began before the capture.
pub const LISTENERS: usize = 65_536;
/// Bytes kept of connections that look like MQTT, on ports that are not known yet.
pub const BACKLOG_BYTES: usize = 32 << 20;
/// Such a connection is dropped after this many bytes in a row that do not look like MQTT.
pub const BACKLOG_DOUBT_BYTES: usize = 1 << 20;
/// SYNs and first payloads that are remembered, to know them again behind a NAT.
pub const RECENT_STARTS: usize = 4096;
/// How long a router may hold a segment: as long as Linux waits for ARP.
pub const ROUTER_QUEUE: Elapsed = Elapsed::seconds(3);
/// How long a host takes to pass a segment from one interface to another.
pub const FORWARDED_WITHIN: Elapsed = Elapsed(100_000);
/// A longer time without any segment does not count toward a connection being idle: the capture may have paused.
pub const PAUSE: Elapsed = Elapsed::seconds(60);
/// A longer time without any frame is a jump of the clock, or a pause of the capture, and no one's silence.
pub const CLOCK_JUMP: Elapsed = Elapsed::seconds(20 * 60);
/// How long bytes that are wrong wait for more evidence.
pub const EVIDENCE_WAIT: Elapsed = Elapsed::millis(300);
/// How long a sender may pause inside a packet before its length is doubted.
pub const STALL: Wait = Wait { in_file: Elapsed::seconds(10), live: Elapsed::millis(700) };
/// How long before it is taken to have stopped for good.
pub const ABANDONED: Wait = Wait { in_file: Elapsed::seconds(30), live: Elapsed::seconds(5) };
/// How soon after a segment its connection's rules look for what is missing, unless its keep-alive is shorter.
pub const TICK: Elapsed = Elapsed::seconds(30);
/// In a file, how long ticks may be put off for a busy connection that awaits nothing and subscribes to nothing.
pub const LONGEST_REST: Elapsed = Elapsed::seconds(300);
/// How soon they look once the connection is owed a message.
pub const OWED_TICK: Elapsed = Elapsed::seconds(11);
