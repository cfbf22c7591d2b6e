//! What can go wrong with an input, and how to fix it.

use std::collections::BTreeMap;
use std::{fmt, io};

use pcap_file::DataLink;

use crate::limits::capture::WARNINGS;

/// An input that cannot be read, or not to its end.
#[derive(Debug)]
pub struct Error {
    /// The file or interface, as the user named it.
    pub input: String,
    /// Where in the file, after decompression.
    pub offset: Option<u64>,
    pub(crate) problem: Problem,
}

/// Why an input cannot be read.
#[derive(Debug)]
#[non_exhaustive]
pub enum Problem {
    Io(io::Error),
    /// The gzip or zstd data is damaged, or needs too large a window.
    Decompression(io::Error),
    Directory,
    Empty,
    /// Standard input is a terminal.
    Terminal,
    /// Some other kind of file.
    Foreign {
        what: &'static str,
        advice: &'static str,
    },
    /// No format that we know. Holds the first bytes.
    UnknownFormat(Vec<u8>),
    /// A record that cannot be right, so that the next one cannot be found.
    Corrupt(String),
    UnsupportedLink(u16),
    /// libpcap could not be loaded.
    NoLibrary(String),
    NoPermission,
    NoSuchInterface,
    InterfaceDown,
    BadFilter {
        filter: String,
        reason: String,
    },
    /// Any other failure of libpcap, in its own words.
    Libpcap(String),
    /// The relay cannot start.
    Relay(String),
    /// The file for `--write` is already there.
    Exists,
    /// The file for `--write` cannot be written.
    Write(io::Error),
    /// The oldest file of a ring cannot be deleted.
    Delete(io::Error),
    /// The privileges that opened a live source cannot be given up.
    Privileges(io::Error),
}

impl Problem {
    /// The error of having this problem with `input`.
    pub(crate) fn of(self, input: impl fmt::Display) -> Error {
        Error { input: input.to_string(), offset: None, problem: self }
    }
}

impl Error {
    pub(crate) fn at(self, offset: u64) -> Self {
        Self { offset: Some(offset), ..self }
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            Some(offset) => write!(f, "{}, offset {offset}: {}", self.input, self.problem),
            None => write!(f, "{}: {}", self.input, self.problem),
        }
    }
}

const INSTALL: &str = if cfg!(windows) {
    "Install Npcap from https://npcap.com"
} else {
    "Install it: `sudo apt install libpcap0.8` or `sudo dnf install libpcap`"
};

const PERMIT: &str = if cfg!(target_os = "linux") {
    "Run it with sudo, or allow it once: `sudo setcap cap_net_raw+ep \"$(command -v mqttscope)\"`"
} else if cfg!(windows) {
    "Run it from an administrator's terminal"
} else {
    "Run it with sudo, or pipe a capture in: `sudo tcpdump -U -w - | mqttscope -`"
};

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => write!(f, "cannot read it: {error}"),
            Self::Decompression(error) => write!(
                f,
                "cannot decompress it: {error}. Its own tool may get further: `gzip -dc FILE | mqttscope -` or \
                 `zstd -dc --long=31 FILE | mqttscope -`"
            ),
            Self::Directory => f.write_str("this is a directory. Name the captures in it: `DIRECTORY/*.pcap*`"),
            Self::Empty => f.write_str("it is empty: the capture program wrote nothing, not even a header"),
            Self::Terminal => {
                f.write_str("this is a terminal. Pipe a capture in: `tcpdump -U -w - | mqttscope -`")
            }
            Self::Foreign { what, advice } => write!(f, "this is {what}, not a pcap or pcapng capture. {advice}"),
            Self::UnknownFormat(start) => {
                f.write_str("not a pcap or pcapng capture: it begins")?;
                start.iter().try_for_each(|byte| write!(f, " {byte:02x}"))?;
                f.write_str(". If Wireshark opens it, convert it: `editcap FILE out.pcapng`")
            }
            Self::Corrupt(why) => write!(f, "corrupt record: {why}. Nothing after it can be read"),
            Self::UnsupportedLink(link) => {
                match DataLink::from(u32::from(*link)) {
                    DataLink::Unknown(_) => write!(f, "unknown link type {link}")?,
                    name => write!(f, "unsupported link type {link} ({name:?})")?,
                }
                f.write_str(". Capture on an interface that carries IP, such as Ethernet, loopback or `any`")
            }
            Self::NoLibrary(why) => write!(f, "live capture needs libpcap, which did not load ({why}). {INSTALL}"),
            Self::NoPermission => write!(f, "no permission to capture. {PERMIT}"),
            Self::NoSuchInterface => f.write_str("no such interface. `mqttscope interfaces` lists them"),
            Self::InterfaceDown => f.write_str(
                "the interface is down. Bring it up (`sudo ip link set NAME up`), or pick another from \
                 `mqttscope interfaces`",
            ),
            Self::BadFilter { filter, reason } => write!(
                f,
                "bad capture filter {filter:?}: {reason}. Write it as for tcpdump (`man pcap-filter`): \
                 `--bpf 'tcp port 1883'`"
            ),
            Self::Libpcap(why) => write!(f, "capture failed: {why}"),
            Self::Relay(why) => f.write_str(why),
            Self::Exists => f.write_str(
                "it already exists. Remove it, or give `--write` another name",
            ),
            Self::Write(error) if error.kind() == io::ErrorKind::PermissionDenied => write!(
                f,
                "cannot write it: {error}. Choose a folder that you can write without sudo or root's capabilities"
            ),
            Self::Write(error) => write!(f, "cannot write it: {error}"),
            Self::Delete(error) => write!(f, "cannot delete it to keep within the disk budget: {error}"),
            Self::Privileges(error) => write!(f, "cannot give up the privileges that opened it: {error}"),
        }
    }
}

/// The warnings and the error that reading has met.
#[derive(Default)]
pub struct Notes {
    /// The first failure. Later ones, of other files, become warnings.
    pub error: Option<Error>,
    /// The file and offset that first declared each link type.
    pub links: BTreeMap<u16, (String, u64)>,
    /// What is worth knowing, and no defect.
    pub remarks: Vec<String>,
    warnings: Vec<String>,
    unlisted: u64,
}

impl Notes {
    pub fn warn(&mut self, warning: impl fmt::Display) {
        if self.warnings.len() < WARNINGS {
            self.warnings.push(warning.to_string());
        } else {
            self.unlisted += 1;
        }
    }

    pub fn remark(&mut self, remark: String) {
        if self.remarks.len() < WARNINGS {
            self.remarks.push(remark);
        }
    }

    pub fn fail(&mut self, error: Error) {
        match self.error {
            None => self.error = Some(error),
            Some(_) => self.warn(error),
        }
    }

    /// The warnings, and the error.
    pub fn finish(mut self) -> (Vec<String>, Option<Error>) {
        if self.unlisted > 0 {
            self.warnings.push(format!("and {} more about the input", self.unlisted));
        }
        (self.warnings, self.error)
    }
}
