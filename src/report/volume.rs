//! The measures that every grouping shares.

use std::ops::AddAssign;

use super::table::Tally;
use crate::model::{BySide, Side};
use crate::sink::{Sent, Traffic};

/// Which bytes a table ranks and divides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Whole IP datagrams.
    Ip,
    /// MQTT packets alone. A datagram belongs to no one topic or type of packet.
    Mqtt,
}

/// What went one way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub packets: u64,
    pub payload: u64,
    pub mqtt: u64,
    pub ip: u64,
    /// Messages as a [`Tariff`](super::Tariff) counts them. Zero without one.
    pub metered: u64,
}

/// What went each way, by sender.
pub type Volume = BySide<Counts>;

impl Counts {
    #[inline]
    pub fn of_packet(sent: &Sent<'_>) -> Self {
        let (payload, mqtt) = (sent.framed.payload_size() as u64, sent.framed.size as u64);
        Self { packets: 1, payload, mqtt, ..Self::default() }
    }

    #[inline]
    pub fn of_datagram(traffic: &Traffic) -> Self {
        Self { ip: traffic.ip_bytes.into(), ..Self::default() }
    }

    pub fn bytes(&self, basis: Basis) -> u64 {
        match basis {
            Basis::Ip => self.ip,
            Basis::Mqtt => self.mqtt,
        }
    }
}

impl AddAssign for Counts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.packets += other.packets;
        self.payload += other.payload;
        self.mqtt += other.mqtt;
        self.ip += other.ip;
        self.metered += other.metered;
    }
}

impl Volume {
    /// Both ways together.
    pub fn both(&self) -> Counts {
        let mut both = self[Side::Client];
        both += self[Side::Server];
        both
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Tally for Volume {
    fn merge(&mut self, other: &Self) {
        Side::BOTH.into_iter().for_each(|side| self[side] += other[side]);
    }

    fn words(&mut self) -> impl Iterator<Item = &mut u64> {
        self.0.iter_mut().flat_map(|way| {
            [&mut way.packets, &mut way.payload, &mut way.mqtt, &mut way.ip, &mut way.metered]
        })
    }
}
