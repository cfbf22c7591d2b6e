//! Bounds on what is remembered across connections.

use crate::model::{Elapsed, Wait};

/// Subscriptions of all clients that are watched for missing deliveries: a million clients with eight each.
pub const WATCHED_FILTERS: usize = 1 << 23;
/// Different placings of wildcards among those filters. Each message is looked up once for each.
pub const FILTER_FORMS: usize = 256;
/// Filters that differ only by case, blanks or slashes. Each message that comes near them tries them all.
pub const SPELLINGS: usize = 64;
/// Subscribers of a filter that are asked whether a topic that nearly matches reaches them some other way.
pub const NEAR_MISS_SAMPLE: usize = 4;
/// Deliveries that all subscribers together are owed, at about 50 bytes each: two broadcasts to a million.
pub const OWED_DELIVERIES: usize = 1 << 21;
/// Owed messages that a delivery is compared with.
pub const COMPARED_MESSAGES: usize = 32;
/// A subscriber's latest deliveries that no publication explains yet. A tap may stamp the two in the wrong order.
pub const EARLY_DELIVERIES: usize = 256;
/// Topics that are remembered as reaching one subscriber. Past this, they are learnt anew.
pub const ARRIVED_TOPICS: usize = 1 << 16;
/// Clients that each rule remembers from one connection to the next.
pub const REMEMBERED_CLIENTS: usize = 1 << 21;
/// Filters of one client that are remembered from one connection to the next.
pub const REMEMBERED_FILTERS: usize = 8;
/// Unanswered messages of one client whose resending is checked on its next connection.
pub const REMEMBERED_MESSAGES: usize = 8;
/// How long a finding about a hang-up waits for a wider cause, such as an outage.
pub const CAUSE_WAIT: Wait = Wait { in_file: Elapsed::seconds(30), live: Elapsed::seconds(5) };
/// Findings that wait for that. Past this, the oldest is told.
pub const POSTPONED_FINDINGS: usize = 1 << 16;
/// The latest outages and stalls, which explain what happens during them.
pub const INCIDENTS: usize = 64;
/// Addresses whose health checks are summed up. Past this, each check is told by itself.
pub const HEALTH_CHECKERS: usize = 1 << 12;
/// Listeners that are watched for outages, stalls and dropped attempts.
pub const WATCHED_LISTENERS: usize = 1 << 16;
/// The latest encrypted CONNECTs, which may each have evicted a client: 30 seconds of 30,000 a second.
pub const ARRIVALS: usize = 1 << 20;
/// Those that a hang-up is compared with. Where more come at once, timing proves nothing.
pub const COMPARED_ARRIVALS: usize = 64;
/// One publisher's unacknowledged messages that an absent subscriber would miss. Past this, the oldest is not counted.
pub const UNCONFIRMED_MISSES: usize = 1 << 12;
/// Wills that all subscribers together are owed, at 8 bytes each and about 200 for the will.
pub const OWED_WILLS: usize = 1 << 21;
/// Retained messages of one connection that are compared with those of the next. With more, none is suspected.
pub const RETAINED_SUSPECTS: usize = 32;
/// Credentials, user names and client ids that are remembered of one address. Past this, they are learnt anew.
pub const GUESSED_LOGINS: usize = 1 << 16;
/// Refusals of one address that wait to be explained as guesses. Past this, the verdict stands.
pub const HELD_REFUSALS: usize = 1 << 12;
/// How long a traced message waits for subscribers that the capture does not know of.
pub const TRACE_WAIT: Elapsed = Elapsed::seconds(5);
/// How long it waits for those that are due it.
pub const TRACE_WAIT_WHILE_DUE: Elapsed = Elapsed::seconds(60);
/// Traced messages that wait, at about 250 bytes each. Past this, the oldest is told.
pub const TRACED_MESSAGES: usize = 1 << 17;
/// Waiting messages with the same topic and payload that a delivery is compared with.
pub const IDENTICAL_MESSAGES: usize = 256;
/// Older publications that a late delivery can be traced to, and as many retained messages.
pub const REMEMBERED_PUBLICATIONS: usize = 1 << 17;
