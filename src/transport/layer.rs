//! One level of a connection's stack.

use super::detect::{Choice, Detector, Place};
use super::held::Event;
use super::outlet::Outlet;
use super::tls::Tls;
use super::websocket::WebSocket;
use crate::model::{BySide, Chunk, Gap, Side, Time};

/// Whatever reads the stream at one level. Those that unwrap hold the next level inside them.
pub enum Layer {
    /// No byte has come yet.
    Fresh(Place),
    Detecting(Box<Detector>),
    /// The stream is MQTT itself.
    Plain,
    Tls(Box<Tls>),
    WebSocket(Box<WebSocket>),
}

impl Layer {
    pub fn take(&mut self, side: Side, event: Event<'_>, out: &mut Outlet<'_>) {
        match self {
            Self::Plain => out.mqtt(side, event),
            Self::Tls(tls) => tls.take(side, event, out),
            Self::WebSocket(websocket) => websocket.take(side, event, out),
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
        }
    }

    pub fn is_fresh(&self) -> bool {
        matches!(self, Self::Fresh(_))
    }

    pub fn is_waiting(&self) -> bool {
        match self {
            Self::Fresh(_) | Self::Plain => false,
            Self::Detecting(_) => true,
            Self::Tls(tls) => tls.is_waiting(),
            Self::WebSocket(websocket) => websocket.inner.layer.is_waiting(),
        }
    }

    pub fn wake(&mut self, now: Time, out: &mut Outlet<'_>) {
        match self {
            Self::Fresh(_) | Self::Plain => {}
            Self::Tls(tls) => tls.wake(now, out),
            Self::WebSocket(websocket) => websocket.inner.layer.wake(now, out),
            Self::Detecting(detector) => {
                let choice = detector.is_overdue(now).then(|| detector.last_resort(out));
                self.settle(choice, out);
            }
        }
    }

    pub fn finish(&mut self, out: &mut Outlet<'_>) {
        match self {
            Self::Plain => {}
            Self::Fresh(place) if place.expects_mqtt(out) => out.presume(),
            Self::Fresh(_) => {}
            Self::Tls(tls) => tls.finish(out),
            Self::WebSocket(websocket) => websocket.finish(out),
            Self::Detecting(detector) => {
                let choice = detector.last_resort(out);
                self.settle(Some(choice), out);
                self.finish(out);
            }
        }
    }

    pub fn held_bytes(&self) -> usize {
        match self {
            Self::Fresh(_) | Self::Plain => 0,
            Self::Detecting(detector) => detector.held_bytes(),
            Self::Tls(tls) => tls.held_bytes(),
            Self::WebSocket(websocket) => websocket.held_bytes(),
        }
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
        let mut header_left = 0;
        *self = Self::Plain;
        match choice {
            Choice::Mqtt => out.recognise(),
            Choice::Presumed => out.presume(),
            Choice::Foreign => return out.reject(),
            Choice::Tls { from_hello } => {
                *self = Self::Tls(Box::new(Tls::new(place, from_hello, out)));
                if place.is_mqtt_port() {
                    out.recognise();
                }
            }
            Choice::Http => *self = Self::WebSocket(Box::new(WebSocket::new(place))),
            Choice::MqttFrames => {
                *self = Self::WebSocket(Box::new(WebSocket::new(place)));
                out.recognise();
            }
            Choice::Proxy(header, origin) => {
                header.report(origin, out);
                header_left = header.len;
                *self = Self::Fresh(place.after_proxy());
            }
        }
        for (side, event) in events {
            match event {
                Event::Data(chunk) if side == Side::Client && header_left > 0 => {
                    let (header, bytes) = chunk.bytes.split_at(header_left.min(chunk.bytes.len()));
                    header_left -= header.len();
                    if !bytes.is_empty() {
                        self.take(side, Event::Data(Chunk { bytes, ..chunk }), out);
                    }
                }
                _ => self.take(side, event, out),
            }
        }
    }
}

/// The level inside a layer that unwraps. It is spared empty chunks, and gaps that add nothing to the last.
pub struct Inner {
    pub layer: Layer,
    in_open_gap: BySide<bool>,
}

impl Inner {
    pub fn new(place: Place) -> Self {
        Self { layer: Layer::Fresh(place), in_open_gap: BySide::default() }
    }

    pub fn data(&mut self, side: Side, chunk: Chunk<'_>, out: &mut Outlet<'_>) {
        if !chunk.bytes.is_empty() {
            self.in_open_gap[side] = false;
            self.layer.take(side, Event::Data(chunk), out);
        }
    }

    pub fn gap(&mut self, side: Side, gap: Gap, out: &mut Outlet<'_>) {
        if !self.in_open_gap[side] && gap.len != Some(0) {
            self.in_open_gap[side] = gap.len.is_none();
            self.layer.take(side, Event::Gap(gap), out);
        }
    }
}
