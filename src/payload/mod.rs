//! What payloads mean. Each format has a file or a folder, and implements [`format::Format`].

mod cbor;
mod compression;
mod decoded;
mod decoder;
mod evidence;
mod format;
mod json;
mod lazy;
mod msgpack;
mod protobuf;
pub mod sparkplug;
#[cfg(test)]
mod tests;
mod value;

pub use decoded::Decoded;
pub use decoder::Decoder;
pub use format::Publication;
pub use json::{Extent, Json};
pub use lazy::LazyPayload;
pub use protobuf::MessageTypes;
