//! Numbered files within a disk budget.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read};
use std::mem;
use std::path::{Path, PathBuf};

use super::file::{Frame, Interface, SavedFile};
use super::rotation::Rotation;
use crate::capture::error::{Error, Problem};
use crate::capture::writer::Pcapng;
use crate::limits::capture::RING_FILES;
use crate::model::Time;

pub struct Ring {
    names: Names,
    interface: Interface,
    rotation: Rotation,
    current: SavedFile,
    /// The time of its first frame.
    began: Option<Time>,
    /// The earlier files with their sizes, the oldest first.
    finished: VecDeque<(PathBuf, u64)>,
    finished_size: u64,
}

impl Ring {
    /// Takes over the files of earlier runs, and begins the next.
    pub fn open(
        path: &Path,
        interface: Interface,
        rotation: &Rotation,
        now: Time,
    ) -> Result<Self, Error> {
        let mut names = Names::after(path);
        let earlier =
            names.take_over().map_err(|error| Problem::Write(error).of(path.display()))?;
        let finished: VecDeque<_> =
            earlier.into_iter().filter_map(|path| own_size(&path).map(|it| (path, it))).collect();
        let mut ring = Self {
            current: names.create_next(&interface, now)?,
            names,
            interface,
            rotation: rotation.clone(),
            began: None,
            finished_size: finished.iter().map(|(_, size)| size).sum(),
            finished,
        };
        ring.flush().map(|()| ring)
    }

    pub fn push(&mut self, frame: Frame<'_>) -> Result<(), Error> {
        let Rotation { size, period, .. } = self.rotation;
        let is_full = self.current.size() + Pcapng::frame_size(frame.bytes.len()) > size;
        // The clock may also step back.
        let is_old = (self.began.zip(period))
            .is_some_and(|(began, period)| (frame.time - began).0.saturating_abs() >= period.0);
        if is_full || is_old {
            self.rotate(frame.time)?;
        }
        self.began.get_or_insert(frame.time);
        self.current.push(frame);
        if self.current.holds_much() { self.flush() } else { Ok(()) }
    }

    /// Begins a file for the frames from `time` on, unless the current one has none yet.
    pub fn rotate(&mut self, time: Time) -> Result<(), Error> {
        if self.began.take().is_some() {
            self.flush()?;
            let next = self.names.create_next(&self.interface, time)?;
            let full = mem::replace(&mut self.current, next);
            let size = full.size();
            self.finished_size += size;
            self.finished.push_back((full.path, size));
        }
        Ok(())
    }

    /// Deletes before it writes, so that the budget holds at every moment.
    pub fn flush(&mut self) -> Result<(), Error> {
        while (self.finished_size + self.current.size() > self.rotation.budget
            || self.finished.len() >= RING_FILES)
            && let Some((path, size)) = self.finished.pop_front()
        {
            self.finished_size -= size;
            // The user may have moved it away, or put something else in its place.
            if own_size(&path).is_some() {
                fs::remove_file(&path)
                    .map_err(|error| Problem::Delete(error).of(path.display()))?;
            }
        }
        self.current.flush()
    }
}

/// Names the files as Wireshark's own ring does, so that it lists them as a set: `site_00001_20250301142000.pcapng`.
struct Names {
    folder: PathBuf,
    stem: String,
    latest: u64,
}

impl Names {
    fn after(path: &Path) -> Self {
        let is_capture = path.extension().is_some_and(|it| it == "pcapng" || it == "pcap");
        let stem = if is_capture { path.file_stem() } else { path.file_name() };
        let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        Self {
            folder: folder.into(),
            stem: stem.unwrap_or_default().display().to_string(),
            latest: 0,
        }
    }

    /// The files that have such names, in the order of their numbers. New numbers go on from theirs.
    fn take_over(&mut self) -> io::Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            found.extend(self.number_of(&path).map(|number| (number, path)));
        }
        found.sort();
        self.latest = found.last().map_or(0, |&(number, _)| number.into());
        Ok(found.into_iter().map(|(_, path)| path).collect())
    }

    fn number_of(&self, path: &Path) -> Option<u32> {
        let rest = path.file_name()?.to_str()?.strip_prefix(&self.stem)?.strip_prefix('_')?;
        let (number, time) = rest.strip_suffix(".pcapng")?.split_once('_')?;
        time.parse::<u64>().and(number.parse()).ok()
    }

    fn create_next(&mut self, interface: &Interface, time: Time) -> Result<SavedFile, Error> {
        loop {
            self.latest += 1;
            let time = time.zoned().strftime("%Y%m%d%H%M%S").to_string();
            let path = self.folder.join(format!("{}_{:05}_{time}.pcapng", self.stem, self.latest));
            let signature = signature(&path);
            match SavedFile::create(path, interface, Some(&signature)) {
                Err(Error { problem: Problem::Exists, .. }) => {}
                result => return result,
            }
        }
    }
}

/// The comment at the start of a ring's file. It holds the name, so that a copy under another one is not the ring's.
fn signature(path: &Path) -> String {
    format!("Written by mqttscope as {}", path.file_name().unwrap_or_default().display())
}

/// The size of a file, if a ring wrote it.
fn own_size(path: &Path) -> Option<u64> {
    let size = path.symlink_metadata().ok().filter(fs::Metadata::is_file)?.len();
    let expected = Pcapng::new(Some(&signature(path))).bytes;
    let mut start = vec![0; expected.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).ok()?;
    (start == expected).then_some(size)
}
