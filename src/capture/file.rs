//! One capture file or stream, read block by block without copying its frames.

use std::fs::File;
use std::io::ErrorKind;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use super::block::{Block, Buffer, Parsed};
use super::error::{Error, Notes, Problem};
use super::foreign;
use super::input::{Input, Meter};
use super::pcap::Pcap;
use super::pcapng::Pcapng;
use super::records::{Records, Step};

enum Format {
    Pcap(Pcap),
    Pcapng(Pcapng),
}

/// A pcap or pcapng stream.
pub struct CaptureFile {
    name: String,
    input: Input,
    block_len: usize,
    format: Option<Format>,
    /// Bytes read that make no whole record yet, and their offset in the stream.
    rest: Buffer,
    offset: u64,
}

impl CaptureFile {
    pub fn new(name: String, input: Input, block_len: usize) -> Self {
        Self { name, input, block_len, format: None, rest: Buffer::default(), offset: 0 }
    }

    /// Opens a regular file.
    pub fn open(path: &Path, meter: Arc<Meter>, block_len: usize) -> Result<Self, Error> {
        let file = File::open(path).map_err(|error| Problem::Io(error).of(path.display()))?;
        Ok(Self::new(path.display().to_string(), Input::new(file, meter), block_len))
    }

    /// Moves the whole records at the front of `rest` into `block`.
    fn parse(&mut self, block: &mut Block, notes: &mut Notes) -> Result<(), Problem> {
        let bytes = self.rest.bytes();
        if self.format.is_none() {
            self.format = Pcap::recognise(bytes)
                .map(Format::Pcap)
                .or_else(|| Pcapng::recognise(bytes).map(Format::Pcapng));
        }
        let mut parsed = Parsed { len: 0, records: &mut block.records, links: Vec::new() };
        let result = match &mut self.format {
            Some(Format::Pcap(pcap)) => pcap.parse(bytes, &mut parsed),
            Some(Format::Pcapng(pcapng)) => pcapng.parse(bytes, &mut parsed),
            None if bytes.len() < foreign::SAMPLE => Ok(()),
            None => Err(foreign::identify(bytes)),
        };
        let Parsed { len, links, .. } = parsed;
        for (link, at) in links {
            notes.links.entry(link).or_insert_with(|| (self.name.clone(), self.offset + at as u64));
        }
        if len > 0 {
            mem::swap(&mut self.rest, &mut block.buffer);
            self.rest.append(&block.bytes()[len..]);
            self.offset += len as u64;
        }
        result
    }

    /// The bytes have run out. `early` says that the compressed stream lacks its end.
    fn end(&self, early: bool, notes: &mut Notes) -> Result<Step, Problem> {
        let (name, offset, rest) = (&self.name, self.offset, self.rest.bytes());
        if self.format.is_none() && !(early && rest.is_empty()) {
            return Err(foreign::identify(rest));
        } else if offset == 0 {
            return Err(Problem::Corrupt("the file ends inside its header".into()));
        } else if !rest.is_empty() {
            notes.warn(format!(
                "{name} is cut short: it ends inside its last record, at offset {offset}"
            ));
        } else if early {
            notes.warn(format!(
                "{name} is cut short: its compressed data ends early, at offset {offset}"
            ));
        }
        Ok(Step::End)
    }

    fn advance(&mut self, block: &mut Block, notes: &mut Notes) -> Result<Step, Problem> {
        match self.rest.read_from(&mut self.input, self.block_len) {
            Ok(0) => self.end(false, notes),
            Ok(_) => self.parse(block, notes).map(|()| Step::More),
            Err(error) => match (error.kind(), self.rest.bytes()) {
                (ErrorKind::UnexpectedEof, _) => self.end(true, notes),
                (ErrorKind::WouldBlock, []) => Ok(Step::Idle),
                (ErrorKind::WouldBlock, _) => Ok(Step::Stalled),
                _ if error.raw_os_error().is_some() => Err(Problem::Io(error)),
                _ => Err(Problem::Decompression(error)),
            },
        }
    }
}

impl Records for CaptureFile {
    fn read(&mut self, block: &mut Block, notes: &mut Notes) -> Step {
        block.clear();
        self.advance(block, notes).unwrap_or_else(|problem| {
            let error = problem.of(&self.name);
            notes.fail(if self.format.is_some() { error.at(self.offset) } else { error });
            Step::End
        })
    }
}
