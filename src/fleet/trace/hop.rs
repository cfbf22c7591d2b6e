//! What a sink is told of a message's way.

use crate::connection::Session;
use crate::model::{Elapsed, Time};

/// One message and one subscriber that got it or should have. A message with no subscriber has one hop.
#[derive(Clone, Copy, Debug)]
pub struct Hop<'a> {
    /// The same for all hops of a message, which come together.
    pub message: u64,
    /// When it was published. For a delivery that comes long after that, when it was delivered.
    pub time: Time,
    /// As it was published, if the capture tells.
    pub topic: Option<&'a [u8]>,
    /// The length of its payload.
    pub payload_size: usize,
    /// Absent if the capture lacks the publication.
    pub publisher: Option<&'a Session>,
    /// The PUBLISH to the broker.
    pub published: Option<Passage>,
    /// Absent if no one is known to have been due it.
    pub subscriber: Option<&'a Session>,
    /// The PUBLISH to the subscriber.
    pub delivered: Option<Passage>,
    /// What became of it.
    pub fate: Fate,
}

/// A PUBLISH on one connection.
#[derive(Clone, Copy, Debug, Default)]
pub struct Passage {
    /// The frame with its first byte.
    pub frame: u64,
    /// That frame's time.
    pub time: Time,
    /// Its QoS.
    pub qos: u8,
    /// Its RETAIN flag.
    pub retain: bool,
}

/// What became of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The broker sent it on.
    Delivered,
    /// The broker had retained it, and sent it to a new subscription.
    Replayed,
    /// The subscriber was due it, and the capture proves that the broker passed it over.
    Missed,
    /// The capture does not show it sent on, and proves no more than that.
    Unknown,
    /// The broker turned it down.
    Refused,
    /// No one in the capture was subscribed to it.
    NoSubscriber,
}

impl Fate {
    /// Its name in JSON and CSV.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Delivered => "delivered",
            Self::Replayed => "retained",
            Self::Missed => "missed",
            Self::Unknown => "unknown",
            Self::Refused => "refused",
            Self::NoSubscriber => "no-subscriber",
        }
    }
}

impl Hop<'_> {
    /// From the publication to the delivery. Where a tap stamps the two in the wrong order, it is zero.
    pub fn delay(&self) -> Option<Elapsed> {
        Some((self.delivered?.time - self.published?.time.known()?).max(Elapsed::ZERO))
    }
}
