//! Rules that span connections.

pub mod aliases;
mod memory;
pub mod near_miss;
pub mod poison_message;
pub mod reconnect_loop;
pub mod resends;
pub mod subscription_lost;
pub mod takeover;
pub mod undelivered;
