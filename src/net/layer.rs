//! Walks a frame's headers from the outside in.

use std::hash::Hash;

use etherparse::{EtherType, IpNumber};

use super::ip::{Datagram, Fragment};
use super::{Frame, Kind, ip, link, tunnel, wifi};
use crate::limits::net::LAYERS;

/// What the next bytes are.
#[derive(Clone, Copy, Debug)]
pub enum Layer {
    Ethernet,
    /// What follows a header that names it by this type.
    Typed(EtherType),
    /// IPv4 or IPv6.
    Ip,
    /// What follows an IP header that names it by this number.
    IpPayload(IpNumber),
    Llc,
    Ppp,
    /// A link with a header of its own kind, and the function that reads it.
    Link(for<'a> fn(&'a [u8], &mut Path) -> Peeled<'a>),
    Bottom(Bottom),
}

/// Where a walk ends, if it may lead to TCP.
#[derive(Clone, Copy, Debug)]
pub enum Bottom {
    Tcp,
    Fragment(Fragment),
    /// Several 802.11 subframes.
    Aggregate,
}

/// The layer under a header and its bytes, or what the frame turned out to be instead.
pub type Peeled<'a> = Result<(Layer, &'a [u8]), Kind>;

/// What the headers of the tunnels around a datagram say. It may differ by direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub id: u32,
    /// Whether a connection may move to another such tunnel, as at a mobile handover.
    pub may_change: bool,
}

/// What the headers so far have said.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    /// The innermost IP header.
    pub datagram: Datagram,
    /// Bytes that were on the wire after those at hand.
    pub missing: u32,
    pub tunnel: Option<Label>,
    /// A digest of where on its way the frame was seen: interface, link addresses, VLAN and hop count.
    pub vantage: u32,
    layers: u8,
}

impl Path {
    #[inline]
    pub fn new(frame: &Frame<'_>) -> Self {
        let missing = frame.wire_len.saturating_sub(frame.bytes.len() as u32);
        Self {
            datagram: Datagram::NONE,
            missing,
            tunnel: None,
            vantage: frame.interface.into(),
            layers: 0,
        }
    }

    #[inline]
    pub fn seen_at(&mut self, place: impl Hash) {
        self.vantage = digest((self.vantage, place)) as u32;
    }

    /// Enters a tunnel that keeps its connections for life.
    pub fn enter_fixed(&mut self, name: impl Hash) {
        self.enter(name, false);
    }

    /// Enters a tunnel whose name may change under a connection.
    pub fn enter_changing(&mut self, name: impl Hash) {
        self.enter(name, true);
    }

    fn enter(&mut self, name: impl Hash, may_change: bool) {
        let id = digest((self.tunnel.map(|outer| outer.id), name)) as u32;
        self.seen_at(id);
        self.tunnel = Some(Label {
            id,
            may_change: may_change || self.tunnel.is_some_and(|outer| outer.may_change),
        });
    }
}

/// A hash that is the same in every run, so that results are too.
#[inline]
pub fn digest(value: impl Hash) -> u64 {
    const HASHER: ahash::RandomState = ahash::RandomState::with_seeds(1, 2, 3, 4);
    HASHER.hash_one(value)
}

/// A header of `N` bytes, and what follows it.
#[inline]
pub fn header<const N: usize>(bytes: &[u8]) -> Result<(&[u8; N], &[u8]), Kind> {
    bytes.split_first_chunk().ok_or(Kind::Damaged)
}

/// What follows the first `count` bytes.
#[inline]
pub fn skip(bytes: &[u8], count: usize) -> Result<&[u8], Kind> {
    bytes.get(count..).ok_or(Kind::Damaged)
}

/// The layer that the two bytes of an EtherType name.
#[inline]
pub fn typed(high: u8, low: u8) -> Layer {
    Layer::Typed(EtherType(u16::from_be_bytes([high, low])))
}

/// Takes off headers until TCP, or something that needs more than this frame's bytes in a row.
#[inline]
pub fn peel<'a>(
    mut layer: Layer,
    mut bytes: &'a [u8],
    path: &mut Path,
) -> Result<(Bottom, &'a [u8]), Kind> {
    while path.layers < LAYERS {
        path.layers += 1;
        (layer, bytes) = match layer {
            Layer::Ethernet => link::ethernet(bytes, path)?,
            Layer::Ip | Layer::Typed(EtherType::IPV4 | EtherType::IPV6) => {
                ip::datagram(bytes, path)?
            }
            Layer::IpPayload(IpNumber::TCP) => return Ok((Bottom::Tcp, bytes)),
            Layer::IpPayload(IpNumber::UDP) => tunnel::udp(bytes, path)?,
            Layer::IpPayload(IpNumber::GRE) => tunnel::gre(bytes, path)?,
            Layer::IpPayload(protocol) => ip::payload(protocol, bytes, path)?,
            Layer::Typed(ether_type) => link::by_type(ether_type, bytes, path)?,
            Layer::Llc => wifi::llc(bytes)?,
            Layer::Ppp => link::ppp(bytes)?,
            Layer::Link(read) => read(bytes, path)?,
            Layer::Bottom(bottom) => return Ok((bottom, bytes)),
        };
    }
    Err(Kind::TooDeep)
}
