//! Every bound on memory and waiting, by stage. `docs/limits.md` lists them for users.

/// Bounds on reading files and interfaces.
pub mod capture {}

/// Bounds on links, tunnels and IP fragments.
pub mod net {}

/// Bounds on connections and reassembly.
pub mod tcp {}

/// Bounds on PROXY, TLS and WebSocket.
pub mod transport {}

/// Bounds on framing and diagnosis.
pub mod mqtt {}

/// Bounds on what is remembered about conversations and clients.
pub mod session {}

/// Bounds on totals and the HTML page.
pub mod report {}

/// Bounds on what is held for output.
pub mod output {}
