//! 802.11 as a radio in monitor mode sees it.

use std::iter;

use super::frame::Kind;
use super::layer::{Bottom, Layer, Path, Peeled, header, skip, typed};

const SNAP: [u8; 3] = [0xaa, 0xaa, 0x03];

/// Skips the radio's header, but heeds its flags.
pub fn radiotap<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    const PADDED: u8 = 0x20;
    const BAD_CHECKSUM: u8 = 0x40;
    let (&[_, _, low, high], _) = header(bytes)?;
    let (radio, rest) =
        bytes.split_at_checked(u16::from_le_bytes([low, high]).into()).ok_or(Kind::Damaged)?;
    let flags = radio_flags(radio).unwrap_or(0);
    if flags & BAD_CHECKSUM != 0 {
        return Err(Kind::Damaged);
    }
    data(rest, if flags & PADDED == 0 { 1 } else { 4 }, path)
}

/// The flags follow the chain of presence words and the optional, aligned timer.
fn radio_flags(radio: &[u8]) -> Option<u8> {
    const HAS_TIMER: u8 = 0x01;
    const HAS_FLAGS: u8 = 0x02;
    let (words, _) = radio.get(4..)?.as_chunks::<4>();
    let fields = 8 + 4 * words.iter().position(|word| word[3] & 0x80 == 0)?;
    let at = if words[0][0] & HAS_TIMER == 0 { fields } else { fields.next_multiple_of(8) + 8 };
    radio.get(at).copied().filter(|_| words[0][0] & HAS_FLAGS != 0)
}

/// Skips one of the two radio headers that came before radiotap. Drivers write either under Prism's link type.
pub fn prism<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    // The length is in either byte order, and fits one byte.
    let (&[_, _, _, _, low, _, _, high], _) = header(bytes)?;
    frame(skip(bytes, (low | high).into())?, path)
}

/// A frame with no radio header.
pub fn frame<'a>(bytes: &'a [u8], path: &mut Path) -> Peeled<'a> {
    data(bytes, 1, path)
}

fn data<'a>(bytes: &'a [u8], alignment: usize, path: &mut Path) -> Peeled<'a> {
    const TYPE_AND_NO_BODY: u8 = 0x4f;
    const DATA: u8 = 0x08;
    const QOS: u8 = 0x80;
    const FOUR_ADDRESSES: u8 = 0x03;
    const RETRY: u8 = 0x08;
    const PROTECTED: u8 = 0x40;
    const HT_CONTROL: u8 = 0x80;
    const AGGREGATE: u8 = 0x80;

    let (&[subtype, flags], _) = header(bytes)?;
    if subtype & TYPE_AND_NO_BODY != DATA {
        return Err(Kind::WifiControl);
    }
    let (head, _) = header::<24>(bytes)?;
    path.seen_at(&head[4..16]);
    path.seen_at(&[flags & RETRY]);
    let mut len = if flags & FOUR_ADDRESSES == FOUR_ADDRESSES { 30 } else { 24 };
    let mut is_aggregate = false;
    if subtype & QOS != 0 {
        is_aggregate = bytes.get(len).is_some_and(|control| control & AGGREGATE != 0);
        len += if flags & HT_CONTROL == 0 { 2 } else { 6 };
    }
    let body = skip(bytes, len.next_multiple_of(alignment))?;
    // Some drivers decrypt and leave the flag set.
    if flags & PROTECTED != 0 && !body.starts_with(&[0xaa, 0xaa, 0x03, 0, 0, 0]) {
        return Err(Kind::WifiEncrypted);
    }
    Ok((if is_aggregate { Layer::Bottom(Bottom::Aggregate) } else { Layer::Llc }, body))
}

/// The LLC frames of an aggregate. The last may be cut.
pub fn subframes(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let (head @ &[.., high, low], rest) = bytes.split_first_chunk::<14>()?;
        let len = usize::from(u16::from_be_bytes([high, low]));
        bytes = bytes.get((head.len() + len).next_multiple_of(4)..).unwrap_or_default();
        Some(rest.get(..len).unwrap_or(rest))
    })
}

/// LLC with SNAP, which names its contents by EtherType.
pub fn llc(bytes: &[u8]) -> Peeled<'_> {
    match bytes.strip_prefix(&SNAP) {
        Some([0, 0, 0 | 0xf8, high, low, rest @ ..]) => Ok((typed(*high, *low), rest)),
        _ => Err(Kind::Other),
    }
}
