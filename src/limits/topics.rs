//! Bounds on the `topics` command.

/// Topics with their last values go to a temporary file past this size: about 150,000 with small payloads.
pub const MEMORY: usize = 64 << 20;
/// How much of a topic's last payload is kept.
pub const VALUE_BYTES: usize = 1 << 20;
/// The same for a pattern, and of the name of that topic.
pub const PATTERN_VALUE_BYTES: usize = 1024;
/// Filters with their subscribers: about a million.
pub const FILTER_BYTES: usize = 256 << 20;
/// The filters of a session that a delivery is matched against. Past these, its topic remembers the client.
pub const SESSION_FILTERS: usize = 8;
/// The SUBSCRIBEs of a session that wait for their answers. An older one is taken as granted.
pub const OPEN_SUBSCRIBES: usize = 64;
/// Places for messages, to know their deliveries and their resends by. And as many for wills.
pub const SEEN_MESSAGES: usize = 1 << 18;
/// Combinations of filters whose subscribers have been counted.
pub const COUNTED_UNIONS: usize = 4096;
/// The bytes of a name that the tree keeps.
pub const TREE_NAME_BYTES: usize = 1024;
/// The levels of the tree. Topics below them are listed flat.
pub const TREE_DEPTH: usize = 6;
