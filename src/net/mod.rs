//! Link layers, tunnels and IP, down to a TCP segment.

mod census;
mod doubles;
mod fragments;
mod ip;
mod lanes;
mod layer;
mod link;
#[cfg(test)]
pub(crate) mod samples;
mod tcp;
#[cfg(test)]
mod tests;
mod tunnel;
mod wifi;

pub use census::{Census, Kind};
use doubles::{Doubles, Sighting};
use fragments::Fragments;
use ip::Fragment;
use lanes::Lanes;
use layer::{Bottom, Layer, Path, digest};
pub use link::supports;

use crate::model::{Segment, TcpFlags, Time};

/// A frame as it was captured.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// Its number, as Wireshark counts.
    pub number: u64,
    pub time: Time,
    /// The link type, as capture files number them.
    pub link: u16,
    /// Which of the capture's interfaces saw it.
    pub interface: u16,
    /// Its length on the wire. More than `bytes.len()` where the capture cut it.
    pub wire_len: u32,
    pub bytes: &'a [u8],
}

/// Finds the TCP segments in frames, and counts what else they hold.
#[derive(Default)]
pub struct Dissector {
    census: Census,
    doubles: Doubles,
    fragments: Fragments,
    lanes: Lanes,
}

impl Dissector {
    /// Gives `sink` the segments that `frame` holds or completes, unless they are second copies.
    #[inline]
    pub fn dissect(&mut self, frame: &Frame<'_>, sink: &mut impl FnMut(Segment<'_>)) {
        let kind = match link::first_layer(frame.link) {
            Some(layer) => self.descend(layer, frame.bytes, Path::new(frame), frame, sink),
            None => {
                *self.census.unsupported_links.entry(frame.link).or_default() += 1;
                Kind::UnsupportedLink
            }
        };
        self.census.count(kind);
    }

    /// Counts a record that has a frame number but is not traffic.
    pub fn count_event(&mut self) {
        self.census.count(Kind::Event);
    }

    /// What the frames were.
    pub fn finish(mut self) -> Census {
        self.census.dropped_fragments = self.fragments.unused();
        self.census
    }

    #[inline]
    fn descend(
        &mut self,
        layer: Layer,
        bytes: &[u8],
        mut path: Path,
        frame: &Frame<'_>,
        sink: &mut impl FnMut(Segment<'_>),
    ) -> Kind {
        let found = layer::peel(layer, bytes, &mut path).and_then(|(bottom, bytes)| match bottom {
            Bottom::Tcp => self.segment(bytes, &path, frame, sink),
            Bottom::Fragment(fragment) => Ok(self.fragment(fragment, bytes, path, frame, sink)),
            Bottom::Aggregate => Ok(self.aggregate(bytes, path, frame, sink)),
        });
        found.unwrap_or_else(|kind| {
            self.census.cut += u64::from(kind == Kind::Damaged && path.missing > 0);
            kind
        })
    }

    #[inline]
    fn segment(
        &mut self,
        bytes: &[u8],
        path: &Path,
        frame: &Frame<'_>,
        sink: &mut impl FnMut(Segment<'_>),
    ) -> Result<Kind, Kind> {
        let (mut segment, fingerprint) = tcp::parse(bytes, path, frame).ok_or(Kind::Damaged)?;
        if path.tunnel.is_some() || !self.lanes.is_empty() {
            let seen_bare = self.doubles.has_seen(fingerprint, frame.time);
            segment.tunnel = self.lanes.number(&segment, path.tunnel, seen_bare);
        }
        let sighting = Sighting {
            fingerprint: if segment.tunnel == 0 {
                fingerprint
            } else {
                digest((fingerprint, segment.tunnel))
            },
            time: frame.time,
            vantage: path.vantage,
            is_unique: path.datagram.has_id() || segment.flags.has(TcpFlags::SYN),
            has_data: segment.payload_len > 0 || segment.flags.has(TcpFlags::SYN),
        };
        if self.doubles.is_copy(sighting) {
            return Ok(Kind::Doubled);
        }
        self.census.note(&segment);
        sink(segment);
        Ok(Kind::Tcp)
    }

    #[cold]
    fn fragment(
        &mut self,
        fragment: Fragment,
        bytes: &[u8],
        mut path: Path,
        frame: &Frame<'_>,
        sink: &mut impl FnMut(Segment<'_>),
    ) -> Kind {
        let key = digest((
            path.datagram.addresses,
            fragment.id,
            fragment.protocol.0,
            path.tunnel.map(|label| label.id),
        ));
        let fingerprint = digest((key, fragment.offset.value(), bytes));
        let sighting = Sighting {
            fingerprint,
            time: frame.time,
            vantage: path.vantage,
            is_unique: true,
            has_data: true,
        };
        if self.doubles.is_copy(sighting) {
            return Kind::Doubled;
        }
        let Some(whole) = self.fragments.add(key, fragment, bytes, &path, frame.time) else {
            return Kind::Fragment;
        };
        (path.datagram.len, path.missing) = (whole.wire_len, whole.missing());
        let kind =
            self.descend(Layer::IpPayload(fragment.protocol), whole.bytes(), path, frame, sink);
        self.fragments.recycle(whole);
        kind
    }

    /// An 802.11 frame that holds several datagrams counts as TCP if any of them is.
    #[cold]
    fn aggregate(
        &mut self,
        bytes: &[u8],
        path: Path,
        frame: &Frame<'_>,
        sink: &mut impl FnMut(Segment<'_>),
    ) -> Kind {
        let kinds = wifi::subframes(bytes)
            .map(|subframe| self.descend(Layer::Llc, subframe, path, frame, sink));
        kinds.min().unwrap_or(Kind::Damaged)
    }
}
