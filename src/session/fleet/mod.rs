//! What is known across connections and clients.

pub(super) mod clients;
pub(super) mod idle;
mod index;
pub(super) mod loops;
mod routing;

pub(super) use routing::Message;

use super::Sink;
use super::poison::RunsByAddress;
use crate::model::Time;

/// The state that all conversations share.
#[derive(Default)]
pub struct Fleet {
    pub(super) clients: clients::Clients,
    pub(super) routing: routing::Routing,
    pub(super) loops: loops::Loops,
    pub(super) idle_deaths: idle::IdleDeaths,
    pub(super) fatal_runs: RunsByAddress,
    sessions: u64,
}

/// Whether a bound that all connections share has been hit. That is told once.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Overflow {
    #[default]
    Never,
    Untold,
    Told,
}

impl Overflow {
    fn hit(&mut self) {
        if *self == Self::Never {
            *self = Self::Untold;
        }
    }

    /// Whether it is time to tell.
    pub fn take_news(&mut self) -> bool {
        let is_news = *self == Self::Untold;
        if is_news {
            *self = Self::Told;
        }
        is_news
    }
}

impl Fleet {
    pub(super) fn next_number(&mut self) -> u64 {
        self.sessions += 1;
        self.sessions
    }

    /// The slot of a conversation that needs waking because of what another one did.
    #[inline]
    pub fn next_to_wake(&mut self) -> Option<usize> {
        self.routing.to_wake.pop()
    }

    /// Tells what is settled by `now`. At the end of the capture, that is [`Time::NEVER`].
    pub fn review(&mut self, now: Time, sink: &mut dyn Sink) {
        self.loops.close(now, sink);
    }
}
