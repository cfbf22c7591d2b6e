//! The catalogue of findings. One table feeds the checks, `explain` and the page of rules.

mod catalogue;
mod check;
mod finding;
pub mod statements;

pub use catalogue::{Family, Rule};
pub use check::Check;
pub use finding::{Finding, Problem, Severity};
pub use statements::Statement;
