//! What happened in a capture: on one screen, or as rows.

mod chart;
pub mod next;
mod rows;
mod text;
pub mod wording;

pub use next::Invocation;
pub use rows::push_rows;
pub use text::{Layout, push_text};
