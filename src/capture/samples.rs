//! Capture files built for tests.

use std::io::Write;

use super::pcapng::{BYTE_ORDER_MAGIC, SECRETS_BLOCK, TLS_KEY_LOG};

/// Writes the parts of capture files in one byte order.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    Little,
    Big,
}

impl Order {
    pub fn bytes<const N: usize>(self, mut big_endian: [u8; N]) -> [u8; N] {
        if matches!(self, Self::Little) {
            big_endian.reverse();
        }
        big_endian
    }

    pub fn words(self, words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| self.bytes(word.to_be_bytes())).collect()
    }

    pub fn halves(self, first: u16, second: u16) -> Vec<u8> {
        [first, second].map(|half| self.bytes(half.to_be_bytes())).concat()
    }

    pub fn pcap_header(self, magic: u32, link: u32) -> Vec<u8> {
        [self.words(&[magic]), self.halves(2, 4), self.words(&[0, 0, 0, link])].concat()
    }

    pub fn pcap_record(self, seconds: u32, fraction: u32, frame: &[u8]) -> Vec<u8> {
        [&self.words(&[seconds, fraction, frame.len() as u32, frame.len() as u32]), frame].concat()
    }

    pub fn block(self, block_type: u32, body: &[&[u8]]) -> Vec<u8> {
        let body = padded(body.concat());
        let len = body.len() as u32 + 12;
        [self.words(&[block_type, len]), body, self.words(&[len])].concat()
    }

    pub fn section(self) -> Vec<u8> {
        self.block(0x0a0d_0d0a, &[&self.words(&[BYTE_ORDER_MAGIC]), &self.halves(1, 0), &[0xff; 8]])
    }

    pub fn interface(self, link: u16, options: &[(u16, &[u8])]) -> Vec<u8> {
        let option = |&(code, value): &(u16, &[u8])| {
            padded([&self.halves(code, value.len() as u16), value].concat())
        };
        self.block(
            1,
            &[&self.halves(link, 0), &[0; 4], &options.iter().flat_map(option).collect::<Vec<_>>()],
        )
    }

    pub fn packet(self, interface: u32, ticks: u64, frame: &[u8]) -> Vec<u8> {
        let len = frame.len() as u32;
        self.block(
            6,
            &[&self.words(&[interface, (ticks >> 32) as u32, ticks as u32, len, len]), frame],
        )
    }

    pub fn key_log(self, lines: &[u8]) -> Vec<u8> {
        self.block(SECRETS_BLOCK, &[&self.words(&[TLS_KEY_LOG, lines.len() as u32]), lines])
    }
}

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

/// A pcap file of frames, each with its time in seconds.
pub fn pcap(link: u32, frames: impl IntoIterator<Item = (u32, Vec<u8>)>) -> Vec<u8> {
    let records = frames
        .into_iter()
        .flat_map(|(seconds, frame)| Order::Little.pcap_record(seconds, 0, &frame));
    Order::Little.pcap_header(0xa1b2_c3d4, link).into_iter().chain(records).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
