//! What wraps MQTT: detection, proxies, TLS and WebSocket. Bytes in, bytes out.
//!
//! A connection is a stack of layers. Each one strips its own framing and hands the rest to the next,
//! which is chosen from the first bytes that reach it.

mod context;
mod detect;
mod greeting;
mod held;
mod keylog;
mod layer;
mod outlet;
mod port;
mod prefix;
mod proxy;
mod receiver;
mod socks;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod tls;
mod tunnel;
mod websocket;

pub use context::Context;
pub use detect::opening;
pub use port::Port;
use receiver::Detection;
pub use receiver::Receiver;

use crate::model::{Chunk, Gap, Side, Time, prefetch};
use detect::Place;
use held::Event;
use layer::Layer;
use outlet::{Outlet, Status};
use stream::Stream;

/// Turns one connection's TCP bytes into its MQTT bytes.
pub struct Transport(State);

enum State {
    Fresh(Port, Place),
    Plain,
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
        match (self.status.detection(), &self.outermost) {
            (Detection::Foreign, _) => Some(State::Foreign),
            (_, Layer::Plain) => Some(State::Plain),
            _ => None,
        }
    }
}

impl Transport {
    /// `from_start` says that the TCP handshake was captured.
    pub fn new(port: Port, from_start: bool) -> Self {
        Self(State::Fresh(port, Place::on_tcp(from_start)))
    }

    /// Takes the next bytes that `side` sent.
    #[inline(always)]
    pub fn data(
        &mut self,
        side: Side,
        chunk: Chunk<'_>,
        context: &mut Context,
        receiver: &mut impl Receiver,
    ) {
        if let State::Plain = self.0 {
            receiver.data(side, chunk);
        } else {
            let event = Event::Data(chunk);
            self.drive(context, receiver, move |layer, out| layer.take(side, event, out));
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
        if let State::Plain = self.0 {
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
                if out.detection() == Detection::Undecided {
                    out.reject();
                }
            });
        }
    }

    /// Starts to load the layer that lies `depth` pointers away.
    #[inline(always)]
    pub fn prefetch(&self, depth: usize) {
        let State::Wrapped(stack) = &self.0 else { return };
        if depth == 1 {
            prefetch(&**stack);
        } else if let Layer::Wrapper(wrapper) = &stack.outermost {
            if depth == 2 {
                prefetch(&**wrapper)
            } else {
                wrapper.inner().into_iter().for_each(prefetch)
            }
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

    /// Whether the connection is known to carry no MQTT. A stack that finds so collapses at once.
    #[inline]
    pub fn is_foreign(&self) -> bool {
        matches!(self.0, State::Foreign)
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
            State::Fresh(port, place) => {
                // Most connections collapse on their first bytes, and so never allocate.
                let mut stack =
                    Stack { outermost: Layer::Fresh(*place), status: Status::new(*port) };
                self.0 = run(&mut stack).unwrap_or_else(|| State::Wrapped(Box::new(stack)));
            }
            State::Wrapped(stack) => {
                if let Some(state) = run(stack) {
                    self.0 = state;
                }
            }
            State::Plain | State::Foreign => {}
        }
    }
}
