//! A TLS key log on disk, which may still be growing.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// Read at a time, so that a file given by mistake costs no memory.
const PIECE: u64 = 4 << 20;

/// Hands out a key log's lines as they appear.
pub struct KeyLogFile {
    reader: BufReader<File>,
    /// The start of a line whose end is not written yet.
    unfinished: Vec<u8>,
}

impl KeyLogFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { reader: BufReader::new(File::open(path)?), unfinished: Vec::new() })
    }

    /// More lines, or nothing for now. Unless the file `may_grow`, its last line needs no line ending.
    pub fn next_lines(&mut self, may_grow: bool) -> io::Result<Option<Vec<u8>>> {
        let mut lines = std::mem::take(&mut self.unfinished);
        self.reader.by_ref().take(PIECE).read_to_end(&mut lines)?;
        self.reader.by_ref().take(PIECE).read_until(b'\n', &mut lines)?;
        if may_grow && (lines.len() as u64) < PIECE {
            self.unfinished =
                lines.split_off(memchr::memrchr(b'\n', &lines).map_or(0, |end| end + 1));
        }
        Ok((!lines.is_empty()).then_some(lines))
    }
}
