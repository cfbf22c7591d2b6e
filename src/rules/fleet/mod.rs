//! Rules that span connections.

pub mod aliases;
pub mod broken_json;
pub mod broker_outage;
pub mod broker_stall;
pub mod connect_dropped;
pub mod fixed_lifetime;
pub mod health_check;
mod memory;
pub mod near_miss;
pub mod password_guessing;
pub mod poison_message;
pub mod reconnect_loop;
pub mod resends;
mod retained_command;
pub mod session_not_kept;
pub mod sparkplug_state;
pub mod subscription_lost;
pub mod takeover;
pub mod undelivered;
pub mod will_not_published;
