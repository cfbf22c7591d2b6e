//! Frames from files, pipes and interfaces.

mod block;
mod error;
mod file;
mod files;
mod foreign;
mod input;
mod key_log;
mod libpcap;
mod live;
mod merge;
mod pcap;
mod pcapng;
mod pipe;
mod recorder;
mod records;
#[cfg(test)]
pub(crate) mod samples;
mod spool;
#[cfg(test)]
mod tests;

pub(crate) use block::{Block, Content};
pub(crate) use error::Notes;
pub use error::{Error, Problem};
pub(crate) use files::{Opened, from_bytes, from_paths};
pub(crate) use input::Meter;
pub(crate) use key_log::KeyLogFile;
pub(crate) use live::Live;
pub use live::{LiveOptions, interfaces};
pub(crate) use recorder::Recorder;
pub use records::KernelCounts;
pub(crate) use records::{Records, Step};
pub(crate) use spool::Spool;
