//! Bounds on decoding payloads.

/// The longest CBOR, MessagePack or protobuf that is decoded, and the most that a payload is inflated to.
pub const DOCUMENT_BYTES: usize = 1 << 20;
/// Their arrays, maps and messages within each other.
pub const DOCUMENT_DEPTH: usize = 32;
/// Places for topics that have carried whole JSON. A newer topic takes an older one's.
pub const JSON_TOPICS: usize = 1 << 16;
/// Findings of broken JSON that wait for whole JSON on their topics.
pub const BROKEN_JSON_TOPICS: usize = 4096;
/// Matches of `--grep` that wait for their findings and hops: twice the messages that are traced at once.
pub const GREP_MATCHES: usize = 1 << 18;

/// The longest Sparkplug payload that is decoded: a birth of 20,000 metrics with their properties.
pub const PAYLOAD_BYTES: usize = 2 * 1024 * 1024;
/// Metrics, properties, cells and array elements decoded from one payload.
pub const VALUES: usize = 100_000;
/// Templates and property sets within each other. Real models have three or four levels.
pub const NESTING: usize = 16;
/// The longest name, with those of the templates around it, that a birth message can declare.
pub const PATH_BYTES: usize = 512;
/// Names and types remembered from birth messages: about a million metrics. Others show by alias.
pub const BIRTH_BYTES: usize = 256 * 1024 * 1024;
/// Devices and aliases of one edge node that its data is checked against.
pub const DECLARED_NAMES: usize = 1 << 20;
