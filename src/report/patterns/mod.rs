//! Folds topics into patterns such as `site/+/+/temp`, by finding the levels that vary by device.

mod level;
mod parties;
mod schemes;
#[cfg(test)]
mod tests;
mod tree;
mod varying;

pub use parties::{Parties, party};
pub use tree::{Pattern, Patterns, Total, are_clearer};
