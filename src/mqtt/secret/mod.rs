//! Masks secrets. Every packet and diagnosis passes through here before any later stage sees it.

mod excerpt;
mod fields;
mod loose;
mod masker;
mod modem;
mod sentence;

pub use masker::{Masker, Position, Secrets};
