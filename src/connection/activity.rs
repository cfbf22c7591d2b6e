//! Who sent what last, and the pings that wait for their answer.

use super::evidence::Span;
use super::packet::Fingerprint;
use crate::model::{BySide, Origin, Seq, Side, Time};
use crate::mqtt::PacketType;

/// A side's latest packet.
#[derive(Clone, Copy, Debug)]
pub struct LatestPacket {
    pub kind: PacketType,
    /// The lower half of its first byte.
    pub flags: u8,
    pub fingerprint: Fingerprint,
    pub span: Span,
    pub frame: u64,
    /// When its last byte was captured.
    pub finished: Time,
}

#[derive(Default)]
pub struct Activity {
    /// Absent where the capture may lack a later one.
    pub latest: BySide<Option<LatestPacket>>,
    /// The frame and end of the client's latest packet before the broker gave up. Absent where the capture may lack it.
    pub client_spoke: Option<(u64, Time)>,
    /// When the client's packet before that one ended.
    pub client_spoke_before: Option<Time>,
    pub(super) has_lost_packets: bool,
    /// The latest PINGREQ.
    ping: Origin,
    unanswered_pings: u8,
    /// The latest PINGRESP.
    pub pong: Option<Origin>,
    /// How far each side's stream has been read as packets.
    read_to: BySide<Option<Seq>>,
}

impl Activity {
    /// Where the next packet of `sender` lies, which ends in the segment `origin`.
    pub fn next_span(&mut self, sender: Side, origin: &Origin) -> Span {
        self.read_to[sender.peer()].get_or_insert(origin.heard);
        let after = self.read_to[sender].replace(origin.sent).unwrap_or(origin.sent);
        Span { after, end: origin.sent }
    }

    /// Takes a packet. `is_dropped` says that the broker has given up on the client.
    pub fn packet(&mut self, sender: Side, packet: LatestPacket, is_dropped: bool) {
        self.latest[sender] = Some(packet);
        if sender == Side::Client {
            // What comes after the broker has given up does not shorten the silence that it gave up on.
            self.client_spoke_before = self.client_spoke.filter(|_| !is_dropped).map(|it| it.1);
            if !is_dropped {
                self.client_spoke = Some((packet.frame, packet.finished));
            }
        }
    }

    pub fn ping(&mut self, origin: Origin) {
        (self.ping, self.unanswered_pings) = (origin, self.unanswered_pings.saturating_add(1));
    }

    /// Takes a PINGRESP. Returns the latest PINGREQ, and how many were unanswered.
    pub fn pong(&mut self, origin: Origin) -> (Origin, u8) {
        let unanswered = self.unanswered_pings;
        (self.pong, self.unanswered_pings) = (Some(origin), unanswered.saturating_sub(1));
        (self.ping, unanswered)
    }

    pub fn latest_ping(&self) -> Origin {
        self.ping
    }

    /// The PINGREQ that awaits an answer.
    pub fn unanswered_ping(&self) -> Option<Origin> {
        (self.unanswered_pings > 0).then_some(self.ping)
    }

    /// Some packets of `side` will never be known.
    pub fn lose_packets(&mut self, side: Side) {
        (self.unanswered_pings, self.latest[side], self.has_lost_packets) = (0, None, true);
    }
}
