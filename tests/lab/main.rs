//! Failures made to happen between Mosquitto and its own clients, over real TCP stacks.
//!
//! ```text
//! device's namespace                          broker's namespace
//! clients -- tun ------------ relay ------------ tun -- Mosquitto
//!             |      delays, drops and resets     |
//!          tcpdump                             tcpdump
//! ```
//!
//! The tests need root, and spend their time waiting, so run many at once:
//! `cargo test --test lab -- --ignored --test-threads 32`. `MQTTSCOPE_LAB_KEEP=FOLDER` keeps the recordings.

#![cfg(target_os = "linux")]

#[allow(dead_code, reason = "the lab uses a part of it")]
#[path = "../cli/mosquitto/process.rs"]
mod process;
#[path = "../support/mod.rs"]
mod support;

mod healthy;
mod host;
mod lab;
mod messages;
mod network;
mod recording;
mod relay;
