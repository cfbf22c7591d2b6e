//! Rules that rest on what TCP shows, and so hold without keys too.

pub mod connection_failed;
pub mod idle_drop;
pub mod reply_lost;
