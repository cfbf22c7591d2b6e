//! Where the bytes went: every byte in exactly one part.

use super::{Basis, Volume};
use crate::model::{BySide, Overhead, Side, TcpFlags};
use crate::mqtt::{Framed, PacketType, PublishSizes};
use crate::sink::Traffic;

/// What a byte was spent on. `docs/bandwidth.md` defines each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Payload,
    TopicNames,
    Properties,
    Framing,
    Acknowledgements,
    Subscriptions,
    KeepAlive,
    Setup,
    TlsHandshake,
    TlsRecords,
    WebSocket,
    Headers,
    Retransmissions,
    /// The capture lacks the headers that would tell.
    Unknown,
    Undecoded,
    /// The only part that is negative.
    Compression,
}

impl Part {
    /// From the innermost layer outwards.
    pub const ALL: [Self; 16] = [
        Self::Payload,
        Self::TopicNames,
        Self::Properties,
        Self::Framing,
        Self::Acknowledgements,
        Self::Subscriptions,
        Self::KeepAlive,
        Self::Setup,
        Self::TlsHandshake,
        Self::TlsRecords,
        Self::WebSocket,
        Self::Headers,
        Self::Retransmissions,
        Self::Unknown,
        Self::Undecoded,
        Self::Compression,
    ];

    /// The name in JSON and CSV, and the name for people.
    pub const fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Payload => ("payload", "Payload"),
            Self::TopicNames => ("topic-names", "Topic names"),
            Self::Properties => ("properties", "Properties"),
            Self::Framing => ("framing", "Other MQTT framing"),
            Self::Acknowledgements => ("acknowledgements", "Acknowledgements"),
            Self::Subscriptions => ("subscriptions", "Subscriptions"),
            Self::KeepAlive => ("keep-alive", "Keep-alive"),
            Self::Setup => ("setup", "Set-up and tear-down"),
            Self::TlsHandshake => ("tls-handshake", "TLS handshake"),
            Self::TlsRecords => ("tls-records", "TLS record overhead"),
            Self::WebSocket => ("websocket", "WebSocket overhead"),
            Self::Headers => ("tcp-ip-headers", "TCP/IP headers, bare ACKs"),
            Self::Retransmissions => ("retransmissions", "Retransmissions"),
            Self::Unknown => ("unknown", "Unknown: not all captured"),
            Self::Undecoded => ("undecoded", "Encrypted or not decoded"),
            Self::Compression => ("compression", "Saved by compression"),
        }
    }

    /// The part that takes a whole packet. PUBLISH is divided further.
    #[inline]
    pub(super) const fn of_packet(kind: PacketType) -> Self {
        use PacketType::*;
        match kind {
            Publish => Self::Framing,
            Puback | Pubrec | Pubrel | Pubcomp => Self::Acknowledgements,
            Subscribe | Suback | Unsubscribe | Unsuback => Self::Subscriptions,
            Pingreq | Pingresp => Self::KeepAlive,
            Connect | Connack | Auth | Disconnect => Self::Setup,
        }
    }

    pub(super) const fn of_overhead(kind: Overhead) -> Self {
        match kind {
            Overhead::Proxy => Self::Setup,
            Overhead::TlsHandshake => Self::TlsHandshake,
            Overhead::TlsRecord => Self::TlsRecords,
            Overhead::WebSocket => Self::WebSocket,
            Overhead::SavedByCompression => Self::Compression,
        }
    }

    /// The part that takes a datagram's IP and TCP headers.
    #[inline]
    pub(super) const fn of_headers(traffic: &Traffic) -> Self {
        const OPENS_OR_CLOSES: TcpFlags =
            TcpFlags(TcpFlags::SYN.0 | TcpFlags::FIN.0 | TcpFlags::RST.0);
        if traffic.retransmitted > 0 && traffic.retransmitted >= traffic.tcp_payload {
            Self::Retransmissions
        } else if traffic.flags.has(OPENS_OR_CLOSES) {
            Self::Setup
        } else {
            Self::Headers
        }
    }
}

/// One part's bytes, by sender.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub part: Part,
    pub bytes: BySide<i64>,
}

impl Share {
    pub fn both(&self) -> i64 {
        self.bytes.0.iter().sum()
    }
}

/// The bytes that have been given to a part so far.
#[derive(Default)]
pub(super) struct Partition(BySide<[u64; Part::ALL.len()]>);

impl Partition {
    #[inline]
    pub fn add(&mut self, sender: Side, part: Part, bytes: impl Into<u64>) {
        self.0[sender][part as usize] += bytes.into();
    }

    /// Divides a packet among the parts. Returns how many of its bytes that was.
    #[inline]
    pub fn add_packet(&mut self, sender: Side, framed: &Framed<'_>, basis: Basis) -> usize {
        let packet = &framed.packet;
        let absent = if basis == Basis::Ip { framed.missed } else { 0 };
        let present = framed.size.saturating_sub(absent);
        let mut left = present;
        let mut give = |part: Part, wanted: usize| {
            let given = wanted.min(left);
            self.0[sender][part as usize] += given as u64;
            left -= given;
        };
        if packet.kind == PacketType::Publish {
            let PublishSizes { topic, properties, payload } = framed.publish_sizes();
            give(Part::TopicNames, topic);
            give(Part::Properties, properties);
            // The payload is last and longest, so it is taken to hold what was missed.
            give(Part::Payload, payload.unwrap_or(0).saturating_sub(absent));
            let rest = match payload {
                Some(_) => Part::Framing,
                None if framed.partial => Part::Unknown,
                None => Part::Undecoded,
            };
            give(rest, usize::MAX);
        } else {
            give(Part::of_packet(packet.kind), usize::MAX);
        }
        present
    }

    /// Every part. They add up to `total` each way, because what was given to none is undecoded.
    pub fn shares(&self, total: &Volume, basis: Basis) -> [Share; Part::ALL.len()] {
        let mut shares = Part::ALL.map(|part| Share { part, bytes: BySide::default() });
        for side in Side::BOTH {
            let given = &self.0[side];
            let saved = given[Part::Compression as usize];
            let mut left = total[side].bytes(basis) + saved;
            // A window of time can hold a packet's start without its end. Payload is taken last, so it shrinks to fit.
            for share in shares[..Part::Undecoded as usize].iter_mut().rev() {
                let bytes = given[share.part as usize].min(left);
                share.bytes[side] = bytes.cast_signed();
                left -= bytes;
            }
            shares[Part::Undecoded as usize].bytes[side] = left.cast_signed();
            shares[Part::Compression as usize].bytes[side] = -saved.cast_signed();
        }
        shares
    }
}
