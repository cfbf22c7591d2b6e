//! ICMP and ICMPv6 errors about TCP segments.
//!
//! An error crosses to the analysis as a segment does, so that it keeps its place among them: the quoted headers,
//! and for a payload the error's own header and its sender's address.

use std::net::{IpAddr, Ipv6Addr};

use etherparse::icmpv4::DestUnreachableHeader as V4;
use etherparse::icmpv6::DestUnreachableCode as V6;
use etherparse::{Icmpv4Slice, Icmpv4Type, Icmpv6Slice, Icmpv6Type};

use super::frame::Frame;
use super::layer::{Bottom, Layer, Path};
use super::tcp::Headers;
use super::walk;
use crate::model::{IcmpError, IcmpKind};

/// The quoted headers and their payload, if `bytes` are an error about TCP.
pub fn parse(bytes: &[u8], path: &Path, frame: &Frame<'_>) -> Option<(Headers, [[u8; 8]; 3])> {
    let (&header, quote) = bytes.split_first_chunk()?;
    let (from, _) = path.datagram.hosts.addresses();
    kind(&header, from)?;
    let inner = &mut Path::new(frame);
    let Ok((Bottom::Tcp, tcp)) = walk::peel(Layer::Ip, quote, inner) else { return None };
    let address = match from {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    };
    let halves =
        [address.to_bits() >> 64, address.to_bits()].map(|half| (half as u64).to_be_bytes());
    Some((Headers::quoted(tcp, inner.datagram.hosts, frame)?, [header, halves[0], halves[1]]))
}

/// The error, if the dissector gave these headers and this payload for one.
pub fn icmp_error(headers: &Headers, payload: &[u8]) -> Option<IcmpError> {
    let (header, address) = payload.split_first_chunk().filter(|_| headers.is_quoted)?;
    let from = Ipv6Addr::from(*address.first_chunk::<16>()?).to_canonical();
    let quoted = headers.segment(&[]);
    Some(IcmpError {
        frame: quoted.frame,
        time: quoted.time,
        from,
        kind: kind(header, from)?,
        seq: quoted.seq,
    })
}

/// Nothing for a message that is no error, such as an echo or a redirect.
fn kind(header: &[u8; 8], from: IpAddr) -> Option<IcmpKind> {
    let other = IcmpKind::Other { icmp_type: header[0], code: header[1] };
    Some(match from {
        IpAddr::V4(_) => match Icmpv4Slice::from_slice(header).ok()?.icmp_type() {
            Icmpv4Type::DestinationUnreachable(why) => match why {
                V4::Network | V4::NetworkUnknown => IcmpKind::NetworkUnreachable,
                V4::Host | V4::HostUnknown => IcmpKind::HostUnreachable,
                V4::Port => IcmpKind::PortUnreachable,
                V4::NetworkProhibited | V4::HostProhibited | V4::FilterProhibited => {
                    IcmpKind::Prohibited
                }
                V4::FragmentationNeeded { next_hop_mtu } => {
                    IcmpKind::TooBig { mtu: next_hop_mtu.into() }
                }
                _ => other,
            },
            Icmpv4Type::TimeExceeded(_) if header[1] == 0 => IcmpKind::TimeExceeded,
            Icmpv4Type::TimeExceeded(_) | Icmpv4Type::ParameterProblem(_) => other,
            _ => return None,
        },
        IpAddr::V6(_) => match Icmpv6Slice::from_slice(header).ok()?.icmp_type() {
            Icmpv6Type::DestinationUnreachable(why) => match why {
                V6::NoRoute => IcmpKind::NetworkUnreachable,
                V6::Address => IcmpKind::HostUnreachable,
                V6::Port => IcmpKind::PortUnreachable,
                V6::Prohibited | V6::SourceAddressFailedPolicy | V6::RejectRoute => {
                    IcmpKind::Prohibited
                }
                _ => other,
            },
            Icmpv6Type::PacketTooBig { mtu } => IcmpKind::TooBig { mtu },
            Icmpv6Type::TimeExceeded(_) if header[1] == 0 => IcmpKind::TimeExceeded,
            Icmpv6Type::TimeExceeded(_) | Icmpv6Type::ParameterProblem(_) => other,
            _ => return None,
        },
    })
}
