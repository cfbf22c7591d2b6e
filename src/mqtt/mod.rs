//! Framing, decoding and repairs. Knows nothing of captures.

mod decode;
mod diagnosis;
mod excerpt;
mod fault;
mod field;
pub mod flags;
mod framed;
mod header;
mod kind;
mod packet;
mod property;
mod reason;
mod secret;
pub mod topic;

pub use decode::{BRIDGE, decode};
pub use diagnosis::{Cause, Diagnosis, Mistake};
pub use excerpt::{Excerpt, Pointer, hex, hex_digits};
pub use fault::{Fault, FaultKind, Health, byte_count};
pub use field::{Field, FieldName, Section, Value};
pub use flags::Bits;
pub use framed::Framed;
pub use header::{Header, MAX_REMAINING_LENGTH, varint};
pub use kind::{Dialect, PacketType, TypeSet, Version};
pub use packet::Packet;
pub use property::{Property, PropertySet};
pub use reason::Reason;
pub use secret::{Redacted, Secrets};
