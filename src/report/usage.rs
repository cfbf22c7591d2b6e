//! What a session or a client spent, with the habits that savings are worked out from.

use std::ops::{Index, IndexMut};

use super::table::Tally;
use super::{Counts, Part, Volume};
use crate::model::{Elapsed, Side, Time};
use crate::mqtt::{Packet, PacketType};
use crate::session::Traffic;

/// Something that adds up over the sessions of a client.
#[derive(Clone, Copy, Debug)]
pub(super) enum Habit {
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
    /// Bytes that topic aliases would have spared.
    RepeatedTopicBytes,
}

const HABITS: usize = Habit::RepeatedTopicBytes as usize + 1;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub volume: Volume,
    habits: [u64; HABITS],
    /// How far the first and the last traffic are from the two ends of time, so that both merge by maximum.
    reach: [u64; 2],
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
    fn extend(&mut self, reach: [u64; 2]) {
        self.reach = [self.reach[0].max(reach[0]), self.reach[1].max(reach[1])];
    }

    /// From the first traffic to the last.
    pub fn active(&self) -> Elapsed {
        Time(i64::MIN.wrapping_add_unsigned(self.reach[1]))
            - Time(i64::MAX.wrapping_sub_unsigned(self.reach[0]))
    }

    /// Takes bytes around the MQTT packets.
    #[inline]
    pub fn add_overhead(&mut self, part: Part, bytes: u32) {
        match part {
            Part::Setup | Part::TlsHandshake => self[Habit::SetupBytes] += u64::from(bytes),
            Part::Headers | Part::TlsRecords | Part::WebSocket => {
                self[Habit::CarryingBytes] += u64::from(bytes)
            }
            _ => {}
        }
    }

    /// Counts a datagram whose headers are [`Part::Headers`].
    #[inline]
    pub fn add_datagram(&mut self, traffic: &Traffic) {
        self[if traffic.tcp_payload == 0 { Habit::BareAcks } else { Habit::DataDatagrams }] += 1;
    }

    #[inline]
    pub fn add_packet(&mut self, packet: &Packet<'_>, counts: Counts) {
        match (packet.kind, Part::of_packet(packet.kind)) {
            (PacketType::Puback, _) => self[Habit::Pubacks] += 1,
            (PacketType::Pubrel, _) => self[Habit::Pubrels] += 1,
            (_, Part::KeepAlive) => self[Habit::PingPackets] += 1,
            (kind, Part::Setup | Part::Subscriptions) => {
                self[Habit::Accepted] += u64::from(kind == PacketType::Connack && packet.code == 0);
                self[Habit::SetupPackets] += 1;
                self[Habit::SetupBytes] += counts.mqtt;
            }
            _ => {}
        }
    }
}

impl Index<Habit> for Usage {
    type Output = u64;
    fn index(&self, habit: Habit) -> &u64 {
        &self.habits[habit as usize]
    }
}

impl IndexMut<Habit> for Usage {
    fn index_mut(&mut self, habit: Habit) -> &mut u64 {
        &mut self.habits[habit as usize]
    }
}

impl Tally for Usage {
    fn merge(&mut self, other: &Self) {
        self.volume.merge(&other.volume);
        for (ours, theirs) in self.habits.iter_mut().zip(other.habits) {
            *ours = ours.saturating_add(theirs);
        }
        self.extend(other.reach);
        self.keep_alive = self.keep_alive.max(other.keep_alive);
    }

    fn words(&mut self) -> impl Iterator<Item = &mut u64> {
        self.volume
            .words()
            .chain(&mut self.habits)
            .chain(&mut self.reach)
            .chain([&mut self.keep_alive])
    }
}
