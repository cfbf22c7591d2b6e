//! A session that sends or gets messages, and what its connection proves about those it did not get.

use std::cell::Cell;

use crate::connection::{Evidence, PacketContext, SKEW, Session, Transition};
use crate::model::{Elapsed, Side, Time};
use crate::mqtt::PacketType;

/// A broker that has caught up to this long after a publication has passed it over.
const PASSED_OVER: Elapsed = Elapsed::seconds(3);

/// It outlives its connection for as long as a message names it.
pub struct Party {
    pub session: Session,
    /// The highest number of a message that it was sent.
    pub latest: Cell<Option<u64>>,
    last_delivery: Cell<Option<Time>>,
    /// Deliveries that it has not acknowledged. The broker may hold others back behind them.
    in_flight: Cell<u32>,
    /// The broker had no backlog for it from before then.
    caught_up: Cell<Option<Time>>,
    /// It may not have been due what was published up to then, or may have got it unrecognised.
    doubted: Cell<Option<Time>>,
    has_disconnected: Cell<bool>,
}

impl Party {
    pub fn new(session: &Session) -> Self {
        let (latest, last_delivery, in_flight, caught_up, doubted, has_disconnected) =
            Default::default();
        Self {
            session: session.clone(),
            latest,
            last_delivery,
            in_flight,
            caught_up,
            doubted,
            has_disconnected,
        }
    }

    /// Takes any packet but PUBLISH.
    pub fn packet(
        &self,
        context: &PacketContext<'_>,
        transition: &Transition,
        evidence: &Evidence<'_>,
    ) {
        let completed = transition.answer.and_then(|answer| answer.completes);
        match (context.sender, context.kind(), completed) {
            (_, PacketType::Unsubscribe, _) => self.doubt(context.origin.time),
            (Side::Client, PacketType::Disconnect, _) => self.has_disconnected.set(true),
            (Side::Client, _, Some(_)) => {
                self.in_flight.set(self.in_flight.get().saturating_sub(1))
            }
            // The answer itself may have queued behind a backlog, so only the request's time counts.
            (Side::Server, _, Some((_, delay))) if self.in_flight.get() == 0 => {
                self.catch_up(context.origin.time + Elapsed(-delay.0), evidence)
            }
            _ => {}
        }
    }

    /// Takes a delivery, of a message that was `published` then if that is known.
    pub fn delivery(
        &self,
        context: &PacketContext<'_>,
        published: Option<Time>,
        evidence: &Evidence<'_>,
    ) {
        let is_acknowledged = context.packet.qos() > 0;
        // QoS 0 overtakes the messages that wait for room in flight.
        if let Some(published) = published.filter(|_| is_acknowledged || self.in_flight.get() == 0)
        {
            self.catch_up(published, evidence);
        }
        self.in_flight.set(self.in_flight.get().saturating_add(is_acknowledged.into()));
        self.last_delivery.set(Some(context.origin.time));
    }

    /// Takes the end of the connection. A client that leaves an idle connection was not being sent anything.
    pub fn end(&self, evidence: &Evidence<'_>) {
        let has_left = self.has_disconnected.get()
            || evidence.link.hangup.is_some_and(|hangup| hangup.by == Side::Client);
        if let Some(until) =
            evidence.confirmed_until().filter(|_| has_left && self.in_flight.get() == 0)
            && self.last_delivery.get().is_none_or(|last| until - last > SKEW)
        {
            self.catch_up(until, evidence);
        }
    }

    fn catch_up(&self, time: Time, evidence: &Evidence<'_>) {
        if evidence.is_unbroken() {
            self.caught_up.set(self.caught_up.get().max(Some(time)));
        }
    }

    pub fn doubt(&self, time: Time) {
        self.doubted.set(self.doubted.get().max(Some(time + SKEW)));
    }

    /// Whether it has missed a message that it was due and has not got. `is_overtaken` says that a later one came.
    pub fn has_missed(&self, published: Time, is_overtaken: bool) -> bool {
        self.doubted.get() < Some(published)
            && (is_overtaken || self.caught_up.get() >= Some(published + PASSED_OVER))
    }
}
