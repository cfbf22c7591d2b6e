//! Connections, and their bytes in order, with gaps as events.
//!
//! Order holds across the two directions too: a segment waits for the peer's bytes that it acknowledges, so that an
//! answer never comes before its request.

mod connection;
mod consumer;
mod held;
mod monitor;
#[cfg(test)]
mod tests;

pub use connection::Connection;
pub use consumer::Consumer;
