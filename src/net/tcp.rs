//! The TCP header. It is read here because a segment counts even when the capture cut its options.

use std::net::SocketAddr;

use super::Frame;
use super::layer::{Path, digest};
use crate::model::{Segment, Seq, TcpFlags};

const FIXED_HEADER: usize = 20;
const MAXIMUM_SEGMENT_SIZE: u8 = 2;

/// The segment, and a fingerprint that another sighting of the same datagram shares.
#[inline]
pub fn parse<'a>(bytes: &'a [u8], path: &Path, frame: &Frame<'_>) -> Option<(Segment<'a>, u64)> {
    // The checksum comes next, and offload makes it differ between two sightings.
    let head @ &[s0, s1, d0, d1, q0, q1, q2, q3, a0, a1, a2, a3, offset, flags, _, _] =
        bytes.first_chunk()?;
    let header_len = usize::from(offset >> 4) * 4;
    if header_len < FIXED_HEADER {
        return None;
    }
    let datagram = &path.datagram;
    let segment = Segment {
        frame: frame.number,
        time: frame.time,
        tunnel: 0,
        source: SocketAddr::new(datagram.source, u16::from_be_bytes([s0, s1])),
        destination: SocketAddr::new(datagram.destination, u16::from_be_bytes([d0, d1])),
        seq: Seq(u32::from_be_bytes([q0, q1, q2, q3])),
        ack: Seq(u32::from_be_bytes([a0, a1, a2, a3])),
        flags: TcpFlags(flags),
        ip_len: datagram.len,
        payload_len: (bytes.len() as u32)
            .saturating_add(path.missing)
            .checked_sub(header_len as u32)?,
        payload: bytes.get(header_len..).unwrap_or_default(),
    };
    // A router may lower the segment size between two sightings of a SYN.
    let ([MAXIMUM_SEGMENT_SIZE, _, _, _, options @ ..] | options) =
        bytes.get(FIXED_HEADER..header_len).unwrap_or_default();
    let id_and_len = u64::from(datagram.id) << 32 | u64::from(segment.payload_len);
    Some((segment, digest((datagram.addresses, id_and_len, u128::from_ne_bytes(*head), options))))
}
