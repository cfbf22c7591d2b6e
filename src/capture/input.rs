//! The bytes of a capture: counted, and decompressed if they begin as gzip or zstd.

use std::io::{self, BufReader, Cursor, Read};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use flate2::bufread::MultiGzDecoder;

use crate::limits::capture::ZSTD_WINDOW_LOG;

const MAGIC_LEN: usize = 4;

/// What the raw inputs have given, and how long they made us wait.
#[derive(Default)]
pub struct Meter {
    bytes: AtomicU64,
    waited_micros: AtomicU64,
}

impl Meter {
    /// Bytes read, before decompression.
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    /// Time spent waiting on pipes since the first byte. The wait before it is only an ssh login or a start-up.
    pub fn waited(&self) -> Duration {
        Duration::from_micros(self.waited_micros.load(Relaxed))
    }

    pub(super) fn add_wait(&self, wait: Duration) {
        if self.bytes() > 0 {
            self.waited_micros.fetch_add(wait.as_micros() as u64, Relaxed);
        }
    }
}

struct Metered<R>(R, Arc<Meter>);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.bytes.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

/// A reader that chooses its decompressor at the first read. `WouldBlock` may be retried at any point.
pub struct Input {
    reader: Box<dyn Read + Send>,
    /// The first bytes, until there are enough to choose by.
    magic: Option<Vec<u8>>,
}

impl Input {
    pub fn new(raw: impl Read + Send + 'static, meter: Arc<Meter>) -> Self {
        Self { reader: Box::new(Metered(raw, meter)), magic: Some(Vec::new()) }
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(magic) = &mut self.magic {
            (&mut self.reader).take((MAGIC_LEN - magic.len()) as u64).read_to_end(magic)?;
            let raw = mem::replace(&mut self.reader, Box::new(io::empty()));
            self.reader = decompressed(mem::take(magic), raw, buffer.len())?;
            self.magic = None;
        }
        self.reader.read(buffer)
    }
}

fn decompressed(
    magic: Vec<u8>,
    rest: Box<dyn Read + Send>,
    block: usize,
) -> io::Result<Box<dyn Read + Send>> {
    let whole = Cursor::new(magic.clone()).chain(rest);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(BufReader::with_capacity(block, whole))),
        // The second pattern is zstd's skippable frame, with which pzstd's files begin.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            let mut decoder = zstd::Decoder::with_buffer(BufReader::with_capacity(block, whole))?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
        _ => Box::new(whole),
    })
}
