//! Saves live frames as pcapng: in one file, or in a ring of files within a disk budget.

mod file;
mod history;
mod ring;
mod rotation;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

pub use self::file::Interface;
use self::file::{Frame, SavedFile};
use self::history::History;
use self::ring::Ring;
pub use self::rotation::{Marks, Rotation};
use super::block::{Block, Content};
use super::error::{Error, Notes};
use crate::model::Time;

pub enum Recorder {
    File(SavedFile),
    Ring(Ring),
    /// Only the frames around the marked times.
    Marked(Ring, History),
}

impl Recorder {
    /// Makes the one file `path`, which must be new.
    pub fn file(path: PathBuf, interface: &Interface) -> Result<Self, Error> {
        let mut file = SavedFile::create(path, interface, None)?;
        file.flush().map(|()| Self::File(file))
    }

    /// Goes on with the ring of files that are named after `path`, or begins it.
    pub fn ring(
        path: PathBuf,
        interface: Interface,
        rotation: Rotation,
        now: Time,
    ) -> Result<Self, Error> {
        let ring = Ring::open(&path, interface, &rotation, now)?;
        Ok(match rotation.only_around {
            Some(marks) => Self::Marked(ring, History::new(marks)),
            None => Self::Ring(ring),
        })
    }

    /// Takes the frames of `block`. Those that are to be saved are on disk when it returns.
    pub fn write(&mut self, block: &Block, notes: &mut Notes) -> Result<(), Error> {
        let mut frames = block.records.iter().filter_map(|record| {
            let Content::Frame { wire_len, .. } = record.content else { return None };
            Some(Frame { time: record.time, wire_len, bytes: &block.bytes()[record.range.clone()] })
        });
        match self {
            Self::File(file) => {
                frames.for_each(|frame| file.push(frame));
                file.flush()
            }
            Self::Ring(ring) => {
                frames.try_for_each(|frame| ring.push(frame))?;
                ring.flush()
            }
            Self::Marked(ring, history) => {
                history.save_marked(ring, notes)?;
                frames.try_for_each(|frame| history.push(frame, ring))?;
                ring.flush()
            }
        }
    }
}
