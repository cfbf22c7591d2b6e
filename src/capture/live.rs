//! Frames from a network interface.

use std::path::PathBuf;
use std::thread;

use super::block::{Block, Content};
use super::error::{Error, Notes};
use super::libpcap::{Handle, Interface, Libpcap};
use super::recorder::Rotation;
use super::records::{KernelCounts, Records, Step};
use crate::limits::capture::{BLOCK, POLL};

/// What to capture.
#[derive(Clone, Debug, Default)]
pub struct LiveOptions {
    /// The interface, as `mqttscope interfaces` names it.
    pub name: String,
    /// A capture filter in tcpdump's language. Without one, every frame is read.
    pub bpf: Option<String>,
    /// A new pcapng file to save the frames in.
    pub write: Option<PathBuf>,
    /// Makes `write` the name of a ring of files.
    pub rotation: Option<Rotation>,
    /// Once it is open, the process returns to whoever ran `sudo`, and this thread gives up its capabilities.
    pub gives_up_privileges: bool,
    /// Leaves the adapter out of promiscuous mode.
    pub no_promiscuous: bool,
}

/// Lists what can be captured on.
pub fn interfaces() -> Result<Vec<Interface>, Error> {
    Libpcap::load()
        .and_then(|library| library.interfaces())
        .map_err(|problem| problem.of("interfaces"))
}

/// A running capture.
pub(crate) struct Live {
    name: String,
    handle: Handle,
    link: u16,
    counts: KernelCounts,
}

impl Live {
    pub fn open(options: &LiveOptions, notes: &mut Notes) -> Result<Self, Error> {
        let name = format!("interface {}", options.name);
        let open =
            |promiscuous| Libpcap::load()?.open(&options.name, options.bpf.as_deref(), promiscuous);
        // Linux has no such mode on `any`.
        let promiscuous = !options.no_promiscuous && options.name != "any";
        // Some Wi-Fi drivers fail the whole capture over it.
        let handle = open(promiscuous)
            .or_else(|problem| if promiscuous { open(false) } else { Err(problem) })
            .map_err(|problem| problem.of(&name))?;
        if promiscuous && !handle.promiscuous {
            notes.warn(format!(
                "{name} refused promiscuous mode, so only this machine's own traffic was captured. \
                 --no-promiscuous does not ask for it"
            ));
        }
        Ok(Self {
            name,
            link: file_link_type(handle.datalink()),
            handle,
            counts: KernelCounts::default(),
        })
    }

    /// The link type, as capture files number them.
    pub fn link(&self) -> u16 {
        self.link
    }
}

/// A few of libpcap's link numbers depend on the system, and files use others for them.
fn file_link_type(datalink: u16) -> u16 {
    match datalink {
        12 if cfg!(target_os = "openbsd") => 108,
        12 | 14 => 101,
        149 if cfg!(target_vendor = "apple") => 258,
        same => same,
    }
}

impl Records for Live {
    fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Step {
        block.clear();
        while block.bytes().len() < BLOCK {
            match self.handle.next_frame() {
                Ok(Some(frame)) => {
                    let content =
                        Content::Frame { link: self.link, interface: 0, wire_len: frame.wire_len };
                    block.push(frame.time, content, frame.bytes);
                }
                Ok(None) if block.records.is_empty() => {
                    // libpcap's timeout may never fire on an idle link, so the waiting is done here.
                    thread::sleep(POLL / 2);
                    return Step::Idle;
                }
                Ok(None) => break,
                Err(problem) => {
                    notes.fail(problem.of(&self.name));
                    return Step::End;
                }
            }
        }
        Step::More
    }

    /// Widens libpcap's 32-bit counters, which wrap within hours on a busy link.
    fn kernel_counts(&mut self) -> Option<KernelCounts> {
        let (received, dropped) = self.handle.counts()?;
        for (total, low) in
            [(&mut self.counts.received, received), (&mut self.counts.dropped, dropped)]
        {
            *total += u64::from(low.wrapping_sub(*total as u32));
        }
        Some(self.counts)
    }
}
