//! The pcapng format.

use std::ops::Range;

use byteorder_slice::{BigEndian, ByteOrder, LittleEndian};
use pcap_file::pcapng::blocks::block_common::{
    CUSTOM_BLOCK_COPIABLE, CUSTOM_BLOCK_NON_COPIABLE, ENHANCED_PACKET_BLOCK,
    INTERFACE_DESCRIPTION_BLOCK, PACKET_BLOCK, SECTION_HEADER_BLOCK, SIMPLE_PACKET_BLOCK,
    SYSTEMD_JOURNAL_EXPORT_BLOCK,
};
use pcap_file::pcapng::{RawBlock, RawBlockParseError};

use super::block::{Content, Parsed, Record};
use super::error::Problem;
use crate::limits::capture::{INTERFACES, PCAPNG_BLOCK};
use crate::model::{Elapsed, Time};

pub const BYTE_ORDER_MAGIC: u32 = 0x1a2b_3c4d;
pub const OPTION_RESOLUTION: u16 = 9;
pub const OPTION_OFFSET: u16 = 14;
pub const SECRETS_BLOCK: u32 = 0x0a;
pub const TLS_KEY_LOG: u32 = 0x544c_534b;
const SYSDIG_EVENT_BLOCKS: [u32; 3] = [0x204, 0x216, 0x221];

/// A block's type and length come before its body.
const BLOCK_HEADER: usize = 8;
const PACKET_HEADER: usize = 20;
const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// A pcapng stream.
#[derive(Default)]
pub struct Pcapng {
    big_endian: bool,
    interfaces: Vec<Interface>,
    latest: Time,
}

struct Interface {
    link: u16,
    snaplen: u32,
    clock: Clock,
    offset: Elapsed,
}

#[derive(Clone, Copy)]
enum Clock {
    /// The usual case, which needs no division.
    NanosPerTick(u64),
    TicksPerSecond(u128),
}

impl Clock {
    /// The top bit of `resolution` picks base 2 over base 10, and the rest is the negative exponent.
    fn new(resolution: u8) -> Self {
        let base: u128 = if resolution & 0x80 == 0 { 10 } else { 2 };
        let per_second = base.saturating_pow(u32::from(resolution & 0x7f));
        if NANOS_PER_SECOND.is_multiple_of(per_second) {
            Self::NanosPerTick((NANOS_PER_SECOND / per_second) as u64)
        } else {
            Self::TicksPerSecond(per_second)
        }
    }

    fn time(self, ticks: u64) -> Time {
        let nanos = match self {
            Self::NanosPerTick(nanos) => u128::from(ticks) * u128::from(nanos),
            Self::TicksPerSecond(per_second) => u128::from(ticks) * NANOS_PER_SECOND / per_second,
        };
        Time(i64::try_from(nanos).unwrap_or(i64::MAX))
    }
}

impl Interface {
    fn parse<B: ByteOrder>(body: &[u8]) -> Result<Self, Problem> {
        let (fixed, mut options) = split::<8>(body)?;
        let (link, snaplen) = (B::read_u16(fixed), B::read_u32(&fixed[4..]));
        let mut interface =
            Self { link, snaplen, clock: Clock::NanosPerTick(1000), offset: Elapsed::ZERO };
        while let Some((head, rest)) = options.split_first_chunk::<4>() {
            let len = usize::from(B::read_u16(&head[2..]));
            match (B::read_u16(head), rest.get(..len)) {
                (0, _) => break,
                (OPTION_RESOLUTION, Some(&[resolution])) => {
                    interface.clock = Clock::new(resolution)
                }
                (OPTION_OFFSET, Some(value)) if len == 8 => {
                    interface.offset = Elapsed::seconds(B::read_i64(value))
                }
                _ => {}
            }
            options = rest.get(len.next_multiple_of(4)..).unwrap_or_default();
        }
        Ok(interface)
    }
}

fn split<const N: usize>(body: &[u8]) -> Result<(&[u8; N], &[u8]), Problem> {
    body.split_first_chunk()
        .ok_or_else(|| Problem::Corrupt("the block is too short for its type".into()))
}

/// The `len` bytes from `start` of a block's body.
fn within(body: &[u8], start: usize, len: u32) -> Result<Range<usize>, Problem> {
    if len as usize > body.len() - start {
        return Err(Problem::Corrupt(format!(
            "it claims {len} bytes, which its block has no room for"
        )));
    }
    Ok(start..start + len as usize)
}

fn too_long(len: usize) -> Problem {
    Problem::Corrupt(format!(
        "it claims a block of about {len} bytes, and the limit is {PCAPNG_BLOCK}"
    ))
}

impl Pcapng {
    pub fn recognise(start: &[u8]) -> Option<Self> {
        start.starts_with(&SECTION_HEADER_BLOCK.to_be_bytes()).then(Self::default)
    }

    pub fn parse(&mut self, bytes: &[u8], parsed: &mut Parsed<'_>) -> Result<(), Problem> {
        while if self.big_endian {
            self.parse_block::<BigEndian>(bytes, parsed)?
        } else {
            self.parse_block::<LittleEndian>(bytes, parsed)?
        } {}
        Ok(())
    }

    /// Parses the next block, or gives `false` if it is not all there.
    #[inline]
    fn parse_block<B: ByteOrder>(
        &mut self,
        bytes: &[u8],
        parsed: &mut Parsed<'_>,
    ) -> Result<bool, Problem> {
        let block = match RawBlock::from_slice::<B>(&bytes[parsed.len..]) {
            Ok((_, block)) => block,
            Err(RawBlockParseError::IncompleteBuffer(len, _)) if len > PCAPNG_BLOCK => {
                return Err(too_long(len));
            }
            Err(RawBlockParseError::IncompleteBuffer(..)) => return Ok(false),
            Err(RawBlockParseError::InvalidFormat(why)) => {
                return Err(Problem::Corrupt(why.to_string()));
            }
        };
        let (body, body_start) = (&*block.body, parsed.len + BLOCK_HEADER);
        let found = match block.type_ {
            ENHANCED_PACKET_BLOCK => Some(self.packet::<B>(body, B::read_u32)?),
            PACKET_BLOCK => Some(self.packet::<B>(body, |id| B::read_u16(id).into())?),
            SIMPLE_PACKET_BLOCK => Some(self.simple_packet::<B>(body)?),
            SECTION_HEADER_BLOCK => {
                self.big_endian = body.starts_with(&BYTE_ORDER_MAGIC.to_be_bytes());
                self.interfaces.clear();
                None
            }
            INTERFACE_DESCRIPTION_BLOCK if self.interfaces.len() == INTERFACES => {
                return Err(Problem::Corrupt(format!(
                    "it declares more than {INTERFACES} interfaces"
                )));
            }
            INTERFACE_DESCRIPTION_BLOCK => {
                let interface = Interface::parse::<B>(body)?;
                parsed.links.push((interface.link, body_start));
                self.interfaces.push(interface);
                None
            }
            SECRETS_BLOCK => {
                let (head, _) = split::<8>(body)?;
                let secrets = within(body, head.len(), B::read_u32(&head[4..]))?;
                (B::read_u32(head) == TLS_KEY_LOG).then_some((Content::KeyLog, secrets))
            }
            SYSTEMD_JOURNAL_EXPORT_BLOCK | CUSTOM_BLOCK_COPIABLE | CUSTOM_BLOCK_NON_COPIABLE => {
                Some((Content::Event, 0..0))
            }
            other => SYSDIG_EVENT_BLOCKS.contains(&other).then_some((Content::Event, 0..0)),
        };
        if let Some((content, range)) = found {
            let range = body_start + range.start..body_start + range.end;
            parsed.records.push(Record { time: self.latest, content, range });
        }
        parsed.len += block.initial_len as usize;
        Ok(true)
    }

    /// An enhanced packet block, or the obsolete kind, which differs in the width of the interface's number.
    #[inline]
    fn packet<B: ByteOrder>(
        &mut self,
        body: &[u8],
        read_id: impl Fn(&[u8]) -> u32,
    ) -> Result<(Content, Range<usize>), Problem> {
        let (head, _) = split::<PACKET_HEADER>(body)?;
        let id = read_id(head);
        let &Interface { link, clock, offset, .. } = self.interface(id)?;
        let [high, low, captured, wire_len] = [4, 8, 12, 16].map(|at| B::read_u32(&head[at..]));
        self.latest = clock.time(u64::from(high) << 32 | u64::from(low)) + offset;
        Ok((
            Content::Frame { link, interface: id as u16, wire_len },
            within(body, PACKET_HEADER, captured)?,
        ))
    }

    fn simple_packet<B: ByteOrder>(&self, body: &[u8]) -> Result<(Content, Range<usize>), Problem> {
        let (head, data) = split::<4>(body)?;
        let &Interface { link, snaplen, .. } = self.interface(0)?;
        let wire_len = B::read_u32(head);
        let captured =
            wire_len.min(data.len() as u32).min(if snaplen == 0 { u32::MAX } else { snaplen });
        Ok((Content::Frame { link, interface: 0, wire_len }, within(body, head.len(), captured)?))
    }

    fn interface(&self, id: u32) -> Result<&Interface, Problem> {
        let undeclared = || {
            Problem::Corrupt(format!("it names interface {id}, which the file has not declared"))
        };
        self.interfaces.get(id as usize).ok_or_else(undeclared)
    }
}
