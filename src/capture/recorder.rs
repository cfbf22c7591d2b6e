//! Saves live frames as pcapng.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use super::block::{Block, Content};
use super::error::{Error, Problem};
use super::writer::Pcapng;
use crate::limits::capture::SNAPLEN;

/// A pcapng file that is only ever appended to, whole records at a time, so that a kill leaves it readable.
pub struct Recorder {
    path: PathBuf,
    file: File,
    pending: Pcapng,
}

impl Recorder {
    /// Makes a new file that only its owner can read, because frames hold passwords.
    pub fn create(path: PathBuf, interface: &str, link: u16) -> Result<Self, Error> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(&path).map_err(|error| {
            let exists = error.kind() == io::ErrorKind::AlreadyExists;
            if exists { Problem::Exists } else { Problem::Write(error) }.of(path.display())
        })?;
        let mut recorder = Self { path, file, pending: Pcapng::new() };
        recorder.pending.interface(link, SNAPLEN.unsigned_abs(), Some(interface));
        recorder.flush()?;
        Ok(recorder)
    }

    /// Appends the frames of `block`.
    pub fn write(&mut self, block: &Block) -> Result<(), Error> {
        for record in &block.records {
            if let Content::Frame { wire_len, .. } = record.content {
                self.pending.frame(
                    0,
                    record.time,
                    wire_len,
                    &block.bytes()[record.range.clone()],
                    &[],
                );
            }
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<(), Error> {
        let written = self.file.write_all(&self.pending.bytes);
        self.pending.bytes.clear();
        written.map_err(|error| Problem::Write(error).of(self.path.display()))
    }
}
