//! What wraps MQTT: detection, PROXY, TLS and WebSocket. Bytes in, bytes out.
//!
//! A connection is a stack of layers. Each one strips its own framing and hands the rest to the next,
//! which is chosen from the first bytes that reach it.

mod context;
mod detect;
mod greeting;
mod held;
mod layer;
mod outlet;
mod proxy;
#[cfg(test)]
mod tests;
mod text;
mod tls;
mod websocket;

pub use context::Context;
pub use detect::opening;

use crate::model::{Chunk, Gap, Notice, Overhead, Side, Time, Wrapping};
use detect::Place;
use held::Event;
use layer::Layer;
use outlet::{Outlet, Status};

/// What the server's port promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    /// 1883, a port that the user named, or a listener that has already spoken MQTT.
    Mqtt,
    /// 8883 or 8084.
    SecureMqtt,
    /// Nothing.
    Other,
}

/// Whether a connection carries MQTT.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    /// Too few bytes to tell. Nothing has reached the [`Receiver`].
    #[default]
    Undecided,
    /// It does, even if it cannot be decrypted.
    Mqtt,
    /// Only the port says so. The bytes are passed on as they are.
    Unproven,
    /// It does not, and can be forgotten.
    Foreign,
}

/// Takes what a [`Transport`] unwraps.
pub trait Receiver {
    /// The verdict became [`Verdict::Mqtt`]. Called once, and first.
    fn recognised(&mut self);
    /// More is known about the layers. Never called for a plain connection.
    fn wrapping(&mut self, wrapping: &Wrapping);
    /// The next bytes of the MQTT stream.
    fn data(&mut self, side: Side, chunk: Chunk<'_>);
    /// Bytes of the MQTT stream that cannot be shown.
    fn gap(&mut self, side: Side, gap: Gap);
    /// Bytes of the TCP stream that a layer used for itself.
    fn overhead(&mut self, side: Side, kind: Overhead, bytes: u32);
    /// Something happened in a layer.
    fn notice(&mut self, notice: Notice);
}

/// Turns one connection's TCP bytes into its MQTT bytes.
pub struct Transport(State);

enum State {
    Fresh(Place),
    Plain(Verdict),
    Wrapped(Box<Stack>),
    Foreign,
}

const _: () = assert!(size_of::<Transport>() <= 16, "every plain connection pays for this");

struct Stack {
    outermost: Layer,
    status: Status,
}

impl Stack {
    /// The state that needs no stack, once there is nothing to unwrap.
    fn collapsed(&self) -> Option<State> {
        match (self.status.verdict(), &self.outermost) {
            (Verdict::Foreign, _) => Some(State::Foreign),
            (verdict, Layer::Plain) => Some(State::Plain(verdict)),
            _ => None,
        }
    }
}

impl Transport {
    /// `from_start` says that the TCP handshake was captured.
    pub fn new(port: Port, from_start: bool) -> Self {
        Self(State::Fresh(Place::on_tcp(port, from_start)))
    }

    /// Takes the next bytes that `side` sent.
    #[inline]
    pub fn data(
        &mut self,
        side: Side,
        chunk: Chunk<'_>,
        context: &mut Context,
        receiver: &mut impl Receiver,
    ) {
        if let State::Plain(_) = self.0 {
            receiver.data(side, chunk);
        } else {
            self.drive(context, receiver, |layer, out| layer.take(side, Event::Data(chunk), out));
        }
    }

    /// Takes a hole in what `side` sent.
    pub fn gap(
        &mut self,
        side: Side,
        gap: Gap,
        context: &mut Context,
        receiver: &mut impl Receiver,
    ) {
        if let State::Plain(_) = self.0 {
            receiver.gap(side, gap);
        } else {
            self.drive(context, receiver, |layer, out| layer.take(side, Event::Gap(gap), out));
        }
    }

    /// Whether it holds bytes that [`wake`](Self::wake) could release.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        matches!(&self.0, State::Wrapped(stack) if stack.outermost.is_waiting())
    }

    /// Releases what has waited long enough, or whose keys have arrived.
    pub fn wake(&mut self, now: Time, context: &mut Context, receiver: &mut impl Receiver) {
        if let State::Wrapped(_) = self.0 {
            self.drive(context, receiver, |layer, out| layer.wake(now, out));
        }
    }

    /// Decides, and hands over or drops whatever is held. More data may follow.
    /// A connection that has carried no byte stays undecided.
    pub fn finish(&mut self, context: &mut Context, receiver: &mut impl Receiver) {
        if let State::Wrapped(_) = self.0 {
            self.drive(context, receiver, |layer, out| {
                layer.finish(out);
                if out.verdict() == Verdict::Undecided {
                    out.reject();
                }
            });
        }
    }

    /// The heap in use.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        match &self.0 {
            State::Wrapped(stack) => size_of::<Stack>() + stack.outermost.held_bytes(),
            _ => 0,
        }
    }

    /// Whether the connection carries MQTT.
    #[inline]
    pub fn verdict(&self) -> Verdict {
        match &self.0 {
            State::Fresh(_) => Verdict::Undecided,
            State::Plain(verdict) => *verdict,
            State::Wrapped(stack) => stack.status.verdict(),
            State::Foreign => Verdict::Foreign,
        }
    }

    #[inline(never)]
    fn drive(
        &mut self,
        context: &mut Context,
        receiver: &mut dyn Receiver,
        step: impl FnOnce(&mut Layer, &mut Outlet<'_>),
    ) {
        let run = |stack: &mut Stack| {
            step(&mut stack.outermost, &mut Outlet::new(context, &mut stack.status, receiver));
            stack.collapsed()
        };
        match &mut self.0 {
            State::Fresh(place) => {
                // Most connections collapse on their first bytes, and so never allocate.
                let mut stack =
                    Stack { outermost: Layer::Fresh(*place), status: Status::default() };
                self.0 = run(&mut stack).unwrap_or_else(|| State::Wrapped(Box::new(stack)));
            }
            State::Wrapped(stack) => {
                if let Some(state) = run(stack) {
                    self.0 = state;
                }
            }
            State::Plain(_) | State::Foreign => {}
        }
    }
}
