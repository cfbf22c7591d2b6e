//! Wired and virtual links, and the tags between them and IP.

use etherparse::EtherType;
use pcap_file::DataLink;

use super::frame::Kind;
use super::layer::{Layer, Link, MPLS, Path, Peeled, header, skip, typed};
use super::{tunnel, wifi};

const MPLS_MULTICAST: EtherType = EtherType(0x8848);
const PPPOE_SESSION: EtherType = EtherType(0x8864);
const BRIDGED_ETHERNET: EtherType = EtherType(0x6558);
const PPP: EtherType = EtherType(0x880b);
/// A smaller value in the type's place is the length of an LLC frame.
const FIRST_ETHER_TYPE: u16 = 0x600;

/// Takes off a link's own header.
pub fn peel<'a>(link: Link, bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    match link {
        Link::Cooked => cooked(bytes, path),
        Link::CookedV2 => cooked_v2(bytes, path),
        Link::Loopback => loopback(bytes),
        Link::Nflog => nflog(bytes, path),
        Link::Pktap => pktap(bytes, path),
        Link::Ppi => ppi(bytes),
        Link::Wifi => wifi::frame(bytes, path),
        Link::Radiotap => wifi::radiotap(bytes, path),
        Link::Prism => wifi::prism(bytes, path),
        Link::Pflog => pflog(bytes, path),
        Link::DirectedPpp => ppp(skip(bytes, 1)?),
    }
}

/// Whether frames of this link type can be read.
pub fn supports(link: u16) -> bool {
    first_layer(link).is_some()
}

/// What a frame of this link type begins with.
pub fn first_layer(link: u16) -> Option<Layer> {
    Some(match DataLink::from(u32::from(link)) {
        DataLink::ETHERNET => Layer::Ethernet,
        // Old programs wrote their own system's number for raw IP.
        DataLink::RAW | DataLink::IPV4 | DataLink::IPV6 | DataLink::Unknown(12 | 14) => Layer::Ip,
        DataLink::LINUX_SLL => Layer::Link(Link::Cooked),
        DataLink::LINUX_SLL2 => Layer::Link(Link::CookedV2),
        DataLink::NULL | DataLink::LOOP => Layer::Link(Link::Loopback),
        DataLink::PPP | DataLink::PPP_HDLC | DataLink::C_HDLC => Layer::Ppp,
        DataLink::PPP_WITH_DIR => Layer::Link(Link::DirectedPpp),
        DataLink::PPP_ETHER => Layer::Typed(PPPOE_SESSION),
        DataLink::NFLOG => Layer::Link(Link::Nflog),
        // macOS writes PKTAP under a private number.
        DataLink::PKTAP | DataLink::USER2 => Layer::Link(Link::Pktap),
        DataLink::PPI => Layer::Link(Link::Ppi),
        DataLink::IEEE802_11 => Layer::Link(Link::Wifi),
        DataLink::IEEE802_11_RADIOTAP => Layer::Link(Link::Radiotap),
        DataLink::IEEE802_11_PRISM | DataLink::IEEE802_11_AVS => Layer::Link(Link::Prism),
        DataLink::PFLOG => Layer::Link(Link::Pflog),
        _ => return None,
    })
}

pub fn ethernet<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let ([addresses @ .., high, low], rest) = header::<14>(bytes)?;
    path.seen_at(addresses);
    Ok((typed(*high, *low), rest))
}

/// Whatever an EtherType names, other than IP.
pub fn by_type<'a>(ether_type: EtherType, bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    match ether_type {
        EtherType::VLAN_TAGGED_FRAME
        | EtherType::PROVIDER_BRIDGING
        | EtherType::VLAN_DOUBLE_TAGGED_FRAME => {
            let (&[tag @ .., high, low], rest) = header::<4>(bytes)?;
            path.seen_at(&tag);
            Ok((typed(high, low), rest))
        }
        PPPOE_SESSION => pppoe(bytes, path),
        PPP => Ok((Layer::Ppp, bytes)),
        MPLS | MPLS_MULTICAST => tunnel::mpls(bytes, path),
        BRIDGED_ETHERNET => Ok((Layer::Ethernet, bytes)),
        EtherType::ARP => Err(Kind::Arp),
        EtherType::MACSEC => Err(Kind::Vpn),
        EtherType(..FIRST_ETHER_TYPE) => Ok((Layer::Llc, bytes)),
        _ => Err(Kind::Other),
    }
}

fn cooked<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let (&[_, direction, _, _, _, len, address @ .., high, low], rest) = header::<16>(bytes)?;
    seen_from(&address, len, direction, path);
    Ok((typed(high, low), rest))
}

fn cooked_v2<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let (&[high, low, _, _, i0, i1, i2, i3, _, _, direction, len, address @ ..], rest) =
        header::<20>(bytes)?;
    path.seen_at(&[i0, i1, i2, i3]);
    seen_from(&address, len, direction, path);
    Ok((typed(high, low), rest))
}

/// Behind the `len` bytes of a cooked header's address lie leftovers.
fn seen_from(address: &[u8], len: u8, direction: u8, path: &mut Path) {
    path.seen_at(&[direction]);
    path.seen_at(address.get(..len.into()).unwrap_or(address));
}

/// The header is an address family, in either byte order. IPv6 has another number on each system.
fn loopback(bytes: &[u8]) -> Peeled<'_> {
    match header::<4>(bytes)? {
        (&[family, 0, 0, 0] | &[0, 0, 0, family], rest)
            if matches!(family, 2 | 10 | 23 | 24 | 28 | 30) =>
        {
            Ok((Layer::Ip, rest))
        }
        // Some systems label their serial links as loopback.
        _ => ppp(bytes),
    }
}

/// Some access routers count Ethernet's padding in IP's length, and get only this header's length right.
fn pppoe<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let (&[.., high, low], rest) = header::<6>(bytes)?;
    match rest.get(..u16::from_be_bytes([high, low]).into()) {
        Some(payload @ [_, ..]) => {
            (path.missing, path.is_whole) = (0, true);
            ppp(payload)
        }
        _ => ppp(rest),
    }
}

pub fn ppp(bytes: &[u8]) -> Peeled<'_> {
    match bytes.strip_prefix(&[0xff, 0x03]).unwrap_or(bytes) {
        // A protocol number may lose its leading zero.
        [0x00, 0x21 | 0x57, rest @ ..] | [0x21 | 0x57, rest @ ..] => Ok((Layer::Ip, rest)),
        [0x02, 0x81 | 0x83, rest @ ..] => Ok((Layer::Typed(MPLS), rest)),
        // Cisco's HDLC shares link types with PPP.
        [0x0f | 0x8f, 0x00, high, low, rest @ ..] => Ok((typed(*high, *low), rest)),
        _ => Err(Kind::Other),
    }
}

/// Netfilter's log: a list of attributes, of which one is the datagram.
fn nflog<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    const PACKET_HEADER: u8 = 1;
    const PAYLOAD: u8 = 9;
    let mut attributes = skip(bytes, 4)?;
    loop {
        // They are in the byte order of the machine that logged them, and every type fits one byte.
        let (len, attribute, value) = match header::<4>(attributes)? {
            (&[low, high, attribute, 0], value) | (&[high, low, _, attribute], value) => {
                (usize::from(u16::from_be_bytes([high, low])), attribute, value)
            }
        };
        match attribute {
            PAYLOAD => return Ok((Layer::Ip, value.get(..len.wrapping_sub(4)).unwrap_or(value))),
            PACKET_HEADER => path.seen_at(value.get(..3).unwrap_or(value)),
            _ => {}
        }
        attributes = skip(attributes, len.max(4).next_multiple_of(4))?;
    }
}

/// The log of BSD's packet filter. Its header's length leaves out the padding.
fn pflog<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let (&[len, _, _, _, interface @ ..], _) = header::<20>(bytes)?;
    path.seen_at(&interface);
    Ok((Layer::Ip, skip(bytes, usize::from(len).next_multiple_of(4))?))
}

fn pktap<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let (&[l0, l1, _, _, _, _, _, _, t0, t1, _, _, interface @ ..], _) = header::<36>(bytes)?;
    path.seen_at(&interface);
    wrapped_link(bytes, [l0, l1], [t0, t1])
}

fn ppi(bytes: &[u8]) -> Peeled<'_> {
    let (&[_, _, l0, l1, t0, t1, _, _], _) = header(bytes)?;
    wrapped_link(bytes, [l0, l1], [t0, t1])
}

/// The frame behind a header that gives its own length and the frame's link type, little-endian.
fn wrapped_link(bytes: &[u8], len: [u8; 2], link: [u8; 2]) -> Peeled<'_> {
    let layer = first_layer(u16::from_le_bytes(link)).ok_or(Kind::Other)?;
    Ok((layer, skip(bytes, u16::from_le_bytes(len).into())?))
}
