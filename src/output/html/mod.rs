//! `report`: everything, as one page that needs nothing else.

mod charts;
mod diagram;
mod excerpt;
mod filters;
mod listing;
mod page;
mod problems;
mod report;
mod sessions;
mod steps;
mod tables;
mod text;

pub use page::{Provenance, write_page};
pub use report::Report;
