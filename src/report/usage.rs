//! What a session or a client spent, with the counters that savings are worked out from.

use std::ops::{Index, IndexMut};

use super::table::Tally;
use super::{Counts, Part, Volume};
use crate::model::{Elapsed, Side, Time};
use crate::mqtt::{Packet, PacketType};
use crate::sink::{InferredRecord, Likely, Traffic};

/// Something that adds up over the sessions of a client.
#[derive(Clone, Copy, Debug)]
pub(super) enum Counter {
    Sessions,
    /// Connections that the broker accepted.
    Accepted,
    /// Milliseconds from first to last datagram.
    Online,
    /// Datagrams that carried data, and bare ACKs. Neither counts set-up or retransmissions.
    DataDatagrams,
    BareAcks,
    /// Their headers, and what TLS and WebSocket added.
    CarryingBytes,
    /// What a new connection costs each time: handshakes, CONNECT, SUBSCRIBE, DISCONNECT and their answers.
    SetupBytes,
    SetupPackets,
    /// PINGREQ and PINGRESP.
    PingPackets,
    Pubacks,
    Pubrels,
    /// Bytes that may hold packets that were not counted: missed, cut off, or in a direction that is absent.
    UnseenBytes,
    /// Bytes that topic aliases would have spared.
    RepeatedTopicBytes,
}

const COUNTERS: usize = Counter::RepeatedTopicBytes as usize + 1;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub volume: Volume,
    counters: [u64; COUNTERS],
    /// The first traffic's distance from the latest possible time, and the last's from the earliest.
    /// In this form both start at zero and merge by maximum.
    extremes: [u64; 2],
    /// The longest keep-alive in seconds, or zero.
    pub keep_alive: u64,
}

impl Usage {
    #[inline]
    pub fn add(&mut self, time: Time, sender: Side, counts: Counts) {
        self.volume[sender] += counts;
        self.extend([time.0.abs_diff(i64::MAX), time.0.abs_diff(i64::MIN)]);
    }

    #[inline]
    fn extend(&mut self, extremes: [u64; 2]) {
        self.extremes = [self.extremes[0].max(extremes[0]), self.extremes[1].max(extremes[1])];
    }

    /// From the first traffic to the last.
    pub fn active(&self) -> Elapsed {
        Time(i64::MIN.wrapping_add_unsigned(self.extremes[1]))
            - Time(i64::MAX.wrapping_sub_unsigned(self.extremes[0]))
    }

    /// Takes bytes around the MQTT packets.
    #[inline]
    pub fn add_overhead(&mut self, part: Part, bytes: u32) {
        match part {
            Part::Setup | Part::TlsHandshake => self[Counter::SetupBytes] += u64::from(bytes),
            Part::Headers | Part::TlsRecords | Part::WebSocket => {
                self[Counter::CarryingBytes] += u64::from(bytes)
            }
            _ => {}
        }
    }

    /// Counts a datagram whose headers are [`Part::Headers`].
    #[inline]
    pub fn add_datagram(&mut self, traffic: &Traffic) {
        self[if traffic.tcp_payload == 0 { Counter::BareAcks } else { Counter::DataDatagrams }] +=
            1;
    }

    /// Counts the habits that the size of an encrypted packet shows beyond much doubt.
    pub fn add_record(&mut self, record: &InferredRecord) {
        match record.likely {
            Likely::Pingresp if record.answers.is_some() => self[Counter::PingPackets] += 2,
            Likely::Connect | Likely::Connack | Likely::Disconnect => {
                self[Counter::Accepted] += u64::from(record.likely == Likely::Connack);
                self[Counter::SetupPackets] += 1;
                self[Counter::SetupBytes] += u64::from(record.size.max);
            }
            _ => {}
        }
    }

    #[inline]
    pub fn add_packet(&mut self, packet: &Packet<'_>, counts: Counts) {
        match (packet.kind, Part::of_packet(packet.kind)) {
            (PacketType::Puback, _) => self[Counter::Pubacks] += 1,
            (PacketType::Pubrel, _) => self[Counter::Pubrels] += 1,
            (_, Part::KeepAlive) => self[Counter::PingPackets] += 1,
            (kind, Part::Setup | Part::Subscriptions) => {
                self[Counter::Accepted] +=
                    u64::from(kind == PacketType::Connack && packet.code == 0);
                self[Counter::SetupPackets] += 1;
                self[Counter::SetupBytes] += counts.mqtt;
            }
            _ => {}
        }
    }
}

impl Index<Counter> for Usage {
    type Output = u64;
    fn index(&self, counter: Counter) -> &u64 {
        &self.counters[counter as usize]
    }
}

impl IndexMut<Counter> for Usage {
    fn index_mut(&mut self, counter: Counter) -> &mut u64 {
        &mut self.counters[counter as usize]
    }
}

impl Tally for Usage {
    fn merge(&mut self, other: &Self) {
        self.volume.merge(&other.volume);
        for (ours, theirs) in self.counters.iter_mut().zip(other.counters) {
            *ours = ours.saturating_add(theirs);
        }
        self.extend(other.extremes);
        self.keep_alive = self.keep_alive.max(other.keep_alive);
    }

    fn words(&mut self) -> impl Iterator<Item = &mut u64> {
        self.volume
            .words()
            .chain(&mut self.counters)
            .chain(&mut self.extremes)
            .chain([&mut self.keep_alive])
    }
}
