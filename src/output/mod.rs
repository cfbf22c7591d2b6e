//! Text, JSON, CSV and HTML.

pub mod anatomy;
pub mod bandwidth;
pub mod cell;
pub mod check;
pub mod decode;
pub mod escape;
mod fields;
pub mod finding;
pub mod html;
pub mod latency;
mod out;
mod rows;
pub mod rules;
pub mod sessions;
mod spool;
pub mod style;
pub mod summary;
mod table;
pub mod timeline;
pub mod units;
mod worker;

pub use cell::Cell;
pub use out::Out;
pub use rows::{Object, RowFormat};
pub use spool::Spool;
pub use style::Screen;
