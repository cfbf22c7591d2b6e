//! The decoder: a pure function of bytes and version. It reads what it can, and reports the rest as faults.

mod connect;
mod inspect;
mod packets;
mod properties;
mod reader;

pub use connect::BRIDGE;
pub use packets::{decode, decode_into};
