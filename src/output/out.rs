//! Buffered output. A failed write is kept until someone can act on it.

use std::io::{self, Write};

use super::worker::Worker;
use crate::limits::output::{BUFFERS_BEHIND, WRITE_BUFFER};

/// Bytes that can be appended to.
pub trait Buffer {
    fn bytes(&mut self) -> &mut Vec<u8>;

    /// Allows the bytes so far to be written out.
    fn spill(&mut self) {}
}

impl Buffer for Vec<u8> {
    fn bytes(&mut self) -> &mut Vec<u8> {
        self
    }
}

impl Buffer for Out {
    fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    fn spill(&mut self) {
        Out::spill(self);
    }
}

/// Where a command prints.
pub struct Out {
    /// Append here, then call [`Out::spill`].
    pub buffer: Vec<u8>,
    writer: Worker<Vec<u8>>,
}

impl Out {
    pub fn new(mut writer: impl Write + Send + 'static) -> Self {
        let write = move |buffer: &mut Vec<u8>| {
            let written = writer.write_all(buffer).and_then(|()| writer.flush());
            buffer.clear();
            written
        };
        Self { buffer: Vec::new(), writer: Worker::spawn(BUFFERS_BEHIND, write) }
    }

    /// Writes the buffer out if it is full.
    #[inline]
    pub fn spill(&mut self) {
        if self.buffer.len() >= WRITE_BUFFER {
            self.writer.swap(&mut self.buffer);
        }
    }

    /// Appends text that is already safe to show.
    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        self.buffer.extend_from_slice(text.as_ref());
        self.spill();
    }

    /// The first write that failed since the last call.
    pub fn check(&mut self) -> io::Result<()> {
        self.writer.check()
    }

    /// Between batches: flushes if the source is live, and returns any write that failed.
    pub fn pause(&mut self, live: bool) -> io::Result<()> {
        if live { self.flush() } else { self.check() }
    }

    /// Writes everything out, and tells of any write that failed.
    pub fn flush(&mut self) -> io::Result<()> {
        if !self.buffer.is_empty() {
            self.writer.swap(&mut self.buffer);
        }
        self.writer.finish()
    }
}
