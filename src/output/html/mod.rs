//! `report`: everything, as one page that needs nothing else.

mod charts;
mod diagram;
mod filters;
mod page;
mod problems;
mod report;
mod sessions;
mod tables;
mod text;

pub use page::{Provenance, write_page};
pub use report::Report;
