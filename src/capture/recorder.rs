//! Saves live frames as pcapng.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use pcap_file::pcapng::blocks::block_common::{
    ENHANCED_PACKET_BLOCK, INTERFACE_DESCRIPTION_BLOCK, SECTION_HEADER_BLOCK,
};

use super::block::{Block, Content};
use super::error::{Error, Problem};
use super::pcapng::{BYTE_ORDER_MAGIC, OPTION_RESOLUTION};
use crate::limits::capture::SNAPLEN;

const VERSION_1_0: [u8; 4] = [1, 0, 0, 0];
const UNKNOWN_SECTION_LEN: [u8; 8] = [0xff; 8];
const OPTION_NAME: u16 = 2;
const NANOSECONDS: u8 = 9;

/// A pcapng file that is only ever appended to, whole records at a time, so that a kill leaves it readable.
pub struct Recorder {
    path: PathBuf,
    file: File,
    pending: Vec<u8>,
}

impl Recorder {
    /// Makes a new file that only its owner can read, because frames hold passwords.
    pub fn create(path: PathBuf, interface: &str, link: u16) -> Result<Self, Error> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.write(true).create_new(true).open(&path).map_err(|error| {
            let exists = error.kind() == io::ErrorKind::AlreadyExists;
            if exists { Problem::Exists } else { Problem::Write(error) }.of(path.display())
        })?;
        let mut recorder = Self { path, file, pending: Vec::new() };
        recorder.add(
            SECTION_HEADER_BLOCK,
            &[&BYTE_ORDER_MAGIC.to_le_bytes(), &VERSION_1_0, &UNKNOWN_SECTION_LEN],
        );
        let options = [
            option(OPTION_NAME, interface.as_bytes()),
            option(OPTION_RESOLUTION, &[NANOSECONDS]),
            option(0, &[]),
        ];
        let link = u32::from(link).to_le_bytes();
        recorder
            .add(INTERFACE_DESCRIPTION_BLOCK, &[&link, &SNAPLEN.to_le_bytes(), &options.concat()]);
        recorder.flush()?;
        Ok(recorder)
    }

    /// Appends the frames of `block`.
    pub fn write(&mut self, block: &Block) -> Result<(), Error> {
        for record in &block.records {
            if let Content::Frame { wire_len, .. } = record.content {
                let (frame, nanos) = (&block.bytes()[record.range.clone()], record.time.0);
                let head = [0, (nanos >> 32) as u32, nanos as u32, frame.len() as u32, wire_len]
                    .map(u32::to_le_bytes);
                self.add(ENHANCED_PACKET_BLOCK, &[head.as_flattened(), frame]);
            }
        }
        self.flush()
    }

    fn add(&mut self, block_type: u32, body: &[&[u8]]) {
        let body_len = body.iter().map(|part| part.len()).sum::<usize>().next_multiple_of(4);
        let len = (body_len as u32 + 12).to_le_bytes();
        self.pending.extend_from_slice([block_type.to_le_bytes(), len].as_flattened());
        body.iter().for_each(|part| self.pending.extend_from_slice(part));
        pad(&mut self.pending);
        self.pending.extend_from_slice(&len);
    }

    fn flush(&mut self) -> Result<(), Error> {
        let written = self.file.write_all(&self.pending);
        self.pending.clear();
        written.map_err(|error| Problem::Write(error).of(self.path.display()))
    }
}

fn option(code: u16, value: &[u8]) -> Vec<u8> {
    let mut option = [&code.to_le_bytes(), &(value.len() as u16).to_le_bytes(), value].concat();
    pad(&mut option);
    option
}

fn pad(bytes: &mut Vec<u8>) {
    bytes.resize(bytes.len().next_multiple_of(4), 0);
}
