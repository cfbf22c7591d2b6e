//! The file that a page or a capture goes to. An earlier one stays as it is until the new one is whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use signal_hook::consts::signal;
use tempfile::NamedTempFile;

use crate::limits::output::WRITE_BUFFER;

const ENDING_SIGNALS: &[i32] = &[
    #[cfg(unix)]
    signal::SIGHUP,
    signal::SIGINT,
    signal::SIGTERM,
];

pub enum Destination {
    /// A device or a pipe, which must be written to, not replaced.
    Stream(File),
    File(PathBuf),
}

impl Destination {
    /// Fails now, and not after the analysis, if `path` cannot be written.
    pub fn open(path: &Path) -> io::Result<Self> {
        if path.exists() && !path.is_file() || path.file_name().is_none() {
            return File::options().write(true).open(path).map(Self::Stream);
        }
        let path = if path.exists() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        // This file has no name, so nothing is left if the analysis is killed.
        tempfile::tempfile_in(folder_of(&path))?;
        Ok(Self::File(path))
    }

    /// A new file is for its owner only, since it tells of a private network.
    pub fn write<T>(
        self,
        contents: impl FnOnce(&mut BufWriter<&File>) -> io::Result<T>,
    ) -> io::Result<T> {
        let write_to = |file: &File| {
            let mut writer = BufWriter::with_capacity(WRITE_BUFFER, file);
            contents(&mut writer).and_then(|result| writer.flush().map(|()| result))
        };
        match self {
            Self::Stream(file) => write_to(&file),
            Self::File(path) => {
                // The program is about to end anyway, and a signal now would leave the draft behind.
                for &signal in ENDING_SIGNALS {
                    signal_hook::flag::register(signal, Arc::default())?;
                }
                let draft = NamedTempFile::new_in(folder_of(&path))?;
                let result = write_to(draft.as_file())?;
                Ok(draft.persist(path).map(|_| result)?)
            }
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
