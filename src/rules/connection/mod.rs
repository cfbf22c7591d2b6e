//! Rules that see the packets of one connection.

pub mod acknowledgements;
pub mod authentication;
pub mod capture;
pub mod certificates;
pub mod cleartext;
pub mod closed_on_packet;
pub mod connack;
pub mod deliveries;
pub mod early_resend;
pub mod keep_alive;
pub mod left_open;
pub mod one_packet_per_read;
pub mod order;
pub mod peer_limits;
pub mod properties;
pub mod proxy;
pub mod reason_codes;
pub mod refusals;
pub mod retries;
pub mod tls;
pub mod unanswered;
pub mod violation_ignored;
pub mod websocket;
