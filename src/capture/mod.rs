//! Frames from files, pipes, interfaces, logs and the relay.

mod block;
mod error;
mod exported;
mod file;
mod files;
mod foreign;
mod input;
mod key_log;
mod libpcap;
mod live;
mod log;
mod merge;
mod pcap;
mod pcapng;
mod pipe;
pub(crate) mod privileges;
mod recorder;
mod records;
mod relay;
#[cfg(test)]
pub(crate) mod samples;
mod spool;
#[cfg(test)]
mod tests;
mod wire;
mod writer;

pub(crate) use block::{Block, Content};
pub(crate) use error::Notes;
pub use error::{Error, Problem};
pub(crate) use files::{Opened, from_bytes, from_paths};
pub(crate) use input::Meter;
pub(crate) use key_log::KeyLogFile;
pub(crate) use live::Live;
pub use live::{LiveOptions, interfaces};
pub use log::parse_pasted;
pub(crate) use recorder::{Interface, Recorder};
pub use recorder::{Marks, Rotation};
pub use records::KernelCounts;
pub(crate) use records::{Records, Step};
pub(crate) use relay::RelayListener;
pub use relay::{Identity, RelayNotice, RelayOptions, Upstream};
pub(crate) use spool::Spool;
pub(crate) use wire::LINK as MADE_UP_LINK;
pub(crate) use writer::Pcapng;
