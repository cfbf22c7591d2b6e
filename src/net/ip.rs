//! IPv4, IPv6 and their extension headers.

use std::mem;

use etherparse::{
    IpAuthHeaderSlice, IpNumber, Ipv4HeaderSlice, Ipv6FragmentHeaderSlice, Ipv6HeaderSlice,
    Ipv6RawExtHeaderSlice,
};

use super::frame::Kind;
use super::key::Hosts;
use super::layer::{Bottom, Datagram, Fragment, Layer, Path, Peeled};
use crate::model::digest;

/// Goes by the version in the header, not by what the link says.
#[inline(always)]
pub fn datagram<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    match bytes.first().map(|first| first >> 4) {
        Some(4) => v4(bytes, path),
        _ => v6(bytes, path),
    }
}

#[inline(always)]
fn v4<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let header = Ipv4HeaderSlice::from_slice(bytes).map_err(|_| Kind::Damaged)?;
    let (source, destination, id) =
        (header.source_addr(), header.destination_addr(), header.identification());
    let (len, payload) = measure(bytes, header.slice().len(), header.total_len().into(), path)?;
    let addresses = u64::from(source.to_bits()) << 32 | u64::from(destination.to_bits());
    path.datagram =
        Datagram { hosts: Hosts::v4(source, destination), addresses, id, ttl: header.ttl(), len };
    path.vantage ^= u32::from(header.ttl());
    let protocol = header.protocol();
    if header.is_fragmenting_payload() {
        path.fragment = Fragment {
            id: id.into(),
            protocol,
            offset: header.fragments_offset(),
            more: header.more_fragments(),
        };
        return Ok((Layer::Bottom(Bottom::Fragment), payload));
    }
    Ok((Layer::IpPayload(protocol), payload))
}

fn v6<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let header = Ipv6HeaderSlice::from_slice(bytes).map_err(|_| Kind::Damaged)?;
    let (source, destination) = (header.source_addr(), header.destination_addr());
    let declared = match header.payload_length() {
        0 if header.next_header() != IpNumber::IPV6_NO_NEXT_HEADER => 0,
        len => u32::from(len) + header.header_len() as u32,
    };
    let (len, payload) = measure(bytes, header.header_len(), declared, path)?;
    let addresses = digest((source.to_bits(), destination.to_bits()));
    path.datagram = Datagram {
        hosts: Hosts::v6(source, destination),
        addresses,
        id: 0,
        ttl: header.hop_limit(),
        len,
    };
    path.vantage ^= u32::from(header.hop_limit());
    Ok((Layer::IpPayload(header.next_header()), payload))
}

/// The datagram's length on the wire, and its captured payload without the link's padding.
/// Segmentation offload and BIG TCP declare 0, and then the datagram fills the frame.
fn measure<'a>(
    bytes: &'a [u8],
    header_len: usize,
    declared: u32,
    path: &mut Path,
) -> Result<(u32, &'a [u8]), Kind> {
    let at_hand = bytes.len() as u32;
    let len = match (declared, mem::take(&mut path.is_whole)) {
        (0, _) => at_hand.saturating_add(path.missing),
        (_, true) => declared.min(at_hand),
        (_, false) => declared,
    };
    path.missing = len.saturating_sub(at_hand);
    Ok((len, bytes.get(header_len..len.min(at_hand) as usize).ok_or(Kind::Damaged)?))
}

/// Whatever an IP protocol number names, other than TCP, UDP and GRE.
pub fn payload<'a>(protocol: IpNumber, bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let after = |header: &[u8], next| Ok((next, &bytes[header.len()..]));
    match protocol {
        IpNumber::IPV6_HEADER_HOP_BY_HOP
        | IpNumber::IPV6_ROUTE_HEADER
        | IpNumber::IPV6_DESTINATION_OPTIONS => {
            let header = Ipv6RawExtHeaderSlice::from_slice(bytes).map_err(|_| Kind::Damaged)?;
            after(header.slice(), Layer::IpPayload(header.next_header()))
        }
        IpNumber::AUTHENTICATION_HEADER => {
            let header = IpAuthHeaderSlice::from_slice(bytes).map_err(|_| Kind::Damaged)?;
            after(header.slice(), Layer::IpPayload(header.next_header()))
        }
        IpNumber::IPV6_FRAGMENTATION_HEADER => {
            let header = Ipv6FragmentHeaderSlice::from_slice(bytes).map_err(|_| Kind::Damaged)?;
            let (id, protocol) = (header.identification(), header.next_header());
            path.fragment = Fragment {
                id,
                protocol,
                offset: header.fragment_offset(),
                more: header.more_fragments(),
            };
            let is_whole = !header.is_fragmenting_payload();
            after(
                header.slice(),
                if is_whole { Layer::IpPayload(protocol) } else { Layer::Bottom(Bottom::Fragment) },
            )
        }
        IpNumber::IPV4 | IpNumber::IPV6 => {
            path.enter_fixed(path.datagram.hosts.unordered());
            Ok((Layer::Ip, bytes))
        }
        IpNumber::ICMP | IpNumber::IPV6_ICMP => Ok((Layer::Bottom(Bottom::Icmp), bytes)),
        IpNumber::ENCAPSULATING_SECURITY_PAYLOAD => Err(Kind::Vpn),
        _ => Err(Kind::Other),
    }
}
