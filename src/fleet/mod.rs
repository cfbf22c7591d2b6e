//! What spans connections: their numbers, who holds which client id, where messages go, and the verdict on each.

mod absences;
mod arrivals;
mod client_ids;
mod client_map;
mod deliveries;
mod ending;
mod filter_index;
mod health_check;
mod inferred;
mod listeners;
mod network_verdict;
mod state;
mod subscriber;
mod trace;
mod verdict;

pub use absences::{Absences, Watch};
pub use arrivals::Rival;
pub use client_map::{ClientKey, ClientMap};
pub use deliveries::Missing;
pub use ending::{End, Ending};
pub use filter_index::FilterIndex;
pub use health_check::HEALTH_CHECK;
pub use listeners::{ListenerId, Listeners};
pub use state::{Fleet, Member};
pub use subscriber::{Message, Subscriber};
pub use trace::{Fate, Hop, Passage, Tracer};
pub use verdict::{Closing, PROMPT};
