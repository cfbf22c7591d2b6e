//! Tests against Debian's Mosquitto on a loopback port. They are ignored unless asked for, as `.ci/run` does.

mod bill;
mod broker;
mod daemon;
mod differential;
mod excuses;
mod live;
mod metrics;
mod process;
mod relay;
mod unattended;
