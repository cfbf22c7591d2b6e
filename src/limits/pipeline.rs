//! Bounds on all connections together.

use crate::model::Elapsed;

/// Connections followed at once. Past this, one that has long been idle is let go.
pub const CONNECTIONS: usize = 200_000;
/// Connections that have not come up, or not shown MQTT yet. A SYN flood costs no more than this.
pub const UNPROVEN_CONNECTIONS: usize = 20_000;
/// Closed connections that are kept for their last frames.
pub const CLOSED_CONNECTIONS: usize = 4096;
/// How long they are kept: as long as TCP's own TIME-WAIT.
pub const LINGER: Elapsed = Elapsed::seconds(60);
/// How long an unproven connection may be idle. Longer than the pause between two SYNs.
pub const UNPROVEN_IDLE: Elapsed = Elapsed::seconds(70);
/// How long a session may be idle, if that is also four keep-alive periods.
pub const IDLE_WITH_KEEP_ALIVE: Elapsed = Elapsed::seconds(15 * 60);
/// How long a session may be idle when its keep-alive is off or unknown.
pub const IDLE_WITHOUT_KEEP_ALIVE: Elapsed = Elapsed::seconds(24 * 3600);
/// Bytes held for all connections: segments, unfinished packets, aliases and requests in flight.
pub const HELD_BYTES: usize = 40 << 20;
/// For an output that shows whole payloads, this many of their bytes count as one: room for two of the largest.
pub const PAYLOAD_DISCOUNT: usize = 32;
/// Brokers on other ports that are remembered, to pick up connections that began before the capture.
pub const LISTENERS: usize = 4096;
/// A longer time without any frame is a jump of the clock, or a pause of the capture, and no one's silence.
pub const CLOCK_JUMP: Elapsed = Elapsed::seconds(20 * 60);
/// How long bytes that are wrong wait for more evidence.
pub const EVIDENCE_WAIT: Elapsed = Elapsed::millis(300);
/// How long a sender may pause inside a packet before its length is doubted: in a file, and when someone waits.
pub const STALL: [Elapsed; 2] = [Elapsed::seconds(10), Elapsed::millis(700)];
/// How long before it is taken to have stopped for good: in a file, and when someone waits.
pub const ABANDONED: [Elapsed; 2] = [Elapsed::seconds(30), Elapsed::seconds(5)];
