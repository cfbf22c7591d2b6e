//! What a sequence diagram holds: arrows for packets, and notes between them.

use super::text::sentence;
use crate::limits::report::{CONTEXT_STEPS, PAGE_PAYLOAD_CHARS};
use crate::model::{Origin, Side, TcpEvent, Time};
use crate::mqtt::PacketType;
use crate::output::packet_line::push_summary;
use crate::output::payload::Payload;
use crate::output::timeline::describe_record;
use crate::output::{Screen, Spool};
use crate::report::{Meter, RowId};
use crate::rules::{Fact, Finding, Severity};
use crate::sink::{InferredRecord, Sent};

#[derive(Default)]
pub struct Drawing {
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
}

/// An arrow.
pub struct Step {
    /// Its place among the session's packets, from 0.
    pub ordinal: u64,
    pub head: PacketHead,
    pub text: String,
    pub payload: String,
    /// The severity of the gravest finding about it.
    pub fault: Option<Severity>,
}

/// Something in a diagram that is not a packet.
pub struct Note {
    /// How many of the session's packets come before it.
    pub after: u64,
    pub frame: u64,
    pub time: Time,
    pub text: String,
    pub mark: Option<Mark>,
}

/// A problem that a session has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    pub severity: Severity,
    pub rule: &'static str,
    /// The problem's number.
    pub problem: usize,
}

/// What is kept of a packet in case a finding, or the end, comes soon after it.
#[derive(Clone, Copy)]
pub struct PacketHead {
    pub frame: u64,
    pub time: Time,
    pub size: u32,
    pub kind: PacketType,
    pub sender: Side,
    /// It is a TLS record that no key opens.
    pub is_inferred: bool,
    topic: RowId,
    id: Option<u16>,
    qos: u8,
    code: u8,
}

/// A session's latest packets, by ordinal and wrapping round.
pub type RecentPackets = [Option<PacketHead>; CONTEXT_STEPS];

/// What is kept of a retransmission, a change of window or an ICMP error.
#[derive(Clone, Copy)]
pub struct TcpTrouble {
    pub after: u64,
    pub sender: Side,
    pub origin: Origin,
    pub event: TcpEvent,
}

impl PacketHead {
    #[inline]
    pub fn of_packet(&Sent { framed, sender, .. }: &Sent<'_>, topic: RowId) -> Self {
        Self {
            frame: framed.origin.frame,
            time: framed.origin.time,
            size: framed.size as u32,
            kind: framed.packet.kind,
            sender,
            is_inferred: false,
            topic,
            id: framed.packet.id,
            qos: framed.packet.qos(),
            code: framed.packet.code,
        }
    }

    pub fn of_record(record: &InferredRecord) -> Option<Self> {
        Some(Self {
            frame: record.origin.frame,
            time: record.origin.time,
            size: record.size.max,
            kind: record.likely.packet()?,
            sender: record.sender,
            is_inferred: true,
            topic: RowId::default(),
            id: None,
            qos: 0,
            code: 0,
        })
    }

    fn topic<'a>(&self, meter: &'a Meter<Spool>) -> Option<&'a [u8]> {
        meter.topic(self.topic).filter(|_| self.kind == PacketType::Publish)
    }

    /// Whether nothing that a finding says of its packet rules this one out.
    fn fits(&self, finding: &Finding, meter: &Meter<Spool>) -> bool {
        let is_other_id = |(name, fact): &(&str, Fact)| match (*name, fact, self.id) {
            ("packet_id", Fact::Number(id), Some(own)) => *id != i64::from(own),
            _ => false,
        };
        let topics = self.topic(meter).zip(finding.topic.as_deref());
        (self.frame, Some(self.kind)) == (finding.frame, finding.packet)
            && topics.is_none_or(|(own, topic)| own == topic)
            && !finding.facts.iter().any(is_other_id)
    }
}

impl Step {
    #[cold]
    pub fn of_packet(ordinal: u64, head: PacketHead, sent: &Sent<'_>) -> Self {
        let (mut text, mut payload) = (Vec::new(), Vec::new());
        push_summary(&mut text, sent, Screen::default());
        Payload::of(sent).push_line(&mut payload, PAGE_PAYLOAD_CHARS);
        Self { ordinal, head, text: sentence(text), payload: sentence(payload), fault: None }
    }

    #[cold]
    pub fn of_record(ordinal: u64, head: PacketHead, record: &InferredRecord) -> Self {
        // The arrow has the name already.
        let words = describe_record(record);
        let text = words.split_once(' ').map_or("", |(_, rest)| rest).to_owned();
        Self { ordinal, head, text, payload: String::new(), fault: None }
    }

    fn of_head(ordinal: u64, head: PacketHead, meter: &Meter<Spool>) -> Self {
        let has_qos = head.kind == PacketType::Publish && !head.is_inferred;
        let words = [
            head.is_inferred.then(|| format!("at most {} B inferred", head.size)),
            head.topic(meter).map(sentence),
            has_qos.then(|| format!("QoS {}", head.qos)),
            head.id.map(|id| format!("id {id}")),
            (head.code != 0).then(|| format!("code 0x{:02x}", head.code)),
        ];
        let text = words.into_iter().flatten().collect::<Vec<_>>().join("  ");
        Self { ordinal, head, text, payload: String::new(), fault: None }
    }
}

impl Note {
    pub fn new(after: u64, origin: Origin, text: String) -> Self {
        Self { after, frame: origin.frame, time: origin.time, text, mark: None }
    }

    pub fn of_trouble(TcpTrouble { after, sender, origin, event }: TcpTrouble) -> Self {
        Self::new(after, origin, format!("From the {}: {event}", sender.noun()))
    }
}

impl Drawing {
    /// Draws the session's latest packets, unless they are drawn already. `packets` is how many it has had.
    pub fn add_recent(&mut self, packets: u64, recent: &RecentPackets, meter: &Meter<Spool>) {
        let drawn = self.steps.last().map_or(0, |step| step.ordinal + 1);
        for ordinal in drawn.max(packets.saturating_sub(CONTEXT_STEPS as u64))..packets {
            let head = recent[ordinal as usize % CONTEXT_STEPS];
            self.steps.extend(head.map(|head| Step::of_head(ordinal, head, meter)));
        }
    }

    /// Draws a finding under its packet, or else where its frame falls among the `packets` so far.
    pub fn add_finding(
        &mut self,
        finding: &Finding,
        mark: Mark,
        packets: u64,
        meter: &Meter<Spool>,
    ) {
        // A finding arrives before the next packet does, so it belongs to the last packet that fits.
        let after = match self.steps.iter_mut().rfind(|step| step.head.fits(finding, meter)) {
            Some(step) => {
                step.fault = step.fault.max(Some(finding.severity));
                step.ordinal + 1
            }
            None => {
                let later = self.steps.iter().rev().take_while(|it| it.head.frame > finding.frame);
                later.last().map_or(packets, |step| step.ordinal)
            }
        };
        let (frame, time, text) = (finding.frame, finding.time, sentence(&finding.message));
        self.notes.push(Note { after, frame, time, text, mark: Some(mark) });
    }
}
