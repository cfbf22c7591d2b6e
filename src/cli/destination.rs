//! The file that `-o` names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::args::Input;
use crate::capture::privileges;
use crate::output::Destination;
use crate::pipeline::KeyLog;
use crate::pipeline::feed::Source;

/// Nothing for standard output. It fails now if the file cannot be written, or is one of the command's inputs.
pub fn open(output: &Path, input: &Input) -> Result<Option<Destination>> {
    if output == Path::new("-") {
        return Ok(None);
    }
    let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    ensure!(
        files(input).iter().all(|file| real(file) != real(output)),
        "{}: the command also uses it as a capture or a key log",
        cannot_write(output)
    );
    let loses_root = privileges::is_root() && input.captures().is_empty();
    let hold = |file: Destination| if loses_root { file.hold() } else { Ok(file) };
    Destination::open(output).and_then(hold).map(Some).with_context(|| cannot_write(output))
}

pub fn cannot_write(output: &Path) -> String {
    format!("cannot write {}", output.display())
}

/// The files that the analysis reads or writes.
fn files(input: &Input) -> Vec<PathBuf> {
    let mut files = match input.source() {
        Source::Interface(live) => Vec::from_iter(live.write),
        Source::Relay(relay) => Vec::from_iter(relay.write),
        _ => input.captures().to_vec(),
    };
    // The shell may have opened a capture as standard input.
    files
        .iter_mut()
        .filter(|path| cfg!(unix) && *path == Path::new("-"))
        .for_each(|path| *path = "/dev/stdin".into());
    files.extend(input.options().key_log.map(|(KeyLog::Named(path) | KeyLog::Ambient(path))| path));
    files
}
