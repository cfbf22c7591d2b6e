//! The file that a page goes to. An earlier page stays as it is until the new one is whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::limits::output::WRITE_BUFFER;

pub struct Destination {
    pub writer: BufWriter<File>,
    /// The draft that is being written, and the name that it will take.
    renaming: Option<(TempPath, PathBuf)>,
}

impl Destination {
    /// Fails now, and not after the analysis, if `path` cannot be written.
    pub fn open(path: &Path) -> io::Result<Self> {
        let buffered = |file| BufWriter::with_capacity(WRITE_BUFFER, file);
        // A device or a pipe must be written to, not replaced.
        if path.exists() && !path.is_file() || path.file_name().is_none() {
            return Ok(Self {
                writer: buffered(File::options().write(true).open(path)?),
                renaming: None,
            });
        }
        let path = if path.exists() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        let folder = path.parent().unwrap_or(&path);
        let (file, draft) =
            tempfile::Builder::new().make_in(folder, |draft| File::create_new(draft))?.into_parts();
        if let Ok(earlier) = path.metadata() {
            file.set_permissions(earlier.permissions())?;
        }
        Ok(Self { writer: buffered(file), renaming: Some((draft, path)) })
    }

    pub fn commit(mut self) -> io::Result<()> {
        self.writer.flush()?;
        drop(self.writer);
        self.renaming.map_or(Ok(()), |(draft, path)| Ok(draft.persist(path)?))
    }
}
