//! Logs of bytes, and bytes as people paste them.
//!
//! ```text
//! line  = [time] [label] bytes [remark]
//! label = words and arrows, which may give a direction and a count
//! bytes = a modem's command | a string with escapes | a list in brackets | [address] hex
//! ```
//!
//! `line` parses one line alone. `reader` decides which lines belong to the conversation and who sent them.
//! `conversation` makes frames of those for the commands that read captures, and `pasted` gathers them for `decode`.

mod code;
mod conversation;
mod file;
mod frames;
mod habits;
mod hex;
mod label;
mod line;
mod modem;
mod packets;
mod pasted;
mod reader;
mod spelling;
mod stamp;
#[cfg(test)]
mod tests;
mod transfer;

pub use file::Log;
pub use packets::opens_connect;
pub use pasted::parse_pasted;
