//! Tests that run the built binary. They are modules of one test target, so that it links once.

#[path = "../support/mod.rs"]
mod support;

mod bandwidth;
#[cfg(unix)]
mod browser;
mod kit;
#[cfg(target_os = "linux")]
mod mosquitto;
mod random;
mod report;
mod samples;
mod segmentation;
mod mistakes;
