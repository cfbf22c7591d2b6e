//! Walks a frame's headers from the outside in.

use etherparse::{EtherType, IpNumber};

use super::frame::Kind;
use super::layer::{Bottom, Layer, Path, Peeled};
use super::{ip, link, tunnel, wifi};
use crate::limits::net::LAYERS;

/// Takes off headers down to the innermost layer.
#[inline(always)]
pub fn peel<'a>(
    mut layer: Layer,
    mut bytes: &'a [u8],
    path: &mut Path,
) -> Result<(Bottom, &'a [u8]), Kind> {
    while path.layers < LAYERS {
        path.layers += 1;
        // The usual run of headers falls through these tests, at half the cost of a jump table.
        if let Layer::Ethernet = layer {
            (layer, bytes) = link::ethernet(bytes, path)?;
        }
        if let Layer::Ip | Layer::Typed(EtherType::IPV4 | EtherType::IPV6) = layer {
            (layer, bytes) = ip::datagram(bytes, path)?;
        }
        if let Layer::IpPayload(IpNumber::TCP) = layer {
            return Ok((Bottom::Tcp, bytes));
        } else if let Layer::Bottom(bottom) = layer {
            return Ok((bottom, bytes));
        }
        (layer, bytes) = peel_rarer(layer, bytes, path)?;
    }
    Err(Kind::TooDeep)
}

#[inline(never)]
fn peel_rarer<'a>(layer: Layer, bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    match layer {
        Layer::Link(link) => link::peel(link, bytes, path),
        Layer::Typed(ether_type) => link::by_type(ether_type, bytes, path),
        Layer::IpPayload(IpNumber::UDP) => tunnel::udp(bytes, path),
        Layer::IpPayload(IpNumber::GRE) => tunnel::gre(bytes, path),
        Layer::IpPayload(protocol) => ip::payload(protocol, bytes, path),
        Layer::Llc => wifi::llc(bytes),
        Layer::Ppp => link::ppp(bytes),
        Layer::Ethernet | Layer::Ip | Layer::Bottom(_) => Ok((layer, bytes)),
    }
}
