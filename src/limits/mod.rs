//! Every bound on memory and waiting, by stage. `docs/limits.md` lists them for users.

pub mod capture;
pub mod connection;
pub mod fleet;
pub mod mqtt;
pub mod net;
pub mod output;
pub mod payload;
pub mod pipeline;
pub mod report;
pub mod tcp;
pub mod topics;
pub mod transport;
