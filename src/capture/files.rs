//! Opens what the user named as one source of records.

use std::fs::{self, File};
use std::io::{self, Cursor, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::block::{Block, Content};
use super::error::{Error, Notes, Problem};
use super::file::CaptureFile;
use super::input::{Input, Meter};
use super::merge::{Merge, Waiting};
use super::pipe::Pipe;
use super::records::{Records, Step};
use crate::limits::capture::{BLOCK, PEEK};
use crate::model::Time;

const STANDARD_INPUT: &str = "standard input";

/// Files or pipes, ready to read.
pub struct Opened {
    pub records: Box<dyn Records>,
    /// The sum of the files' sizes. A pipe has none.
    pub total_bytes: Option<u64>,
}

/// A capture in memory.
pub fn from_bytes(bytes: Vec<u8>, meter: &Arc<Meter>) -> Opened {
    let total_bytes = Some(bytes.len() as u64);
    let input = Input::new(Cursor::new(bytes), meter.clone());
    Opened { records: Box::new(CaptureFile::new("the capture".into(), input, BLOCK)), total_bytes }
}

/// Files and pipes as one capture. Fails only if none can be read; other failures go to `notes`.
pub fn from_paths(
    mut paths: Vec<PathBuf>,
    meter: &Arc<Meter>,
    notes: &mut Notes,
) -> Result<Opened, Error> {
    paths.sort();
    paths.dedup();
    let (mut files, mut pipes, mut failures, mut size) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for path in paths {
        match examine(path, meter) {
            Ok(Found::File(file, len)) => {
                files.push(file);
                size += len;
            }
            Ok(Found::Pipe(pipe)) => pipes.push(pipe),
            Err(error) => failures.push(error),
        }
    }
    if files.is_empty() && pipes.is_empty() && !failures.is_empty() {
        return Err(failures.swap_remove(0));
    }
    for error in failures {
        match error.problem {
            // The newest file of a ring buffer is empty until its first flush.
            Problem::Empty => notes.warn(error),
            _ => notes.fail(error),
        }
    }
    let total_bytes = pipes.is_empty().then_some(size);
    let records: Box<dyn Records> = match (&files[..], pipes.len()) {
        ([only], 0) => Box::new(CaptureFile::open(&only.path, meter.clone(), BLOCK)?),
        ([], 1) => Box::new(pipes.swap_remove(0)),
        _ => Box::new(Merge::new(files, pipes, meter.clone())),
    };
    Ok(Opened { records, total_bytes })
}

enum Found {
    /// A file and its size.
    File(Waiting, u64),
    Pipe(CaptureFile),
}

fn examine(path: PathBuf, meter: &Arc<Meter>) -> Result<Found, Error> {
    let piped = |name, pipe| {
        Ok(Found::Pipe(CaptureFile::new(name, Input::new(pipe, meter.clone()), BLOCK)))
    };
    if path == Path::new("-") {
        if io::stdin().is_terminal() {
            return Err(Problem::Terminal.of(STANDARD_INPUT));
        }
        return piped(STANDARD_INPUT.into(), Pipe::new(|| Ok(io::stdin()), meter.clone()));
    }
    let metadata = fs::metadata(&path).map_err(|error| Problem::Io(error).of(path.display()))?;
    if metadata.is_dir() {
        Err(Problem::Directory.of(path.display()))
    } else if metadata.is_file() {
        Ok(Found::File(Waiting { begins: first_time(&path)?, path }, metadata.len()))
    } else {
        piped(path.display().to_string(), Pipe::new(|| File::open(path), meter.clone()))
    }
}

/// The time of a file's first frame. One without frames may still hold keys, so it comes before all others.
fn first_time(path: &Path) -> Result<Time, Error> {
    let mut file = CaptureFile::open(path, Arc::default(), PEEK)?;
    let (mut block, mut notes) = (Block::default(), Notes::default());
    loop {
        let step = file.read(&mut block, &mut notes);
        if let Some(frame) =
            block.records.iter().find(|record| matches!(record.content, Content::Frame { .. }))
        {
            return Ok(frame.time);
        } else if step == Step::End {
            return notes.error.map_or(Ok(Time(i64::MIN)), Err);
        }
    }
}
