//! Tests that run the built binary. They are modules of one test target, so that it links once.

#[path = "../support/mod.rs"]
mod support;

mod bandwidth;
#[cfg(unix)]
mod browser;
mod kit;
mod report;
