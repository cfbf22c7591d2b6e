//! Bounds on what is remembered about conversations and clients.

use crate::model::Elapsed;

/// Events that wait for a session's first packet, so that they are told with its client id.
pub const EARLY_EVENTS: usize = 64;
/// How long a finding waits to tell how the peer reacted.
pub const REACTION_WAIT: Elapsed = Elapsed::millis(600);
/// Findings of one session that wait for that.
pub const HELD_FINDINGS: usize = 16;
/// Topic aliases in one direction: all 65,535 of them, with topics of 80 bytes.
pub const ALIAS_BYTES: usize = 8 << 20;
/// Filters of one client that its deliveries are checked against. Each delivery tries them all.
pub const FILTERS: usize = 32;
/// Messages in flight among which retries are checked for their order. Each retry searches them all.
pub const ORDERED_RETRIES: usize = 128;
/// Retained topics of one client that are watched for coming twice.
pub const RETAINED_TOPICS: usize = 1024;
/// Subscriptions of all clients that are watched for missing deliveries.
pub const WATCHED_FILTERS: usize = 32_768;
/// Those of one client. Each UNSUBSCRIBE searches them all.
pub const WATCHED_PER_SUBSCRIBER: usize = 1024;
/// Subscribers of a filter that are asked whether a topic that nearly matches reaches them some other way.
pub const NEAR_MISS_SAMPLE: usize = 4;
/// Subscribers of one filter that are watched. Each message visits them all.
pub const WATCHED_SUBSCRIBERS: usize = 64;
/// Different placings of wildcards among those filters. Each message is looked up once for each.
pub const FILTER_FORMS: usize = 64;
/// Messages that are awaited by all subscribers.
pub const EXPECTED_MESSAGES: usize = 65_536;
/// Messages that are awaited by one. A delivery may search them all.
pub const EXPECTED_PER_SUBSCRIBER: usize = 128;
/// Clients whose earlier connections are remembered.
pub const REMEMBERED_CLIENTS: usize = 32_768;
/// Filters of one client that are remembered from one connection to the next.
pub const REMEMBERED_FILTERS: usize = 8;
/// Unanswered messages of one client whose resending is checked on its next connection.
pub const REMEMBERED_MESSAGES: usize = 8;
/// The length of a topic or filter that is watched across connections, and so is kept outside any one's budget.
pub const WATCHED_TOPIC_BYTES: usize = 512;
/// Addresses whose connection a message ended, for clients that change their id. Each CONNECT searches them.
pub const REMEMBERED_ADDRESSES: usize = 16;
/// Reconnect loops that are followed at once.
pub const REMEMBERED_LOOPS: usize = 16_384;
