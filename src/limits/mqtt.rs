//! Bounds on framing and diagnosis.

/// The start of every packet that is kept whatever the output asks for: enough to judge its payload by.
pub const KEPT_BYTES: usize = 2048;
/// Bytes held as evidence about a fault, or while looking for a packet boundary. Twice what 16 bits can count.
pub const DIAGNOSIS_WINDOW: usize = 128 << 10;
/// Bytes held of a packet's fields other than a PUBLISH's payload. Past this, the packet is shown in part.
pub const LARGEST_HEADERS: usize = 1 << 20;
/// How many bytes the search for a cause may read for each byte of a stream. Past this, the plain fault is reported.
pub const SEARCH_PER_BYTE: usize = 2048;
/// How many it may read ahead of that.
pub const SEARCH_BURST: usize = 8 << 20;
/// Segments whose frame numbers are remembered among held bytes. Later ones are merged.
pub const MARKS: usize = 512;
