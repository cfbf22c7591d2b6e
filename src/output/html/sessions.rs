//! Chooses the sessions that the page lists, and the packets that their diagrams draw.
//!
//! Wording a packet costs more than analysing it, so most packets are only noted in a small ring for their session.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::text::sentence;
use crate::limits::report::{
    CONTEXT_SESSIONS, CONTEXT_STEPS, FIRST_SESSIONS, HEAVIEST_SESSIONS, OPENING_STEPS,
    SESSION_STEPS, SHARED_STEPS,
};
use crate::model::{GapCause, Origin, Side, Time};
use crate::mqtt::PacketType;
use crate::output::payload::Payload;
use crate::output::summary::push_summary;
use crate::output::timeline::describe_record;
use crate::output::units::counted;
use crate::output::{Screen, Spool};
use crate::report::{Meter, RowId, Volume};
use crate::rules::{Finding, Severity};
use crate::sink::{End, Event, Sent, Session};

/// The bytes of a payload that a diagram shows.
const PAYLOAD_PREVIEW: usize = 80;

#[derive(Default)]
pub struct SessionList {
    /// By session number.
    listed: BTreeMap<u64, ListedSession>,
    slots: Vec<Slot>,
    /// For the first [`CONTEXT_SESSIONS`] slots.
    recent_packets: Vec<RecentPackets>,
    /// Bytes and number, the lightest on top.
    heaviest: BinaryHeap<Reverse<(u64, u64)>>,
    opened: usize,
    shared_steps_taken: usize,
}

/// Why a session is listed, in rising order of priority for the page's room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Heavy,
    Early,
    Finding(Severity),
}

/// A session on the page.
pub struct ListedSession {
    pub session: Session,
    pub priority: Priority,
    pub volume: Volume,
    /// How many packets it had, drawn or not.
    pub packets: u64,
    pub end: Option<(End, Time)>,
    pub reason: String,
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
}

/// A packet in a diagram.
pub struct Step {
    /// Its place among the session's packets, from 0.
    pub ordinal: u64,
    pub head: PacketHead,
    pub text: String,
    pub payload: String,
}

/// Something in a diagram that is not a packet.
pub struct Note {
    pub frame: u64,
    pub time: Time,
    pub text: String,
    /// For a finding: its severity, its rule and the number of its problem.
    pub finding: Option<(Severity, &'static str, usize)>,
}

/// What is kept of a packet in case a finding, or the end, comes soon after it.
#[derive(Clone, Copy)]
pub struct PacketHead {
    pub frame: u64,
    pub time: Time,
    pub size: u32,
    pub kind: PacketType,
    pub sender: Side,
    topic: RowId,
    id: Option<u16>,
    qos: u8,
    code: u8,
}

/// A session's latest packets, by ordinal and wrapping round.
type RecentPackets = [Option<PacketHead>; CONTEXT_STEPS];

#[derive(Clone, Copy, Default)]
struct Slot {
    /// The session that holds it, or zero.
    number: u64,
    packets: u64,
    /// How many more steps are drawn in any case.
    own_steps: u16,
    /// How many after those are drawn, until all sessions together have used [`SHARED_STEPS`].
    shared_steps: u16,
    end: Option<(End, Time)>,
}

impl SessionList {
    #[inline]
    pub fn event(&mut self, session: &Session, event: Event<'_>, meter: &Meter<Spool>) {
        if session.slot >= self.slots.len() {
            self.slots.resize(session.slot + 1, Slot::default());
            self.recent_packets
                .resize(self.slots.len().min(CONTEXT_SESSIONS), RecentPackets::default());
        }
        match event {
            Event::Packet(sent) => self.packet(session, sent, meter),
            Event::Opened => self.open(session),
            Event::Gap(sender, gap) => self.note(session, gap.origin, || {
                let bytes = gap.len.map_or("Bytes".to_owned(), |len| counted(len.into(), "byte"));
                let cause = match gap.cause {
                    GapCause::Unreadable => "could not be unwrapped",
                    GapCause::Lost => "lost in the network",
                    GapCause::Missed | GapCause::Cut => "not in the capture",
                };
                format!("{bytes} from the {}: {cause}", sender.noun())
            }),
            Event::Skipped { sender, origin, bytes } => self.note(session, origin, || {
                format!(
                    "{} from the {}: in no packet",
                    counted(bytes as u64, "byte"),
                    sender.noun()
                )
            }),
            Event::Record(record) if record.likely.packet().is_some() => {
                self.note(session, record.origin, || {
                    format!("From the {}: {}", record.sender.noun(), describe_record(record))
                })
            }
            Event::Record(_) => {}
            Event::Notice(notice) => self.note(session, notice.origin, || sentence(&notice.text)),
            Event::Tcp { sender, origin, event } => {
                self.note(session, origin, || format!("From the {}: {event}", sender.noun()));
            }
            Event::Ended(ending) => {
                self.slots[session.slot].end = Some((ending.end, ending.time));
                self.list_if_heavy(
                    session,
                    meter.volume_of(session).both().bytes(meter.scope.basis),
                );
                if let Some(listed) = self.listed.get_mut(&session.number) {
                    listed.reason = sentence(&ending.reason);
                }
            }
            Event::Released => {
                let slot = std::mem::take(&mut self.slots[session.slot]);
                if let Some(listed) = self.listed.get_mut(&session.number) {
                    listed.draw_recent(slot.packets, self.recent_packets.get(session.slot), meter);
                    (listed.volume, listed.packets, listed.end) =
                        (meter.volume_of(session), slot.packets, slot.end);
                    listed.session = session.clone();
                }
            }
            Event::Traffic(_) | Event::Overhead { .. } => {}
        }
    }

    fn open(&mut self, session: &Session) {
        let slot = &mut self.slots[session.slot];
        slot.number = session.number;
        self.opened += 1;
        if self.opened <= FIRST_SESSIONS {
            (slot.own_steps, slot.shared_steps) = (OPENING_STEPS as u16, SESSION_STEPS as u16);
            self.list(session, Priority::Early);
        }
    }

    fn list(&mut self, session: &Session, priority: Priority) -> &mut ListedSession {
        let listed = self.listed.entry(session.number).or_insert_with(|| ListedSession {
            session: session.clone(),
            priority,
            volume: Volume::default(),
            packets: 0,
            end: None,
            reason: String::new(),
            steps: Vec::new(),
            notes: Vec::new(),
        });
        listed.priority = listed.priority.max(priority);
        listed
    }

    /// Lists a session for as long as it is among the heaviest.
    fn list_if_heavy(&mut self, session: &Session, bytes: u64) {
        if self.heaviest.len() == HEAVIEST_SESSIONS {
            let Some(&Reverse((_, lightest))) =
                self.heaviest.peek().filter(|Reverse((least, _))| bytes > *least)
            else {
                return;
            };
            self.heaviest.pop();
            if self.listed.get(&lightest).is_some_and(|listed| listed.priority == Priority::Heavy) {
                self.listed.remove(&lightest);
            }
        }
        self.heaviest.push(Reverse((bytes, session.number)));
        self.list(session, Priority::Heavy);
    }

    /// The listed session, if its next step is to be drawn.
    #[inline]
    fn take_step(&mut self, session: &Session) -> Option<&mut ListedSession> {
        let slot = &mut self.slots[session.slot];
        if slot.own_steps > 0 {
            slot.own_steps -= 1;
        } else if slot.shared_steps > 0 && self.shared_steps_taken < SHARED_STEPS {
            slot.shared_steps -= 1;
            self.shared_steps_taken += 1;
        } else {
            return None;
        }
        self.listed.get_mut(&session.number)
    }

    #[inline]
    fn packet(&mut self, session: &Session, sent: &Sent<'_>, meter: &Meter<Spool>) {
        let (framed, slot) = (sent.framed, &mut self.slots[session.slot]);
        let head = PacketHead {
            frame: framed.origin.frame,
            time: framed.origin.time,
            size: framed.size as u32,
            kind: framed.packet.kind,
            sender: sent.sender,
            topic: meter.latest_topic,
            id: framed.packet.id,
            qos: framed.packet.qos(),
            code: framed.packet.code,
        };
        let ordinal = slot.packets;
        if let Some(recent) = self.recent_packets.get_mut(session.slot) {
            recent[ordinal as usize % CONTEXT_STEPS] = Some(head);
        }
        slot.packets += 1;
        if let Some(listed) = self.take_step(session) {
            listed.steps.push(Step::of_packet(ordinal, head, sent));
        }
    }

    fn note(&mut self, session: &Session, origin: Origin, text: impl FnOnce() -> String) {
        if let Some(listed) = self.take_step(session) {
            listed.notes.push(Note {
                frame: origin.frame,
                time: origin.time,
                text: text(),
                finding: None,
            });
        }
    }

    /// Draws a finding, with the packets before it and after it.
    pub fn finding(
        &mut self,
        session: &Session,
        finding: &Finding,
        problem: usize,
        meter: &Meter<Spool>,
    ) {
        // A finding that sums up several connections comes when the slot is another session's.
        let packets =
            self.slots.get_mut(session.slot).filter(|slot| slot.number == session.number).map(
                |slot| {
                    // One more, for the packet at fault, which may follow its finding.
                    slot.own_steps = slot.own_steps.max(CONTEXT_STEPS as u16 + 1);
                    slot.packets
                },
            );
        if packets.is_some() || self.listed.contains_key(&session.number) {
            let recent = self.recent_packets.get(session.slot).copied();
            let listed = self.list(session, Priority::Finding(finding.severity));
            packets
                .into_iter()
                .for_each(|packets| listed.draw_recent(packets, recent.as_ref(), meter));
            listed.notes.push(Note {
                frame: finding.frame,
                time: finding.time,
                text: sentence(&finding.message),
                finding: Some((finding.severity, finding.rule().name(), problem)),
            });
        }
    }

    /// In the order of their numbers.
    pub fn into_listed(self) -> Vec<ListedSession> {
        self.listed.into_values().filter(|listed| !listed.volume.is_empty()).collect()
    }
}

impl ListedSession {
    /// Draws the session's latest packets, unless they are drawn already. `packets` is how many it has had.
    fn draw_recent(&mut self, packets: u64, recent: Option<&RecentPackets>, meter: &Meter<Spool>) {
        let drawn = self.steps.last().map_or(0, |step| step.ordinal + 1);
        for ordinal in drawn.max(packets.saturating_sub(CONTEXT_STEPS as u64))..packets {
            let head = recent.and_then(|recent| recent[ordinal as usize % CONTEXT_STEPS]);
            self.steps.extend(head.map(|head| Step::of_head(ordinal, head, meter)));
        }
    }
}

impl Step {
    #[cold]
    fn of_packet(ordinal: u64, head: PacketHead, sent: &Sent<'_>) -> Self {
        let (mut text, mut payload) = (Vec::new(), Vec::new());
        push_summary(&mut text, sent, Screen::default());
        Payload::of(sent).push_line(&mut payload, PAYLOAD_PREVIEW);
        Self { ordinal, head, text: sentence(text), payload: sentence(payload) }
    }

    fn of_head(ordinal: u64, head: PacketHead, meter: &Meter<Spool>) -> Self {
        let is_publish = head.kind == PacketType::Publish;
        let words = [
            meter.topic(head.topic).filter(|_| is_publish).map(sentence),
            is_publish.then(|| format!("QoS {}", head.qos)),
            head.id.map(|id| format!("id {id}")),
            (head.code != 0).then(|| format!("code 0x{:02x}", head.code)),
        ];
        Self {
            ordinal,
            head,
            text: words.into_iter().flatten().collect::<Vec<_>>().join("  "),
            payload: String::new(),
        }
    }
}
