//! The pcap format.

use pcap_file::pcap::{PcapParseError, PcapParser, PcapTsResolution};

use super::block::{Content, Parsed, Record};
use super::error::Problem;
use crate::limits::capture::FRAME;
use crate::model::Time;

const FILE_HEADER: usize = 24;
const LINK_FIELD: usize = 20;
const RECORD_HEADER: usize = 16;

const MICROSECONDS: u32 = 0xa1b2_c3d4;
const NANOSECONDS: u32 = 0xa1b2_3c4d;
/// The variant that FRITZ!Box routers write. Its record headers are longer.
const MODIFIED: u32 = 0xa1b2_cd34;
const MODIFIED_EXTRA: usize = 8;

/// A pcap stream, which may be several files joined with `cat`.
pub struct Pcap {
    header: Option<Header>,
}

struct Header {
    parser: PcapParser,
    link: u16,
    nanos_per_tick: i64,
    /// Bytes between a record's usual header and its frame.
    extra: usize,
}

/// The magic number at the front of `bytes`, and whether it is big-endian.
fn magic(bytes: &[u8]) -> Option<(u32, bool)> {
    let first = *bytes.first_chunk()?;
    [(u32::from_be_bytes(first), true), (u32::from_le_bytes(first), false)]
        .into_iter()
        .find(|(magic, _)| [MICROSECONDS, NANOSECONDS, MODIFIED].contains(magic))
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut header: [u8; FILE_HEADER] = *bytes.first_chunk()?;
        let (magic, big_endian) = magic(bytes)?;
        if magic == MODIFIED {
            let usual =
                if big_endian { MICROSECONDS.to_be_bytes() } else { MICROSECONDS.to_le_bytes() };
            header[..4].copy_from_slice(&usual);
        }
        let (_, parser) = PcapParser::new(&header).ok()?;
        Some(Self {
            // The upper bits describe the frame check sequence.
            link: u32::from(parser.header().datalink) as u16,
            nanos_per_tick: match parser.header().ts_resolution {
                PcapTsResolution::MicroSecond => 1000,
                PcapTsResolution::NanoSecond => 1,
            },
            extra: if magic == MODIFIED { MODIFIED_EXTRA } else { 0 },
            parser,
        })
    }

    /// Parses records until the bytes run out, or another file's header begins, which gives `true`.
    fn parse_records(&self, bytes: &[u8], parsed: &mut Parsed<'_>) -> Result<bool, Problem> {
        loop {
            let rest = &bytes[parsed.len..];
            let packet = match self.parser.next_raw_packet(rest) {
                Ok((_, packet)) if packet.data.len() <= FRAME => packet,
                Ok((_, packet)) => return Err(too_long(packet.data.len())),
                Err(PcapParseError::IncompleteBuffer(len, _)) if len > FRAME => {
                    return Err(too_long(len));
                }
                Err(_) => return Ok(false),
            };
            if packet.incl_len == 0 && packet.orig_len == 0 {
                if magic(rest).is_some() {
                    return Ok(true);
                } else if packet.ts_sec == 0 && packet.ts_frac == 0 {
                    return Err(Problem::Corrupt(
                        "it is all zeros, as a crash or a full disk leaves them".into(),
                    ));
                }
            }
            let start = parsed.len + RECORD_HEADER + self.extra;
            let end = start + packet.data.len();
            if end > bytes.len() {
                return Ok(false);
            }
            parsed.records.push(Record {
                time: Time(
                    i64::from(packet.ts_sec) * 1_000_000_000
                        + i64::from(packet.ts_frac) * self.nanos_per_tick,
                ),
                content: Content::Frame {
                    link: self.link,
                    interface: 0,
                    wire_len: packet.orig_len,
                },
                range: start..end,
            });
            parsed.len = end;
        }
    }
}

fn too_long(len: usize) -> Problem {
    Problem::Corrupt(format!("it claims a frame of {len} bytes, and none has more than {FRAME}"))
}

impl Pcap {
    pub fn recognise(start: &[u8]) -> Option<Self> {
        magic(start).map(|_| Self { header: None })
    }

    pub fn parse(&mut self, bytes: &[u8], parsed: &mut Parsed<'_>) -> Result<(), Problem> {
        loop {
            if let Some(header) = &self.header
                && !header.parse_records(bytes, parsed)?
            {
                return Ok(());
            }
            self.header = Header::parse(&bytes[parsed.len..]);
            let Some(header) = &self.header else { return Ok(()) };
            parsed.links.push((header.link, parsed.len + LINK_FIELD));
            parsed.len += FILE_HEADER;
        }
    }
}
