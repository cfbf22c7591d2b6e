//! The TCP header. It is read here because a segment counts even when the capture cut its options.

use std::net::SocketAddr;

use super::frame::Frame;
use super::key::{ConnectionKey, Hosts};
use super::layer::Path;
use crate::model::{Provenance, Segment, Seq, TcpFlags, TcpOptions, Time, digest};

const FIXED_HEADER: usize = 20;

const END_OF_OPTIONS: u8 = 0;
const NO_OPERATION: u8 = 1;
const MAXIMUM_SEGMENT_SIZE: u8 = 2;
const WINDOW_SCALE: u8 = 3;
const SACK: u8 = 5;
const TIMESTAMPS: u8 = 8;

/// A [`Segment`] with its addresses and without its payload, in a form that is small and cheap to copy between threads.
#[derive(Clone, Copy, Debug)]
pub struct Headers {
    frame: u64,
    time: Time,
    key: ConnectionKey,
    /// It travels in the direction that the key lists first.
    is_forward: bool,
    is_v6: bool,
    /// The TCP header, up to the checksum.
    tcp: [u8; 16],
    options: TcpOptions,
    ttl: u8,
    ip_id: u16,
    /// It was seen at a place that has shown copies of another. It may be one too, delayed by a queue or cut anew.
    pub is_downstream: bool,
    /// An ICMP error quoted these headers, and takes the place of their payload.
    pub is_quoted: bool,
    ip_len: u32,
    pub(super) payload_len: u32,
}

impl Headers {
    /// The headers, the captured payload, and a fingerprint that another sighting of the datagram shares.
    #[inline(always)]
    pub(super) fn parse<'a>(
        bytes: &'a [u8],
        path: &Path,
        frame: &Frame<'_>,
    ) -> Option<(Self, &'a [u8], u64)> {
        let tcp: [u8; 16] = *bytes.first_chunk()?;
        let header_len = usize::from(tcp[12] >> 4) * 4;
        if header_len < FIXED_HEADER {
            return None;
        }
        let payload_len =
            (bytes.len() as u32).saturating_add(path.missing).checked_sub(header_len as u32)?;
        let datagram = &path.datagram;
        let (hosts, ip_len) = (datagram.hosts, datagram.len);
        let options = match bytes.get(FIXED_HEADER..header_len) {
            _ if tcp[13] & TcpFlags::SYN.0 != 0 => syn_options(bytes.get(FIXED_HEADER..header_len)),
            Some([] | [NO_OPERATION, NO_OPERATION, TIMESTAMPS, _, _, _, _, _, _, _, _, _]) => {
                TcpOptions::None
            }
            Some(options) => later_options(options),
            None if header_len == FIXED_HEADER => TcpOptions::None,
            None => TcpOptions::Cut,
        };
        let (key, is_forward) = hosts.connection_key(ports_of(&tcp));
        let headers = Self {
            frame: frame.number,
            time: frame.time,
            key,
            is_forward,
            is_v6: hosts.is_v6,
            tcp,
            options,
            ttl: datagram.ttl,
            ip_id: datagram.id,
            is_quoted: false,
            is_downstream: false,
            ip_len,
            payload_len,
        };

        // Between two sightings, offload may fill in the checksum and a router may lower the segment size.
        let ([MAXIMUM_SEGMENT_SIZE, _, _, _, options @ ..] | options) =
            bytes.get(FIXED_HEADER..header_len).unwrap_or_default();
        let sizes = u64::from(datagram.id) << 32 | u64::from(payload_len);
        let rest = options.as_chunks().0.iter().fold(sizes, |sum, word| {
            (sum ^ u64::from(u32::from_ne_bytes(*word)))
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .rotate_left(29)
        });
        let fingerprint = digest((
            u128::from_ne_bytes(tcp),
            u128::from(datagram.addresses) << 64 | u128::from(rest),
        ));
        Some((headers, bytes.get(header_len..).unwrap_or_default(), fingerprint))
    }

    /// The headers that an ICMP error quotes. Only the ports and the sequence number are sure to be there.
    pub(super) fn quoted(bytes: &[u8], hosts: Hosts, frame: &Frame<'_>) -> Option<Self> {
        let mut tcp = [0; 16];
        tcp[..8].copy_from_slice(bytes.get(..8)?);
        let (key, is_forward) = hosts.connection_key(ports_of(&tcp));
        Some(Self {
            frame: frame.number,
            time: frame.time,
            key,
            is_forward,
            is_v6: hosts.is_v6,
            tcp,
            options: TcpOptions::Cut,
            ttl: 0,
            ip_id: 0,
            is_quoted: true,
            is_downstream: false,
            ip_len: 0,
            payload_len: 0,
        })
    }

    /// The source port and the destination port.
    pub fn ports(&self) -> [u16; 2] {
        ports_of(&self.tcp)
    }

    pub(super) fn tunnel(&self) -> u32 {
        self.key.tunnel()
    }

    pub(super) fn set_tunnel(&mut self, tunnel: u32) {
        self.key.set_tunnel(tunnel);
    }

    pub(super) fn header_len(&self) -> usize {
        usize::from(self.tcp[12] >> 4) * 4
    }

    pub(super) fn flags(&self) -> TcpFlags {
        TcpFlags(self.tcp[13])
    }

    /// The source and the destination.
    pub fn addresses(&self) -> (SocketAddr, SocketAddr) {
        let ([source_port, destination_port], (source, destination)) =
            (self.ports(), self.key.hosts(self.is_forward, self.is_v6).addresses());
        (SocketAddr::new(source, source_port), SocketAddr::new(destination, destination_port))
    }

    /// Its connection, and whether it travels in the direction that the key lists first.
    #[inline(always)]
    pub fn connection_key(&self) -> (ConnectionKey, bool) {
        (self.key, self.is_forward)
    }

    /// The segment with these headers.
    #[inline(always)]
    pub fn segment<'a>(&self, payload: &'a [u8]) -> Segment<'a> {
        let [_, _, _, _, q0, q1, q2, q3, a0, a1, a2, a3, _, _, w0, w1] = self.tcp;
        Segment {
            frame: self.frame,
            time: self.time,
            seq: Seq(u32::from_be_bytes([q0, q1, q2, q3])),
            ack: Seq(u32::from_be_bytes([a0, a1, a2, a3])),
            flags: self.flags(),
            window: u16::from_be_bytes([w0, w1]),
            options: self.options,
            ttl: self.ttl,
            ip_id: self.ip_id,
            ip_len: self.ip_len,
            payload_len: self.payload_len,
            payload,
        }
    }
}

fn ports_of(&[s0, s1, d0, d1, ..]: &[u8; 16]) -> [u16; 2] {
    [u16::from_be_bytes([s0, s1]), u16::from_be_bytes([d0, d1])]
}

/// The value of the first option of this kind.
fn option(wanted: u8, mut options: &[u8]) -> Option<&[u8]> {
    loop {
        options = match *options {
            [] | [END_OF_OPTIONS, ..] => return None,
            [NO_OPERATION, ref rest @ ..] => rest,
            [kind, len @ 2..=u8::MAX, ..] if kind == wanted => return options.get(2..len.into()),
            [_, len @ 2..=u8::MAX, ..] => options.get(len.into()..)?,
            _ => return None,
        };
    }
}

fn syn_options(options: Option<&[u8]>) -> TcpOptions {
    if let Some((provenance, sender)) = options.and_then(Provenance::of_options) {
        return TcpOptions::MadeUp(provenance, sender);
    }
    options.map_or(TcpOptions::Cut, |options| TcpOptions::Syn {
        mss: option(MAXIMUM_SEGMENT_SIZE, options)
            .and_then(<[u8]>::first_chunk)
            .copied()
            .map(u16::from_be_bytes),
        window_scale: option(WINDOW_SCALE, options).and_then(<[u8]>::first).copied(),
    })
}

fn later_options(options: &[u8]) -> TcpOptions {
    match option(SACK, options).unwrap_or_default().as_chunks().0 {
        &[start, end, ..] => TcpOptions::Sack {
            start: Seq(u32::from_be_bytes(start)),
            end: Seq(u32::from_be_bytes(end)),
        },
        _ => Provenance::of_options(options).map_or(TcpOptions::None, |(provenance, sender)| {
            TcpOptions::MadeUp(provenance, sender)
        }),
    }
}
