//! Chooses the layer that reads a stream.

use super::context::Context;
use super::greeting::{Greeting, http_response, may_answer_connect, tls_answer};
use super::held::{Event, Held, Start};
use super::outlet::Outlet;
use super::port::Port;
use super::prefix::Match;
use super::tunnel::Protocol;
use super::{proxy, socks, tls, websocket};
use crate::limits::transport::{ANSWER_WAIT, DETECTION_BYTES, LATE_START_WAIT};
use crate::model::{BySide, Chunk, Origin, Seq, Side, Time};

/// A TLS or HTTP answer is at least this long. The CONNACK or DISCONNECT of a plain listener is shorter.
const SHORTEST_ANSWER_IN_KIND: i32 = 32;

/// Whether `payload`, on a connection that nobody follows, could begin something that we read,
/// and if so which side sent it.
#[inline]
pub fn opening(port: Port, payload: &[u8], context: &Context) -> Option<Side> {
    let promising = match Greeting::of(payload) {
        Match::Yes(Greeting::TlsHello) if port == Port::Other => {
            tls::hello_is_promising(payload, context)
        }
        Match::Yes(Greeting::HttpRequest) if port == Port::Other => {
            websocket::request_is_promising(payload)
        }
        Match::Yes(_) => true,
        Match::Maybe => !payload.is_empty(),
        Match::No if payload.starts_with(b"HTTP/1.1 101") => return Some(Side::Server),
        // A record does not show its sender. The caller knows which end has the port.
        Match::No if port != Port::Other && tls::begins_record(payload) => true,
        Match::No => return websocket::sender_of_mqtt_frames(payload, context),
    };
    promising.then_some(Side::Client)
}

/// What a stream turned out to be.
#[derive(Clone, Copy)]
pub enum Choice {
    Mqtt,
    /// Nothing known, in a place where MQTT is expected.
    Presumed,
    /// The same in a stream joined late, where a later segment may still tell.
    Unconfirmed,
    Tunnel(Protocol),
    Proxy(proxy::Header, Origin),
    Tls {
        from_hello: bool,
    },
    Http,
    /// WebSocket frames that hold MQTT, with no upgrade before them.
    MqttFrames,
    Foreign,
}

/// The layer around a stream. Each can hold only those that come after it here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outer {
    Tcp,
    Proxy,
    Tunnel,
    Tls,
    WebSocket,
}

/// Where a stream sits.
#[derive(Clone, Copy)]
pub struct Place {
    outer: Outer,
    from_start: bool,
}

impl Place {
    pub fn on_tcp(from_start: bool) -> Self {
        Self { outer: Outer::Tcp, from_start }
    }

    /// The stream that a layer gives out. It begins at its first byte, or else with a gap.
    pub const fn inside(outer: Outer) -> Self {
        Self { outer, from_start: true }
    }

    /// Whether unknown bytes here are more likely broken MQTT than something else.
    pub fn expects_mqtt(self, out: &Outlet<'_>) -> bool {
        out.is_recognised() || (out.port() != Port::Other && self.outer < Outer::Tls)
    }

    /// The choice that a stream's first event allows by itself, as it nearly always does.
    pub fn choose_at_once(self, side: Side, event: Event<'_>, out: &Outlet<'_>) -> Option<Choice> {
        let mut starts = BySide::<Start>::default();
        match event {
            Event::Data(chunk) => starts[side].bytes = chunk.bytes,
            Event::Gap(_) => starts[side].cut = true,
        }
        self.choose(starts, side, event, out)
    }

    fn choose(
        self,
        starts: BySide<Start>,
        side: Side,
        latest: Event<'_>,
        out: &Outlet<'_>,
    ) -> Option<Choice> {
        let BySide([client, server]) = starts;
        if self.outer == Outer::WebSocket && out.is_recognised() {
            return Some(Choice::Mqtt);
        }
        let expected = self.expects_mqtt(out);
        let in_kind = |answer: Match, choice| match answer {
            Match::Yes(()) => Some(choice),
            Match::Maybe => server.cut.then_some(choice),
            Match::No => Some(Choice::Presumed),
        };
        // Where MQTT is expected, another protocol's greeting is a mistake unless the server speaks it too.
        let if_answered =
            |answer, choice| if expected { in_kind(answer, choice) } else { Some(choice) };
        let from_hello = Choice::Tls { from_hello: true };
        match Greeting::of(client.bytes) {
            Match::Yes(Greeting::Connect) => Some(Choice::Mqtt),
            Match::Yes(Greeting::Proxy(header)) if self.outer < Outer::Proxy => {
                Some(Choice::Proxy(header, latest.origin()))
            }
            Match::Yes(Greeting::Socks) if self.outer < Outer::Tunnel => {
                if_answered(socks::answer(server.bytes), Choice::Tunnel(Protocol::Socks))
            }
            Match::Yes(Greeting::HttpConnect) if self.outer < Outer::Tunnel => {
                if_answered(http_response(server.bytes), Choice::Tunnel(Protocol::Http))
            }
            Match::Yes(Greeting::TlsHello) if self.outer < Outer::Tls => match out.port() {
                Port::Mqtt => in_kind(tls_answer(server.bytes), from_hello),
                Port::SecureMqtt | Port::Other => Some(from_hello),
            },
            Match::Yes(Greeting::HttpRequest) if self.outer < Outer::WebSocket => {
                if_answered(http_response(server.bytes), Choice::Http)
            }
            // The client's direction is not in the capture, or is held up behind a hole.
            Match::Maybe if client.bytes.is_empty() && !server.bytes.is_empty() => {
                match (tls_answer(server.bytes), http_response(server.bytes)) {
                    (Match::Yes(()), _) if self.outer < Outer::Tls => Some(from_hello),
                    (_, Match::Yes(())) if self.outer < Outer::WebSocket => Some(Choice::Http),
                    _ if self.from_start
                        && self.outer < Outer::Tunnel
                        && socks::answer(server.bytes) == Match::Yes(()) =>
                    {
                        Some(Choice::Tunnel(Protocol::Socks))
                    }
                    _ if self.is_late(starts) => self.choose_late(side, latest, out),
                    (Match::No, Match::No) if expected || !may_answer_connect(server.bytes) => {
                        Some(self.fallback(out))
                    }
                    _ => None,
                }
            }
            Match::Maybe if !client.cut && server.bytes.is_empty() && !server.cut => None,
            _ if self.is_late(starts) => self.choose_late(side, latest, out),
            Match::Maybe if !expected => None,
            _ => Some(self.fallback(out)),
        }
    }

    /// Whether the client's greeting may have gone by unseen.
    fn is_late(self, starts: BySide<Start>) -> bool {
        let BySide([client, server]) = starts;
        !self.from_start || client.cut || (client.bytes.is_empty() && server.cut)
    }

    /// Judges a segment from the middle of a stream.
    fn choose_late(self, side: Side, latest: Event<'_>, out: &Outlet<'_>) -> Option<Choice> {
        let Event::Data(chunk) = latest else { return None };
        let (bytes, expected) = (chunk.bytes, self.expects_mqtt(out));
        let may_be_tls = self.outer < Outer::Tls && out.port() != Port::Other;
        let are_frames = || {
            websocket::sender_of_mqtt_frames(bytes, out.context) == Some(side)
                || (expected
                    && websocket::are_binary_frames(bytes, side)
                    && !(out.context.looks_like_mqtt)(bytes))
        };
        if self.outer < Outer::WebSocket && are_frames() {
            Some(Choice::MqttFrames)
        } else if self.outer < Outer::Tunnel && socks::is_later_message(side, bytes) {
            Some(Choice::Tunnel(Protocol::SocksJoinedLate))
        } else if may_be_tls && tls::begins_record(bytes) {
            Some(Choice::Tls { from_hello: false })
        } else if (out.context.looks_like_mqtt)(bytes) && (expected || self.outer >= Outer::Tls) {
            Some(if expected { Choice::Presumed } else { Choice::Mqtt })
        } else if may_be_tls && tls::holds_record(bytes) {
            Some(Choice::Tls { from_hello: false })
        } else if !expected && self.outer < Outer::Tls {
            // Nothing is lost by forgetting it: a later segment can still be an opening.
            Some(Choice::Foreign)
        } else {
            None
        }
    }

    /// Judges a further segment of a stream that is [`Choice::Unconfirmed`].
    pub fn reconsider(self, side: Side, event: Event<'_>, out: &Outlet<'_>) -> Option<Choice> {
        let Event::Data(Chunk { bytes, .. }) = event else { return None };
        if (out.context.looks_like_mqtt)(bytes) {
            return Some(Choice::Presumed);
        }
        let are_frames = self.outer < Outer::WebSocket
            && websocket::sender_of_mqtt_frames(bytes, out.context) == Some(side);
        are_frames.then_some(Choice::MqttFrames)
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
    /// How much the client had heard when it began, and by its latest bytes.
    heard: Option<(Seq, Seq)>,
}

impl Detector {
    pub fn new(place: Place) -> Self {
        Self { place, held: Held::default(), deadline: Time::NEVER, heard: None }
    }

    pub fn take(&mut self, side: Side, event: Event<'_>, out: &Outlet<'_>) -> Option<Choice> {
        self.held.push(side, event);
        let origin = event.origin();
        if let (Side::Client, Event::Data(_)) = (side, event) {
            self.heard = Some((self.heard.map_or(origin.heard, |(first, _)| first), origin.heard));
        }
        let starts = self.starts();
        let has_greeting = matches!(Greeting::of(starts[Side::Client].bytes), Match::Yes(_));
        let choice = self.place.choose(starts, side, event, out).or_else(|| self.answered_unseen());
        self.deadline =
            match self.place.is_late(starts) && !has_greeting && self.place.expects_mqtt(out) {
                true => self.deadline.min(origin.time + LATE_START_WAIT),
                false => origin.time + ANSWER_WAIT,
            };
        choice.or_else(|| (self.held.held_bytes() > DETECTION_BYTES).then(|| self.best_guess(out)))
    }

    fn starts(&self) -> BySide<Start<'_>> {
        BySide(Side::BOTH.map(|side| self.held.start(side)))
    }

    /// A client that has acknowledged an answer and goes on was understood, even if the capture lacks the answer.
    fn answered_unseen(&self) -> Option<Choice> {
        let answer_len = self.heard.map(|(first, latest)| latest - first)?;
        let outer = self.place.outer;
        match Greeting::of(self.held.start(Side::Client).bytes) {
            Match::Yes(Greeting::Socks) if outer < Outer::Tunnel && answer_len > 0 => {
                Some(Choice::Tunnel(Protocol::Socks))
            }
            Match::Yes(Greeting::HttpConnect) if outer < Outer::Tunnel && answer_len > 0 => {
                Some(Choice::Tunnel(Protocol::Http))
            }
            _ if answer_len < SHORTEST_ANSWER_IN_KIND => None,
            Match::Yes(Greeting::TlsHello) if outer < Outer::Tls => {
                Some(Choice::Tls { from_hello: true })
            }
            Match::Yes(Greeting::HttpRequest) if outer < Outer::WebSocket => Some(Choice::Http),
            _ => None,
        }
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        now >= self.deadline
    }

    /// The choice when no more evidence will come.
    pub fn best_guess(&self, out: &Outlet<'_>) -> Choice {
        let is_late = self.place.is_late(self.starts());
        if is_late && out.port() == Port::SecureMqtt && self.place.outer < Outer::Tls {
            return Choice::Tls { from_hello: false };
        }
        match self.place.fallback(out) {
            Choice::Presumed if is_late => Choice::Unconfirmed,
            choice => choice,
        }
    }

    pub fn release(&mut self) -> (Place, Held) {
        (self.place, std::mem::take(&mut self.held))
    }

    pub fn held_bytes(&self) -> usize {
        size_of::<Self>() + self.held.held_bytes()
    }
}
