//! One file of saved frames.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::capture::error::{Error, Problem};
use crate::capture::privileges;
use crate::capture::writer::Pcapng;
use crate::limits::capture::{BLOCK, SNAPLEN};
use crate::model::Time;

/// Where the frames come from.
pub struct Interface {
    pub name: String,
    /// The link type, as capture files number them.
    pub link: u16,
}

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub time: Time,
    pub wire_len: u32,
    pub bytes: &'a [u8],
}

/// A pcapng file that is only ever appended to, whole records at a time, so that a kill leaves it readable.
pub struct SavedFile {
    pub path: PathBuf,
    file: File,
    written: u64,
    pending: Pcapng,
}

impl SavedFile {
    /// Makes a new file that only its owner can read, because frames hold passwords.
    pub fn create(
        path: PathBuf,
        interface: &Interface,
        comment: Option<&str>,
    ) -> Result<Self, Error> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(&path).map_err(|error| {
            let exists = error.kind() == io::ErrorKind::AlreadyExists;
            if exists { Problem::Exists } else { Problem::Write(error) }.of(path.display())
        })?;
        privileges::hand_over(&file);
        let mut pending = Pcapng::new(comment);
        pending.interface(interface.link, SNAPLEN.unsigned_abs(), Some(&interface.name));
        Ok(Self { path, file, written: 0, pending })
    }

    /// Its size once it is flushed.
    pub fn size(&self) -> u64 {
        self.written + self.pending.bytes.len() as u64
    }

    /// Whether it is time to flush.
    pub fn holds_much(&self) -> bool {
        self.pending.bytes.len() >= BLOCK
    }

    pub fn push(&mut self, Frame { time, wire_len, bytes }: Frame<'_>) {
        self.pending.frame(0, time, wire_len, bytes, &[]);
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        let result = self.file.write_all(&self.pending.bytes);
        self.written = self.size();
        self.pending.bytes.clear();
        result.map_err(|error| Problem::Write(error).of(self.path.display()))
    }
}
