//! A run of records and the bytes that they point into.

use std::io::{self, Read};
use std::ops::Range;

use crate::limits::capture::FRAME;
use crate::model::Time;

/// What a record is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// A frame from the network.
    Frame {
        /// The link type, as capture files number them.
        link: u16,
        /// The interface's number in its file.
        interface: u16,
        /// The length on the wire.
        wire_len: u32,
    },
    /// Not traffic, but Wireshark gives it a frame number: a log entry or a vendor's block.
    Event,
    /// Lines of a TLS key log.
    KeyLog,
    /// The number of the next frame, where counting does not give it: its line in a log.
    Number(u64),
}

/// One record of a capture.
#[derive(Clone, Debug)]
pub struct Record {
    /// A record with no time of its own has that of the one before it.
    pub time: Time,
    pub content: Content,
    /// Where it lies in the block's bytes.
    pub range: Range<usize>,
}

/// Records, in a buffer that is used again and again.
#[derive(Default)]
pub struct Block {
    pub(super) buffer: Buffer,
    pub records: Vec<Record>,
}

impl Block {
    /// The bytes that the records' ranges refer to.
    pub fn bytes(&self) -> &[u8] {
        self.buffer.bytes()
    }

    pub fn clear(&mut self) {
        self.buffer.clear();
        self.records.clear();
    }

    /// Copies a record in.
    pub(super) fn push(&mut self, time: Time, content: Content, bytes: &[u8]) {
        let start = self.buffer.len;
        self.buffer.append(bytes);
        self.records.push(Record { time, content, range: start..self.buffer.len });
    }

    /// Adds a record of `len` bytes, and gives `room` bytes to write it in.
    pub(super) fn push_blank(
        &mut self,
        time: Time,
        content: Content,
        room: usize,
        len: usize,
    ) -> &mut [u8] {
        let start = self.buffer.len;
        self.records.push(Record { time, content, range: start..start + len });
        self.buffer.spare(room);
        self.buffer.len += len;
        &mut self.buffer.room[start..start + room]
    }

    /// Gives one number to all the frames from the record at `first` on.
    pub(super) fn number_from(&mut self, first: usize, number: u64) {
        for at in (first..self.records.len()).rev() {
            let time = self.records[at].time;
            self.records.insert(at, Record { time, content: Content::Number(number), range: 0..0 });
        }
    }
}

/// What a format's parser fills in as it walks over some bytes.
pub struct Parsed<'a> {
    /// How many of the bytes are dealt with. After an error, this is where the bad record begins.
    pub len: usize,
    pub records: &'a mut Vec<Record>,
    /// Link types declared, and where in the bytes.
    pub links: Vec<(u16, usize)>,
}

/// Bytes with initialised room behind them, so that reading into it never clears memory first.
#[derive(Default)]
pub(super) struct Buffer {
    room: Vec<u8>,
    len: usize,
}

impl Buffer {
    pub fn bytes(&self) -> &[u8] {
        &self.room[..self.len]
    }

    pub fn clear(&mut self) {
        self.len = 0;
        // Free the room that a huge record took, or every buffer would grow to that size in time.
        if self.room.len() > FRAME {
            self.room = Vec::new();
        }
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.spare(bytes.len()).copy_from_slice(bytes);
        self.len += bytes.len();
    }

    /// Appends what one read of up to `count` bytes gives.
    pub fn read_from(&mut self, input: &mut impl Read, count: usize) -> io::Result<usize> {
        let count = loop {
            match input.read(self.spare(count)) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.len += count;
        Ok(count)
    }

    fn spare(&mut self, count: usize) -> &mut [u8] {
        let end = self.len + count;
        if self.room.is_empty() {
            // Fresh zeroed pages cost nothing until touched, which a small file never does.
            self.room = vec![0; end];
        } else if self.room.len() < end {
            self.room.resize(end, 0);
        }
        &mut self.room[self.len..end]
    }
}
