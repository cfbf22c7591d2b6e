//! One level of a connection's stack.

use super::detect::{Choice, Detector, Outer, Place};
use super::held::Event;
use super::outlet::Outlet;
use super::port::Port;
use super::stream::{Inner, Stream};
use super::tls::Tls;
use super::tunnel::Tunnel;
use super::websocket::WebSocket;
use crate::limits::transport::UNCONFIRMED_SEGMENTS;
use crate::model::{Chunk, Gap, GapCause, Side, Time};

/// Whatever reads the stream at one level.
pub enum Layer {
    /// No byte has come yet.
    Fresh(Place),
    Detecting(Box<Detector>),
    /// A stream joined late is passed on as MQTT, but may yet turn out to be WebSocket.
    Unconfirmed {
        place: Place,
        segments_left: u16,
    },
    /// The stream is MQTT itself.
    Plain,
    /// A tunnel, TLS or WebSocket, with the next level inside it.
    Wrapper(Box<dyn Stream>),
}

impl Stream for Layer {
    fn take(&mut self, side: Side, event: Event<'_>, out: &mut Outlet<'_>) {
        match self {
            Self::Plain => out.mqtt(side, event),
            Self::Wrapper(wrapper) => wrapper.take(side, event, out),
            Self::Fresh(place) => match place.choose_at_once(side, event, out) {
                Some(choice) => {
                    let place = *place;
                    self.begin(choice, place, [(side, event)].into_iter(), out);
                }
                None => {
                    *self = Self::Detecting(Box::new(Detector::new(*place)));
                    self.take(side, event, out);
                }
            },
            Self::Detecting(detector) => {
                let choice = detector.take(side, event, out);
                self.settle(choice, out);
            }
            Self::Unconfirmed { place, segments_left } => {
                *segments_left -= 1;
                let (place, expired) = (*place, *segments_left == 0);
                match place.reconsider(side, event, out).or(expired.then_some(Choice::Presumed)) {
                    Some(choice) => self.confirm(choice, place, side, event, out),
                    None => out.mqtt(side, event),
                }
            }
        }
    }

    fn is_waiting(&self) -> bool {
        match self {
            Self::Fresh(_) | Self::Unconfirmed { .. } | Self::Plain => false,
            Self::Detecting(_) => true,
            Self::Wrapper(wrapper) => wrapper.is_waiting(),
        }
    }

    fn wake(&mut self, now: Time, out: &mut Outlet<'_>) {
        match self {
            Self::Fresh(_) | Self::Unconfirmed { .. } | Self::Plain => {}
            Self::Wrapper(wrapper) => wrapper.wake(now, out),
            Self::Detecting(detector) => {
                let choice = detector.is_overdue(now).then(|| detector.best_guess(out));
                self.settle(choice, out);
            }
        }
    }

    fn finish(&mut self, out: &mut Outlet<'_>) {
        match self {
            Self::Fresh(place) if place.expects_mqtt(out) => out.presume(),
            Self::Fresh(_) | Self::Unconfirmed { .. } | Self::Plain => {}
            Self::Wrapper(wrapper) => wrapper.finish(out),
            Self::Detecting(detector) => {
                let choice = detector.best_guess(out);
                self.settle(Some(choice), out);
                self.finish(out);
            }
        }
    }

    fn held_bytes(&self) -> usize {
        match self {
            Self::Fresh(_) | Self::Unconfirmed { .. } | Self::Plain => 0,
            Self::Detecting(detector) => detector.held_bytes(),
            Self::Wrapper(wrapper) => wrapper.held_bytes(),
        }
    }
}

impl Layer {
    /// Leaves [`Layer::Unconfirmed`]. If it was wrong, a gap parts what it passed on from what follows.
    fn confirm(
        &mut self,
        choice: Choice,
        place: Place,
        side: Side,
        event: Event<'_>,
        out: &mut Outlet<'_>,
    ) {
        if let Choice::MqttFrames = choice {
            let gap = Gap { len: None, cause: GapCause::Unreadable, origin: event.origin() };
            Side::BOTH.into_iter().for_each(|side| out.mqtt(side, Event::Gap(gap)));
        }
        self.begin(choice, place, [(side, event)].into_iter(), out);
    }

    /// Ends detection, if there is a choice.
    fn settle(&mut self, choice: Option<Choice>, out: &mut Outlet<'_>) {
        if let (Some(choice), Self::Detecting(detector)) = (choice, &mut *self) {
            let (place, held) = detector.release();
            self.begin(choice, place, held.events(), out);
        }
    }

    /// Becomes the chosen layer, and gives it everything that the stream has carried so far.
    fn begin<'a>(
        &mut self,
        choice: Choice,
        place: Place,
        events: impl Iterator<Item = (Side, Event<'a>)>,
        out: &mut Outlet<'_>,
    ) {
        let inner = |outer| Inner::new(Self::Fresh(Place::inside(outer)));
        let mut header_left = 0;
        *self = Self::Plain;
        match choice {
            Choice::Mqtt => out.recognise(),
            Choice::Presumed => out.presume(),
            Choice::Unconfirmed => {
                out.presume();
                *self = Self::Unconfirmed { place, segments_left: UNCONFIRMED_SEGMENTS };
            }
            Choice::Foreign => return out.reject(),
            Choice::Tunnel(protocol) => {
                *self = Self::Wrapper(Box::new(Tunnel::new(protocol, inner(Outer::Tunnel), out)));
            }
            Choice::Tls { from_hello } => {
                *self = Self::Wrapper(Box::new(Tls::new(inner(Outer::Tls), from_hello, out)));
                if out.port() != Port::Other {
                    out.recognise();
                }
            }
            Choice::Http | Choice::MqttFrames => {
                *self = Self::Wrapper(Box::new(WebSocket::new(inner(Outer::WebSocket))));
                if let Choice::MqttFrames = choice {
                    out.recognise();
                }
            }
            Choice::Proxy(header, origin) => {
                header.report(origin, out);
                header_left = header.len;
                *self = Self::Fresh(Place::inside(Outer::Proxy));
            }
        }
        for (side, event) in events {
            match event {
                Event::Data(chunk) if side == Side::Client && header_left > 0 => {
                    let (header, bytes) = chunk.bytes.split_at(header_left.min(chunk.bytes.len()));
                    header_left -= header.len();
                    out.used(side, chunk.place_of_first(header.len()), header.len(), &[]);
                    if !bytes.is_empty() {
                        self.take(side, Event::Data(Chunk { bytes, ..chunk }), out);
                    }
                }
                _ => self.take(side, event, out),
            }
        }
    }
}
