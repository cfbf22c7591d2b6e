//! Tunnels over MPLS, GRE and UDP.

use etherparse::UdpHeaderSlice;

use super::frame::Kind;
use super::layer::{Bottom, Layer, Link, MPLS, Path, Peeled, header, skip, typed};

/// One label. The stack does not say what is under its last, so that is told from the first digit.
pub fn mpls<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let (&[high, middle, low, _], rest) = header(bytes)?;
    if low & 1 == 0 {
        return Ok((Layer::Typed(MPLS), rest));
    }
    path.enter_changing([high, middle, low >> 4]);
    match rest.first().map(|first| first >> 4) {
        Some(4 | 6) => Ok((Layer::Ip, rest)),
        // A pseudowire's control word.
        Some(0) => Ok((Layer::Ethernet, skip(rest, 4)?)),
        _ => Ok((Layer::Ethernet, rest)),
    }
}

pub fn gre<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    const CHECKSUM: u8 = 0x80;
    const KEY: u8 = 0x20;
    const SEQUENCE: u8 = 0x10;
    const ACKNOWLEDGEMENT: u8 = 0x80;
    const PPTP: u8 = 1;
    const ERSPAN: [u8; 2] = [0x88, 0xbe];
    const ERSPAN_III: [u8; 2] = [0x22, 0xeb];

    let (&[flags, version, high, low], mut rest) = header(bytes)?;
    let mut field = |present: bool| -> Result<&[u8], Kind> {
        rest.split_off(..if present { 4 } else { 0 }).ok_or(Kind::Damaged)
    };
    let is_pptp = version & 7 == PPTP;
    field(flags & CHECKSUM != 0)?;
    // PPTP keeps the payload's length in the first half of the key.
    let key = field(flags & KEY != 0)?.get(if is_pptp { 2 } else { 0 }..);
    field(flags & SEQUENCE != 0)?;
    field(is_pptp && version & ACKNOWLEDGEMENT != 0)?;
    match [high, low] {
        // Type I has no header of its own, and is known by having no sequence number.
        ERSPAN if flags & SEQUENCE == 0 => {
            path.enter_changing(path.datagram.addresses);
            Ok((Layer::Ethernet, rest))
        }
        ERSPAN => erspan::<8>(rest, path).map(|(_, rest)| (Layer::Ethernet, rest)),
        ERSPAN_III => {
            const IP_PACKET: u8 = 2;
            let (&[.., frame_type, last], rest) = erspan::<12>(rest, path)?;
            let layer =
                if frame_type >> 2 & 0x1f == IP_PACKET { Layer::Ip } else { Layer::Ethernet };
            Ok((layer, skip(rest, if last & 1 == 0 { 0 } else { 8 })?))
        }
        _ => {
            path.enter_fixed((path.datagram.hosts.unordered(), key));
            Ok((typed(high, low), rest))
        }
    }
}

fn erspan<'a, const N: usize>(
    bytes: &'a [u8],
    path: &mut Path,
) -> Result<(&'a [u8; N], &'a [u8]), Kind> {
    let (head, rest) = header::<N>(bytes)?;
    let session = [head[2] & 3, head[3]];
    path.enter_changing((path.datagram.addresses, session));
    Ok((head, rest))
}

/// A tunnel is known by its port. Anything that then does not look like one is plain UDP.
pub fn udp<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    let udp = UdpHeaderSlice::from_slice(bytes).map_err(|_| Kind::Udp)?;
    let payload = &bytes[udp.slice().len()..];
    let inside = match (udp.source_port(), udp.destination_port()) {
        (_, 4789 | 8472 | 4790) => vxlan(payload, path),
        (_, 6081) => geneve(payload, path),
        (_, 2152) | (2152, _) => gtp_u(payload, path),
        (_, 1701) | (1701, _) => l2tp(payload, path),
        (_, 6635) => mpls(payload, path),
        (_, 4754) => gre(payload, path),
        // Its port is the user's choice, and its first four bytes are signature enough.
        _ => tzsp(payload, path),
    };
    inside.or(Ok((Layer::Bottom(Bottom::Udp), bytes)))
}

fn vxlan<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    const HAS_NETWORK: u8 = 0x08;
    const HAS_PROTOCOL: u8 = 0x04;
    let (&[flags, _, _, protocol, network @ .., _], rest) = header::<8>(bytes)?;
    path.enter_fixed(network);
    match (flags & HAS_NETWORK != 0, flags & HAS_PROTOCOL != 0, protocol) {
        (true, false, _) | (true, true, 3) => Ok((Layer::Ethernet, rest)),
        (true, true, 1 | 2) => Ok((Layer::Ip, rest)),
        _ => Err(Kind::Udp),
    }
}

fn geneve<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    // The top two bits are the version, which is 0.
    let (&[option_words @ ..0x40, _, high, low, network @ .., _], rest) = header::<8>(bytes)?
    else {
        return Err(Kind::Udp);
    };
    path.enter_fixed(network);
    Ok((typed(high, low), skip(rest, usize::from(option_words) * 4)?))
}

fn gtp_u<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    const USER_DATA: u8 = 0xff;
    const HAS_OPTIONAL_FIELDS: u8 = 0x07;
    const HAS_EXTENSIONS: u8 = 0x04;
    let (&[flags @ 0x30..0x40, USER_DATA, _, _, endpoint @ ..], mut rest) = header::<8>(bytes)?
    else {
        return Err(Kind::Udp);
    };
    let (_, receiver) = path.datagram.hosts.addresses();
    path.enter_changing((receiver, endpoint));
    // The optional fields and each extension end with the type of the next extension.
    let mut words = u8::from(flags & HAS_OPTIONAL_FIELDS != 0);
    while words > 0 {
        let part = rest.split_off(..usize::from(words) * 4).ok_or(Kind::Damaged)?;
        let is_last = flags & HAS_EXTENSIONS == 0 || part.ends_with(&[0]);
        words = if is_last { 0 } else { header::<1>(rest)?.0[0] };
    }
    Ok((Layer::Ip, rest))
}

/// Version 2, as carriers and routers use it for PPP.
fn l2tp<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    const HAS_LENGTH: u8 = 0x40;
    const HAS_SEQUENCE: u8 = 0x08;
    const HAS_OFFSET: u8 = 0x02;
    // The top bit marks a control message.
    let (&[flags @ ..0x80, 2], rest) = header(bytes)? else { return Err(Kind::Udp) };
    let if_set = |flag, len| if flags & flag == 0 { 0 } else { len };
    let (tunnel_and_session, rest) = header::<4>(skip(rest, if_set(HAS_LENGTH, 2))?)?;
    path.enter_fixed((path.datagram.hosts.unordered(), tunnel_and_session));
    let mut rest = skip(rest, if_set(HAS_SEQUENCE, 4))?;
    if flags & HAS_OFFSET != 0 {
        let (offset, padded) = header(rest)?;
        rest = skip(padded, u16::from_be_bytes(*offset).into())?;
    }
    Ok((Layer::Ppp, rest))
}

fn tzsp<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    const PADDING: u8 = 0;
    const END: u8 = 1;
    let (layer, mut tags) = match header(bytes)? {
        ([1, 0 | 1, 0, 1], tags) => (Layer::Ethernet, tags),
        ([1, 0 | 1, 0, 18], tags) => (Layer::Link(Link::Wifi), tags),
        _ => return Err(Kind::Udp),
    };
    path.enter_changing(path.datagram.addresses);
    loop {
        tags = match tags {
            [END, frame @ ..] => return Ok((layer, frame)),
            [PADDING, rest @ ..] => rest,
            [_, len, rest @ ..] => skip(rest, usize::from(*len))?,
            _ => return Err(Kind::Udp),
        };
    }
}
