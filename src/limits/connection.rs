//! Bounds on what is remembered about one connection.

use crate::model::Elapsed;

/// Events that wait for a session's first packet, so that they are told with its client id.
pub const EARLY_EVENTS: usize = 64;
/// How long a finding waits to tell how the peer reacted.
pub const REACTION_WAIT: Elapsed = Elapsed::millis(600);
/// Findings of one session that wait for that.
pub const HELD_FINDINGS: usize = 16;
/// Topic aliases in one direction: all 65,535 of them, with topics of 400 bytes.
pub const ALIAS_BYTES: usize = 32 << 20;
/// After this a request is forgotten, so that a side that never answers costs no memory.
pub const FORGET_REQUESTS_AFTER: Elapsed = Elapsed::seconds(4 * 3600);
/// Filters without a wildcard that a client's deliveries are checked against: a backend with one for each device.
pub const FILTERS: usize = 1 << 21;
/// Its filters with a wildcard. Each delivery tries them all.
pub const WILDCARD_FILTERS: usize = 512;
/// Subscription identifiers that one filter has had.
pub const IDENTIFIERS: usize = 1024;
/// Retained topics of one client that are watched for coming twice.
pub const RETAINED_TOPICS: usize = 1 << 21;
/// How long a short encrypted record waits for the hang-up that would show it to be a goodbye: a slow link's round trip.
pub const RECORD_WAIT: Elapsed = Elapsed::seconds(3);
/// Records that wait with it, and as many events of TCP, so that they stay in order.
pub const HELD_RECORDS: usize = 16;
/// Messages of one side whose copies wait to be judged as needless. Past this, they are forgotten.
pub const RESENT_MESSAGES: usize = 1 << 12;
