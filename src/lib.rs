//! Explains MQTT packet captures.

pub mod capture;
pub mod cli;
pub mod limits;
pub mod model;
pub mod mqtt;
pub mod net;
pub mod output;
pub mod pipeline;
pub mod report;
pub mod rules;
pub mod session;
pub mod sparkplug;
pub mod tcp;
pub mod transport;
