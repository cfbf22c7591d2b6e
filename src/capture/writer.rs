//! Encodes pcapng blocks.

use pcap_file::pcapng::blocks::block_common::{
    ENHANCED_PACKET_BLOCK, INTERFACE_DESCRIPTION_BLOCK, SECTION_HEADER_BLOCK,
};

use super::pcapng::{BYTE_ORDER_MAGIC, OPTION_RESOLUTION, SECRETS_BLOCK, TLS_KEY_LOG};
use crate::model::Time;

const VERSION_1_0: [u8; 4] = [1, 0, 0, 0];
const UNKNOWN_SECTION_LEN: [u8; 8] = [0xff; 8];
const END_OF_OPTIONS: u16 = 0;
const OPTION_COMMENT: u16 = 1;
const OPTION_NAME: u16 = 2;
const NANOSECONDS: u8 = 9;
const FRAME_OVERHEAD: u64 = 32;

/// Whole blocks, which its owner writes out and clears.
pub struct Pcapng {
    pub bytes: Vec<u8>,
}

impl Pcapng {
    /// The start of a file.
    pub fn new(comment: Option<&str>) -> Self {
        let mut file = Self { bytes: Vec::new() };
        let body = [&BYTE_ORDER_MAGIC.to_le_bytes()[..], &VERSION_1_0, &UNKNOWN_SECTION_LEN];
        file.add(SECTION_HEADER_BLOCK, &body, comment.map(|it| (OPTION_COMMENT, it.as_bytes())));
        file
    }

    /// Declares the next interface. They are numbered from 0, and a `snap_length` of 0 is no limit.
    pub fn interface(&mut self, link: u16, snap_length: u32, name: Option<&str>) {
        let head = [link.into(), snap_length].map(u32::to_le_bytes);
        let name = name.map(|name| (OPTION_NAME, name.as_bytes()));
        let options = name.into_iter().chain([(OPTION_RESOLUTION, &[NANOSECONDS][..])]);
        self.add(INTERFACE_DESCRIPTION_BLOCK, &[head.as_flattened()], options);
    }

    /// What a frame of `len` bytes takes, without comments.
    pub const fn frame_size(len: usize) -> u64 {
        FRAME_OVERHEAD + len.next_multiple_of(4) as u64
    }

    pub fn frame(
        &mut self,
        interface: u32,
        time: Time,
        wire_len: u32,
        bytes: &[u8],
        comments: &[String],
    ) {
        let head = [interface, (time.0 >> 32) as u32, time.0 as u32, bytes.len() as u32, wire_len]
            .map(u32::to_le_bytes);
        let options = comments.iter().map(|text| {
            (OPTION_COMMENT, &text.as_bytes()[..text.floor_char_boundary(u16::MAX.into())])
        });
        self.add(ENHANCED_PACKET_BLOCK, &[head.as_flattened(), bytes], options);
    }

    /// Adds lines of a TLS key log.
    pub fn key_log(&mut self, lines: &str) {
        let head = [TLS_KEY_LOG, lines.len() as u32].map(u32::to_le_bytes);
        self.add(SECRETS_BLOCK, &[head.as_flattened(), lines.as_bytes()], []);
    }

    fn add<'a>(
        &mut self,
        block_type: u32,
        body: &[&[u8]],
        options: impl IntoIterator<Item = (u16, &'a [u8])>,
    ) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice([block_type, 0].map(u32::to_le_bytes).as_flattened());
        body.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.pad();
        let before_options = self.bytes.len();
        options.into_iter().for_each(|(code, value)| self.option(code, value));
        if self.bytes.len() > before_options {
            self.option(END_OF_OPTIONS, &[]);
        }
        let len = ((self.bytes.len() - start + 4) as u32).to_le_bytes();
        self.bytes[start + 4..start + 8].copy_from_slice(&len);
        self.bytes.extend_from_slice(&len);
    }

    fn option(&mut self, code: u16, value: &[u8]) {
        self.bytes
            .extend_from_slice([code, value.len() as u16].map(u16::to_le_bytes).as_flattened());
        self.bytes.extend_from_slice(value);
        self.pad();
    }

    fn pad(&mut self) {
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
    }
}
