//! The timeline: everything that was said, in text or as rows.

mod rows;
mod schema;
mod text;
mod wording;

pub use rows::TimelineRows;
pub use text::{Detail, Order, TimelineText};
pub use wording::{describe_gap, describe_record, describe_skipped};
