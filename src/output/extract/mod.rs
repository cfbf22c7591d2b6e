//! The frames of chosen sessions, as pcapng.
//!
//! It takes two passes. The analysis makes a plan: which frames belong to each session, which of their bytes have been
//! searched for secrets, and the findings. The frames are then read again, and copied by that plan.

mod chosen;
mod copier;
mod edits;
mod ledger;
mod plan;
mod replay;
mod survey;

pub use chosen::Chosen;
pub use copier::{Copied, copy};
pub use plan::Plan;
pub use survey::Survey;
