//! Bounded totals: bandwidth and latency.

mod client;
mod delays;
mod latency;
mod meter;
mod omissions;
mod overview;
mod partition;
mod projection;
mod recent;
mod row;
mod savings;
mod series;
mod table;
mod top;
mod tree;
mod usage;
mod volume;

pub use client::{ClientKey, client_key};
pub use delays::{DelaySummary, Delays, Spreads};
pub use latency::{Latencies, Spread};
pub use meter::{Meter, Scope};
pub use omissions::Omissions;
pub use overview::Overview;
pub use partition::{Part, Share};
pub use projection::Projection;
pub use recent::Recent;
pub use row::{Client, Key, Order, Row};
pub use savings::{Advice, Change};
pub use series::{Column, Plot, Series, Span, silent_steps};
pub use table::{Overflow, RowId, Tally};
pub use top::{Ranking, Top};
pub use tree::TopicTree;
pub use volume::{Basis, Counts, Volume};
