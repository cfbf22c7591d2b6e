//! The timeline: everything that was said, in text or as rows.

mod lines;
mod queue;
mod rows;
mod schema;
mod text;
mod wording;

pub use lines::Detail;
pub use rows::TimelineRows;
pub use text::{Order, TimelineText};
pub use wording::{describe_gap, describe_record, describe_skipped};
