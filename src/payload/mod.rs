//! What payloads mean. Each format has a file or a folder, and implements [`format::Format`].

mod decoder;
mod format;
pub mod sparkplug;

pub use decoder::{Decoded, Decoder};
pub use format::Publication;
