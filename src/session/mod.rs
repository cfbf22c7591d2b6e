//! The state of a conversation, and of clients across conversations.

mod aftermath;
mod aliases;
mod conversation;
mod deliveries;
mod dialogue;
mod event;
mod fleet;
mod flows;
mod handshake;
mod layers;
mod liveness;
mod poison;
mod reporter;
mod resends;
mod subscriptions;
mod takeover;
mod terms;
mod turn;
mod verdict;

pub use conversation::Conversation;
pub use deliveries::FORWARD_PATIENCE;
pub use event::{Answer, Clock, End, Ending, Event, Exchange, Sent, Session, Sink, Traffic};
pub use fleet::Fleet;

use crate::model::{Link, Time};

/// A conversation's surroundings for one call.
pub struct Scene<'a> {
    pub link: &'a Link,
    pub fleet: &'a mut Fleet,
    pub sink: &'a mut dyn Sink,
    pub now: Time,
    /// The capture's clock has run without a jump since then. No silence counts from earlier.
    pub watched_since: Time,
    pub live: bool,
}
