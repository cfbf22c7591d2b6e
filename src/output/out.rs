//! Buffered output. A failed write is kept until someone can act on it.

use std::io::{self, Write};

use crate::limits::output::WRITE_BUFFER;

/// Where a command prints.
pub struct Out {
    /// Append here, then call [`Out::spill`].
    pub buffer: Vec<u8>,
    writer: Box<dyn Write>,
    failure: Option<io::Error>,
}

impl Out {
    pub fn new(writer: impl Write + 'static) -> Self {
        Self { buffer: Vec::new(), writer: Box::new(writer), failure: None }
    }

    /// Writes the buffer out if it is full.
    #[inline]
    pub fn spill(&mut self) {
        if self.buffer.len() >= WRITE_BUFFER {
            self.drain();
        }
    }

    /// Appends text that is already safe to show.
    pub fn push(&mut self, text: impl AsRef<[u8]>) {
        self.buffer.extend_from_slice(text.as_ref());
        self.spill();
    }

    /// The first write that failed since the last call.
    pub fn check(&mut self) -> io::Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    /// Between batches: shows everything to someone who is watching, and tells of any write that failed.
    pub fn pause(&mut self, live: bool) -> io::Result<()> {
        if live { self.flush() } else { self.check() }
    }

    /// Writes everything out, and tells of any write that failed.
    pub fn flush(&mut self) -> io::Result<()> {
        self.drain();
        self.check().and_then(|()| self.writer.flush())
    }

    fn drain(&mut self) {
        if self.failure.is_none() {
            self.failure = self.writer.write_all(&self.buffer).err();
        }
        self.buffer.clear();
    }
}
