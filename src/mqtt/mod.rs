//! Framing, decoding and repairs. Knows nothing of captures.
//!
//! Only the path of a sound packet has `inline` marks. Without them, `check` takes about 140 more instructions for
//! each small PUBLISH, two thirds of that for want of `always` and `never` (callgrind, the `profiling` profile).

mod chain;
mod decode;
mod decoder;
mod diagnosis;
mod excerpt;
mod fault;
mod field;
pub mod flags;
mod framed;
mod framing;
mod header;
mod kind;
mod login;
mod packet;
mod payloads;
mod property;
mod reading;
mod reason;
mod redacted;
mod repair;
mod secret;
#[cfg(test)]
mod testing;
pub mod topic;
mod window;

pub use decode::{BRIDGE, decode};
pub use diagnosis::{Cause, Diagnosis, Mistake};
pub use excerpt::{Excerpt, Pointer, hex, hex_digits, quoted};
pub use fault::{Fault, FaultKind, byte_count};
pub use field::{Field, FieldName, Section, Value};
pub use flags::Bits;
pub use framed::{Framed, PublishSizes};
pub use framing::{Framer, Framing, Listener, Settings, frame_all, looks_like_mqtt};
pub use header::{Header, MAX_REMAINING_LENGTH, lone_length, varint};
pub use kind::{Dialect, PacketType, TypeSet, Version};
pub use login::{Credential, Login};
pub use packet::{Health, Packet};
pub use payloads::Payloads;
pub use property::{Property, PropertySet};
pub use reading::Reading;
pub use reason::Reason;
pub use redacted::{Examined, MASK, Redacted, mask_tokens};
pub use secret::Secrets;
pub use window::Urgency;

/// The port that is registered for MQTT without TLS.
pub const PLAIN_PORT: u16 = 1883;
/// The one for MQTT in TLS.
pub const TLS_PORT: u16 = 8883;
