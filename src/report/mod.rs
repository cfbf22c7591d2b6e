//! Bounded totals: bandwidth and latency.
