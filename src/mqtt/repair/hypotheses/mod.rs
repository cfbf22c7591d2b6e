//! The table of ways in which a sender's stream goes wrong. To add one, write its file and give it a row.

mod hypothesis;
mod interleaved_write;
mod misencoded_packet;
mod overlong_payload;
mod short_write;
mod stray_bytes;
mod unfinished_packet;
mod wrong_protocol;

use hypothesis::Hypothesis;
/// Not in the table, since only time proves it: it is asked once the sender has stopped for good.
pub use unfinished_packet::unfinished;

/// Those that need the most evidence come first, because the first that fits is taken.
pub const HYPOTHESES: [Hypothesis; 6] = [
    wrong_protocol::WRONG_PROTOCOL,
    interleaved_write::INTERLEAVED_WRITE,
    misencoded_packet::MISENCODED_PACKET,
    short_write::SHORT_WRITE,
    stray_bytes::STRAY_BYTES,
    overlong_payload::OVERLONG_PAYLOAD,
];
