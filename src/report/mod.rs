//! Bounded totals: bandwidth and latency.

mod client;
mod latency;

pub use client::{ClientKey, client_key};
pub use latency::{Latencies, Spread};
