//! The file that a page or a capture goes to. An earlier one stays as it is until the new one is whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use signal_hook::consts::signal;
use tempfile::{NamedTempFile, TempPath};

use crate::capture::privileges;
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
    /// A file that was opened with privileges. If it is new, it goes again unless it is written.
    Held(File, Option<TempPath>),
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

    /// Opens the file now, for a process that may not be allowed to when it is time to write.
    pub fn hold(self) -> io::Result<Self> {
        let Self::File(path) = self else { return Ok(self) };
        let (file, new) = if path.exists() {
            (File::options().write(true).open(&path)?, None)
        } else {
            let file = NamedTempFile::new_in(folder_of(&path))?.persist_noclobber(&path)?;
            privileges::hand_over(&file);
            (file, Some(TempPath::try_from_path(path)?))
        };
        #[cfg(unix)]
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        Ok(Self::Held(file, new))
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
                ignore_signals()?;
                let draft = NamedTempFile::new_in(folder_of(&path))?;
                let result = write_to(draft.as_file())?;
                Ok(draft.persist(path).map(|_| result)?)
            }
            Self::Held(mut file, new) => {
                ignore_signals()?;
                let mut draft = tempfile::tempfile()?;
                let result = write_to(&draft)?;
                draft.rewind()?;
                let len = io::copy(&mut draft, &mut file)?;
                file.set_len(len)?;
                new.map(TempPath::keep).transpose()?;
                Ok(result)
            }
        }
    }
}

/// The program is about to end anyway, and a signal now would leave the draft behind.
fn ignore_signals() -> io::Result<()> {
    ENDING_SIGNALS
        .iter()
        .try_for_each(|&it| signal_hook::flag::register(it, Arc::default()).map(drop))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
