//! One pass over a window: passes on the packets that are beyond doubt, and has the rest examined.

use super::backlog::Wait;
use super::hunt::{Hunt, hunt};
use super::{Footing, Framing, Memory, Settings};
use crate::limits::mqtt::{DIAGNOSIS_WINDOW, KEPT_BYTES, LARGEST_HEADERS};
use crate::model::Origin;
use crate::mqtt::repair::{self, Case, Outlook, Repair, Ruling};
use crate::mqtt::secret::Position;
use crate::mqtt::window::{Urgency, Window};
use crate::mqtt::{Diagnosis, Framed, Health, Packet, PacketType};

/// The packets that must pass after a hunt before the sender can be blamed again.
const PROBATION: u8 = 2;

pub struct Scan<'s, 'f> {
    memory: &'s mut Memory,
    framing: &'s mut Framing<'f>,
    urgency: Urgency,
    /// What the bytes that are left wait for. On entry, what they waited for before.
    pub wait: Wait,
    pub skipped: Option<(Origin, usize)>,
    /// Leave a last, unfinished packet alone, whatever the urgency.
    pub hold_unfinished: bool,
}

impl<'s, 'f> Scan<'s, 'f> {
    #[inline]
    pub fn new(memory: &'s mut Memory, framing: &'s mut Framing<'f>, urgency: Urgency) -> Self {
        Self { memory, framing, urgency, wait: Wait::Bytes, skipped: None, hold_unfinished: false }
    }

    /// Returns what is left of the window.
    #[inline]
    pub fn run<'a>(&mut self, mut window: Window<'a>) -> Window<'a> {
        loop {
            if self.memory.footing != Footing::Lost
                && self.wait != Wait::Successor
                && window.hole.len == 0
            {
                window = self.pass_sound_packets(window);
            }
            if window.is_empty() && self.skipped.is_none() {
                return window;
            }
            let (consumed, wait) = self.step(window);
            if consumed > 0 {
                window = window.after(consumed);
            }
            self.wait = wait.unwrap_or_default();
            if wait.is_some() {
                return window;
            }
        }
    }

    /// The fast path: a packet is passed on once it and the start of the next are clean.
    #[inline]
    fn pass_sound_packets<'a>(&mut self, mut window: Window<'a>) -> Window<'a> {
        let mut places = [Framed::BLANK; 2];
        let [mut this, mut next] = places.each_mut();
        let mut found = self.decode_into(this, window.bytes);
        while found
            && let packet = &this.packet
            && packet.health == Health::Clean
            && packet.size <= window.len()
            && !window.splits_write_before(packet.size)
        {
            let rest = window.after(packet.size);
            found = self.decode_into(next, rest.bytes);
            let confirmed = match &next.packet {
                next if found => {
                    next.health == Health::Clean
                        && (next.size <= rest.len() || next.payload_size.is_some())
                }
                _ => rest.is_empty() && rest.opens_write && !may_go_on(packet),
            };
            if !confirmed || self.memory.habits.deserve_a_look(packet) {
                break;
            }
            self.memory.habits.note_honest(packet);
            if self.framing.reading.learn(packet) {
                found = self.decode_into(next, rest.bytes);
            }
            this.place(&window, packet.size);
            self.emit(this);
            (window, this, next) = (rest, next, this);
        }
        window
    }

    #[inline(always)]
    fn decode_into<'a>(&self, framed: &mut Framed<'a>, bytes: &'a [u8]) -> bool {
        self.framing.reading.decode_into(&mut framed.packet, bytes, self.framing.sender)
    }

    /// Deals with the start of the window. Returns how many bytes that took, and why it must stop if it must.
    #[inline(never)]
    fn step(&mut self, window: Window<'_>) -> (usize, Option<Wait>) {
        if self.memory.footing == Footing::Lost {
            return self.look_for_boundary(window);
        }
        let passed_on = self.wait == Wait::Successor;
        let case = Case::new(window, self.framing.lens(), self.urgency, self.memory.habits);
        let case = case.placed(self.memory.footing == Footing::Start);
        let blameless = window.hole.lost || matches!(self.memory.footing, Footing::Fresh(_));
        let ruling = if blameless {
            case.without_blame()
        } else {
            repair::rule_on(&case, &mut self.memory.habits, passed_on)
        };
        match ruling {
            Ruling::Undecided if passed_on => (0, Some(Wait::Successor)),
            Ruling::Undecided => (0, Some(Wait::Evidence)),
            Ruling::Repaired(repair) => (self.apply(repair, &case, passed_on), None),
            Ruling::Whole(packet, end) => {
                if !passed_on {
                    self.framing.reading.learn(&packet);
                    self.emit(&mut Framed::at(&packet, &window, end));
                    self.report(repair::faults_of(&packet, &case), &window);
                }
                let in_doubt = match case.outlook {
                    Outlook::Unclear => true,
                    Outlook::Nothing if !window.ends_write_at(end) => true,
                    Outlook::Nothing => {
                        packet.size <= KEPT_BYTES
                            && (may_go_on(&packet) || window.splits_write_before(end))
                    }
                    Outlook::Sound | Outlook::Wrong => false,
                };
                let look_back = in_doubt && !blameless && self.urgency < Urgency::Stalled;
                if look_back { (0, Some(Wait::Successor)) } else { (end, None) }
            }
            Ruling::Unfinished => self.await_rest(&case),
            Ruling::Garbage => {
                if !blameless {
                    self.report([repair::garbage(&case)], &window);
                }
                let dropped = if window.hole.len > 0 { window.hole.at } else { 1 };
                self.memory.footing = Footing::Lost;
                self.skip(&window, dropped + window.hole.len - window.hole.missed);
                (dropped, None)
            }
        }
    }

    fn look_for_boundary(&mut self, window: Window<'_>) -> (usize, Option<Wait>) {
        let found = hunt(window, self.framing.lens(), self.urgency);
        let (Hunt::Found(at) | Hunt::NotBefore(at)) = found;
        self.skip(&window, at);
        if found == Hunt::Found(at) {
            self.memory.footing = Footing::Fresh(PROBATION);
        }
        if found == Hunt::Found(at) || self.urgency >= Urgency::Stalled {
            self.report_skipped();
        }
        let wait = if at < window.len() { Wait::Evidence } else { Wait::Bytes };
        (at, (found != Hunt::Found(at)).then_some(wait))
    }

    /// The first packet is sound so far, and has not all come.
    fn await_rest(&mut self, case: &Case<'_>) -> (usize, Option<Wait>) {
        let window = case.window;
        if self.urgency == Urgency::Abandoned
            && matches!(self.memory.footing, Footing::Start | Footing::Sure)
            && let Some(repair) = repair::unfinished(case)
        {
            // The bytes stay, in case the rest comes after all.
            self.report(repair.diagnoses, &window);
        }
        let lacking = case.literal.map(|packet| packet.size - window.hole.len - window.len());
        let streams =
            window.hole.lost || case.literal.is_some_and(|packet| packet.payload_size.is_some());
        let too_long = !streams && window.len() >= LARGEST_HEADERS.max(DIAGNOSIS_WINDOW);
        if (!self.urgency.is_final() || self.hold_unfinished) && !too_long {
            return (0, Some(lacking.filter(|_| streams).map_or(Wait::Bytes, Wait::Payload)));
        }
        match case.literal.zip(lacking) {
            Some((packet, lacking)) => {
                let held = Framed::at(&packet, &window, window.len());
                self.emit(&mut Framed { partial: true, missed: held.missed + lacking, ..held });
                if !matches!(self.memory.footing, Footing::Fresh(_)) {
                    self.report(repair::faults_of(&packet, case), &window);
                }
                self.memory.footing = Footing::Inside(lacking as u32);
            }
            None => {
                self.framing.listener.skipped(window.origin_at(0), window.len());
                self.memory.footing = Footing::Lost;
            }
        }
        (window.len(), None)
    }

    /// Passes on what the sender meant, and the diagnosis. Returns how many bytes that took.
    fn apply(&mut self, repair: Repair, case: &Case<'_>, passed_on: bool) -> usize {
        let (window, lens) = (case.window, self.framing.lens());
        let intruder = repair.intruder.clone().unwrap_or_default();
        match repair.meant.as_deref().and_then(|meant| lens.decode(meant)) {
            Some(mut packet) if !passed_on => {
                // Acknowledgements echo the identifier that the receiver saw.
                packet.id = repair.id_seen.unwrap_or(packet.id);
                self.framing.reading.learn(&packet);
                let size = repair.consumed + window.hole.len - intruder.len();
                let meant = Framed::at(&packet, &window, repair.consumed);
                self.emit(&mut Framed { size, repaired: true, ..meant });
            }
            _ => {
                let shown = if passed_on { case.end.unwrap_or(0) + window.hole.len } else { 0 };
                let unread =
                    (repair.consumed + window.hole.len).saturating_sub(shown + intruder.len());
                if unread > 0 {
                    self.framing.listener.skipped(window.origin_before(repair.consumed), unread);
                }
            }
        }
        self.report(repair.diagnoses, &window);
        if !intruder.is_empty()
            && let rest = window.after(intruder.start)
            && let Some(packet) = lens.decode(rest.bytes)
        {
            self.emit(&mut Framed::at(&packet, &rest, intruder.len()));
        }
        if repair.loses_framing {
            self.memory.footing = Footing::Lost;
        }
        repair.consumed
    }

    #[inline(always)]
    fn emit(&mut self, framed: &mut Framed<'_>) {
        framed.note_version(*self.framing.reading);
        self.memory.footing = match self.memory.footing {
            Footing::Fresh(left @ 2..) => Footing::Fresh(left - 1),
            _ => Footing::Sure,
        };
        let Settings { secrets, payloads } = self.framing.settings;
        let (masker, listener) = (&mut self.memory.masker, &mut *self.framing.listener);
        if masker.lets_pass(framed, payloads) {
            listener.packet(framed);
        } else {
            masker.packet(framed, secrets, payloads, |masked| listener.packet(masked));
        }
    }

    /// Passes on diagnoses of the start of the window, with their secrets masked.
    fn report(&mut self, diagnoses: impl IntoIterator<Item = Diagnosis>, window: &Window<'_>) {
        for mut diagnosis in diagnoses {
            let could_be_packet = self.framing.lens().could_open(window.bytes);
            let position = Position { opens_write: window.opens_write, could_be_packet };
            self.memory.masker.diagnosis(&mut diagnosis, self.framing.settings.secrets, position);
            self.framing.listener.diagnosis(diagnosis);
        }
    }

    fn skip(&mut self, window: &Window<'_>, bytes: usize) {
        if bytes > 0 {
            self.skipped.get_or_insert((window.origin_at(0), 0)).1 += bytes;
        }
    }

    fn report_skipped(&mut self) {
        if let Some((origin, bytes)) = self.skipped.take() {
            self.framing.listener.skipped(origin, bytes);
        }
    }
}

/// Whether a PUBLISH looks as if more of its payload could follow in another write.
#[inline]
fn may_go_on(packet: &Packet<'_>) -> bool {
    packet.kind == PacketType::Publish
        && match packet.payload {
            [] => true,
            [b'{', .., last] => !matches!(last, b'}' | b'\n'),
            _ => false,
        }
}
