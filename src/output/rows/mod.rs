//! Rows for programs: JSON Lines and CSV. `docs/json.md` describes them.
//!
//! A row is a struct declared with [`row!`]. Its fields, in order, are the keys in JSON and the columns in CSV.
//!
//! The writers are our own because it pays: a PUBLISH row takes 1,700 instructions as JSON and 1,900 as CSV,
//! and the same struct takes 4,200 with serde_json and 3,800 with the csv crate.

mod data;
mod decoded;
mod field;
mod finding;
mod format;
mod packet;
mod value;

pub use data::Data;
pub use decoded::{DecodedRow, PacketDecoded};
pub(crate) use field::row;
pub use field::{CsvOnly, Field, IfSome, Key, Prefixed};
pub use finding::{CheckRow, FindingRow};
pub use format::RowFormat;
pub use packet::PacketRow;
pub use value::{Json, List};
