//! Chooses the layer that reads a stream.

use super::greeting::{Greeting, Match};
use super::held::{Event, Held, Start};
use super::outlet::Outlet;
use super::{Context, Port, proxy};
use crate::limits::transport::{ANSWER_WAIT, DETECTION_BYTES};
use crate::model::{BySide, Origin, Side, Time};

/// Whether `payload`, on a connection that nobody follows, could begin something that we read,
/// and if so which side sent it.
#[inline]
pub fn opening(_port: Port, payload: &[u8], _context: &Context) -> Option<Side> {
    (!payload.is_empty() && Greeting::of(payload) != Match::No).then_some(Side::Client)
}

#[derive(Clone, Copy)]
pub enum Choice {
    Mqtt,
    Presumed,
    Proxy(proxy::Header, Origin),
    Foreign,
}

/// Where a stream sits.
#[derive(Clone, Copy)]
pub struct Place {
    port: Port,
    from_start: bool,
    proxied: bool,
}

impl Place {
    pub fn on_tcp(port: Port, from_start: bool) -> Self {
        Self { port, from_start, proxied: false }
    }

    pub fn after_proxy(self) -> Self {
        Self { from_start: true, proxied: true, ..self }
    }

    pub fn expects_mqtt(self, out: &Outlet<'_>) -> bool {
        out.is_recognised() || self.port != Port::Other
    }

    pub fn choose_at_once(self, side: Side, event: Event<'_>, out: &Outlet<'_>) -> Option<Choice> {
        let Event::Data(chunk) = event else { return None };
        let mut starts = BySide::<Start>::default();
        starts[side].bytes = chunk.bytes;
        self.choose(starts, chunk.origin, out)
    }

    fn choose(self, starts: BySide<Start>, origin: Origin, out: &Outlet<'_>) -> Option<Choice> {
        let client = starts[Side::Client];
        match Greeting::of(client.bytes) {
            Match::Yes(Greeting::Connect) => Some(Choice::Mqtt),
            Match::Yes(Greeting::Proxy(header)) if !self.proxied => {
                Some(Choice::Proxy(header, origin))
            }
            _ if !self.from_start
                && self.port != Port::Other
                && (out.context.looks_like_mqtt)(client.bytes) =>
            {
                Some(Choice::Presumed)
            }
            Match::Maybe
                if self.from_start && !client.cut && starts[Side::Server].bytes.is_empty() =>
            {
                None
            }
            Match::Maybe if !self.expects_mqtt(out) => None,
            _ => Some(self.fallback(out)),
        }
    }

    fn fallback(self, out: &Outlet<'_>) -> Choice {
        if self.expects_mqtt(out) { Choice::Presumed } else { Choice::Foreign }
    }
}

/// Holds a stream's first bytes until they tell.
pub struct Detector {
    place: Place,
    held: Held,
    deadline: Time,
}

impl Detector {
    pub fn new(place: Place) -> Self {
        Self { place, held: Held::default(), deadline: Time::NEVER }
    }

    pub fn take(&mut self, side: Side, event: Event<'_>, out: &Outlet<'_>) -> Option<Choice> {
        self.held.push(side, event);
        self.deadline = event.origin().time + ANSWER_WAIT;
        let starts = BySide(Side::BOTH.map(|side| self.held.start(side)));
        let full = self.held.held_bytes() > DETECTION_BYTES;
        self.place
            .choose(starts, event.origin(), out)
            .or_else(|| full.then(|| self.last_resort(out)))
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        now >= self.deadline
    }

    pub fn last_resort(&self, out: &Outlet<'_>) -> Choice {
        self.place.fallback(out)
    }

    pub fn release(&mut self) -> (Place, Held) {
        (self.place, std::mem::take(&mut self.held))
    }

    pub fn held_bytes(&self) -> usize {
        size_of::<Self>() + self.held.held_bytes()
    }
}
