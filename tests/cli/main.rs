//! Tests that run the built binary. They are modules of one test target, so that it links once.

#[path = "../support/mod.rs"]
mod support;

mod bandwidth;
mod bill;
#[cfg(unix)]
mod browser;
mod capture_defects;
mod crowds;
mod decode;
mod explain;
mod filters;
mod fleets;
mod garbage;
mod help;
mod junit;
mod kit;
mod latency;
mod logs;
#[cfg(unix)]
mod manual;
mod mistakes;
#[cfg(target_os = "linux")]
mod mosquitto;
mod nat;
mod omissions;
mod payloads;
mod random;
mod relay;
mod report;
mod round_trip;
mod rules;
mod samples;
mod secrets;
mod segmentation;
mod sessions;
mod summary;
mod timeline;
mod topics;
mod trace;
mod unwritable;
