//! Failures made to happen between Mosquitto and its own clients, over real TCP stacks.
//!
//! ```text
//! device's namespace                          broker's namespace
//! clients -- tun ------------ relay ------------ tun -- Mosquitto
//!             |      delays, drops and resets     |
//!          tcpdump                             tcpdump
//! ```
//!
//! `README.md` says how to run them.

#![cfg(target_os = "linux")]

#[allow(dead_code, reason = "the lab uses a part of it")]
#[path = "../cli/mosquitto/process.rs"]
mod process;
#[path = "../support/mod.rs"]
mod support;

mod broker;
mod healthy;
mod host;
mod lab;
mod messages;
mod network;
mod recording;
mod relay;
