//! Follows each message from its publisher to every subscriber.

mod fates;
mod hop;
mod likeliest;
mod party;
mod recent;
mod tracer;

pub use hop::{Fate, Hop, Passage};
pub use tracer::Tracer;
