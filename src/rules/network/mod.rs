//! Rules that rest on what TCP shows, and so hold without keys too.

pub mod connection_failed;
pub mod idle_drop;
pub mod link_lost;
pub mod mtu_black_hole;
pub mod nagle_delay;
pub mod packet_loss;
pub mod reply_lost;
pub mod reset_in_transit;
pub mod slow_reader;
mod stall;
