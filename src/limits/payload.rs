//! Bounds on decoding Sparkplug B payloads.

/// The longest payload that is decoded: a birth of 20,000 metrics with their properties.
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
