//! Bounds on connections and reassembly.

use crate::model::Elapsed;

/// Bytes held behind a hole, in one direction. Above the windows that operating systems open by default.
pub const HELD_BYTES: usize = 16 << 20;
/// Segments held behind a hole, in one direction.
pub const HELD_SEGMENTS: usize = 16_384;
/// How long a hole is waited for when the peer has not acknowledged it, so that it may be sent again.
pub const WAIT_FOR_RETRANSMISSION: Elapsed = Elapsed::seconds(120);
/// How long bytes that the peer has acknowledged are waited for. A capture can be a little out of order.
pub const WAIT_FOR_CAPTURE: Elapsed = Elapsed::millis(400);
/// How long a FIN may be sent again before the verdict on its connection is given.
pub const WAIT_FOR_ANSWER_TO_FIN: Elapsed = Elapsed::seconds(10);
