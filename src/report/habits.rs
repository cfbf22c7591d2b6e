//! What one session's set-up, pings and acknowledgements cost, with their datagrams and the bare ACKs for those.

use super::Part;
use super::usage::{Counter, Usage};
use crate::model::{BySide, Side};
use crate::mqtt::{Packet, PacketType};
use crate::sink::{InferredRecord, Likely, Traffic};

const PING_BYTES: u64 = 2;
/// PUBACK, PUBREC, PUBREL or PUBCOMP.
const ANSWER_BYTES: u64 = 4;
const PACKET_ID_BYTES: u64 = 2;

/// Why a datagram was sent. With several packets in it, the purpose that is listed last counts,
/// since a change is least likely to remove that one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Purpose {
    /// No packet ends in it.
    #[default]
    Unknown,
    Setup,
    Ping,
    Pubcomp,
    Pubrel,
    Pubrec,
    Puback,
    Qos1Message,
    Message,
}

#[derive(Clone, Copy, Default)]
struct Count {
    packets: u32,
    datagrams: u32,
    /// Bare ACKs for those datagrams.
    acks: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Habits {
    counts: [Count; Purpose::Message as usize + 1],
    /// The purpose of each side's latest datagram.
    latest: BySide<Purpose>,
    /// That of its next one. A datagram is told after the packets that end in it.
    next: BySide<Purpose>,
    /// The last message or answer got no bare ACK of its own.
    is_ack_owed: bool,
    is_accepted: bool,
    /// The headers of the datagrams in `counts`.
    header_bytes: u64,
    /// What TLS and WebSocket added to packets.
    wrapping_bytes: u64,
    /// Handshakes, and the packets of set-up and tear-down.
    setup_bytes: u64,
    pub repeated_topic_bytes: u64,
}

impl Habits {
    /// Takes a datagram, whose `headers` went to `part`.
    #[inline]
    pub fn add_datagram(&mut self, traffic: &Traffic, part: Part, headers: u32) {
        let sender = traffic.sender;
        match part {
            Part::Headers if traffic.tcp_payload == 0 => {
                let purpose = self.latest[sender.peer()];
                let count = &mut self.counts[purpose as usize];
                count.acks = count.acks.wrapping_add(1);
                self.is_ack_owed &= purpose <= Purpose::Ping;
                self.header_bytes += u64::from(headers);
            }
            Part::Headers => {
                self.latest[sender] = std::mem::take(&mut self.next[sender]);
                let count = &mut self.counts[self.latest[sender] as usize];
                count.datagrams = count.datagrams.wrapping_add(1);
                self.header_bytes += u64::from(headers);
            }
            Part::Setup => {
                (self.latest[sender], self.next[sender]) = (Purpose::Setup, Purpose::Unknown);
                self.setup_bytes += u64::from(headers);
            }
            _ => {}
        }
    }

    /// Takes bytes of a layer around MQTT.
    #[inline]
    pub fn add_overhead(&mut self, sender: Side, part: Part, bytes: u32) {
        match part {
            Part::Setup | Part::TlsHandshake => {
                self.setup_bytes += u64::from(bytes);
                self.next[sender] = self.next[sender].max(Purpose::Setup);
            }
            Part::TlsRecords | Part::WebSocket => self.wrapping_bytes += u64::from(bytes),
            _ => {}
        }
    }

    #[inline]
    pub fn add_packet(&mut self, sender: Side, packet: &Packet<'_>, size: u64) {
        use PacketType::*;
        let purpose = match packet.kind {
            // The broker sends retained messages again for each new subscription.
            Publish if sender == Side::Server && packet.retain() => {
                return self.add_setup(sender, size, false);
            }
            Publish if packet.qos() == 1 => Purpose::Qos1Message,
            Publish => Purpose::Message,
            Puback => Purpose::Puback,
            Pubrec => Purpose::Pubrec,
            Pubrel => Purpose::Pubrel,
            Pubcomp => Purpose::Pubcomp,
            Pingreq | Pingresp => Purpose::Ping,
            Connect | Connack | Auth | Disconnect | Subscribe | Suback | Unsubscribe | Unsuback => {
                return self.add_setup(sender, size, packet.kind == Connack && packet.code == 0);
            }
        };
        self.add(sender, purpose);
    }

    /// Counts the habits that the size of an encrypted packet shows beyond much doubt.
    pub fn add_record(&mut self, record: &InferredRecord) {
        let sender = record.sender;
        match record.likely {
            Likely::Pingreq | Likely::Pingresp => self.add(sender, Purpose::Ping),
            Likely::Message | Likely::Acknowledgement => self.add(sender, Purpose::Message),
            Likely::Connect | Likely::Connack | Likely::Disconnect => {
                self.add_setup(sender, record.size.max.into(), record.likely == Likely::Connack)
            }
            _ => {}
        }
    }

    fn add_setup(&mut self, sender: Side, size: u64, accepts: bool) {
        self.add(sender, Purpose::Setup);
        self.setup_bytes += size;
        if accepts && !std::mem::replace(&mut self.is_accepted, true) {
            // Before CONNACK, what held no packet held a handshake.
            let before = std::mem::take(&mut self.counts[Purpose::Unknown as usize]);
            let setup = &mut self.counts[Purpose::Setup as usize];
            setup.datagrams = setup.datagrams.wrapping_add(before.datagrams);
            setup.acks = setup.acks.wrapping_add(before.acks);
        }
    }

    #[inline]
    fn add(&mut self, sender: Side, purpose: Purpose) {
        let count = &mut self.counts[purpose as usize];
        count.packets = count.packets.wrapping_add(1);
        self.next[sender] = self.next[sender].max(purpose);
        self.is_ack_owed |= purpose > Purpose::Ping;
    }

    /// Without keys, only the hang-up shows that a CONNACK was a refusal.
    pub fn refuse(&mut self) {
        self.is_accepted = false;
    }

    /// Works out the costs of a session that is over. Returns its datagrams, less those that open, close or repeat.
    pub fn settle(&self, usage: &mut Usage) -> u64 {
        let sum =
            |part: fn(&Count) -> u32| self.counts.iter().map(|it| u64::from(part(it))).sum::<u64>();
        let datagrams = sum(|it| it.datagrams) + sum(|it| it.acks);
        let header = self.header_bytes / datagrams.max(1);
        let wrapping = self.wrapping_bytes / sum(|it| it.packets).max(1);
        let count = |purpose: Purpose| self.counts[purpose as usize];
        let acks = |purpose| u64::from(count(purpose).acks) * header;
        let sent = |purpose, size: u64| {
            let Count { packets, datagrams, .. } = count(purpose);
            u64::from(packets) * (size + wrapping) + u64::from(datagrams) * header
        };
        let cost = |purpose, size| sent(purpose, size) + acks(purpose);

        usage[Counter::Accepted] = self.is_accepted.into();
        usage[Counter::RepeatedTopicBytes] = self.repeated_topic_bytes;
        usage[Counter::Pings] = u64::from(count(Purpose::Ping).packets) / 2;
        usage[Counter::PingBytes] = cost(Purpose::Ping, PING_BYTES);
        usage[Counter::BytesOfOnePing] = 2 * (PING_BYTES + wrapping) + 3 * header;
        // The tear-down carried an ACK that a lasting connection would send by itself.
        // After a pause, some stacks also send one for PUBREC, which therefore counts half.
        let owes_pubrec = count(Purpose::Pubrec).acks < count(Purpose::Pubrec).datagrams;
        let owed = u64::from(self.is_ack_owed) * header + u64::from(owes_pubrec) * header / 2;
        usage[Counter::SetupBytes] =
            (self.setup_bytes + cost(Purpose::Setup, 0)).saturating_sub(owed);

        // At QoS 1, PUBACK and its bare ACK take the places of PUBREC and of the ACK for PUBCOMP.
        let second_round = acks(Purpose::Pubrec)
            + cost(Purpose::Pubrel, ANSWER_BYTES)
            + sent(Purpose::Pubcomp, ANSWER_BYTES);
        usage[Counter::Qos2Saving] = second_round;
        usage[Counter::Qos2Bytes] =
            second_round + sent(Purpose::Pubrec, ANSWER_BYTES) + acks(Purpose::Pubcomp);

        // At QoS 0, a bare ACK takes the place of PUBACK.
        let pubacks = count(Purpose::Puback);
        let qos1 = cost(Purpose::Puback, ANSWER_BYTES + PACKET_ID_BYTES);
        usage[Counter::Qos1Bytes] = qos1;
        let lacking_acks = pubacks.datagrams.saturating_sub(count(Purpose::Qos1Message).acks);
        usage[Counter::Qos1Saving] = qos1 - u64::from(lacking_acks) * header;
        datagrams
    }
}
