//! The values that pass between stages, so that no stage imports another.

mod bytes;
mod cache;
pub mod credential;
mod hash;
mod health;
mod icmp;
mod link;
mod place;
mod provenance;
mod segment;
mod side;
mod stream;
mod tcp_event;
mod time;
mod tls;
mod wrapping;

pub use bytes::all_bytes;
pub use cache::{prefetch, prefetch_at};
pub use hash::{digest, widened};
pub use health::{Backlog, Health, Hole, Reset, Sending, ShutWindow, Trouble, Unanswered};
pub use icmp::{IcmpError, IcmpKind};
pub use link::{Goodbye, Hangup, Link};
pub use place::{LayerPart, Place};
pub use provenance::Provenance;
pub use segment::{Segment, Seq, TcpFlags, TcpOptions};
pub use side::{BySide, Side};
pub use stream::{Chunk, Gap, GapCause, Origin};
pub use tcp_event::{SegmentKind, TcpEvent};
pub use time::{Elapsed, Moment, Time, Wait};
pub use tls::{Certificate, ClientAuth, EncryptedRecord, Handshake, RecordKind, SizeRange, Tls};
pub use wrapping::{Notice, NoticeKind, Overhead, Tunnel, WebSocket, Wrapping};
