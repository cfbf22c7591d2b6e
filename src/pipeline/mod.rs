//! Wires the stages together.

pub mod feed;
