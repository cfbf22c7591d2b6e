//! Finds where a frame holds TCP payload, and overwrites it with the checksums kept right.

use std::net::IpAddr;
use std::ops::Range;

use etherparse::checksum::Sum16BitWords;

use super::frame::Frame;
use super::layer::{Bottom, Layer, Path};
use super::tcp::Headers;
use super::{link, walk};

const TCP_CHECKSUM: usize = 16;
const ICMP_CHECKSUM: usize = 2;
const ICMP_HEADER: usize = 8;
const TCP: u8 = 6;

/// A segment, or the quotation of one in an ICMP error.
pub struct Located {
    pub headers: Headers,
    /// Its captured payload in the frame. Nothing if it was put together from fragments.
    pub payload: Option<Range<usize>>,
    pub captured_len: usize,
    /// Where the ICMP message that quotes it begins.
    icmp: Option<usize>,
}

impl Located {
    /// Takes what the dissector found in `frame`. Nothing for an ICMP error that came in pieces.
    pub fn new(frame: &Frame<'_>, headers: &Headers, payload: &[u8]) -> Option<Self> {
        let (mut headers, mut payload, mut icmp) = (*headers, payload, None);
        if headers.is_quoted {
            let outer =
                walk::peel(link::first_layer(frame.link)?, frame.bytes, &mut Path::new(frame));
            let Ok((Bottom::Icmp, message)) = outer else { return None };
            let path = &mut Path::new(frame);
            let (_, tcp) = walk::peel(Layer::Ip, message.get(ICMP_HEADER..)?, path).ok()?;
            (payload, icmp) = (&[], frame.bytes.element_offset(&message[0]));
            if let Some((quoted, bytes, _)) = Headers::parse(tcp, path, frame) {
                let tunnel = headers.tunnel();
                (headers, payload) = (quoted, bytes);
                headers.set_tunnel(tunnel);
            }
        }
        let start = payload.first().map_or(Some(0), |first| frame.bytes.element_offset(first));
        let (captured_len, payload) = (payload.len(), start.map(|at| at..at + payload.len()));
        Some(Self { headers, payload, captured_len, icmp })
    }

    /// Mends the checksums of `frame`, in which this payload differs from that in `original`.
    ///
    /// An old checksum would tell something of the old bytes. A right one leaves the sum of the segment as it was,
    /// so the checksums of the tunnels around it stay right.
    pub fn mend_checksums(&self, frame: &mut [u8], original: &[u8]) {
        let Some(payload) = self.payload.clone() else { return };
        let segment = payload.start - self.headers.header_len()..payload.end;
        let field = segment.start + TCP_CHECKSUM;
        let (pseudo_header, old) = (self.pseudo_header(), word(original, field));
        if payload.len() == self.headers.payload_len as usize {
            set_word(frame, field, 0);
            set_word(frame, field, !add(pseudo_header, sum(&frame[segment.clone()])));
        // An offloaded checksum does not cover the payload yet.
        } else if old != pseudo_header && old != 0 {
            adjust(frame, original, segment.clone(), field);
        }
        if let Some(icmp) = self.icmp {
            adjust(frame, original, segment, icmp + ICMP_CHECKSUM);
        }
    }

    fn pseudo_header(&self) -> u16 {
        let (source, destination) = self.headers.addresses();
        let len = (self.headers.header_len() as u32).saturating_add(self.headers.payload_len);
        let addresses = [source, destination].map(|end| match end.ip() {
            IpAddr::V4(address) => sum(&address.octets()),
            IpAddr::V6(address) => sum(&address.octets()),
        });
        addresses.into_iter().chain([TCP.into()]).fold(sum(&len.to_be_bytes()), add)
    }
}

/// Mends the check sequence at the end of an Ethernet or 802.11 frame, if `original` has one.
pub fn mend_frame_check(frame: &mut [u8], original: &[u8]) {
    let crc = |bytes: &[u8]| {
        let mut crc = flate2::Crc::new();
        crc.update(bytes);
        crc.sum().to_le_bytes()
    };
    let Some((body @ &[_, _, low, high, ..], check)) = original.split_last_chunk() else { return };
    // Radiotap and PPI give their own length there, and the check does not cover them.
    let starts = [0, usize::from(u16::from_le_bytes([low, high]))];
    if let Some(start) =
        starts.into_iter().find(|&at| at < body.len() && crc(&body[at..]) == *check)
    {
        let (body, check) = frame.split_at_mut(body.len());
        check.copy_from_slice(&crc(&body[start..]));
    }
}

/// Changes the checksum at `field` by as much as the bytes of `range` have changed.
fn adjust(frame: &mut [u8], original: &[u8], range: Range<usize>, field: usize) {
    let change = add(sum(&frame[range.clone()]), !sum(&original[range]));
    set_word(frame, field, !add(!word(frame, field), change));
}

/// The one's complement sum of big-endian words.
fn sum(bytes: &[u8]) -> u16 {
    !Sum16BitWords::new().add_slice(bytes).ones_complement().to_be()
}

fn add(first: u16, second: u16) -> u16 {
    let (sum, carry) = first.overflowing_add(second);
    sum + u16::from(carry)
}

fn word(bytes: &[u8], at: usize) -> u16 {
    u16::from_be_bytes([bytes[at], bytes[at + 1]])
}

fn set_word(bytes: &mut [u8], at: usize, word: u16) {
    bytes[at..at + 2].copy_from_slice(&word.to_be_bytes());
}
