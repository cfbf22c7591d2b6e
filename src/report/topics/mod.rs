//! What is on each topic: its last and its retained value, how many messages it had, and whose.

mod clients;
mod filters;
mod gather;
mod group;
mod member;
mod record;
mod seen;
mod table;
mod totals;

pub use clients::{Crowd, parties};
pub use gather::{Entry, Omitted, Topics};
pub use totals::{Message, Totals};
