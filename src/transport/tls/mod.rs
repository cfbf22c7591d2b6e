//! TLS 1.2 and 1.3, opened with the secrets of a key log.

mod keylog;

pub use keylog::{KeyLog, KeyLogProblem, KeyLogReport};
