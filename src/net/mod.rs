//! Link layers, tunnels and IP, down to a TCP segment, an ICMP error or a DNS answer. Drops copies.
//!
//! The `inline` marks here and in the pipeline keep the path of a plain TCP frame in one function, and the rare
//! paths out of it. Without them, the benchmark's fleet, churn and haystack take 5 to 8% more processor time.

mod census;
mod dns;
mod duplicates;
mod fragments;
mod frame;
mod icmp;
mod ip;
mod key;
mod layer;
mod link;
mod locate;
mod overlay;
#[cfg(test)]
pub(crate) mod samples;
mod tcp;
#[cfg(test)]
mod tests;
mod tunnel;
mod udp;
mod walk;
mod wifi;

pub use census::Census;
pub use dns::{FailedLookup, LookupFailure};
use duplicates::{Duplicates, Sighting};
use fragments::Fragments;
pub use frame::{Frame, Kind};
pub use icmp::icmp_error;
pub use key::ConnectionKey;
use layer::{Bottom, Layer, Path};
pub use link::supports;
pub use locate::{Located, mend_frame_check};
use overlay::Overlay;
pub use tcp::Headers;
use udp::Udp;
pub use udp::{UdpProtocol, Unread};

use crate::model::{TcpFlags, Time, digest};

/// Finds the TCP segments in frames, and counts what else they hold.
#[derive(Default)]
pub struct Dissector {
    /// The last frame's link type, and what such frames begin with.
    link: Option<(u16, Layer)>,
    census: Census,
    duplicates: Duplicates,
    fragments: Fragments,
    overlay: Overlay,
    udp: Udp,
    /// The time of the latest frame.
    now: Time,
    keeps_copies: bool,
    fragmented_datagram: Option<u64>,
}

impl Dissector {
    /// One that gives copies of segments to its sink too.
    pub fn keeping_copies() -> Self {
        Self { keeps_copies: true, ..Self::default() }
    }

    /// Names the datagram of which a fragment has come since the last call.
    pub fn take_fragmented_datagram(&mut self) -> Option<u64> {
        self.fragmented_datagram.take()
    }

    /// Gives `sink` the headers and payload of each segment that `frame` holds or completes, except copies.
    /// An ICMP error comes as the headers that it quotes, for [`icmp_error`] to read.
    #[inline(always)]
    pub fn dissect(&mut self, frame: &Frame<'_>, mut sink: impl FnMut(&Headers, &[u8])) -> Kind {
        self.now = frame.time;
        if self.link.is_none_or(|(link, _)| link != frame.link) {
            self.link = link::first_layer(frame.link).map(|layer| (frame.link, layer));
        }
        let kind = match self.link {
            Some((_, layer)) => {
                self.descend(layer, frame.bytes, &mut Path::new(frame), frame, &mut sink)
            }
            None => {
                *self.census.unsupported_links.entry(frame.link).or_default() += 1;
                Kind::UnsupportedLink
            }
        };
        self.census.count(kind);
        kind
    }

    /// Counts a record that has a frame number but is not traffic.
    pub fn count_event(&mut self) {
        self.census.count(Kind::Event);
    }

    /// What the frames were.
    pub fn finish(mut self) -> Census {
        self.census.dropped_fragments = self.fragments.unused();
        self.census.crowded_out_datagrams = self.fragments.crowded_out;
        self.census.crowded_out_tunnels = self.overlay.crowded_out;
        (self.census.failed_lookups, self.census.unread) = self.udp.finish(self.now);
        self.census
    }

    #[inline(always)]
    fn descend(
        &mut self,
        layer: Layer,
        bytes: &[u8],
        path: &mut Path,
        frame: &Frame<'_>,
        sink: &mut impl FnMut(&Headers, &[u8]),
    ) -> Kind {
        let found = match walk::peel(layer, bytes, path) {
            Ok((Bottom::Tcp, bytes)) => self.segment(bytes, path, frame, sink),
            Ok((Bottom::Udp, bytes)) => {
                self.udp.datagram(bytes, path, frame);
                Ok(Kind::Udp)
            }
            Ok((Bottom::Icmp, bytes)) => {
                self.icmp(bytes, path, frame, sink);
                Ok(Kind::Icmp)
            }
            Ok((Bottom::Fragment, bytes)) => Ok(self.fragment(bytes, path, frame, sink)),
            Ok((Bottom::Aggregate, bytes)) => Ok(self.aggregate(bytes, path, frame, sink)),
            Err(kind) => Err(kind),
        };
        found.unwrap_or_else(|kind| {
            self.census.cut += u64::from(kind == Kind::Damaged && path.missing > 0);
            kind
        })
    }

    #[inline(always)]
    fn segment(
        &mut self,
        bytes: &[u8],
        path: &Path,
        frame: &Frame<'_>,
        sink: &mut impl FnMut(&Headers, &[u8]),
    ) -> Result<Kind, Kind> {
        let (mut headers, payload, mut fingerprint) =
            Headers::parse(bytes, path, frame).ok_or(Kind::Damaged)?;
        if path.tunnel.is_some() || !self.overlay.is_empty() {
            let seen_bare = self.duplicates.has_seen(fingerprint, frame.time);
            let tunnel = self.overlay.number(headers, path.tunnel, seen_bare);
            headers.set_tunnel(tunnel);
            fingerprint ^= u64::from(tunnel);
        }
        let is_syn = headers.flags().has(TcpFlags::SYN);
        let sighting = Sighting {
            fingerprint,
            time: frame.time,
            vantage: path.vantage,
            is_unique: path.datagram.has_id() || is_syn,
            has_data: headers.payload_len > 0 || is_syn,
        };
        if self.duplicates.is_copy(sighting) {
            if self.keeps_copies {
                sink(&headers, payload);
            }
            return Ok(Kind::Duplicate);
        }
        headers.is_downstream = self.duplicates.is_downstream(path.vantage);
        self.census.note(&headers, payload);
        sink(&headers, payload);
        Ok(Kind::Tcp)
    }

    #[cold]
    fn icmp(
        &mut self,
        bytes: &[u8],
        path: &Path,
        frame: &Frame<'_>,
        sink: &mut impl FnMut(&Headers, &[u8]),
    ) {
        let Some((mut headers, error)) = icmp::parse(bytes, path, frame) else { return };
        let sighting = Sighting {
            fingerprint: digest((path.datagram.addresses, path.datagram.id, bytes)),
            time: frame.time,
            vantage: path.vantage,
            is_unique: path.datagram.has_id(),
            has_data: false,
        };
        if !self.duplicates.is_copy(sighting) {
            headers.set_tunnel(self.overlay.number_of_quoted(&headers));
            sink(&headers, error.as_flattened());
        }
    }

    #[cold]
    #[inline(never)]
    fn fragment(
        &mut self,
        bytes: &[u8],
        path: &mut Path,
        frame: &Frame<'_>,
        sink: &mut impl FnMut(&Headers, &[u8]),
    ) -> Kind {
        let fragment = path.fragment;
        let key = digest((
            path.datagram.addresses,
            fragment.id,
            fragment.protocol.0,
            path.tunnel.map(|label| label.id),
        ));
        self.fragmented_datagram = Some(key);
        let fingerprint = digest((key, fragment.offset.value(), bytes));
        let sighting = Sighting {
            fingerprint,
            time: frame.time,
            vantage: path.vantage,
            is_unique: true,
            has_data: true,
        };
        if self.duplicates.is_copy(sighting) {
            return Kind::Duplicate;
        }
        let Some(whole) = self.fragments.add(key, bytes, path, frame.time) else {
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
    #[inline(never)]
    fn aggregate(
        &mut self,
        bytes: &[u8],
        path: &Path,
        frame: &Frame<'_>,
        sink: &mut impl FnMut(&Headers, &[u8]),
    ) -> Kind {
        let kinds = wifi::subframes(bytes)
            .map(|subframe| self.descend(Layer::Llc, subframe, &mut path.clone(), frame, sink));
        kinds.min().unwrap_or(Kind::Damaged)
    }
}
