//! Diagnosis by repair. Each known mistake is a hypothesis that undoes it, and is accepted only when the packet
//! then decodes cleanly and independent evidence agrees.
//!
//! `examine` looks for `signs` of trouble, and then tries the table in `hypotheses`. One of its rows, a wrongly
//! encoded packet, has two tables of its own: `encoding::remaining_length` and `encoding::fields`.

mod draft;
mod encoding;
mod evidence;
mod examine;
mod faults;
mod history;
mod hypotheses;
mod repaired;
mod shape;
mod signs;

pub use evidence::{Evidence, Next};
pub use examine::{Outcome, examine, without_blame};
pub use faults::{faults_of, garbage};
pub use history::History;
pub use hypotheses::unfinished;
pub use repaired::Repair;
pub use signs::may_hide_packets;
