//! Cuts one direction of a stream into packets. Any split of sound bytes gives the same packets.

mod backlog;
mod context;
mod framer;
mod resync;
mod scan;
mod state;
#[cfg(test)]
mod tests;
mod whole;

pub use context::{Framing, Listener, Settings};
pub use framer::Framer;
pub use whole::{frame_all, looks_like_mqtt};
