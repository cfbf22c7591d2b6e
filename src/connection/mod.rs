//! The state of one connection. It sees no other connection and no sink, and it blames no one: that is for `rules`.

mod activity;
mod aliases;
mod data;
mod evidence;
mod exchanges;
mod handshake;
mod health;
mod in_flight;
mod inference;
mod packet;
pub mod path;
mod peer_limits;
mod session;
mod state;
mod subscriptions;

pub use data::Data;
pub use evidence::{Coverage, Evidence, SKEW, Span};
pub use exchanges::{Acknowledgement, Answer, Exchange, Request};
pub use handshake::{Connect, Disconnect, IdForm};
pub use health::{Shares, TcpHealth};
pub use in_flight::Pending;
pub use inference::{Inference, InferredRecord, LONGEST_DISCONNECT, Likely};
pub use packet::{Fingerprint, PacketContext};
pub use path::{ForgedReset, Forgery, LargeLoss, Losses, PathFailure};
pub use peer_limits::PeerLimits;
pub use session::{Session, Traffic};
pub use state::{Connection, Effect, GRACE_PERCENT, Offence, REACTION, Transition};
pub use subscriptions::{FilterAnswer, SubscriptionAnswer, Subscriptions, shared_filter};
