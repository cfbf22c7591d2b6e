//! Mistakes of an encoder. A candidate is another way to read the bytes: another Remaining Length, another end,
//! and edits to the fields.

mod candidate;
mod describe;
mod edit;
mod fields;
mod legal;
mod remaining_length;
mod search;
mod support;

pub use candidate::Candidate;
pub use describe::repair;
pub use legal::meant_by_legal;
pub use search::likeliest;
