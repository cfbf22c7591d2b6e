//! One pass over a window: passes on the packets that are beyond doubt, and has the rest examined.

use super::backlog::Wait;
use super::context::{Framing, Settings};
use super::resync::{Resync, resync};
use super::state::{Alignment, State};
use crate::limits::mqtt::{DIAGNOSIS_WINDOW, KEPT_BYTES, LARGEST_HEADERS};
use crate::model::Origin;
use crate::mqtt::repair::{self, Evidence, Next, Outcome, Repair};
use crate::mqtt::secret::Position;
use crate::mqtt::window::{Urgency, Window};
use crate::mqtt::{Diagnosis, Framed, Health, Packet, PacketType};

/// The packets that must pass after a boundary is found again before the sender can be blamed.
const PROBATION: u8 = 2;

/// How many bytes a step took, and what the rest must wait for if the scan cannot go on.
type Step = (usize, Option<Wait>);

pub struct Scan<'s, 'f> {
    state: &'s mut State,
    framing: &'s mut Framing<'f>,
    urgency: Urgency,
    /// What the bytes that are left wait for. On entry, what they waited for before.
    pub wait: Wait,
    /// Bytes that belong to no packet, and are not yet reported.
    pub skipped: Option<(Origin, usize)>,
    /// Leave a last, unfinished packet alone, whatever the urgency.
    pub hold_unfinished: bool,
    /// Stop between packets once no more than this many bytes are left.
    pub leave: usize,
}

impl<'s, 'f> Scan<'s, 'f> {
    #[inline]
    pub fn new(state: &'s mut State, framing: &'s mut Framing<'f>, urgency: Urgency) -> Self {
        Self {
            state,
            framing,
            urgency,
            wait: Wait::Bytes,
            skipped: None,
            hold_unfinished: false,
            leave: 0,
        }
    }

    /// Returns what is left of the window.
    #[inline(never)]
    pub fn run<'a>(&mut self, window: Window<'a>) -> Window<'a> {
        self.run_inline(window)
    }

    /// The same for the usual caller, whose window then stays in registers.
    #[inline(always)]
    pub fn run_inline<'a>(&mut self, mut window: Window<'a>) -> Window<'a> {
        loop {
            if self.state.alignment != Alignment::Lost
                && self.wait != Wait::Successor
                && window.hole.len == 0
                && self.state.counted == 0
            {
                window = self.pass_sound_packets(window);
            }
            if window.len() <= self.leave && self.skipped.is_none() {
                return window;
            }
            let (consumed, wait) = self.step(window);
            if consumed > 0 {
                self.state.earn(consumed);
                window = window.after(consumed);
            }
            self.wait = wait.unwrap_or_default();
            if wait.is_some() {
                return window;
            }
        }
    }

    /// The fast path: a packet is passed on once it and the start of the next are clean.
    #[inline(always)]
    fn pass_sound_packets<'a>(&mut self, mut window: Window<'a>) -> Window<'a> {
        let mut places = [Framed::BLANK; 2];
        let [mut this, mut next] = places.each_mut();
        let mut found = self.decode_into(this, window.bytes);
        while found
            && let packet = &this.packet
            && packet.health == Health::Clean
            && packet.size <= window.len()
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
            let in_doubt = !confirmed
                || (window.splits_write_before(packet.size)
                    && (!found
                        || repair::may_hide_packets(window, self.framing.decoder(), packet.size)))
                || (self.state.is_probable() && bounds_a_session(packet))
                || self.state.history.is_suspicious(packet);
            if in_doubt {
                break;
            }
            self.state.history.note_ordinary(packet);
            if self.framing.reading.learn(packet) {
                found = self.decode_into(next, rest.bytes);
            }
            this.place(&window, packet.size);
            self.emit(this, &window);
            (window, this, next) = (rest, next, this);
        }
        window
    }

    #[inline(always)]
    fn decode_into<'a>(&self, framed: &mut Framed<'a>, bytes: &'a [u8]) -> bool {
        self.framing.reading.decode_into(&mut framed.packet, bytes, self.framing.sender)
    }

    /// Deals with the start of the window.
    #[inline(never)]
    fn step(&mut self, window: Window<'_>) -> Step {
        if self.state.alignment == Alignment::Lost {
            return self.look_for_boundary(window);
        }
        let passed_on = self.wait == Wait::Successor;
        let mut evidence =
            Evidence::new(window, self.framing.decoder(), self.urgency, self.state.history);
        evidence.opens_stream = self.state.alignment == Alignment::Start;
        let blameless = window.hole.lost || self.state.is_probable();
        let outcome = match blameless {
            true => repair::without_blame(&evidence),
            false => repair::examine(
                &evidence,
                &mut self.state.history,
                passed_on,
                self.state.overspent as usize,
            ),
        };
        self.state.overspent =
            self.state.overspent.saturating_add(evidence.cost().try_into().unwrap_or(u32::MAX));
        match outcome {
            Outcome::Undecided if passed_on => (0, Some(Wait::Successor)),
            Outcome::Undecided => (0, Some(Wait::Evidence)),
            Outcome::Packet(packet, end)
                if self.state.is_probable() && bounds_a_session(&packet) && !passed_on =>
            {
                self.take_unless_payload(&packet, end, &evidence)
            }
            Outcome::Packet(packet, end) => {
                if !passed_on {
                    self.take(&packet, end, &evidence);
                }
                let look_back = !blameless
                    && self.urgency < Urgency::Stalled
                    && is_unconfirmed(&packet, end, &evidence);
                if look_back { (0, Some(Wait::Successor)) } else { (end, None) }
            }
            Outcome::Unfinished => self.await_rest(&evidence),
            Outcome::Repaired(repair) => {
                self.take_back(passed_on, &evidence);
                (self.apply(repair, &evidence, passed_on), None)
            }
            Outcome::Garbage => {
                self.take_back(passed_on, &evidence);
                if !blameless {
                    self.report([repair::garbage(&evidence)], &window);
                }
                let dropped = if window.hole.len > 0 { window.hole.at } else { 1 };
                self.state.alignment = Alignment::Lost;
                self.skip(&window, dropped + window.hole.len - window.hole.missed);
                (dropped, None)
            }
        }
    }

    /// Passes on a packet as it stands, with its faults.
    fn take(&mut self, packet: &Packet<'_>, end: usize, evidence: &Evidence<'_>) {
        self.framing.reading.learn(packet);
        self.emit_once(Framed::at(packet, &evidence.window, end), &evidence.window);
        self.report_faults(packet, evidence);
    }

    /// Where the packets may lie in a payload, one that opens or ends a session is believed only in its place.
    fn take_unless_payload(
        &mut self,
        packet: &Packet<'_>,
        end: usize,
        evidence: &Evidence<'_>,
    ) -> Step {
        let window = &evidence.window;
        let is_last = packet.kind == PacketType::Disconnect && end == window.len();
        if window.opens_write || (is_last && self.urgency.is_final()) {
            self.take(packet, end, evidence);
        } else if is_last && self.urgency < Urgency::Stalled {
            return (0, Some(Wait::Evidence));
        } else {
            self.skip(window, end);
            self.report_skipped();
        }
        (end, None)
    }

    /// A packet that was passed on is read again in another way, so its bytes must not be counted again.
    fn take_back(&mut self, passed_on: bool, evidence: &Evidence<'_>) {
        if let Some(packet) = evidence.packet.filter(|_| passed_on) {
            self.state.counted += packet.size as u32;
        }
    }

    fn look_for_boundary(&mut self, window: Window<'_>) -> Step {
        let found = resync(window, self.framing.decoder(), self.urgency);
        let (Resync::Found(at) | Resync::NotBefore(at)) = found;
        self.skip(&window, at);
        if found == Resync::Found(at) {
            self.state.alignment = Alignment::Probable(PROBATION);
        }
        if found == Resync::Found(at) || self.urgency >= Urgency::Stalled {
            self.report_skipped();
        }
        let wait = if at < window.len() { Wait::Evidence } else { Wait::Bytes };
        (at, (found != Resync::Found(at)).then_some(wait))
    }

    /// The first packet is sound so far, and has not all come.
    fn await_rest(&mut self, evidence: &Evidence<'_>) -> Step {
        let window = evidence.window;
        if self.urgency == Urgency::Abandoned
            && matches!(self.state.alignment, Alignment::Start | Alignment::Known)
            && let Some(repair) = repair::unfinished(evidence)
        {
            // The bytes stay, in case the rest comes after all.
            self.report(repair.diagnoses, &window);
        }
        let lacking = evidence.packet.map(|packet| packet.size - window.hole.len - window.len());
        let streams = window.hole.lost || evidence.payload_start().is_some();
        let too_long = !streams && window.len() >= LARGEST_HEADERS.max(DIAGNOSIS_WINDOW);
        if (!self.urgency.is_final() || self.hold_unfinished) && !too_long {
            return (0, Some(lacking.filter(|_| streams).map_or(Wait::Bytes, Wait::Payload)));
        }
        match evidence.packet.zip(lacking) {
            Some((packet, lacking)) => {
                let held = Framed::at(&packet, &window, window.len());
                self.emit_once(
                    Framed { partial: true, missed: held.missed + lacking, ..held },
                    &window,
                );
                self.report_faults(&packet, evidence);
                self.state.alignment = Alignment::Inside(lacking as u32);
            }
            None => {
                self.skip(&window, window.len());
                self.report_skipped();
                self.state.alignment = Alignment::Lost;
            }
        }
        (window.len(), None)
    }

    /// Passes on what the sender meant, and the diagnosis. Returns how many bytes that took.
    fn apply(&mut self, repair: Repair, evidence: &Evidence<'_>, passed_on: bool) -> usize {
        let (window, decoder) = (evidence.window, self.framing.decoder());
        let inner = repair.inner.clone().unwrap_or_default();
        let size = repair.consumed + window.hole.len - inner.len();
        match repair.meant.as_deref().and_then(|meant| decoder.decode(meant)) {
            Some(mut packet) if !passed_on => {
                // Acknowledgements echo the identifier that the receiver saw.
                packet.id = repair.id_seen.unwrap_or(packet.id);
                self.framing.reading.learn(&packet);
                self.emit_once(
                    Framed {
                        size,
                        repaired: true,
                        ..Framed::at(&packet, &window, repair.consumed)
                    },
                    &window,
                );
            }
            _ => match self.state.count(size) {
                0 => {}
                unread => {
                    self.framing.listener.skipped(window.origin_before(repair.consumed), unread)
                }
            },
        }
        self.report(repair.diagnoses, &window);
        if !inner.is_empty()
            && let rest = window.after(inner.start)
            && let Some(packet) = decoder.decode(rest.bytes)
        {
            self.emit_once(Framed::at(&packet, &rest, inner.len()), &rest);
        }
        if repair.loses_sync {
            self.state.alignment = Alignment::Lost;
        }
        repair.consumed
    }

    /// Passes on a packet, with a size that leaves out the bytes that are already counted.
    fn emit_once(&mut self, framed: Framed<'_>, window: &Window<'_>) {
        let size = self.state.count(framed.size);
        self.emit(&mut Framed { size, ..framed }, window);
    }

    #[inline(always)]
    fn emit(&mut self, framed: &mut Framed<'_>, window: &Window<'_>) {
        framed.position = self.state.position_of(window);
        framed.note_version(*self.framing.reading);
        self.state.alignment = match self.state.alignment {
            Alignment::Probable(left) => Alignment::Probable(left.saturating_sub(1)),
            _ => Alignment::Known,
        };
        let Settings { secrets, payloads, .. } = self.framing.settings;
        let (masker, listener) = (&mut self.state.masker, &mut *self.framing.listener);
        if masker.lets_pass(framed, payloads) {
            listener.packet(framed);
        } else {
            masker.packet(framed, secrets, payloads, |masked| listener.packet(masked));
        }
    }

    fn report_faults(&mut self, packet: &Packet<'_>, evidence: &Evidence<'_>) {
        if packet.health != Health::Clean && !self.state.is_probable() {
            self.report(repair::faults_of(packet, evidence), &evidence.window);
        }
    }

    /// Passes on diagnoses of the start of the window, with their secrets masked.
    fn report(&mut self, diagnoses: impl IntoIterator<Item = Diagnosis>, window: &Window<'_>) {
        for mut diagnosis in diagnoses {
            let is_at_start = window.head().starts_with(&diagnosis.excerpt.sent.bytes);
            diagnosis.position = is_at_start.then(|| self.state.position_of(window));
            let could_be_packet = self.framing.decoder().could_open(window.bytes);
            let position = Position { opens_write: window.opens_write, could_be_packet };
            self.state.masker.diagnosis(&mut diagnosis, self.framing.settings.secrets, position);
            self.framing.listener.diagnosis(diagnosis);
        }
    }

    fn skip(&mut self, window: &Window<'_>, bytes: usize) {
        if let bytes @ 1.. = self.state.count(bytes) {
            self.skipped.get_or_insert((window.origin_at(0), 0)).1 += bytes;
        }
    }

    fn report_skipped(&mut self) {
        if let Some((origin, bytes)) = self.skipped.take() {
            self.framing.listener.skipped(origin, bytes);
        }
    }
}

/// Whether the bytes still to come may show that a packet does not end at `end`.
fn is_unconfirmed(packet: &Packet<'_>, end: usize, evidence: &Evidence<'_>) -> bool {
    let window = &evidence.window;
    match evidence.next {
        Next::Unclear => true,
        Next::Nothing if !window.ends_write_at(end) => true,
        Next::Nothing => {
            packet.size <= KEPT_BYTES && (may_go_on(packet) || window.splits_write_before(end))
        }
        Next::SoundPacket | Next::FaultyPackets | Next::Garbage => false,
    }
}

fn bounds_a_session(packet: &Packet<'_>) -> bool {
    matches!(packet.kind, PacketType::Connect | PacketType::Connack | PacketType::Disconnect)
}

/// Whether a PUBLISH looks as if more of its payload could follow in another write.
fn may_go_on(packet: &Packet<'_>) -> bool {
    packet.kind == PacketType::Publish
        && match packet.payload {
            [] => true,
            [b'{', .., last] => !matches!(last, b'}' | b'\n'),
            _ => false,
        }
}
