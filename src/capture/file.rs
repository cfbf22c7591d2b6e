//! One capture file or stream, read block by block without copying its frames.

use std::fs::File;
use std::io::ErrorKind;
use std::mem;
use std::path::Path;
use std::sync::Arc;

use super::block::{Block, Buffer, Parsed};
use super::error::{Error, Notes, Problem};
use super::exported::{self, Exported};
use super::foreign;
use super::input::{Input, Meter};
use super::log::Log;
use super::pcap::Pcap;
use super::pcapng::Pcapng;
use super::records::{Records, Step};

enum Format {
    Pcap(Pcap),
    Pcapng(Pcapng),
    Log(Box<Log>),
}

/// A pcap or pcapng stream, or a log.
pub struct CaptureFile {
    name: String,
    input: Input,
    block_len: usize,
    format: Option<Format>,
    /// Once it has declared the link type of exported PDUs.
    exported: Option<Box<Exported>>,
    /// Its place among the files that are read together.
    pub place: u16,
    /// Bytes read that make no whole record yet, and their offset in the stream.
    rest: Buffer,
    offset: u64,
}

impl CaptureFile {
    pub fn new(name: String, input: Input, block_len: usize) -> Self {
        Self {
            name,
            input,
            block_len,
            format: None,
            exported: None,
            place: 0,
            rest: Buffer::default(),
            offset: 0,
        }
    }

    /// Opens a regular file.
    pub fn open(path: &Path, meter: Arc<Meter>, block_len: usize) -> Result<Self, Error> {
        let file = File::open(path).map_err(|error| Problem::Io(error).of(path.display()))?;
        Ok(Self::new(path.display().to_string(), Input::new(file, meter), block_len))
    }

    /// Moves the whole records at the front of `rest` into `block`. `is_all` says that no more bytes are at hand.
    fn parse(&mut self, is_all: bool, block: &mut Block, notes: &mut Notes) -> Result<(), Problem> {
        let bytes = self.rest.bytes();
        if self.format.is_none() {
            self.format = Pcap::recognise(bytes)
                .map(Format::Pcap)
                .or_else(|| Pcapng::recognise(bytes).map(Format::Pcapng));
        }
        if self.format.is_none() && (is_all || bytes.len() >= foreign::SAMPLE) {
            self.format = Log::recognise(bytes, self.place).map(|log| Format::Log(Box::new(log)));
        }
        let mut parsed = Parsed { len: 0, records: &mut block.records, links: Vec::new() };
        let result = match &mut self.format {
            Some(Format::Pcap(pcap)) => pcap.parse(bytes, &mut parsed),
            Some(Format::Pcapng(pcapng)) => pcapng.parse(bytes, &mut parsed),
            Some(Format::Log(log)) => {
                let result = log.read(bytes, &self.name, block, notes);
                self.offset += bytes.len() as u64;
                self.rest.clear();
                return result;
            }
            None if bytes.len() < foreign::SAMPLE => Ok(()),
            None => Err(foreign::identify(bytes)),
        };
        let Parsed { len, links, .. } = parsed;
        for (link, at) in links {
            if link == exported::LINK {
                self.exported.get_or_insert_default();
            }
            notes.links.entry(link).or_insert_with(|| (self.name.clone(), self.offset + at as u64));
        }
        if len > 0 {
            mem::swap(&mut self.rest, &mut block.buffer);
            self.rest.append(&block.bytes()[len..]);
            self.offset += len as u64;
        }
        self.exported.iter_mut().for_each(|exported| exported.convert(block));
        result
    }

    /// The writer has paused. A log's lines are not held back for more.
    fn pause(&mut self, block: &mut Block, notes: &mut Notes) -> Result<Step, Problem> {
        // The magic number of pcapng looks like empty lines.
        let has_line = self.rest.bytes().ends_with(b"\n") && self.rest.bytes().len() > 8;
        if self.format.is_none() && has_line {
            self.parse(true, block, notes)?;
        }
        if let Some(Format::Log(log)) = &mut self.format {
            log.pause(&self.name, block, notes);
        }
        Ok(match self.rest.bytes() {
            _ if !block.records.is_empty() => Step::More,
            [] => Step::Idle,
            _ => Step::Stalled,
        })
    }

    /// The bytes have run out. `early` says that the compressed stream lacks its end.
    fn end(&mut self, early: bool, block: &mut Block, notes: &mut Notes) -> Result<Step, Problem> {
        if self.format.is_none() {
            self.parse(true, block, notes)?;
        }
        if let Some(Format::Log(log)) = &mut self.format {
            log.finish(&self.name, block, notes)?;
        }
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
            Ok(0) => self.end(false, block, notes),
            Ok(_) => self.parse(false, block, notes).map(|()| Step::More),
            Err(error) => match error.kind() {
                ErrorKind::UnexpectedEof => self.end(true, block, notes),
                ErrorKind::WouldBlock => self.pause(block, notes),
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
            let has_offsets = matches!(self.format, Some(Format::Pcap(_) | Format::Pcapng(_)));
            notes.fail(if has_offsets { error.at(self.offset) } else { error });
            Step::End
        })
    }
}
