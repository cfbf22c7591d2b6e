//! Chooses the sessions that the page lists, and the packets that their diagrams draw.
//!
//! Wording a packet costs more than analysing it, so most packets are only noted in a small ring for their session.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use hashbrown::HashSet;

use super::steps::{Drawing, Mark, Note, PacketHead, RecentPackets, Step, TcpTrouble};
use super::text::sentence;
use crate::limits::report::{
    CONTEXT_SESSIONS, CONTEXT_STEPS, FIRST_SESSIONS, HEAVIEST_SESSIONS, LISTED_CLIENTS,
    LISTED_SESSIONS, OPENING_STEPS, SESSION_STEPS, SHARED_STEPS,
};
use crate::model::{Origin, Time};
use crate::output::Spool;
use crate::output::timeline::{describe_gap, describe_skipped};
use crate::report::{ClientKey, Meter, client_key};
use crate::rules::{Finding, Severity};
use crate::sink::{End, Ending, Event, Session};

#[derive(Default)]
pub struct SessionList {
    /// The sessions that are over, by number.
    rows: BTreeMap<u64, Row>,
    /// By session number.
    diagrams: BTreeMap<u64, (Priority, Drawing)>,
    slots: Vec<Slot>,
    /// For the first [`CONTEXT_SESSIONS`] slots. Only packets make it grow, so a SYN flood does not.
    recent_packets: Vec<RecentPackets>,
    /// Bytes and number, the lightest on top.
    heaviest: BinaryHeap<Reverse<(u64, u64)>>,
    /// Those that have a row.
    clients: HashSet<ClientKey>,
    marked_rows: usize,
    other_rows: usize,
    opened: usize,
    shared_steps_taken: usize,
}

/// Why a session has a row or a diagram, in rising order of priority for the page's room.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Other,
    Heavy,
    Early,
    Marked,
    FirstOfClient,
    Finding(Severity),
}

/// A session in the list.
pub struct Row {
    pub session: Session,
    /// Absent if it is listed only for its diagram.
    pub priority: Option<Priority>,
    pub bytes: u64,
    /// Read or inferred, and drawn or not.
    pub packets: u64,
    pub end: End,
    pub is_drop: bool,
    pub ended: Time,
    pub reason: String,
    pub marks: Vec<Mark>,
}

/// Its buffers pass on to the next session.
#[derive(Default)]
struct Slot {
    /// The session that holds it, or zero.
    number: u64,
    packets: u64,
    /// How many more steps are drawn in any case.
    own_steps: u16,
    /// How many after those are drawn, until all sessions together have used [`SHARED_STEPS`].
    shared_steps: u16,
    end: Option<(End, Time)>,
    is_drop: bool,
    reason: String,
    marks: Vec<Mark>,
    /// The latest that are not drawn.
    troubles: Vec<TcpTrouble>,
}

impl SessionList {
    #[inline]
    pub fn event(&mut self, session: &Session, event: Event<'_>, meter: &Meter<Spool>) {
        match event {
            Event::Opened => self.open(session),
            Event::Packet(sent) => {
                let head = PacketHead::of_packet(sent, meter.latest_topic);
                self.step(session, head, |ordinal| Step::of_packet(ordinal, head, sent));
            }
            Event::Record(record) => {
                if let Some(head) = PacketHead::of_record(record) {
                    self.step(session, head, |ordinal| Step::of_record(ordinal, head, record));
                }
            }
            Event::Gap(sender, gap) => self.note(session, gap.origin, || {
                format!("From the {}: {}", sender.noun(), describe_gap(&gap))
            }),
            Event::Skipped { sender, origin, bytes } => self.note(session, origin, || {
                format!("From the {}: {}", sender.noun(), describe_skipped(bytes))
            }),
            Event::Notice(notice) => self.note(session, notice.origin, || sentence(&notice.text)),
            Event::Tcp { sender, origin, event } => {
                let after = self.slots[session.slot].packets;
                self.trouble(session, TcpTrouble { after, sender, origin, event });
            }
            Event::Ended(ending) => self.end(session, ending),
            Event::Released => self.release(session, meter),
            Event::Traffic(_) | Event::Overhead { .. } => {}
        }
    }

    fn slot(&mut self, session: &Session) -> &mut Slot {
        if session.slot >= self.slots.len() {
            self.slots.resize_with(session.slot + 1, Slot::default);
        }
        &mut self.slots[session.slot]
    }

    fn open(&mut self, session: &Session) {
        self.opened += 1;
        let is_early = self.opened <= FIRST_SESSIONS;
        let slot = self.slot(session);
        (slot.number, slot.packets, slot.own_steps, slot.shared_steps) = (session.number, 0, 0, 0);
        slot.marks.clear();
        slot.troubles.clear();
        if is_early {
            (slot.own_steps, slot.shared_steps) = (OPENING_STEPS as u16, SESSION_STEPS as u16);
            self.diagram(session, Priority::Early);
        }
    }

    /// Takes a session's ending, which may come before a filter lets anything else of it through.
    pub fn end(&mut self, session: &Session, ending: &Ending) {
        let slot = self.slot(session);
        slot.end = Some((ending.end, ending.time));
        slot.is_drop = ending.is_drop();
        slot.reason.clone_from(&ending.reason);
    }

    fn release(&mut self, session: &Session, meter: &Meter<Spool>) {
        let bytes = meter.volume_of(session).both().bytes(meter.scope.basis);
        self.draw_if_heavy(session, bytes);
        let is_drawn = self.draw_recent(session, meter).is_some();
        let priority = self.admit(session);
        let slot = &mut self.slots[session.slot];
        slot.number = 0;
        if let Some((end, ended)) = slot.end.take().filter(|_| is_drawn || priority.is_some()) {
            let (packets, reason, marks) =
                (slot.packets, sentence(&slot.reason), slot.marks.clone());
            let (session, is_drop) = (session.clone(), slot.is_drop);
            let row = Row { session, priority, bytes, packets, end, is_drop, ended, reason, marks };
            self.rows.insert(row.session.number, row);
        }
    }

    /// The reason to give a session a row, if there is one that has room left.
    fn admit(&mut self, session: &Session) -> Option<Priority> {
        if self.clients.len() < LISTED_CLIENTS && self.clients.insert(client_key(session)) {
            Some(Priority::FirstOfClient)
        } else if self.marked_rows < LISTED_SESSIONS && !self.slots[session.slot].marks.is_empty() {
            self.marked_rows += 1;
            Some(Priority::Marked)
        } else if self.other_rows < LISTED_SESSIONS {
            self.other_rows += 1;
            Some(Priority::Other)
        } else {
            None
        }
    }

    fn diagram(&mut self, session: &Session, priority: Priority) {
        let (own, _) =
            self.diagrams.entry(session.number).or_insert((priority, Drawing::default()));
        *own = priority.max(*own);
    }

    /// Gives a session a diagram for as long as it is among the heaviest.
    fn draw_if_heavy(&mut self, session: &Session, bytes: u64) {
        if self.heaviest.len() == HEAVIEST_SESSIONS {
            let Some(&Reverse((_, lightest))) =
                self.heaviest.peek().filter(|Reverse((least, _))| bytes > *least)
            else {
                return;
            };
            self.heaviest.pop();
            if self.diagrams.get(&lightest).is_some_and(|(it, _)| *it == Priority::Heavy) {
                self.diagrams.remove(&lightest);
                if self.rows.get(&lightest).is_some_and(|row| row.priority.is_none()) {
                    self.rows.remove(&lightest);
                }
            }
        }
        self.heaviest.push(Reverse((bytes, session.number)));
        self.diagram(session, Priority::Heavy);
    }

    /// Brings the session's drawing up to date, if it has one.
    fn draw_recent(&mut self, session: &Session, meter: &Meter<Spool>) -> Option<&mut Drawing> {
        let (_, drawing) = self.diagrams.get_mut(&session.number)?;
        let slot = &mut self.slots[session.slot];
        if let Some(recent) = self.recent_packets.get(session.slot) {
            drawing.add_recent(slot.packets, recent, meter);
        }
        drawing.notes.extend(slot.troubles.drain(..).map(Note::of_trouble));
        Some(drawing)
    }

    /// The session's drawing, if its next step is to be drawn.
    #[inline]
    fn take_step(&mut self, session: &Session) -> Option<&mut Drawing> {
        let slot = &mut self.slots[session.slot];
        if slot.own_steps > 0 {
            slot.own_steps -= 1;
        } else if slot.shared_steps > 0 && self.shared_steps_taken < SHARED_STEPS {
            slot.shared_steps -= 1;
            self.shared_steps_taken += 1;
        } else {
            return None;
        }
        self.diagrams.get_mut(&session.number).map(|(_, drawing)| drawing)
    }

    #[inline]
    fn step(&mut self, session: &Session, head: PacketHead, step: impl FnOnce(u64) -> Step) {
        let slot = &mut self.slots[session.slot];
        let ordinal = slot.packets;
        slot.packets += 1;
        if (self.recent_packets.len()..CONTEXT_SESSIONS).contains(&session.slot) {
            self.recent_packets.resize(session.slot + 1, RecentPackets::default());
        }
        if let Some(recent) = self.recent_packets.get_mut(session.slot) {
            recent[ordinal as usize % CONTEXT_STEPS] = Some(head);
        }
        if let Some(drawing) = self.take_step(session) {
            drawing.steps.push(step(ordinal));
        }
    }

    fn note(&mut self, session: &Session, origin: Origin, text: impl FnOnce() -> String) {
        let after = self.slots[session.slot].packets;
        if let Some(drawing) = self.take_step(session) {
            drawing.notes.push(Note::new(after, origin, text()));
        }
    }

    fn trouble(&mut self, session: &Session, trouble: TcpTrouble) {
        if let Some(drawing) = self.take_step(session) {
            return drawing.notes.push(Note::of_trouble(trouble));
        }
        let troubles = &mut self.slots[session.slot].troubles;
        if troubles.len() == CONTEXT_STEPS {
            troubles.remove(0);
        }
        troubles.push(trouble);
    }

    /// Marks a session with a finding. One that `is_chosen` is drawn with the packets before it and after it.
    pub fn finding(
        &mut self,
        session: &Session,
        (finding, mark): (&Finding, Mark),
        is_chosen: bool,
        meter: &Meter<Spool>,
    ) {
        // A finding about several connections can come late, when another session has taken the slot.
        let slot = self.slots.get_mut(session.slot).filter(|slot| slot.number == session.number);
        let is_live = slot.is_some();
        let (marks, packets) = match (slot, self.rows.get_mut(&session.number)) {
            (Some(slot), _) => (&mut slot.marks, slot.packets),
            (None, Some(row)) => (&mut row.marks, row.packets),
            (None, None) => return,
        };
        let is_new = !marks.contains(&mark);
        marks.extend(is_new.then_some(mark));
        if is_chosen {
            self.diagram(session, Priority::Finding(finding.severity));
        }
        if is_chosen && is_live {
            let own_steps = &mut self.slots[session.slot].own_steps;
            *own_steps = (*own_steps).max(CONTEXT_STEPS as u16);
        }
        // Any diagram shows each of its session's problems once.
        let drawing = match (is_chosen || is_new, is_live) {
            (false, _) => None,
            (true, true) => self.draw_recent(session, meter),
            (true, false) => self.diagrams.get_mut(&session.number).map(|(_, drawing)| drawing),
        };
        if let Some(drawing) = drawing {
            drawing.add_finding(finding, mark, packets, meter);
        }
    }

    /// In the order of their numbers.
    pub fn into_listed(self) -> Vec<(Row, Option<(Priority, Drawing)>)> {
        let mut diagrams = self.diagrams;
        self.rows.into_iter().map(|(number, row)| (row, diagrams.remove(&number))).collect()
    }
}
