//! Guesses at the packets in TLS that no key opens, from the sizes, directions and times of its records.

mod record;
mod state;
mod tail;

pub use record::{InferredRecord, Likely};
pub use state::{Inference, LONGEST_DISCONNECT};
