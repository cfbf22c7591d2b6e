//! Rows for programs: JSON Lines and CSV. `docs/json.md` describes them.
//!
//! A row is a struct declared with [`row!`]. Its fields, in order, are the keys in JSON and the columns in CSV.

mod data;
mod field;
mod finding;
mod format;
mod packet;
mod value;

pub use data::Data;
pub(crate) use field::row;
pub use field::{CsvOnly, Field, IfSome, Key, Prefixed, field_name};
pub use finding::{CheckRow, FindingRow};
pub use format::RowFormat;
pub use packet::PacketRow;
pub use value::{Json, List};
