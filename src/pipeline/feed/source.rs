//! What to read, how far, and what came of it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::capture::{Error, KernelCounts, LiveOptions, RelayOptions, Rotation};
use crate::model::{Elapsed, Time};
use crate::net::Census;

/// Where frames come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// Files or pipes, as one capture in time order. `-` is standard input.
    Files(Vec<PathBuf>),
    /// A capture file in memory.
    Bytes(Vec<u8>),
    /// A network interface.
    Interface(LiveOptions),
    /// A relay between devices and their broker.
    Relay(Box<RelayOptions>),
}

impl Source {
    /// The ring of files that its frames are saved in.
    pub(crate) fn rotation(&self) -> Option<&Rotation> {
        match self {
            Self::Interface(options) => options.rotation.as_ref(),
            Self::Relay(options) => options.rotation.as_ref(),
            Self::Files(_) | Self::Bytes(_) => None,
        }
    }

    /// Whether it is an interface, the relay or a pipe, whose frames may come as they happen.
    pub fn may_be_live(&self) -> bool {
        match self {
            Self::Files(paths) => {
                paths.iter().any(|path| path.as_os_str() == "-" || !path.is_file())
            }
            Self::Bytes(_) => false,
            Self::Interface(_) | Self::Relay(_) => true,
        }
    }
}

/// When to stop before the source ends.
#[derive(Clone, Debug, Default)]
pub struct Until {
    /// This long after the first frame, or on a live source this long after opening it.
    pub duration: Option<Elapsed>,
    /// After this many frames.
    pub count: Option<u64>,
    /// Once this is set, even if the source is silent. What has been read is still handed over.
    pub stop: Arc<AtomicBool>,
}

/// What was read.
#[derive(Debug)]
pub struct Summary {
    /// The number of the last frame.
    pub frames: u64,
    /// The earliest time of any frame.
    pub first: Option<Time>,
    /// The latest time of any frame.
    pub last: Option<Time>,
    /// What the frames were.
    pub census: Census,
    /// The kernel's account, for an interface.
    pub kernel: Option<KernelCounts>,
    /// What is worth knowing about the input, such as how many lines of a log were used.
    pub remarks: Vec<String>,
    /// Defects of the input that do not make the run a failure.
    pub warnings: Vec<String>,
    /// Why an input could not be read to its end. Everything before that point was handed over.
    pub error: Option<Error>,
}
