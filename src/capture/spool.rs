//! A queue of records that wait for the analysis. All but the newest are kept in a temporary file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem;
use std::ops::Range;

use tempfile::NamedTempFile;

use super::block::{Block, Content};
use crate::limits::capture::BLOCK;
use crate::model::Time;

/// Each record is stored behind its time, length, length on the wire, link type, interface and kind.
const HEADER: usize = 8 + 4 + 4 + 2 + 2 + 1;
const FRAME: u8 = 0;
const EVENT: u8 = 1;
const KEY_LOG: u8 = 2;
/// Its number takes the place of the length on the wire, the link type and the interface.
const NUMBER: u8 = 3;

/// Records, first in and first out.
pub struct Spool {
    /// The most that the file may hold. It is used as a ring.
    capacity: u64,
    file: Option<File>,
    /// Where the chunks are in the file, the oldest first.
    stored: VecDeque<Range<u64>>,
    /// The newest records, until they fill a chunk and the file has room for it.
    newest: Vec<u8>,
    oldest: Vec<u8>,
}

impl Spool {
    pub fn new(capacity: u64) -> Self {
        let (stored, newest, oldest) = Default::default();
        Self { capacity, file: None, stored, newest, oldest }
    }

    pub fn is_empty(&self) -> bool {
        self.stored.is_empty() && self.newest.is_empty()
    }

    /// Appends the records of `block`. Call [`Spool::make_room`] first, to keep memory bounded.
    pub fn push(&mut self, block: &Block) {
        for record in &block.records {
            let bytes = &block.bytes()[record.range.clone()];
            let (kind, link, interface, wire_len) = match record.content {
                Content::Frame { link, interface, wire_len } => (FRAME, link, interface, wire_len),
                Content::Event => (EVENT, 0, 0, 0),
                Content::KeyLog => (KEY_LOG, 0, 0, 0),
                Content::Number(n) => (NUMBER, (n >> 32) as u16, (n >> 48) as u16, n as u32),
            };
            for part in [
                &record.time.0.to_ne_bytes()[..],
                &(bytes.len() as u32).to_ne_bytes(),
                &wire_len.to_ne_bytes(),
                &link.to_ne_bytes(),
                &interface.to_ne_bytes(),
                &[kind],
                bytes,
            ] {
                self.newest.extend_from_slice(part);
            }
        }
    }

    /// Moves a full chunk from memory to the file. Nothing is lost if that fails.
    pub fn make_room(&mut self) -> io::Result<()> {
        if self.newest.len() < BLOCK {
            return Ok(());
        }
        let place = self.free_place(self.newest.len() as u64).ok_or_else(|| {
            io::Error::other(format!("it is limited to {} MB", self.capacity >> 20))
        })?;
        let file = match &mut self.file {
            Some(file) => file,
            // Frames hold passwords. This file is its owner's alone, and has no name from here on.
            none => none.insert(NamedTempFile::new()?.into_file()),
        };
        file.seek(SeekFrom::Start(place.start))?;
        file.write_all(&self.newest)?;
        self.stored.push_back(place);
        self.newest.clear();
        Ok(())
    }

    fn free_place(&self, len: u64) -> Option<Range<u64>> {
        let (start, limit) = match self.stored.front().zip(self.stored.back()) {
            None => (0, self.capacity),
            Some((oldest, newest)) if newest.end <= oldest.start => (newest.end, oldest.start),
            Some((oldest, _)) if len <= oldest.start => (0, oldest.start),
            Some((_, newest)) => (newest.end, self.capacity),
        };
        let place = start..start + len;
        (place.end <= limit).then_some(place)
    }

    /// Replaces the contents of `block` with the oldest records.
    pub fn pop(&mut self, block: &mut Block) -> io::Result<()> {
        block.clear();
        self.oldest.clear();
        match self.stored.pop_front().zip(self.file.as_mut()) {
            Some((place, file)) => {
                self.oldest.resize((place.end - place.start) as usize, 0);
                file.seek(SeekFrom::Start(place.start))?;
                file.read_exact(&mut self.oldest)?;
            }
            None => mem::swap(&mut self.oldest, &mut self.newest),
        }
        if self.stored.is_empty() {
            self.file = None;
        }
        let mut rest = &self.oldest[..];
        while let Some((time, content, bytes)) = next_record(&mut rest) {
            block.push(time, content, bytes);
        }
        Ok(())
    }
}

fn next_record<'a>(rest: &mut &'a [u8]) -> Option<(Time, Content, &'a [u8])> {
    let header = rest.split_off(..HEADER)?;
    let time = Time(i64::from_ne_bytes(*header.first_chunk()?));
    let len = u32::from_ne_bytes(*header[8..].first_chunk()?);
    let wire_len = u32::from_ne_bytes(*header[12..].first_chunk()?);
    let link = u16::from_ne_bytes(*header[16..].first_chunk()?);
    let interface = u16::from_ne_bytes(*header[18..].first_chunk()?);
    let content = match header[20] {
        FRAME => Content::Frame { wire_len, link, interface },
        EVENT => Content::Event,
        NUMBER => Content::Number(
            u64::from(interface) << 48 | u64::from(link) << 32 | u64::from(wire_len),
        ),
        _ => Content::KeyLog,
    };
    Some((time, content, rest.split_off(..len as usize)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: usize = 6 * BLOCK;

    #[test]
    fn records_come_back_in_order_through_a_file_of_bounded_size() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut spool, mut block) = (Spool::new(CAPACITY as u64), Block::default());
        let (mut expected, mut refusals) = (VecDeque::new(), 0);
        for step in 0..2000 {
            let has_room = spool.make_room().is_ok();
            refusals += usize::from(!has_room);
            if has_room && step < 1900 && random.u8(..12) > 0 {
                let frame = Content::Frame { link: 1, interface: 2, wire_len: random.u32(..) };
                let content =
                    [frame, Content::Event, Content::KeyLog, Content::Number(random.u64(..))]
                        [random.usize(..4)];
                let bytes = vec![random.u8(..); random.usize(..BLOCK / 4)];
                block.clear();
                block.push(Time(step), content, &bytes);
                spool.push(&block);
                expected.push_back((Time(step), content, bytes));
            } else {
                spool.pop(&mut block).unwrap();
                for record in &block.records {
                    let bytes = block.bytes()[record.range.clone()].to_vec();
                    assert!(expected.pop_front() == Some((record.time, record.content, bytes)));
                }
            }
            let size = spool.file.as_ref().map_or(0, |file| file.metadata().unwrap().len());
            assert!(size <= CAPACITY as u64);
        }
        assert!(refusals > 0 && spool.is_empty() && expected.is_empty());
    }

    #[cfg(unix)]
    #[test]
    fn the_file_is_private_and_has_no_name() {
        use std::os::unix::fs::MetadataExt;

        let (mut spool, mut block) = (Spool::new(CAPACITY as u64), Block::default());
        block.push(Time(0), Content::KeyLog, &vec![0; BLOCK]);
        spool.push(&block);
        spool.make_room().unwrap();
        let metadata = spool.file.unwrap().metadata().unwrap();
        assert_eq!((metadata.mode() & 0o777, metadata.nlink()), (0o600, 0));
    }
}
