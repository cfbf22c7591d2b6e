//! The layers of a frame, and what their headers have said so far.

use std::hash::Hash;

use etherparse::{EtherType, IpFragOffset, IpNumber};

use super::frame::{Frame, Kind};
use super::key::Hosts;
use crate::model::digest;

pub const MPLS: EtherType = EtherType(0x8847);

/// What the next bytes are. It fits a register, which the walk's speed depends on.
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
    Link(Link),
    Bottom(Bottom),
}

/// A link with a header of its own kind.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    Cooked,
    CookedV2,
    Loopback,
    Nflog,
    Pktap,
    Ppi,
    Wifi,
    Radiotap,
    Prism,
    Pflog,
    DirectedPpp,
}

/// The innermost layer of a frame that is read further.
#[derive(Clone, Copy, Debug)]
pub enum Bottom {
    Tcp,
    Udp,
    Icmp,
    Fragment,
    /// Several 802.11 subframes.
    Aggregate,
}

/// The layer under a header and its bytes, or what the frame turned out to be instead.
pub type Peeled<'a> = Result<(Layer, &'a [u8]), Kind>;

/// What an IP header says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Datagram {
    pub hosts: Hosts,
    /// A digest of the source and the destination.
    pub addresses: u64,
    /// Always 0 in IPv6.
    pub id: u16,
    pub ttl: u8,
    /// The length on the wire, with the header.
    pub len: u32,
}

impl Datagram {
    /// Whether the sender numbers its datagrams. Those that do not, write 0, or 1 if they are Scapy.
    pub fn has_id(&self) -> bool {
        self.id > 1
    }
}

/// A fragment's place in its datagram.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fragment {
    pub id: u32,
    pub protocol: IpNumber,
    pub offset: IpFragOffset,
    pub more: bool,
}

/// What the headers of the tunnels around a datagram say. It may differ by direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub id: u32,
    /// Whether a connection may move to another such tunnel, as at a mobile handover.
    pub may_change: bool,
}

/// What the headers so far have said.
#[derive(Clone, Debug)]
pub struct Path {
    /// The innermost IP header.
    pub datagram: Datagram,
    /// Bytes that were on the wire after those at hand.
    pub missing: u32,
    /// Whether the link vouches that the next datagram is all there, whatever length it declares.
    pub is_whole: bool,
    /// Its place, if the walk ends at a fragment.
    pub fragment: Fragment,
    pub tunnel: Option<Label>,
    /// A digest of where on its way the frame was seen: interface, link addresses, VLAN and hop count.
    pub vantage: u32,
    /// How many headers have been taken off.
    pub layers: u8,
}

impl Path {
    pub fn new(frame: &Frame<'_>) -> Self {
        let missing = frame.wire_len.saturating_sub(frame.bytes.len() as u32);
        Self {
            datagram: Datagram::default(),
            missing,
            is_whole: false,
            fragment: Fragment::default(),
            tunnel: None,
            vantage: frame.interface.into(),
            layers: 0,
        }
    }

    /// Adds to the vantage. Nearly every frame pays for this and few need it, so it is no strong hash.
    pub fn seen_at(&mut self, place: &[u8]) {
        for chunk in place.chunks(4) {
            let word = chunk.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
            self.vantage = (self.vantage ^ word).wrapping_mul(0x9e37_79b1).rotate_left(13);
        }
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
        self.seen_at(&id.to_ne_bytes());
        self.tunnel = Some(Label {
            id,
            may_change: may_change || self.tunnel.is_some_and(|outer| outer.may_change),
        });
    }
}

/// A header of `N` bytes, and what follows it.
pub fn header<const N: usize>(bytes: &[u8]) -> Result<(&[u8; N], &[u8]), Kind> {
    bytes.split_first_chunk().ok_or(Kind::Damaged)
}

/// What follows the first `count` bytes.
pub fn skip(bytes: &[u8], count: usize) -> Result<&[u8], Kind> {
    bytes.get(count..).ok_or(Kind::Damaged)
}

/// The layer that the two bytes of an EtherType name.
pub fn typed(high: u8, low: u8) -> Layer {
    Layer::Typed(EtherType(u16::from_be_bytes([high, low])))
}
