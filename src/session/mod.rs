//! The state of a conversation, and of clients across conversations.

mod event;

pub use event::{Answer, Clock, End, Ending, Event, Exchange, Sent, Session, Sink, Traffic};
