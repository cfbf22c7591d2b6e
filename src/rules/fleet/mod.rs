//! Rules that span connections.

pub mod aliases;
pub mod broker_outage;
pub mod broker_stall;
pub mod connect_dropped;
pub mod fixed_lifetime;
mod memory;
pub mod near_miss;
pub mod poison_message;
pub mod reconnect_loop;
pub mod resends;
pub mod subscription_lost;
pub mod takeover;
pub mod undelivered;
