//! Bounds on proxies, TLS and WebSocket.

use crate::model::Elapsed;

/// Bytes held while a connection's protocol is unclear. The longest PROXY header fits, as does a hello sent a byte at a time.
pub const DETECTION_BYTES: usize = 256 * 1024;
/// How long a greeting may pause or go unanswered. A broker in a reconnect storm can take many seconds over a hello.
pub const ANSWER_WAIT: Elapsed = Elapsed::seconds(30);
/// Notices kept until a connection is recognised. All the layers together give about a dozen.
pub const EARLY_NOTICES: usize = 32;
/// Secrets kept from key logs, at 82 bytes each: 450,000 connections of TLS 1.3, or four times that of TLS 1.2.
pub const SECRETS: usize = 1_800_000;
/// How long a stream joined in the middle is held for a segment that shows its protocol. Busy streams show it at once.
pub const LATE_START_WAIT: Elapsed = Elapsed::seconds(1);
/// Segments of that stream in which WebSocket is still looked for after the wait: the rest of a message of 5 MB.
pub const UNCONFIRMED_SEGMENTS: u16 = 4096;
/// TLS 1.2 session ids and tickets whose secret is remembered, at 57 bytes each: both, for a million clients.
pub const RESUMABLE_SESSIONS: usize = 2_000_000;
/// Certificates read from one chain. Public chains have two to four.
pub const CHAIN_CERTIFICATES: usize = 8;
/// How long a live TLS connection waits for its keys. Programs log them within the handshake, but may buffer the file.
pub const KEY_WAIT: Elapsed = Elapsed::seconds(5);
/// Bytes held for that wait, for each connection: a handshake and a burst of retained messages.
pub const KEY_WAIT_BYTES: usize = 4 * 1024 * 1024;
/// The longest handshake message that is read. A chain of certificates takes up to 10 kB.
pub const HANDSHAKE_MESSAGE_BYTES: usize = 64 * 1024;
/// Early data held until the server accepts it. Servers commonly allow 16 kB.
pub const EARLY_DATA_BYTES: usize = 256 * 1024;
/// Bytes decrypted in search of a record's number after a gap: 500 full records, or 15,000 small ones.
pub const RECORD_SEARCH_BYTES: usize = 8 * 1024 * 1024;
/// How far that search reaches under a later key, in case the gap hid a key change.
pub const RECORDS_INTO_NEXT_KEY: u64 = 64;
/// Searches that may fail in a row. A wrong key would otherwise cost one for every record.
pub const FAILED_SEARCHES: u8 = 8;
/// Records that an untried key must fail before it is called wrong. One or two could be damage.
pub const FAILURES_OF_A_WRONG_KEY: u8 = 3;
/// Buffers kept for records that straddle segments, so that busy connections do not allocate.
pub const SPARE_RECORD_BUFFERS: usize = 64;
/// The longest HTTP head that is read. Servers refuse far shorter ones.
pub const HTTP_HEAD_BYTES: usize = 64 * 1024;
/// Headers in that head. A browser behind two proxies sends about 30.
pub const HTTP_HEADERS: usize = 100;
/// Places in a segment that are tried as the start of a WebSocket frame. Random bytes give one in 256.
pub const FRAME_GUESSES: usize = 256;
/// Frames followed from such a place before it is believed.
pub const FRAMES_TO_CONFIRM: usize = 64;
/// Output of one compressed WebSocket message. It is streamed, so this bounds time, not memory.
pub const INFLATED_MESSAGE_BYTES: usize = 64 * 1024 * 1024;
/// Bytes kept of a captured name, path or reason: enough for a signed URL.
pub const QUOTED_BYTES: usize = 2048;
