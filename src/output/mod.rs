//! Text, JSON, CSV and HTML.

pub mod cell;
pub mod escape;
pub mod finding;
mod out;
mod rows;
mod spool;
pub mod style;
pub mod summary;
pub mod units;

pub use cell::Cell;
pub use out::Out;
pub use rows::{Object, RowFormat};
pub use spool::Spool;
pub use style::Screen;
