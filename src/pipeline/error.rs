//! What stops an analysis.

use std::path::PathBuf;
use std::{fmt, io};

use crate::capture;

/// Why an analysis could not begin, or was stopped by its sink.
#[derive(Debug)]
pub enum Error {
    /// The source cannot be opened.
    Capture(capture::Error),
    /// The key log is of no use.
    KeyLog {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// What [`Sink::pause`] returned.
    Sink(io::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Capture(error) => error.fmt(f),
            Self::KeyLog { path, problem } => {
                write!(f, "the key log {}: {problem}", path.display())
            }
            Self::Sink(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}
