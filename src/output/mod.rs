//! Text, JSON, CSV and HTML.

pub mod anatomy;
pub mod bandwidth;
pub mod capture_summary;
pub mod check;
pub mod decode;
mod destination;
pub mod escape;
pub mod explain;
pub mod extract;
pub mod finding;
pub mod html;
pub mod latency;
pub mod metrics;
mod out;
pub mod packet_line;
mod payload;
mod problem;
pub mod rows;
pub mod rules;
pub mod sessions;
mod spool;
pub mod style;
mod table;
pub mod timeline;
pub mod topics;
pub mod trace;
pub mod units;
mod worker;

pub use destination::Destination;
pub use out::{Buffer, Out};
pub use rows::RowFormat;
pub use spool::Spool;
pub use style::Screen;
