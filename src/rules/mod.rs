//! What is reported, and why. Each rule, or close family of rules, has a file with everything about it.
//!
//! To add one, write its file under `packet`, `connection`, `network` or `fleet`, and give it a line in `registry`.

#[macro_use]
mod definition;

mod connection;
mod context;
mod detector;
mod finding;
mod fleet;
mod incidents;
mod network;
mod packet;
mod ranking;
mod registry;
mod statement;
pub mod unchecked;

pub use connection::capture::limit_reached;
pub use context::{Context, Postponed, Raised};
pub use definition::{Family, Impact, Severity};
pub use detector::{Input, Review};
pub use finding::{Fact, Finding, Problem};
pub use incidents::Incidents;
pub use packet::{misleads_receiver, report_diagnosis};
pub use ranking::{Reach, rank};
pub use registry::{Detectors, Rule, RuleStates};
pub use statement::Statement;
