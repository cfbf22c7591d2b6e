//! Reads a pipe on a thread of its own, so that a silent writer cannot block the caller.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Instant;
use std::{mem, thread};

use super::block::Buffer;
use super::input::Meter;
use crate::limits::capture::{BLOCKS_AHEAD, POLL, SMALL_BLOCK};

/// A reader that gives `WouldBlock` after a short wait.
pub struct Pipe {
    filled: Receiver<io::Result<Buffer>>,
    spent: SyncSender<Buffer>,
    current: Buffer,
    taken: usize,
    meter: Arc<Meter>,
}

impl Pipe {
    /// `open` runs on the thread too, because opening a named pipe waits for its writer.
    pub fn new<R: Read>(
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
        meter: Arc<Meter>,
    ) -> Self {
        let (fill, filled) = sync_channel(BLOCKS_AHEAD);
        let (spent, empty) = sync_channel(BLOCKS_AHEAD);
        thread::spawn(move || pump(open, &empty, &fill).or_else(|error| fill.send(Err(error))));
        Self { filled, spent, current: Buffer::default(), taken: 0, meter }
    }
}

fn pump<R: Read>(
    open: impl FnOnce() -> io::Result<R>,
    empty: &Receiver<Buffer>,
    fill: &SyncSender<io::Result<Buffer>>,
) -> io::Result<()> {
    let mut raw = open()?;
    loop {
        let mut buffer = empty.try_recv().unwrap_or_default();
        buffer.clear();
        if buffer.read_from(&mut raw, SMALL_BLOCK)? == 0 || fill.send(Ok(buffer)).is_err() {
            return Ok(());
        }
    }
}

impl Read for Pipe {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.taken == self.current.bytes().len() {
            let began = Instant::now();
            let received = self.filled.recv_timeout(POLL);
            self.meter.add_wait(began.elapsed());
            let next = match received {
                Ok(next) => next?,
                Err(RecvTimeoutError::Timeout) => return Err(io::ErrorKind::WouldBlock.into()),
                Err(RecvTimeoutError::Disconnected) => return Ok(0),
            };
            // If the thread has ended or has buffers enough, this one is simply freed.
            let _ = self.spent.try_send(mem::replace(&mut self.current, next));
            self.taken = 0;
        }
        let count = (&self.current.bytes()[self.taken..]).read(into)?;
        self.taken += count;
        Ok(count)
    }
}
